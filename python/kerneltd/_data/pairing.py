"""Pairing the consecutive rows of a log that records no next states."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .numbers import as_array, check_finite, is_missing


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
