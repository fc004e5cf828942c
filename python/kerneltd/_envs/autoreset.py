"""Recovering true transitions from a vector environment, whatever its autoreset mode."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.optional import require
from .._data.spaces import count_columns, flatten_batch, flatten_one

AutoresetMode = require("gymnasium.vector", "gym").AutoresetMode


class VectorStep(NamedTuple):
    """One step of every sub-environment. Where `is_real` is false, the step was only a reset."""

    is_real: NDArray[np.bool_]
    states: NDArray[np.float64]
    next_states: NDArray[np.float64]


class AutoresetTracker:
    """Follows a vector environment's observations through its steps and resets."""

    def __init__(self, env: Any) -> None:
        self._mode = _find_autoreset_mode(env)
        self._space = env.single_observation_space
        self.states = np.zeros((env.num_envs, count_columns(self._space)))
        self._awaits_reset = np.ones(env.num_envs, dtype=np.bool_)
        # Without shared memory, Gymnasium's workers may still autoreset after a manual reset.
        self._forgets_resets = self._mode is AutoresetMode.NEXT_STEP and not getattr(
            env.unwrapped, "shared_memory", True
        )
        self._may_reset = np.zeros(env.num_envs, dtype=np.bool_)

    @property
    def needs_manual_reset(self) -> bool:
        return self._mode is AutoresetMode.DISABLED and bool(self._awaits_reset.any())

    def record_reset(self, observations: Any, mask: NDArray[np.bool_] | None = None) -> None:
        states = flatten_batch(self._space, observations)
        if mask is None:
            mask = np.ones_like(self._awaits_reset)
        # Some environments ignore the mask and reset every one, which shows in their observations.
        was_reset = mask | (states != self.states).any(axis=1)
        self._may_reset |= self._awaits_reset & was_reset & self._forgets_resets
        self.states, self._awaits_reset = states, self._awaits_reset & ~was_reset

    def record_step(
        self, observations: Any, rewards: Any, has_ended: NDArray[np.bool_], info: Any
    ) -> VectorStep:
        is_real, states = ~self._awaits_reset, self.states
        if self._may_reset.any():  # an autoreset earns nothing and ends nothing
            is_real &= (
                ~self._may_reset | has_ended | np.reshape(rewards, (len(states), -1)).any(axis=1)
            )
            self._may_reset[:] = False
        self.states = next_states = flatten_batch(self._space, observations)
        if self._mode is not AutoresetMode.SAME_STEP:
            self._awaits_reset = np.array(has_ended, dtype=np.bool_)
        elif has_ended.any():
            # The observation already belongs to the next episode.
            next_states = next_states.copy()
            for index in np.flatnonzero(has_ended).tolist():
                next_states[index] = flatten_one(self._space, _final_observation(info, index))
        return VectorStep(is_real, states, next_states)


def _find_autoreset_mode(env: Any) -> Any:
    # The attribute comes first: some Gymnasium releases share one metadata dict between all
    # environments of a class, so that it shows the mode of whichever was made last.
    mode = getattr(env.unwrapped, "autoreset_mode", None) or env.metadata.get("autoreset_mode")
    if mode is None:
        raise ValueError(
            "env does not say how it resets, so its transitions cannot be told from its resets; "
            "set env.metadata['autoreset_mode'] to a gymnasium.vector.AutoresetMode"
        )
    return AutoresetMode(mode)


def _final_observation(info: Any, index: int) -> Any:
    try:
        return info[index]["final_obs"] if isinstance(info, list) else info["final_obs"][index]
    except KeyError:
        raise ValueError(
            "env resets in the same step but gave no info['final_obs'], so the state that ended "
            "the episode is lost"
        ) from None
