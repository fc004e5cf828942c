"""Logs of transitions: reading, checking, sampling and splitting them."""
