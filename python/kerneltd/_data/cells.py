"""The cells of a state that are not plain numbers: categories, and empty ones."""

import numbers
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import narwhals as nw

from .._base.arrays import Floats
from .._base.native import native
from .numbers import as_numbers, fill_unused, is_missing, number_column
from .tables import cells_of, match_names


class Kinds(NamedTuple):
    """The positions of the columns that hold labels, and of those that may have empty cells."""

    categorical: Collection[int] = ()
    gaps: Collection[int] = ()


PLAIN = Kinds()


def categorical_positions(
    categorical: Any, names: Sequence[Any] | None, count: int, name: str = "states"
) -> set[int]:
    """From names, or from whole numbers, which are positions."""
    given = (
        [categorical] if np.isscalar(categorical) else [] if categorical is None else categorical
    )
    names, positions = list(map(str, names or ())), set()
    for column in given:
        if isinstance(column, (bool, np.bool_)):
            raise ValueError("categorical must list the names or positions of columns, not flags")
        if isinstance(column, numbers.Integral):
            if not 0 <= int(column) < count:
                raise ValueError(f"categorical has {column}, but {name} has {count} columns")
            positions.add(int(column))
        else:
            positions.add(names.index(match_names(names, [column], name)[0]))
    return positions


def typed_categorical(frame: Any, labels: Sequence[Any]) -> set[int]:
    types = [frame.get_column(label).dtype for label in labels]
    return {i for i, dtype in enumerate(types) if dtype in (nw.Categorical, nw.Enum)}


def stack_states(
    frame: Any, labels: list[Any], name: str, kinds: Kinds, unused: NDArray[np.bool_] | None = None
) -> Floats:
    """The chosen columns of a narwhals frame side by side, each checked under its own name."""
    if not labels:
        raise ValueError(f"{name} has no columns")
    columns = [cells_of(frame.get_column(label)) for label in labels]
    names = [f"{name} column {label!r}" for label in labels]
    return _stack(columns, names, kinds, unused)


def with_labels(table: NDArray[Any], name: str, kinds: Kinds) -> Floats:
    """An `(n, d)` array of objects as states. NaN is an empty cell only in columns with gaps."""
    names = [f"{name} column {index}" for index in range(table.shape[1])]
    return _stack(list(table.T), names, kinds, None)


def as_labels(cells: NDArray[Any], name: str) -> Floats:
    """Numbers stand for themselves, and text for its `native.label`, without any padding."""
    if cells.dtype.kind in "biuf" and not (np.abs(cells[cells == cells] * 1.0) >= 2**53).any():
        return np.where(cells == cells, cells, native.EMPTY).astype(np.float64)
    items = (cells.astype("datetime64[us]") if cells.dtype.kind == "M" else cells).tolist()
    try:
        ids = {cell: _label(cell) for cell in dict.fromkeys(items)}
    except TypeError:
        raise ValueError(f"{name} holds sequences; give each label its own column") from None
    return np.fromiter(map(ids.__getitem__, items), np.float64, len(items))


def empty_columns(*tables: Floats) -> list[int]:
    found = [(t == native.EMPTY).any(axis=0) for t in tables if t.min() == native.EMPTY]
    return np.flatnonzero(np.any(found, axis=0)).tolist() if found else []


def _label(cell: Any) -> float:
    if is_missing(cell) or cell == native.EMPTY:
        return native.EMPTY
    if isinstance(cell, (numbers.Real, np.bool_)) and abs(float(cell)) < 2**53:
        return float(cell)
    return native.label(str(cell).strip())


def _stack(
    columns: list[NDArray[Any]], names: list[str], kinds: Kinds, unused: NDArray[np.bool_] | None
) -> Floats:
    states = np.empty((len(columns[0]), len(columns)))
    for index, (cells, name) in enumerate(zip(columns, names, strict=True)):
        if index in kinds.categorical:
            states[:, index] = as_labels(cells, name)
        elif index in kinds.gaps:
            states[:, index] = _with_gaps(cells, name, unused)
        else:
            states[:, index] = number_column(cells, name, unused)
    return states


def _with_gaps(cells: NDArray[Any], name: str, unused: NDArray[np.bool_] | None) -> NDArray[Any]:
    if cells.dtype == object:
        cells = np.where(np.fromiter(map(is_missing, cells), np.bool_, len(cells)), np.nan, cells)
    column = as_numbers(cells, name)
    column = column if unused is None else fill_unused(column, unused)
    if column.dtype.kind == "f" and np.isnan(column).any():
        column = np.where(np.isnan(column), native.EMPTY, column.astype(np.float64))
    return number_column(column, name)
