"""Checks on the arguments that several plots take."""

from types import UnionType
from typing import Any

from .._base.parameters import integer


def require_kind(model: Any, kind: type | UnionType, description: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"model must be {description}, not a {type(model).__name__}")


def require_signal(signal: int, signals: int) -> None:
    if not 0 <= integer("signal", signal) < signals:
        raise ValueError(f"signal is {signal}, but must be from 0 to {signals - 1}")


def at_least(name: str, value: int, least: int) -> int:
    if integer(name, value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}")
    return int(value)
