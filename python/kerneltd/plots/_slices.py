"""The line or plane through state space that a picture of a value function shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import number
from .._data.cells import as_labels
from .._data.logs import has_sample
from .._data.numbers import as_numbers
from .._estimators.kernel import KernelLSTD
from .._evaluation.beyond import range_of
from .._evaluation.diagnostics import typical_states

#: The characters that a caption may spend on held columns, so that it fits above a small plot.
CAPTION_WIDTH = 36


@dataclass(frozen=True)
class Slice:
    names: list[str]
    shown: list[int]
    #: The positions along each shown column.
    ticks: list[Floats]
    #: The state whose other columns are held.
    anchor: Floats
    #: What to call the held cells that are not amounts.
    words: Mapping[int, str]

    def states(self) -> Floats:
        """Every point of the grid, with the first shown column varying fastest."""
        grid = np.column_stack([axis.ravel() for axis in np.meshgrid(*self.ticks)])
        states = np.tile(self.anchor, (len(grid), 1))
        states[:, self.shown] = grid
        return states

    def caption(self) -> str:
        held = [column for column in range(len(self.names)) if column not in self.shown]
        cells = [self.words.get(column, f"{self.anchor[column]:.3g}") for column in held]
        facts = [f"{self.names[column]} = {cell}" for column, cell in zip(held, cells, strict=True)]
        count = max(1, int(np.sum(np.cumsum([len(fact) + 2 for fact in facts]) <= CAPTION_WIDTH)))
        rest = f" and {len(held) - count} more" if len(held) > count else ""
        return "at " + ", ".join(facts[:count]) + rest if held else ""


def column_labels(names: Sequence[str] | None, count: int) -> list[str]:
    return [f"column {index}" for index in range(count)] if names is None else list(names)


def keeps_sample(model: Any) -> bool:
    return isinstance(model, KernelLSTD) and bool(
        model._digest or has_sample(model._require_model())
    )


def choose_slice(model: Any, columns: Any, at: Any, limits: Any, states: Any, points: int) -> Slice:
    shown = _shown_columns(model, columns)
    names = column_labels(model._columns, model.n_features_in_)
    if labelled := [names[column] for column in shown if column in model._kinds.categorical]:
        raise ValueError(
            f"column {labelled[0]!r} is categorical, so it has no axis; hold it with at="
        )
    seen = _typical_states(model, states)
    if seen is None and limits is None:
        raise ValueError(
            f"this {type(model).__name__} keeps no states to take a range from; "
            "pass states= or limits="
        )
    ranges = _ranges(seen[:, shown]) if limits is None and seen is not None else limits
    ticks = [np.linspace(low, high, points) for low, high in _checked(ranges, len(shown))]
    anchor = _anchor(model, at, seen)
    if unknown := [names[c] for c in np.flatnonzero(np.isnan(anchor)) if c not in shown]:
        raise ValueError(f"pass at= or states= to say where to hold the columns {unknown}")
    given = (
        {_index(model, column): value for column, value in at.items()}
        if isinstance(at, Mapping)
        else {}
    )
    words = {
        c: str(given.get(c, "commonest" if at is None or given else "given"))
        for c in model._kinds.categorical
    }
    words |= dict.fromkeys(np.flatnonzero(anchor == native.EMPTY).tolist(), "empty")
    return Slice(names, shown, ticks, anchor, words)


def _shown_columns(model: Any, columns: Any) -> list[int]:
    if columns is None:
        amounts = [c for c in range(model.n_features_in_) if c not in model._kinds.categorical] or [
            0
        ]
        if len(amounts) > 2 and keeps_sample(model):
            amounts.sort(key=(-model.relevance_).__getitem__)
        return sorted(amounts[:2])
    shown = [_index(model, column) for column in ([columns] if np.isscalar(columns) else columns)]
    if len(shown) not in (1, 2) or len(set(shown)) < len(shown):
        raise ValueError(f"columns is {columns!r}, but must be one column or two different ones")
    return shown


def _index(model: Any, column: Any) -> int:
    names, count = list(model._columns or ()), model.n_features_in_
    if isinstance(column, str) and column in names:
        return names.index(column)
    if isinstance(column, (int, np.integer)) and 0 <= column < count:
        return int(column)
    choices = f"one of {names} or " if names else ""
    raise ValueError(f"there is no column {column!r}; give {choices}a position below {count}")


def _typical_states(model: Any, states: Any) -> Floats | None:
    if states is not None:
        seen = model._as_states(states)
        if len(seen) == 0:
            raise ValueError("states is empty")
        return seen
    if keeps_sample(model):
        return typical_states(model._require_model(), model._digest)
    centers = getattr(model, "centers_", ())
    return np.asarray(centers) if len(centers) else None


def _ranges(states: Floats) -> Floats:
    seen = range_of(states)
    low, high = seen.low, seen.high
    margin = np.where(high > low, 0.05 * (high - low), np.maximum(0.5, 0.05 * np.abs(low)))
    return np.column_stack([low - margin, high + margin])


def _checked(limits: Any, count: int) -> Floats:
    ranges = np.atleast_2d(as_numbers(limits, "limits"))
    is_valid = ranges.shape == (count, 2) and np.isfinite(ranges).all()
    if not is_valid or not (ranges[:, 0] < ranges[:, 1]).all():
        raise ValueError(
            f"limits is {limits!r}, but must be a finite, rising (low, high) for each of the "
            f"{count} columns shown"
        )
    return ranges


def _anchor(model: Any, at: Any, seen: Floats | None) -> Floats:
    """NaN where neither `at` nor the data give a value."""
    if at is not None and not isinstance(at, Mapping):
        return model._as_state(at, "at")
    anchor = np.full(model.n_features_in_, np.nan)
    if seen is not None:
        # A value that occurs, so that a column of 0s and 1s is never held at 0.5.
        anchor = np.quantile(seen, 0.5, axis=0, method="lower")
        for column in model._kinds.categorical:
            levels, counts = np.unique(seen[:, column], return_counts=True)
            anchor[column] = levels[counts.argmax()]
    for column, value in (at or {}).items():
        index = _index(model, column)
        if index in model._kinds.categorical:
            value = as_labels(np.array([value], dtype=object), f"at[{column!r}]")[0]
        anchor[index] = number(f"at[{column!r}]", value)
        if not np.isfinite(anchor[index]):
            raise ValueError(f"at[{column!r}] is {value}, but must be finite")
    return anchor
