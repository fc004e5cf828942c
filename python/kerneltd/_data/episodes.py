"""Assembling transitions from episodes stored as Minari stores them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import as_actions, as_flags, as_rewards, as_states
from .numbers import as_numbers
lazy from .spaces import count_columns, flatten_batch, in_stored_order  # needs Gymnasium


def assemble_episodes(
    episodes: Iterable[Any], observation_space: Any, action_space: Any
) -> Iterator[dict[str, Any]]:
    """The arguments of `Transitions` for each episode; see `Transitions.from_episodes`."""
    if observation_space is None:
        observation_space = _own_space(episodes, "observation_space")
    if action_space is None:
        action_space = _own_space(episodes, "action_space")
    is_empty = True
    for index, episode in enumerate(episodes):
        fields = episode if isinstance(episode, Mapping) else _fields_of(episode)
        try:
            arguments = _assemble_episode(fields, observation_space, action_space)
        except ValueError as error:
            raise ValueError(f"episode {index}: {error}") from None
        is_empty = False
        yield arguments
    if is_empty:
        raise ValueError("episodes is empty; a log needs at least one transition")


def _own_space(episodes: Any, name: str) -> Any:
    """Minari before 0.6 sorts the keys of a `Dict` as it loads it. Its file has their order."""
    space, storage = getattr(episodes, name, None), getattr(episodes, "storage", None)
    if space is None or space.shape is not None or storage is None:
        return space
    stored = json.loads((Path(storage.data_path) / "metadata.json").read_bytes()).get(name)
    return space if stored is None else in_stored_order(space, json.loads(stored))


def _fields_of(episode: Any) -> dict[str, Any]:
    names = ("observations", "actions", "rewards", "terminations", "truncations")
    return {name: getattr(episode, name) for name in names if hasattr(episode, name)}


def _assemble_episode(
    episode: Mapping[str, Any], observation_space: Any, action_space: Any
) -> dict[str, Any]:
    for field in ("observations", "rewards", "terminations"):
        if field not in episode:
            raise ValueError(f"it has no {field}")
    observations = _read_observations(episode["observations"], observation_space)
    rewards = np.atleast_1d(as_numbers(episode["rewards"], "rewards"))
    n_steps = len(rewards)
    if n_steps == 0:
        raise ValueError("it has no steps")
    if len(observations) != n_steps + 1:
        raise ValueError(
            f"it has {len(observations)} observations for {n_steps} rewards; expected "
            f"{n_steps + 1}, the final observation included"
        )
    terminated = as_flags(episode["terminations"], "terminations", n_steps)
    if terminated[:-1].any():
        raise ValueError(f"it goes on after terminating in row {terminated.argmax()}")
    truncated = as_flags(episode.get("truncations", False), "truncations", n_steps).copy()
    truncated[-1] |= not terminated[-1]
    actions = episode.get("actions")
    return {
        "states": observations[:-1],
        "rewards": as_rewards(rewards, "rewards", n_steps),
        "next_states": observations[1:],
        "terminated": terminated,
        "truncated": truncated,
        "actions": None if actions is None else _read_actions(actions, action_space, n_steps),
    }


def _read_observations(observations: Any, space: Any) -> NDArray[np.float64]:
    if space is not None:
        return as_states(_flatten(space, observations), "observations")
    if isinstance(observations, (Mapping, tuple)):
        raise ValueError("observations has several parts; pass observation_space to flatten them")
    array = as_numbers(observations, "observations")
    if array.ndim == 1 and array.dtype.kind in "iu":
        raise ValueError(
            "observations are integers, which could be categories or amounts; pass "
            "observation_space for categories, or convert amounts to floats"
        )
    return as_states(_one_row_each(array), "observations")


def _read_actions(actions: Any, space: Any, n_steps: int) -> NDArray[Any]:
    if space is not None and space.shape is None:
        actions = _flatten(space, actions)
    elif isinstance(actions, (Mapping, tuple)):
        raise ValueError("actions has several parts; pass action_space to flatten them")
    rows = _one_row_each(as_numbers(actions, "actions"))
    if (
        space is not None and space.shape != ()
    ):  # as in `collect`, only Discrete actions are discrete
        rows = rows.astype(np.float64)
    return as_actions(rows, "actions", n_steps)


def _flatten(space: Any, batch: Any) -> NDArray[np.float64]:
    n_columns = count_columns(space)
    rows = flatten_batch(space, batch)
    if rows.shape[1] != n_columns:
        raise ValueError(f"it has rows of {rows.shape[1]} numbers, which do not fit {space}")
    return rows


def _one_row_each(array: NDArray[Any]) -> NDArray[Any]:
    return array.reshape(len(array), -1) if array.ndim > 2 else array
