"""The public estimators, and their files."""
