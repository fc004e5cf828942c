"""LSTD-Q and LSPI (Lagoudakis and Parr, 2003) by dense solves, with features for each action."""

import numpy as np


def features(states, centers, bandwidth):
    squares = ((states[:, None] - centers) ** 2).sum(2)
    return np.column_stack([np.ones(len(states)), np.exp(-squares / (2 * bandwidth**2))])


def lstdq(log, policy, centers, bandwidth, gamma, l2, sharing=0.9):
    """Weights `(1 + centres, actions)`. The penalty is the RKHS norm under a prior that
    correlates actions by `sharing`, plus the intercepts' squared differences from their mean.
    """
    count, size = policy.shape[1], 1 + len(centers)
    now, after = (features(s, centers, bandwidth) for s in (log.states, log.next_states))
    matrix, vector = np.zeros((count * size, count * size)), np.zeros(count * size)
    for t in range(len(now)):
        taken = np.kron(np.eye(count)[log.actions[t]], now[t])
        onward = 0 if log.terminated[t] else gamma * np.kron(policy[t], after[t])
        matrix += np.outer(taken, taken - onward)
        vector += taken * log.rewards[t]
    gram = np.zeros((size, size))
    gram[1:, 1:] = features(centers, centers, bandwidth)[:, 1:] + 1e-8 * np.eye(size - 1)
    penalty = np.kron(np.linalg.inv(sharing + (1 - sharing) * np.eye(count)), gram)
    penalty[::size, ::size] = (np.eye(count) - 1 / count) / (1 - min(sharing, 0.9))
    return np.linalg.solve(matrix + l2 * penalty, vector).reshape(count, size).T


def lspi(log, count, centers, bandwidth, gamma, l2):
    """The weights at which the greedy policy repeats."""
    after = features(log.next_states, centers, bandwidth)
    policy = np.full((len(after), count), 1 / count)
    for _ in range(100):
        weights = lstdq(log, policy, centers, bandwidth, gamma, l2)
        greedy = np.eye(count)[(after @ weights).argmax(1)]
        if np.array_equal(greedy, policy):
            return weights
        policy = greedy
    raise AssertionError("the reference did not converge")
