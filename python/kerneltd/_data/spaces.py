"""Turning the members of Gymnasium spaces into rows of numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.optional import require

spaces = require("gymnasium.spaces", "gym")


def count_columns(space: Any) -> int:
    """The length of a flattened member of `space`."""
    if not space.is_np_flattenable:
        raise ValueError(f"the space {space} has no fixed size, so it cannot be made into states")
    return int(spaces.flatdim(space))


def in_stored_order(space: Any, stored: dict[str, Any]) -> Any:
    """`space`, with the keys of each `Dict` in the order of Minari's description of it."""
    parts = stored.get("subspaces", ())
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, in_stored_order(space[key], parts[key])) for key in parts])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(in_stored_order, space.spaces, parts, strict=True))
    return space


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
