"""Importing optional dependencies."""

import importlib
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an ImportError that says how to install it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This feature needs {module}, which could not be imported ({error}). Install it with "
            f'`pip install ".[{extra}]"` in a clone of kerneltd, or `pip install {package}`.',
            name=module,
        ) from error
