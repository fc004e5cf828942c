"""Judging fitted models: scores, diagnostics, intervals and support."""
