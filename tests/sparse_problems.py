"""Seeded feature matrices, from benign to singular."""

import numpy as np

KINDS = ["plain", "duplicated", "nearly_duplicated", "collinear", "constant", "wide", "kernel"]


def trajectory(kind, seed=0):
    """The features, rewards and next features of one trajectory."""
    rng = np.random.default_rng(seed)
    rows, columns = (25, 60) if kind == "wide" else (200, 12)
    x = rng.standard_normal((rows + 1, columns))
    for t in range(rows):
        x[t + 1] += 0.6 * x[t]
    rewards = x[:-1, 0] - 0.5 * x[:-1, 3] + 0.3 * rng.standard_normal(rows) + 1
    if kind == "duplicated":
        x = np.hstack([x, x[:, :4], -x[:, :1]])
    elif kind == "nearly_duplicated":
        x = np.hstack([x, x[:, :4] + 1e-7 * rng.standard_normal((rows + 1, 4))])
    elif kind == "collinear":
        x = np.hstack([x, x[:, :5] @ rng.standard_normal((5, 6))])
    elif kind == "constant":
        x = np.hstack([x, np.full((rows + 1, 2), 0.7), np.zeros((rows + 1, 1))])
    elif kind == "kernel":
        x = np.exp(-((x[:, :1] - np.linspace(-3, 3, 60)) ** 2) / 2)
    return x[:-1], rewards, x[1:]
