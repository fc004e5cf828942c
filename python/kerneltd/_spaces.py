"""Turning the members of Gymnasium spaces into rows of numbers, and back for actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._numbers import as_numbers, check_finite
from ._optional import require

spaces = require("gymnasium.spaces", "gym")


def count_columns(space: Any) -> int:
    """The length of a flattened member of `space`."""
    if not space.is_np_flattenable:
        raise ValueError(f"the space {space} has no fixed size, so it cannot be made into states")
    return int(spaces.flatdim(space))


def flatten_one(space: Any, member: Any) -> NDArray[np.float64]:
    """`gymnasium.spaces.flatten` as a new float64 array: environments may reuse their own."""
    return np.array(spaces.flatten(space, member), dtype=np.float64)


def flatten_batch(space: Any, batch: Any) -> NDArray[np.float64]:
    """`flatten_one` for each member of a batch, without a loop for the common spaces."""
    if isinstance(space, spaces.Box):
        members = np.asarray(batch, dtype=space.dtype)
        return members.reshape(len(members), -1).astype(np.float64)
    if isinstance(space, spaces.Discrete):
        choices = np.arange(space.start, space.start + space.n)
        members = np.reshape(batch, (-1, 1))
        one_hot = members == choices
        if np.count_nonzero(one_hot) != len(members):
            raise ValueError(f"{members[one_hot.any(axis=1).argmin(), 0]} is not in {space}")
        return one_hot.astype(np.float64)
    if isinstance(space, spaces.Dict):
        return np.hstack([flatten_batch(part, batch[key]) for key, part in space.spaces.items()])
    if isinstance(space, spaces.Tuple):
        return np.hstack([flatten_batch(*pair) for pair in zip(space.spaces, batch, strict=True)])
    return np.array([flatten_one(space, member) for member in batch])


class ActionFormat:
    """Checks a policy's batches of actions and gives them the form that `env.step` takes."""

    def __init__(self, space: Any) -> None:
        if space.shape is None:
            raise ValueError(
                f"collect needs actions that are numbers or arrays, not {space}; wrap the "
                "environment in gymnasium.wrappers.TransformAction"
            )
        self._space = space
        self._size = int(np.prod(space.shape))
        is_discrete = isinstance(space, spaces.Discrete)
        self._choices = range(space.start, space.start + space.n) if is_discrete else None

    def empty_log(self, *n_rows: int) -> NDArray[Any]:
        """Room to record actions in."""
        dtype = np.float64 if self._choices is None else np.int64
        return np.empty((*n_rows, *self._space.shape), dtype=dtype)

    def conform(self, output: Any, n_states: int) -> NDArray[Any]:
        """The policy's output as a new `(n_states, *space.shape)` array of the space's type."""
        actions = as_numbers(output, "policy's output")
        if actions.size != n_states * self._size or (n_states > 1 and len(actions) != n_states):
            raise ValueError(
                f"policy returned shape {actions.shape} for a batch of {n_states} states; expected "
                f"{(n_states, *self._space.shape)}, one action for each state"
            )
        check_finite(actions, "policy's output")
        if self._choices is not None:
            for action in actions.ravel().tolist():
                if action not in self._choices:
                    raise ValueError(f"policy returned {action}, which is not in {self._space}")
        elif self._space.dtype.kind != "f" and (actions % 1).any():
            raise ValueError(f"policy returned fractions, but {self._space} holds whole numbers")
        return actions.astype(self._space.dtype).reshape(n_states, *self._space.shape)
