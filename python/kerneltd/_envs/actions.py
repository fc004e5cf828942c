"""A policy's output in the form that an environment takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.numbers import as_numbers, check_finite
from .._data.spaces import spaces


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
