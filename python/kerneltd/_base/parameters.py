"""Checks on the types of estimators' parameters. The core checks their ranges."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np
from joblib import effective_n_jobs


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number, not {value!r}")
    return float(value)


def integer(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    if abs(int(value)) >= 2**62:
        raise ValueError(f"{name} is {value}, which is past the limit")
    return int(value)


def boolean(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def thread_count(n_jobs: Any) -> int:
    """`n_jobs` as scikit-learn reads it: None defers to joblib, and -1 is every core."""
    if n_jobs is None:
        return int(effective_n_jobs(None))
    if integer("n_jobs", n_jobs) == 0:
        raise ValueError("n_jobs must not be 0; use 1 for one thread or -1 for every core")
    return int(n_jobs if n_jobs > 0 else effective_n_jobs(n_jobs))
