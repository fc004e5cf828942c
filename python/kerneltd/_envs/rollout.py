"""Running a policy in a single or a vector environment and recording what happens."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._data.spaces import count_columns, flatten_one
from .._data.transitions import Transitions
from .actions import ActionFormat
from .autoreset import AutoresetTracker


def roll_out_single(
    env: Any, policy: Callable[[Any], Any], steps: int, seed: int | None, enough: int
) -> Transitions:
    """Record `steps` transitions, or fewer if an episode ends once there are `enough`."""
    space, action_format = env.observation_space, ActionFormat(env.action_space)
    states, next_states = np.empty((2, steps, count_columns(space)))
    terminated, truncated = np.empty((2, steps), dtype=np.bool_)
    actions = action_format.empty_log(steps)
    rewards = []

    state = flatten_one(space, env.reset(seed=seed)[0])
    for row in range(steps):
        states[row] = state
        actions[row] = action = action_format.conform(policy(state[None]), 1)[0]
        observation, reward, terminated[row], truncated[row], _ = env.step(action)
        rewards.append(reward.copy() if isinstance(reward, np.ndarray) else reward)
        next_states[row] = state = flatten_one(space, observation)
        if terminated[row] or truncated[row]:
            if row + 1 >= enough:
                break
            state = flatten_one(space, env.reset()[0])

    truncated[row] |= not terminated[row]
    return _log(slice(row + 1), states, rewards, next_states, terminated, truncated, actions)


def roll_out_vector(
    env: Any, policy: Callable[[Any], Any], steps: int, seed: int | None, enough: int
) -> Transitions:
    """The same, with an equal share from each sub-environment, one after another.

    Fixed shares make the log the same under every autoreset mode, although one mode spends a step
    on each reset.
    """
    tracker, action_format = AutoresetTracker(env), ActionFormat(env.single_action_space)
    n_envs = env.num_envs
    shares = steps // n_envs + (np.arange(n_envs) < steps % n_envs)
    stops = np.cumsum(shares)
    next_rows, firsts = stops - shares, stops - shares
    states, next_states = np.empty((2, steps, tracker.states.shape[1]))
    terminated, truncated = np.empty((2, steps), dtype=np.bool_)
    actions = action_format.empty_log(steps)
    rewards = None

    tracker.record_reset(env.reset(seed=seed)[0])
    while (is_wanted := next_rows < stops).any():
        action = action_format.conform(policy(tracker.states.copy()), n_envs)
        observations, reward, has_terminated, was_truncated, info = env.step(action.copy())
        has_ended = np.logical_or(has_terminated, was_truncated)
        step = tracker.record_step(observations, reward, has_ended, info)
        if rewards is None:
            rewards = np.empty((steps, *reward.shape[1:]))

        envs = np.flatnonzero(is_wanted & step.is_real)
        rows = next_rows[envs]
        states[rows], next_states[rows] = step.states[envs], step.next_states[envs]
        actions[rows], rewards[rows] = action[envs], reward[envs]
        terminated[rows], truncated[rows] = has_terminated[envs], was_truncated[envs]
        next_rows[envs] += 1
        done = envs[has_ended[envs] & (n_envs * (next_rows - firsts)[envs] >= enough)]
        stops[done] = next_rows[done]
        if tracker.needs_manual_reset:
            tracker.record_reset(env.reset(options={"reset_mask": has_ended})[0], has_ended)

    assert rewards is not None
    last_rows = stops[shares > 0] - 1
    truncated[last_rows] |= ~terminated[last_rows]
    stream = np.repeat(np.arange(n_envs), shares)
    rows = np.flatnonzero(np.arange(steps) < stops[stream])
    columns = states, rewards[rows], next_states, terminated, truncated, actions
    return _log(rows, *columns, stream[rows])


def _log(
    rows: Any,
    states: Any,
    rewards: Any,
    next_states: Any,
    terminated: Any,
    truncated: Any,
    actions: Any,
    stream: Any = None,
) -> Transitions:
    """`rewards` and `stream` are of those `rows` already."""
    return Transitions(
        states[rows],
        rewards,
        next_states[rows],
        terminated=terminated[rows],
        truncated=truncated[rows],
        actions=actions[rows].reshape(len(rewards), -1),
        stream=stream,
    )
