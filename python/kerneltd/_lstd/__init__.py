"""Logs as LSTD problems: returns, folds, bases and policy iteration."""
