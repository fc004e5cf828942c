"""The extension module, and small tools that know nothing of value functions."""
