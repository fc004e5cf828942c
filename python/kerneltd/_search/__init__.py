"""Choosing settings by cross-validation. `steps.py` holds the recipe for kernels."""
