"""Logs as models take and give them."""

from collections.abc import Sequence
from typing import Any

from .._base.arrays import Integers
from .._base.native import native
from .._base.parameters import number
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
        order = [data.columns.index(name) for name in columns]
        data = replaced(
            data,
            states=data.states[:, order],
            next_states=data.next_states[:, order],
            columns=columns,
        )
    if data.shape[1] != model.columns:
        raise ValueError(f"states has {data.shape[1]} columns; expected {model.columns}")
    if signal_count(data) != model.signals:
        raise ValueError(f"rewards has {signal_count(data)} columns; expected {model.signals}")
    return data


def replaced(data: Transitions, **fields: Any) -> Transitions:
    return Transitions(**(vars(data) | fields))


def sample_of(model: native.Learner) -> tuple[Transitions, Integers]:
    """The transitions that a model has kept, and the step at which it saw each."""
    fields, steps = model.sample()
    if len(steps) == 0:
        raise ValueError("this model keeps no transitions; in C++, set sample_rows in its options")
    for name in ("duration", "weight"):
        fields[name] = None if (fields[name] == 1).all() else fields[name]
    return Transitions(**fields), steps


def history_with(model: native.Learner, data: Transitions) -> Transitions:
    """All that a cold stream has kept, followed by `data`. Models keep no actions."""
    return Transitions.concatenate([sample_of(model)[0], replaced(data, actions=None)])
