"""Rollout buffers, whose arrays are shaped `(steps, environments, ...)`."""

from typing import Any

import numpy as np

from .numbers import as_array
from .tables import as_table


def is_buffer(states: Any, terminated: Any) -> bool:
    """A flag for each step and environment tells it from a batch of images, or of columns."""
    if np.isscalar(terminated) or as_table(states, "states") is not None:
        return False
    flags = as_array(terminated, "terminated").shape
    if len(flags) != 2:
        return False
    shape = as_array(states, "states").shape
    return flags == shape[:2] and (flags[1] > 1 or len(shape) > 2)


def assemble_buffer(**fields: Any) -> dict[str, Any]:
    """The arguments of `Transitions`, with each environment's steps in turn as one stream."""
    steps, envs = as_array(fields["terminated"], "terminated").shape
    if fields["stream"] is None:
        fields["stream"] = np.broadcast_to(np.arange(envs), (steps, envs))

    def rows(name: str, values: Any) -> Any:
        if values is None or np.isscalar(values):
            return values
        array = as_array(values, name)
        if array.shape[:2] != (steps, envs):
            raise ValueError(
                f"{name} has shape {array.shape}, but terminated has {steps} steps of {envs} "
                f"environments; expected ({steps}, {envs}, ...)"
            )
        return array.swapaxes(0, 1).reshape(steps * envs, *array.shape[2:])

    return {name: rows(name, values) for name, values in fields.items()}
