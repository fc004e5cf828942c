"""The search for a kernel model's settings. `search.py` holds the recipe."""
