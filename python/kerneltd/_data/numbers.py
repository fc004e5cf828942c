"""Converting array-likes to numbers, with errors that name the offending cell."""

import numbers
import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import as_table, cells_of, is_frame

# Sums of products of such numbers stay far from overflow.
LARGEST_MAGNITUDE = 1e50

_NUMBER_WITH_COMMA = re.compile(r"[-+]?[\d.]*,[\d.,]+([eE][-+]?\d+)?")


def as_array(values: Any, name: str) -> NDArray[Any]:
    """`values` as a plain array of whatever type its cells have."""
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ma.MaskedArray):
        raise ValueError(f"{name} is a masked array; drop or fill the masked entries first")
    if hasattr(type(values), "toarray"):
        raise ValueError(f"{name} is a sparse matrix; make it dense with .toarray()")
    table = as_table(values, name)
    if table is not None:
        return table.to_numpy() if is_frame(table) else cells_of(table)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is ragged: its rows must all have the same length") from error
    # One text cell would turn its neighbours into text too, and hide which was at fault.
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array


def as_numbers(values: Any, name: str) -> NDArray[Any]:
    """`values` as a boolean, integer or floating array, not yet checked for NaN."""
    table = as_table(values, name)
    if is_frame(table):
        return stack_columns(table, table.columns, name)
    array = as_array(values, name)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind in "OUST":
        return _numbers_from_cells(array.astype(object, copy=False), name)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex; it must hold real numbers")
    raise ValueError(f"{name} has type {array.dtype}; it must hold real numbers")


def as_floats(values: Any, name: str, first_axis: str = "row") -> NDArray[np.float64]:
    """`values` as finite, C-contiguous float64 of the same shape, copied only if need be."""
    array = np.asarray(as_numbers(values, name), dtype=np.float64, order="C")
    check_finite(array, name, first_axis)
    return array


def stack_columns(
    frame: Any, labels: list[Any], name: str, unused: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    """The chosen columns of a narwhals frame side by side, each checked under its own name."""
    if not labels:
        raise ValueError(f"{name} has no columns")
    return np.column_stack(
        [
            number_column(cells_of(frame.get_column(label)), f"{name} column {label!r}", unused)
            for label in labels
        ]
    )


def number_column(
    cells: NDArray[Any], name: str, unused: NDArray[np.bool_] | None = None
) -> NDArray[Any]:
    column = as_numbers(cells, name)
    if column.ndim != 1:
        raise ValueError(f"{name} holds sequences; give each number its own column")
    column = column if unused is None else fill_unused(column, unused)
    check_finite(column, name)
    return column


def fill_unused(array: NDArray[Any], unused: NDArray[np.bool_]) -> NDArray[Any]:
    """`array`, with the first whole row in place of any `unused` one that has a NaN."""
    if array.dtype.kind != "f" or not np.isnan(array[unused]).any():
        return array
    is_empty = np.isnan(array.reshape(len(array), -1)).any(axis=1)
    filled = array.copy()
    filled[is_empty & unused] = 0 if is_empty.all() else array[is_empty.argmin()]
    return filled


def check_finite(array: NDArray[Any], name: str, first_axis: str = "row") -> None:
    """Refuse NaN, infinity and huge magnitudes, naming the first."""
    # One pass with no temporary: any bad cell makes the sum of squares NaN or huge.
    if array.dtype.kind != "f" or float(np.vdot(array, array)) < 0.5 * LARGEST_MAGNITUDE**2:
        return
    is_bad = ~(np.abs(array) <= np.float64(LARGEST_MAGNITUDE))
    if not is_bad.any():
        return
    position = int(is_bad.argmax())
    value, place = array.flat[position], locate(array, position, first_axis)
    if np.isnan(value):
        raise ValueError(f"{name} has a missing value (NaN){place}")
    if np.isinf(value):
        raise ValueError(f"{name} has an infinite value{place}")
    raise ValueError(f"{name} has {value:g}{place}; magnitudes must be at most 1e50")


def locate(array: NDArray[Any], position: int, first_axis: str = "row") -> str:
    """Words for where a flat position lies, such as " in row 3, column 1"."""
    if array.ndim == 0:
        return ""
    row, column = divmod(position, array.size // len(array))
    return f" in {first_axis} {row}" + (f", column {column}" if array.size > len(array) else "")


def is_missing(cell: Any) -> bool:
    """Whether a cell is None, NaN, NaT, pandas's NA or blank text."""
    if isinstance(cell, str):
        return not cell.strip()
    if cell is None or type(cell).__name__ == "NAType":
        return True
    return np.ndim(cell) == 0 and bool(cell != cell)


def _numbers_from_cells(array: NDArray[Any], name: str) -> NDArray[Any]:
    cells = array.ravel().tolist()
    types = set(map(type, cells))
    if all(issubclass(kind, (numbers.Real, Decimal, np.bool_)) for kind in types):
        inferred = np.array(cells).reshape(array.shape)
        try:
            return inferred.astype(np.float64) if inferred.dtype == object else inferred
        except OverflowError:
            raise ValueError(f"{name} has a huge value; magnitudes must be at most 1e50") from None
    raise _not_numbers_error(array, cells, name)


def _not_numbers_error(array: NDArray[Any], cells: list[Any], name: str) -> ValueError:
    # One stray word makes a CSV reader keep its whole column as text: blame the word.
    for position, cell in enumerate(cells):
        if is_missing(cell):
            return ValueError(f"{name} has a missing value{locate(array, position)}")
        if isinstance(cell, (str, bytes)):
            if _reads_as_number(cell):
                continue
            found = f"the text {cell!r}"
        elif isinstance(cell, (numbers.Real, Decimal, np.bool_)):
            continue
        else:
            found = f"a value of type {type(cell).__name__}"
        advice = "it must hold real numbers"
        if isinstance(cell, str) and _NUMBER_WITH_COMMA.fullmatch(cell.strip()):
            advice += ". Tell the file's reader what the comma is (pandas: decimal= or thousands=)"
        elif isinstance(cell, str):
            advice += ". If a state's column holds labels, name it in categorical="
        elif isinstance(cell, (list, tuple, np.ndarray)):
            advice += ", not ragged or nested sequences"
        return ValueError(f"{name} has {found}{locate(array, position)}; {advice}")
    position = next(i for i, cell in enumerate(cells) if isinstance(cell, (str, bytes)))
    return ValueError(
        f"{name} has the text {cells[position]!r}{locate(array, position)}; convert it to numbers"
    )


def _reads_as_number(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
