"""Turning what users hold into clean states, rewards, flags, actions and stream ids."""

import hashlib
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import PLAIN, Kinds, stack_states, with_labels
from .numbers import as_array, as_floats, as_numbers, fill_unused, is_missing, locate
from .tables import NamedColumns, as_table, is_frame, match_names


def column_names(values: Any) -> tuple[str, ...] | None:
    """The column names of a data frame, or None for anything else."""
    table = as_table(values, "the frame")
    return tuple(map(str, table.columns)) if is_frame(table) else None


def as_states(
    values: Any,
    name: str = "states",
    *,
    n_columns: int | None = None,
    columns: Sequence[str] | None = None,
    kinds: Kinds = PLAIN,
) -> NDArray[np.float64]:
    """A batch of states as `(n, d)` C-contiguous float64, copied only if need be.

    A frame is matched to `columns` by name; anything else is taken by position.
    """
    if columns is not None:
        n_columns = len(columns) if n_columns is None else n_columns
    states = as_floats(_read_cells(values, columns, name, kinds), name)
    if states.ndim == 1:
        if n_columns is not None and n_columns > 1 and states.size:
            raise ValueError(
                f"{name} has shape {states.shape}, but states have {n_columns} columns. Use "
                f"value(state) for one state, or reshape to (-1, {n_columns})"
            )
        return states.reshape(len(states), n_columns or 1)
    if states.ndim != 2:
        advice = "Use value(state) for one state" if states.ndim == 0 else "Flatten each state"
        raise ValueError(f"{name} must have shape (n, d), not {states.shape}. {advice}")
    if states.shape[1] == 0:
        raise ValueError(f"{name} has no columns")
    if n_columns is not None and states.shape[1] != n_columns:
        raise ValueError(f"{name} has {states.shape[1]} columns; expected {n_columns}")
    return states


def as_next_states(
    values: Any,
    states: NDArray[np.float64],
    terminated: NDArray[np.bool_],
    columns: Sequence[str] | None,
    kinds: Kinds,
) -> NDArray[np.float64]:
    """Like `as_states`. A terminated row's is never used, so it may be empty."""
    name, table = "next_states", as_table(values, "next_states")
    if is_frame(table) and len(table) == len(states):
        labels = table.columns if columns is None else match_names(table.columns, columns, name)
        values = stack_states(table, labels, name, kinds, unused=terminated)
    elif terminated.any() and not is_frame(table):
        cells = as_array(values, name)
        values = as_numbers(
            values if cells.dtype.kind == "f" else _read_cells(values, columns, name, kinds), name
        )
        if values.shape == states.shape or (*values.shape, 1) == states.shape:
            values = fill_unused(values, terminated)
    next_states = as_states(values, name, n_columns=states.shape[1], columns=columns, kinds=kinds)
    if len(next_states) != len(states):
        raise ValueError(
            f"{name} has {len(next_states)} rows; expected {len(states)}, one for each state"
        )
    return next_states


def as_state(
    value: Any,
    name: str = "state",
    *,
    n_columns: int | None = None,
    columns: Sequence[str] | None = None,
    kinds: Kinds = PLAIN,
) -> NDArray[np.float64]:
    """One state as `(d,)` float64. Labelled values are matched to `columns` by name."""
    if columns is not None:
        n_columns = len(columns) if n_columns is None else n_columns
        value = _select_entries(value, columns, name, kinds)
    elif isinstance(value, Mapping):
        raise ValueError(f"{name} is a dict, but no column names are known; pass a list or array")
    if kinds != PLAIN and (cells := as_array(value, name)).dtype == object:
        value = with_labels(cells.reshape(1, -1), name, kinds)
    state = _as_vector(value, name)
    if n_columns is not None and len(state) != n_columns:
        raise ValueError(f"{name} has {len(state)} columns; expected {n_columns}")
    return state


def as_reward(value: Any) -> NDArray[np.float64]:
    """One transition's reward as `(k,)` float64."""
    return _as_vector(value, "reward")


def as_rewards(values: Any, name: str, n_rows: int) -> NDArray[np.float64]:
    """A batch of rewards as `(n,)` float64, or `(n, k)` when there are several."""
    return _one_per_row(as_floats(values, name), name, n_rows, allow_vectors=True)


