"""Collecting transitions from a Gymnasium environment."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.optional import require
from .._data.transitions import Transitions
lazy from .rollout import roll_out_single, roll_out_vector  # needs Gymnasium


def collect(
    env: Any,
    policy: Callable[[NDArray[np.float64]], ArrayLike],
    steps: int,
    seed: int | None = None,
) -> Transitions:
    """Reset a Gymnasium environment, run a policy in it and record the transitions.

    A state is `gymnasium.spaces.flatten` of an observation, so a `Discrete` observation is one-hot
    and the parts of a `Dict` or `Tuple` lie side by side. Resets never appear as transitions, and
    an episode that the end of the log cuts short is marked truncated.

    Args:
        env: A single environment, or a vector environment in any autoreset mode. It is left open.
        policy: Maps `(n, d)` states to `n` actions; `n` is the number of sub-environments, or 1.
        steps: The number of transitions. A vector environment's are shared equally between its
            sub-environments.
        seed: Seeds the first reset and `env.action_space`. A policy with other sources of
            randomness must seed them itself.

    Returns:
        Exactly `steps` transitions, with their actions. Those of a vector environment are grouped
        by sub-environment, whose index is their `stream`.

    Raises:
        ImportError: If Gymnasium is not installed.
        ValueError: If `steps` is not a positive integer, or the policy's output does not fit the
            action space.
    """
    seed = checked_seed(env, steps, seed)
    if not callable(policy):
        raise TypeError(f"policy must be a function from states to actions, not {policy!r}")
    return collect_episodes(env, policy, int(steps), seed, int(steps))


def collect_episodes(
    env: Any, policy: Callable[[Any], Any], steps: int, seed: int | None, enough: int
) -> Transitions:
    """As `collect`, but stops sooner if an episode ends once there are `enough` transitions."""
    roll_out = roll_out_vector if is_vector(env) else roll_out_single
    return roll_out(env, policy, steps, seed, enough)


def is_vector(env: Any) -> bool:
    return isinstance(env, require("gymnasium", "gym").vector.VectorEnv)


def checked_seed(env: Any, steps: int, seed: int | None) -> int | None:
    """Checks all three, and seeds the action space."""
    if not is_vector(env) and not isinstance(env, require("gymnasium", "gym").Env):
        raise TypeError(f"env must be an environment, such as gymnasium.make gives, not {env!r}")
    if isinstance(steps, bool) or not isinstance(steps, (int, np.integer)) or steps < 1:
        raise ValueError(f"steps must be a positive integer, not {steps!r}")
    if seed is not None:
        if not isinstance(seed, (int, np.integer)) or seed < 0:
            raise ValueError(f"seed must be None or a non-negative integer, not {seed!r}")
        seed = int(seed)
        # With the environment's own seed, sampled actions would repeat its random numbers.
        env.action_space.seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
    return seed
