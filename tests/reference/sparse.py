"""The L1 problems in plain NumPy, straight from their equations."""

import numpy as np


def soft_threshold(x, threshold):
    return np.sign(x) * np.maximum(np.abs(x) - threshold, 0)


def violation(matrix, vector, w, l1, l2=0.0):
    """The largest distance of vector - (matrix + l2 I) w from l1 times the subgradient of |w|."""
    slack = vector - matrix @ w - l2 * w
    return np.abs(np.where(w == 0, soft_threshold(slack, l1), slack - l1 * np.sign(w))).max()


def coordinate_sweeps(matrix, vector, l1, l2=0.0):
    """Solves each coordinate's optimality condition in turn, until none moves."""
    w = np.zeros(len(vector))
    for _ in range(100_000):
        before = w.copy()
        for j in range(len(w)):
            pull = vector[j] - matrix[j] @ w + matrix[j, j] * w[j]
            w[j] = soft_threshold(pull, l1) / (matrix[j, j] + l2)
        if np.abs(w - before).max() <= 1e-14 * np.abs(w).max():
            return w
    raise RuntimeError("the sweeps did not converge")


def sums(features, rewards, next_features, gamma):
    """C, A and b. A terminated transition's next features are zero."""
    differences = features - gamma * next_features
    return features.T @ features, features.T @ differences, features.T @ rewards


def nested_design(features, rewards, next_features, gamma):
    """The design Phi - gamma Pi Phi_next and the target Pi r."""
    projection = features @ np.linalg.pinv(features, rcond=1e-10)
    return features - gamma * projection @ next_features, projection @ rewards


def sparse_lstd(
    states, rewards, next_states, terminated, gamma, l1, l2, method, refit, standardize, intercept
):
    """The intercept and the weights, in the states' own units."""
    centre = states.mean(axis=0) if intercept else np.zeros(states.shape[1])
    scale = np.sqrt(np.mean((states - centre) ** 2, axis=0)) if standardize else 1.0
    constant = np.ones((len(states), int(intercept)))
    features = np.hstack([constant, (states - centre) / scale])
    next_features = np.hstack([constant, (next_states - centre) / scale]) * ~terminated[:, None]
    _, a, b = sums(features, rewards, next_features, gamma)
    if method == "nested":
        design, target = nested_design(features, rewards, next_features, gamma)
        matrix, vector = design.T @ design, design.T @ target
    else:
        matrix, vector = a, b
    if intercept:  # its own equation holds exactly, so substitute it into the others
        share = matrix[1:, 0] / matrix[0, 0]
        reduced = matrix[1:, 1:] - np.outer(share, matrix[0, 1:])
        w = coordinate_sweeps(reduced, vector[1:] - share * vector[0], l1, l2)
        w = np.r_[(vector[0] - matrix[0, 1:] @ w) / matrix[0, 0], w]
    else:
        w = coordinate_sweeps(matrix, vector, l1, l2)
    if refit:
        ridge = np.diag(l2 * (np.arange(len(w)) >= intercept))
        kept = w != 0
        w[kept] = np.linalg.solve((a + ridge)[np.ix_(kept, kept)], b[kept])
    weights = w[int(intercept) :] / scale
    return (w[0] - centre @ weights if intercept else 0.0), weights
