"""The tasks that Dask runs on the partitions of a log. Models travel between them as bytes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.logs import aligned, replaced, signal_count
from .._data.sampling import sample_rows
from .._data.transitions import Transitions
from .._data.weights import counted

Summable = native.KernelLstd | native.LinearLstd


class Survey(NamedTuple):
    rows: int
    #: The least and greatest of each state column, each signal and `terminated`.
    extremes: Floats
    width: int
    signals: int
    columns: tuple[str, ...] | None


def read_frame(frame: Any, index: int, arguments: dict[str, Any]) -> Transitions | None:
    if len(frame) == 0:
        return None
    try:
        return Transitions.from_frame(frame, **arguments)
    except ValueError as error:
        raise ValueError(f"partition {index}: {error}") from error


def survey(data: Any, index: int) -> Survey | None:
    if data is None:
        return None
    if not isinstance(data, Transitions):
        raise TypeError(
            f"partition {index} is a {type(data).__name__}, not Transitions; for data frames and "
            "Parquet files use kerneltd.distributed.from_frame"
        )
    if data.weight is not None and not data.weight.any():
        return None
    data = counted(data)
    lows = np.minimum(data.states.min(axis=0), data.next_states.min(axis=0))
    fields = np.vstack([lows, data.states.max(axis=0)]), data.rewards, data.terminated
    extremes = np.array(
        [np.hstack([end(field, axis=0) for field in fields]) for end in (np.min, np.max)]
    )
    return Survey(len(data), extremes, data.shape[1], signal_count(data), data.columns)


def draw(data: Transitions, rows: int) -> Transitions:
    """About `rows` transitions, in runs from all along the partition, and its rare ones."""
    data = counted(data)
    return _detached(data, sample_rows(data, rows))


def accumulate(data: Transitions, blank: bytes, columns: Sequence[str] | None) -> bytes:
    model = cast(Summable, native.from_bytes(blank))
    model.partial_fit(aligned(data, model, columns), 1, lambda done: None)
    return model.to_bytes()


def merge(first: bytes, *others: bytes) -> bytes:
    model = cast(Summable, native.from_bytes(first))
    for other in others:
        merge_into(model, other)
    return model.to_bytes()


def merge_into(model: Summable, other: bytes) -> None:
    model.merge(native.from_bytes(other))  # type: ignore[arg-type]  # of the same kind


def _detached(data: Transitions, rows: Integers) -> Transitions:
    """A copy, since a view would keep the whole partition in memory."""
    return replaced(data[rows], actions=None)