def as_flag(value: Any, name: str) -> bool:
    """One flag, given as a bool, 0 or 1."""
    if isinstance(value, (bool, np.bool_)):
        return bool(value)
    flag = as_array(value, name)
    if flag.size != 1 or flag.dtype.kind not in "biuf" or flag.item() not in (0, 1):
        raise ValueError(f"{name} must be True, False, 0 or 1, not {value!r}")
    return bool(flag.item())


def as_flags(values: Any, name: str, n_rows: int) -> NDArray[np.bool_]:
    """A batch of flags as `(n,)` bool. A scalar applies to every row."""
    if values is None or np.isscalar(values) or getattr(values, "shape", None) == ():
        return np.full(n_rows, as_flag(values, name))
    flags = _one_per_row(as_numbers(values, name), name, n_rows)
    if flags.dtype.kind != "b":
        is_bad = (flags != 0) & (flags != 1)
        if is_bad.any():
            row = int(is_bad.argmax())
            found = "a missing value (NaN)" if np.isnan(flags[row]) else flags[row]
            raise ValueError(f"{name} has {found} in row {row}; a flag is True, False, 0 or 1")
    return np.ascontiguousarray(flags, dtype=np.bool_)


def as_actions(values: Any, name: str, n_rows: int) -> NDArray[Any]:
    """Actions as `(n,)` int64 if they are one integer or bool a row, else `(n, a)` float64."""
    actions = _one_per_row(as_numbers(values, name), name, n_rows, allow_vectors=True)
    if actions.ndim == 1 and actions.dtype.kind in "biu":
        return np.ascontiguousarray(actions, dtype=np.int64)
    return as_floats(actions[:, None] if actions.ndim == 1 else actions, name)


def as_mask(values: Any, n_rows: int, n_actions: int) -> NDArray[np.bool_]:
    """Flags as `(n, actions)`. A single row applies to every state."""
    mask = as_numbers(values, "allowed")
    if mask.shape not in ((n_rows, n_actions), (1, n_actions), (n_actions,)):
        raise ValueError(
            f"allowed has shape {mask.shape}; expected ({n_rows}, {n_actions}), with a column for "
            "each action"
        )
    if mask.dtype.kind != "b" and not np.isin(mask, (0, 1)).all():
        raise ValueError("allowed must hold True, False, 0 or 1")
    return np.ascontiguousarray(np.broadcast_to(mask, (n_rows, n_actions)), dtype=np.bool_)


def as_durations(values: Any, n_rows: int) -> NDArray[np.float64]:
    """Positive durations as `(n,)` float64. A scalar applies to every row."""
    lengths = _amounts(values, "duration", n_rows)
    if lengths[row := lengths.argmin()] <= 0:
        raise ValueError(f"duration has {lengths[row]:g} in row {row}; it must be above 0")
    return lengths


def as_weights(values: Any, n_rows: int, name: str = "weight") -> NDArray[np.float64]:
    """Weights as `(n,)` float64. A scalar applies to every row."""
    weights = _amounts(values, name, n_rows)
    if weights[row := weights.argmin()] < 0:
        raise ValueError(f"{name} has {weights[row]:g} in row {row}; it must not be negative")
    # Products of importance ratios can be so small that their sums would underflow.
    return weights if weights[row] >= 1e-50 else np.where(weights < 1e-50, 0.0, weights)


def as_chances(values: Any, actions: NDArray[Any] | None) -> NDArray[np.float64]:
    """The behaviour's probability of each of `actions`, as `(n,)` float64."""
    if actions is None:
        raise ValueError("probability is that of each row's action, so it needs the actions too")
    chances = _amounts(values, "probability", len(actions))
    if chances[row := chances.argmin()] <= 0:
        raise ValueError(
            f"probability has {chances[row]:g} in row {row}, but an action that was taken has one "
            "above 0. If these are log-probabilities, pass their exponentials"
        )
    if actions.ndim == 1 and chances[row := chances.argmax()] > 1 + 1e-6:
        raise ValueError(f"probability has {chances[row]:g} in row {row}; it must be at most 1")
    return chances


def _amounts(values: Any, name: str, n_rows: int) -> NDArray[np.float64]:
    amounts = as_floats(values, name)
    return _one_per_row(np.full(n_rows, amounts) if amounts.ndim == 0 else amounts, name, n_rows)


