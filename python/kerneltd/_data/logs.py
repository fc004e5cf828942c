"""Logs as models take and give them."""

from collections.abc import Sequence
from typing import Any

from .._base.arrays import Integers
from .._base.native import native
from .._base.parameters import number
from .cells import Kinds, empty_columns
from .transitions import Transitions


def require_transitions(data: Any, y: Any = None) -> None:
    if not isinstance(data, Transitions):
        raise TypeError(
            f"data must be kerneltd.Transitions, not {type(data).__name__}: build it with "
            "Transitions(states, rewards, next_states, terminated=...) or Transitions.from_frame"
        )
    if y is not None:
        raise ValueError("y must be None, as the rewards are in the Transitions")


def require_finite_horizon(gamma: Any, data: Transitions) -> None:
    if number("gamma", gamma) == 1 and not data.terminated.any():
        raise ValueError(
            "gamma is 1 and no transition is terminated, so the values are undefined; "
            "use gamma < 1 or mark the ends of episodes in `terminated`"
        )


def signal_count(data: Transitions) -> int:
    return 1 if data.rewards.ndim == 1 else data.rewards.shape[1]


def aligned(data: Transitions, model: native.Model, columns: Sequence[str] | None) -> Transitions:
    """`data` with the shape that `model` takes, and named columns in the order of `columns`."""
    if columns is not None and data.columns is not None and tuple(columns) != data.columns:
        if missing := [name for name in columns if name not in data.columns]:
            raise ValueError(f"data lacks the columns {missing}; it has {list(data.columns)}")
        data = data._with_columns(columns)
    if data.shape[1] != model.columns:
        raise ValueError(f"states has {data.shape[1]} columns; expected {model.columns}")
    if signal_count(data) != model.signals:
        raise ValueError(f"rewards has {signal_count(data)} columns; expected {model.signals}")
    return data


def replaced(data: Transitions, **fields: Any) -> Transitions:
    if fields.get("actions", ()) is None:
        fields["probability"] = None
    return Transitions(**(vars(data) | fields))


def has_sample(model: native.Learner) -> bool:
    return len(model.sample()[1]) > 0


def unexpected_cells(data: Transitions, kinds: Kinds) -> str | None:
    """Words for labels or empty cells in a column where a model of these `kinds` has numbers."""
    found = {
        "is categorical": set(data.categorical) - set(kinds.categorical),
        "has empty cells": set(empty_columns(data.states, data.next_states)) - set(kinds.gaps),
    }
    for fact, columns in found.items():
        if columns:
            return f"column {data.columns[min(columns)] if data.columns else min(columns)!r} {fact}"
    return None


def require_kinds(data: Transitions, kinds: Kinds, reason: str) -> None:
    if fault := unexpected_cells(data, kinds):
        raise ValueError(f"{fault}, {reason}")


def sample_of(model: native.Learner) -> tuple[Transitions, Integers]:
    """The transitions that a model has kept, and the step at which it saw each."""
    fields, steps = model.sample()
    if len(steps) == 0:
        raise ValueError(
            "this model keeps no transitions; in C++, set sample_rows and save with keep_data"
        )
    for name in ("duration", "weight"):
        fields[name] = None if (fields[name] == 1).all() else fields[name]
    return Transitions(**fields), steps


def history_with(model: native.Learner, data: Transitions) -> Transitions:
    """All that a cold stream has kept, followed by `data`. Models keep no actions."""
    return Transitions.concatenate([sample_of(model)[0], replaced(data, actions=None)])
