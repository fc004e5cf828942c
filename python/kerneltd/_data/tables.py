"""Recognising data frames and finding their columns by name."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

_NEVER_TABLES = (np.ndarray, np.generic, list, tuple, dict, float, int, str)


class NamedColumns(np.ndarray):
    """What a frame is after it has been through a model file: an array that knows its names."""

    names: Sequence[str] | None

    def __array_finalize__(self, source: Any) -> None:
        is_whole = getattr(source, "shape", None) == self.shape
        self.names = getattr(source, "names", None) if is_whole else None

    def __reduce__(self) -> Any:
        return named, (np.asarray(self), self.names)


def named(array: NDArray[Any], names: Sequence[str] | None) -> NamedColumns:
    table = array.view(NamedColumns)
    table.names = names
    return table


def as_table(values: Any, name: str) -> Any:
    """`values` as a narwhals frame or series, or None if it is neither."""
    if isinstance(values, _NEVER_TABLES):
        return None
    if nw.dependencies.is_pandas_index(values):
        values = values.to_series()
    try:
        table = nw.from_native(values, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{name} has repeated column names. {error}") from None
    if isinstance(table, nw.LazyFrame):
        raise ValueError(f"{name} is a lazy frame; call its collect() or compute() first")
    return table if isinstance(table, (nw.DataFrame, nw.Series)) else None


def is_frame(table: Any) -> bool:
    """Whether a result of `as_table` is a frame."""
    return hasattr(table, "columns")


def cells_of(series: Any) -> NDArray[Any]:
    """A narwhals series as an array, in which a missing cell stays missing."""
    # Arrow gives a dictionary's null as its last category, and NumPy has no 128-bit integers.
    if series.dtype in (nw.Int128, nw.UInt128) or (
        series.dtype == nw.Categorical and series.null_count()
    ):
        return np.array(series.to_list(), dtype=object)
    cells: NDArray[Any] = series.to_numpy()
    return cells


def match_names(available: Iterable[Any], wanted: Sequence[Any], name: str) -> list[Any]:
    """The labels in `available` that spell the `wanted` names, in the wanted order."""
    labels = {str(label): label for label in available}
    for column in map(str, wanted):
        if column not in labels:
            hint = _missing_column_hint(column, list(labels))
            raise ValueError(f"{name} has no column {column!r}; it has {list(labels)}{hint}")
    return [labels[str(column)] for column in wanted]


def _missing_column_hint(column: str, available: list[str]) -> str:
    for label in available:
        if label.strip() == column:
            return f". {label!r} is padded with spaces: strip the column names"
        if label.strip().casefold() == column.casefold():
            return f". Did you mean {label!r}?"
    for separator in ";\t|,":
        if any(separator in label and column in label for label in available):
            return f". The header was not split: read the file with the separator {separator!r}"
    if len(available) == 1 or any(label.startswith("Unnamed: ") for label in available):
        return ". If the file has lines above its header, skip them when reading it"
    return ""
