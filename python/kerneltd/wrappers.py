"""Gymnasium wrappers that update a model as the environment runs. Needs Gymnasium."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._base.optional import require
from ._data.spaces import count_columns, flatten_one
from ._envs.autoreset import AutoresetTracker

if TYPE_CHECKING:
    import gymnasium
else:
    gymnasium = require("gymnasium", "gym")


class UpdateModel(gymnasium.Wrapper):
    """Pass each transition of an environment to `model.update`, changing nothing else.

    States are flattened observations, as in `collect`. The model has learned from a step by the
    time `step` returns.

    Args:
        env: A single environment.
        model: An estimator, or anything with the same `update` method.
        stream: The label of this environment's transitions. Give each environment that shares
            a model its own.
    """

    def __init__(self, env: gymnasium.Env, model: Any, stream: Any = 0) -> None:
        if isinstance(env, gymnasium.vector.VectorEnv):
            raise TypeError("env is a vector environment; use VectorUpdateModel")
        super().__init__(env)
        _check_model(model)
        count_columns(env.observation_space)
        self.model = model
        self.stream = stream
        self._state: NDArray[np.float64] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the environment and remember where it starts."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = flatten_one(self.observation_space, observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Step the environment and update the model."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        state, next_state = self._state, flatten_one(self.observation_space, observation)
        # A step that follows an episode's end is an automatic reset, not a transition.
        self._state = None if terminated or truncated else next_state
        if state is not None:
            self.model.update(
                state,
                reward,
                next_state,
                terminated=bool(terminated),
                truncated=bool(truncated),
                stream=self.stream,
            )
        return observation, reward, terminated, truncated, info


class VectorUpdateModel(gymnasium.vector.VectorWrapper):
    """`UpdateModel` for a vector environment in any autoreset mode.

    Args:
        env: A vector environment.
        model: An estimator, or anything with the same `update` method.
        first_stream: Sub-environment `i` is stream `first_stream + i`.
    """

    def __init__(self, env: gymnasium.vector.VectorEnv, model: Any, first_stream: int = 0) -> None:
        if isinstance(env, gymnasium.Env):
            raise TypeError("env is a single environment; use UpdateModel")
        super().__init__(env)
        _check_model(model)
        self.model = model
        self.first_stream = first_stream
        self._tracker = AutoresetTracker(env)

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Reset the sub-environments, or those in `options["reset_mask"]`."""
        # Read first, because the environment removes the mask from the options.
        mask = None if options is None else options.get("reset_mask")
        observations, info = self.env.reset(seed=seed, options=options)
        self._tracker.record_reset(observations, mask)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the sub-environments and update the model with each true transition."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        step = self._tracker.record_step(
            observations, rewards, np.logical_or(terminated, truncated), info
        )
        for index in np.flatnonzero(step.is_real).tolist():
            self.model.update(
                step.states[index],
                rewards[index],
                step.next_states[index],
                terminated=bool(terminated[index]),
                truncated=bool(truncated[index]),
                stream=self.first_stream + index,
            )
        return observations, rewards, terminated, truncated, info


def _check_model(model: Any) -> None:
    if not callable(getattr(model, "update", None)):
        raise TypeError(f"model must have an update method, which {type(model).__name__} lacks")
