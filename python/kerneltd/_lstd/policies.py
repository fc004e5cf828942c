"""Turning what a user's policy returns into checked actions or probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arrays import Floats, Integers
from .._data.inputs import as_actions

Policy = Callable[[Floats], ArrayLike]

#: Each discrete action has weights of its own, so more than this are refused.
MOST_ACTIONS = 256
#: For the core's `act`, when every action is allowed.
NO_MASK = np.zeros((0, 0), dtype=np.bool_)


def ask(policy: Policy, states: Floats) -> NDArray[Any]:
    if not callable(policy):
        raise TypeError(f"policy must be a function of a batch of states, not {policy!r}")
    return as_actions(policy(states), "the policy's output", len(states))


def action_labels(logged: Integers, answers: Sequence[NDArray[Any]] = ()) -> Integers:
    """The discrete actions, in the order of the columns that stand for them."""
    labels = np.unique(logged)
    for answer in answers:
        if answer.ndim == 1 or answer.shape[1] == 1:
            labels = np.union1d(labels, whole_actions(answer, "the policy's output"))
        elif labels[0] >= 0 and labels[-1] < answer.shape[1]:
            labels = np.arange(answer.shape[1])
    # Small numbers are indices, so that column a is action a even if some action is absent.
    if labels[0] >= 0 and labels[-1] < len(labels) + 8:
        labels = np.arange(labels[-1] + 1)
    if len(labels) > MOST_ACTIONS:
        raise ValueError(
            f"there are {len(labels)} distinct actions, but the limit is {MOST_ACTIONS}; "
            "integer actions are discrete, so pass floats if they are continuous"
        )
    return labels


def whole_actions(actions: NDArray[Any], name: str) -> Integers:
    if actions.ndim == 1:
        return actions
    if actions.shape[1] != 1 or (actions != np.round(actions)).any():
        raise ValueError(f"{name} must be whole numbers, as the log's actions are discrete")
    return actions[:, 0].astype(np.int64)


def action_indices(actions: NDArray[Any], labels: Integers, name: str) -> NDArray[np.intp]:
    actions = whole_actions(actions, name)
    if (is_unknown := ~np.isin(actions, labels)).any():
        row = int(is_unknown.argmax())
        raise ValueError(
            f"{name} has action {actions[row]} in row {row}, which the log never shows; "
            f"the model's actions are {labels.tolist()}"
        )
    return np.searchsorted(labels, actions)


def probabilities(answer: NDArray[Any], labels: Integers) -> Floats:
    """`(n, actions)`, from one action a row or from a row of probabilities."""
    if answer.ndim == 1 or answer.shape[1] == 1:
        if len(labels) == 1 and answer.ndim == 2 and (answer == 1).all():
            return answer
        return np.eye(len(labels))[action_indices(answer, labels, "the policy's output")]
    if answer.shape[1] != len(labels):
        raise ValueError(
            f"the policy gives {answer.shape[1]} probabilities a row, but the actions are "
            f"{labels.tolist()}"
        )
    totals = answer.sum(axis=1, keepdims=True)
    if (is_bad := (answer < 0).any(axis=1) | (np.abs(totals[:, 0] - 1) > 1e-4)).any():
        row = int(is_bad.argmax())
        raise ValueError(
            f"the policy's probabilities in row {row} are {answer[row].tolist()}, but must not be "
            "negative and must sum to 1"
        )
    return answer / totals


def continuous_actions(actions: NDArray[Any], width: int, name: str) -> Floats:
    actions = actions[:, None].astype(float) if actions.ndim == 1 else actions
    if actions.shape[1] != width:
        raise ValueError(
            f"{name} has {actions.shape[1]} columns, but the log's continuous actions have "
            f"{width}; if they are discrete, log them as integers"
        )
    return actions
