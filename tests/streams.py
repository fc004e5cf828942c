"""Seeded streams, small learners with explicit settings, and how their values are compared."""

from functools import partial

import numpy as np

import kerneltd as ktd

PROBES = np.random.default_rng(0).uniform(-1, 1, (20, 2))
KERNEL = dict(gamma=0.9, kernel="matern32", bandwidth=0.6, l2=0.1, trace_decay=0.0, novelty=0.3)
PAPER = dict(gamma=0.9, bandwidth=0.25, novelty=0.35)


def kernel_lstd(**settings):
    return ktd.KernelLSTD(**(KERNEL | settings))


LEARNERS = {
    "linear": partial(ktd.LinearLSTD, 0.9, l2=0.1, trace_decay=0.7),
    "kernel": partial(kernel_lstd, trace_decay=0.7),
    "fixed": partial(kernel_lstd, centers=PROBES[:12], ridge="identity"),
    "evicting": partial(
        kernel_lstd,
        trace_decay=0.7,
        forgetting=0.99,
        max_centers=8,
        bandwidth=[[0.6, 0.2], [-0.1, 0.5]],
    ),
    "l2": partial(ktd.OSKRLSTDL2, **PAPER),
    "l2_as_published": partial(ktd.OSKRLSTDL2, **PAPER, as_published=True),
    "l1": partial(ktd.OSKRLSTDL1, **PAPER, xi=0.01, prune_threshold=0.05),
}


def walks(rows, seed=0, columns=2, signals=1, streams=1, drift=0.0, breaks=0.02):
    """Interleaved random walks with terminations, truncations and unmarked jumps."""
    rng = np.random.default_rng(seed)
    stream = rng.integers(streams, size=rows)
    terminated, truncated, jumps = rng.random((3, rows)) < breaks
    shocks, restarts = 0.3 * rng.standard_normal((2, rows, columns))
    states, next_states = np.empty((2, rows, columns))
    positions = np.zeros((streams, columns))
    for t in range(rows):
        states[t] = positions[stream[t]]
        next_states[t] = 0.8 * states[t] + shocks[t] + 0.2 * drift * t
        positions[stream[t]] = restarts[t] + drift * t if jumps[t] else next_states[t]
    rewards = np.sin(2 * states[:, :1] + 1 + np.arange(signals))
    return ktd.Transitions(
        states, rewards, next_states, terminated=terminated, truncated=truncated, stream=stream
    )


def with_actions(data):
    """The same log with random actions 0 and 1, where action 1 earns 1 more."""
    actions = np.random.default_rng(0).integers(2, size=len(data))
    return ktd.Transitions(**vars(data) | {"actions": actions, "rewards": data.rewards + actions})


def either_action(states):
    return np.tile([0.3, 0.7], (len(states), 1))


def rows_of(data):
    """The arguments of `update` for each row."""
    fields = (data.states, data.rewards, data.next_states, data.terminated, data.truncated)
    streams = np.zeros(len(data), int) if data.stream is None else data.stream
    return list(zip(*fields, streams, strict=True))


def update_each(model, data):
    for row in rows_of(data):
        model.update(*row)
    return model


def assert_agree(actual, expected, tolerance=1e-8):
    """Within `tolerance` of the largest expected value."""
    assert np.shape(actual) == np.shape(expected)
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
