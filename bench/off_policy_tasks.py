"""Logs of MountainCar and CartPole made by a noisier behaviour than the policy to evaluate."""

import copy

import numpy as np
from scipy.special import ndtr

import extra_tasks
import tasks

#: The behaviour follows the target policy, but acts at random this often.
EXPLORATION = 0.4


def mountaincar_policy(states):
    return 0.9 * np.eye(3)[np.where(states[:, 1] >= 0, 2, 0)] + 0.1 / 3


def cartpole_policy(states):
    right = ndtr((states[:, 2] + 0.1 * states[:, 3]) / 0.1)
    return np.column_stack([1 - right, right])


#: The policies of `tasks`, as probabilities.
POLICIES = dict(mountaincar=mountaincar_policy, cartpole=cartpole_policy)


def make(name, seed):
    """The test states and their values are those of the target policy's own task."""
    target, policy = tasks.TASKS[name], POLICIES[name]
    truth = extra_tasks.make(name, seed)
    count = policy(truth["test_states"]).shape[1]
    behaviour = copy.copy(target)
    behaviour.policy = lambda s, rng: tasks.epsilon_random(
        target.policy(s, rng), EXPLORATION, count, rng
    )
    log = tasks.log_transitions(behaviour, 20_000, np.random.default_rng([seed, 99]))
    policies = dict(
        next_policy=policy(log["next_states"]), test_policy=policy(truth["test_states"])
    )
    return truth | log | policies
