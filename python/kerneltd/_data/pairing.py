"""Pairing the consecutive rows of a log that records no next states."""

import datetime
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .numbers import as_array, check_finite, is_missing

#: Times on a regular grid may be this share of a step out, as months and loggers' clocks are.
JITTER = 0.25


class Pairs(NamedTuple):
    """The rows that become transitions, where their next states are, and which end a recording."""

    rows: NDArray[np.intp]
    next_rows: NDArray[np.intp]
    truncated: NDArray[np.bool_]


def pair_rows(is_last: NDArray[np.bool_], terminated: NDArray[np.bool_]) -> Pairs:
    """Pair each row with the following one, except where `is_last` says that a recording stops.

    A terminated row stands in for its own next state, whose value is never used. Any other last
    row has no known outcome, so it serves only as the next state of the row before.
    """
    is_kept = terminated | ~is_last
    rows = np.flatnonzero(is_kept)
    if len(rows) == 0:
        raise ValueError("no row is terminated or followed by another, so there are no transitions")
    next_rows = rows + ~terminated[rows]
    return Pairs(rows, next_rows, truncated=~is_kept[next_rows])


def skipped_steps(gaps: NDArray[Any], name: str) -> NDArray[np.bool_]:
    """Which of the times between rows are longer than a step of their regular grid."""
    if len(gaps) == 0:
        return np.zeros(0, dtype=np.bool_)
    steps = gaps / np.sort(gaps)[(len(gaps) - 1) // 2]
    if np.mean(np.abs(steps - 1) <= JITTER) < 0.5 or np.mean(steps < 1 - JITTER) > 0.05:
        raise ValueError(
            f"{name} is irregular: its rows are from {gaps.min()} to {gaps.max()} apart. Pass "
            "time_unit, a number or timedelta, to discount by the time elapsed; or time_unit=None "
            "to count each row as one step"
        )
    return np.asarray(steps > 1 + 2 * JITTER)


def as_span(span: Any, name: str, times: NDArray[Any]) -> Any:
    """A length of time, of the kind that `times` differ by."""
    is_timedelta = isinstance(span, (datetime.timedelta, np.timedelta64))
    if times.dtype.kind in "mM":
        if not is_timedelta:
            raise ValueError(f"{name} must be a timedelta, as time holds dates, not {span!r}")
        span = np.timedelta64(span)
    elif is_timedelta or not isinstance(span, numbers.Real):
        raise ValueError(f"{name} must be a number, as time holds numbers, not {span!r}")
    if not span > 0 * span:
        raise ValueError(f"{name} must be positive, not {span}")
    return span


def as_times(values: Any, name: str) -> NDArray[Any]:
    """Times as a 1-D array of numbers, dates or durations, none of them missing."""
    times = as_array(values, name)
    if times.ndim != 1:
        raise ValueError(f"{name} must have shape (n,), not {times.shape}")
    if times.dtype.kind in "mM":
        if np.isnat(times).any():
            raise ValueError(f"{name} has a missing value in row {np.isnat(times).argmax()}")
    elif times.dtype.kind in "iuf":
        check_finite(times, name)
    elif len(times):
        # Text is refused because it sorts by spelling: "10" comes before "9".
        row = next((row for row, cell in enumerate(times) if is_missing(cell)), None)
        if row is not None:
            raise ValueError(f"{name} has a missing value in row {row}")
        raise ValueError(
            f"{name} has {times[0]!r} in row 0; convert it to a numeric or datetime type "
            "(pandas: to_numeric or to_datetime)"
        )
    return times