def as_stream(label: Any, name: str = "stream") -> int:
    """A stream's 64-bit id: a whole number is kept, and any other label is hashed.

    The hash is the same in every process, so a label names one stream across calls and saves.
    """
    if isinstance(label, np.datetime64):
        label = label.astype("datetime64[us]")
    if isinstance(label, np.generic):
        label = label.item()
    if type(label) is not int and is_missing(label):
        raise ValueError(f"{name} has a missing value")
    if isinstance(label, numbers.Integral) or (isinstance(label, float) and label.is_integer()):
        label = int(label)
        if -(2**63) <= label < 2**63:
            return label
    digest = hashlib.blake2b(str(label).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def as_streams(values: Any, name: str, n_rows: int) -> NDArray[np.int64]:
    """A batch of stream labels as `(n,)` int64 ids. A scalar applies to every row."""
    labels = as_array(values, name)
    if labels.ndim == 0:
        return np.full(n_rows, as_stream(labels[()], name), dtype=np.int64)
    labels = _one_per_row(labels, name, n_rows)
    if np.can_cast(labels.dtype, np.int64):
        return np.ascontiguousarray(labels, dtype=np.int64)
    cells = (labels.astype("datetime64[us]") if labels.dtype.kind == "M" else labels).tolist()
    ids = {}
    for label in dict.fromkeys(cells):
        if is_missing(label):
            row = next(row for row, cell in enumerate(cells) if cell is label)
            raise ValueError(f"{name} has a missing value{locate(labels, row)}")
        ids[label] = as_stream(label, name)
    return np.fromiter(map(ids.__getitem__, cells), np.int64, n_rows)


def _as_vector(value: Any, name: str) -> NDArray[np.float64]:
    vector = as_floats(value, name, first_axis="entry")
    if vector.size == 0:
        raise ValueError(f"{name} is empty")
    if vector.ndim == 1:
        return vector
    if vector.ndim > 2 or (vector.ndim == 2 and 1 not in vector.shape):
        raise ValueError(f"{name} must be a number or one vector, but has shape {vector.shape}")
    return vector.reshape(-1)


def _one_per_row(
    array: NDArray[Any], name: str, n_rows: int, *, allow_vectors: bool = False
) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 and not (allow_vectors and array.ndim == 2 and array.shape[1]):
        shapes = f"({n_rows},) or ({n_rows}, k)" if allow_vectors else f"({n_rows},)"
        raise ValueError(f"{name} must have shape {shapes}, not {array.shape}")
    if len(array) != n_rows:
        raise ValueError(f"{name} has {len(array)} rows; expected {n_rows}, one for each state")
    return array


def _read_cells(values: Any, columns: Sequence[str] | None, name: str, kinds: Kinds) -> Any:
    """A frame's `columns`, or an array's labels, as numbers. Anything else stays as it is."""
    if isinstance(values, NamedColumns) and values.names and columns:
        order = [values.names.index(label) for label in match_names(values.names, columns, name)]
        return np.asarray(values)[:, order]
    table = as_table(values, name)
    if is_frame(table):
        labels = table.columns if columns is None else match_names(table.columns, columns, name)
        return stack_states(table, labels, name, kinds)
    if (
        table is not None
        and columns
        and len(columns) == 1
        and isinstance(table.name, str)
        and table.name
    ):
        match_names([table.name], columns, name)
    if (
        kinds.categorical
        and (cells := as_array(values, name)).dtype.kind in "OUT"
        and cells.ndim in (1, 2)
    ):
        labelled = with_labels(
            cells.reshape(len(cells), -1).astype(object), name, kinds._replace(gaps=())
        )
        return labelled.reshape(cells.shape)
    return values


def _select_entries(value: Any, columns: Sequence[str], name: str, kinds: Kinds) -> Any:
    if type(value) is np.ndarray:
        return value
    if is_frame(as_table(value, name)):
        return _read_cells(value, columns, name, kinds)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    if not hasattr(value, "keys"):
        return value
    labels = list(value.keys())
    is_unnamed_series = not isinstance(value, Mapping) and labels == list(range(len(labels)))
    if is_unnamed_series and not set(columns) <= set(map(str, labels)):
        return value
    entries = [value[label] for label in match_names(labels, columns, name)]
    return entries if kinds == PLAIN else np.fromiter(entries, object, len(entries))
