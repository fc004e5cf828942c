"""A task with continuous states whose values are known in closed form."""

import numpy as np

import kerneltd as ktd

GAMMA, PULL, NOISE = 0.8, 0.8, 0.3


def log(rows, seed=0, columns=2):
    """Each column is an AR(1) process, the reward is the first one squared, and nothing ends."""
    rng = np.random.default_rng(seed)
    path = rng.normal(0, 0.5, (rows + 1, columns))
    for t in range(rows):
        path[t + 1] = PULL * path[t] + NOISE * rng.standard_normal(columns)
    return ktd.Transitions(path[:-1], path[:-1, 0] ** 2, path[1:], terminated=False)


def true_values(states):
    curvature = 1 / (1 - GAMMA * PULL**2)
    return curvature * (states[:, 0] ** 2 + GAMMA * NOISE**2 / (1 - GAMMA))


def error(model, columns=2):
    """RMSE over the spread of the true values."""
    states = log(500, seed=99, columns=columns).states
    truth = true_values(states)
    return np.sqrt(np.mean((model.predict(states) - truth) ** 2)) / truth.std()
