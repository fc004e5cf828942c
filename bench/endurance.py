"""Long streams: rounding drift, memory, wind-up under forgetting, and recovery from a change.

python bench/endurance.py
"""

import os
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import kerneltd as ktd

GAMMA, BANDWIDTH, L2, FORGETTING = 0.9, 0.5, 1e-3, 0.998
PULL, SHOCK, REWARD_NOISE = 0.8, 0.3, 0.3
MEMORY = round(1 / (1 - FORGETTING))
PROBES = np.random.default_rng(0).normal(0, 0.5, (500, 2))


def walk(rows, rng):
    """s' = PULL s + noise, paying the first column plus noise."""
    path = lfilter([SHOCK], [1, -PULL], rng.standard_normal((rows + 1, 2)), axis=0)
    return path[:-1], path[:-1, 0] + REWARD_NOISE * rng.standard_normal(rows), path[1:]


def error(model, sign=1):
    truth = sign * PROBES[:, 0] / (1 - GAMMA * PULL)
    return float(np.sqrt(np.mean((model.predict(PROBES) - truth) ** 2)) / truth.std())


def make_model(**settings):
    return ktd.KernelLSTD(
        GAMMA, kernel="gaussian", bandwidth=BANDWIDTH, l2=L2, trace_decay=0.0, **settings
    )


def feed(model, states, rewards, next_states):
    for state, reward, next_state in zip(states, rewards.tolist(), next_states, strict=True):
        model.update(state, reward, next_state, False)
        model.value(next_state)
    return model


def resident_megabytes():
    statm = Path("/proc/self/statm")
    pages = int(statm.read_text().split()[1]) if statm.exists() else np.nan
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def long_stream(steps, piece=10_000):
    """The relative gap to a direct solve, and the memory in use after each piece."""
    rng, axis = np.random.default_rng(0), np.linspace(-1.25, 1.25, 6)
    centers = np.array([(x, y) for x in axis for y in axis])

    def features(states):
        squared = sum((states[:, [c]] - centers[:, c]) ** 2 for c in range(2))
        return np.column_stack([np.ones(len(states)), np.exp(-squared / (2 * BANDWIDTH**2))])

    model, memory = make_model(centers=centers), []
    matrix, vector = np.zeros((37, 37)), np.zeros(37)
    matrix[1:, 1:] = L2 * (features(centers)[:, 1:] + 1e-8 * np.eye(36))
    for _ in range(steps // piece):
        states, rewards, next_states = walk(piece, rng)
        feed(model, states, rewards, next_states)
        now = features(states)
        matrix += now.T @ (now - GAMMA * features(next_states))
        vector += now.T @ rewards
        memory.append(resident_megabytes())
    direct = features(PROBES) @ np.linalg.solve(matrix, vector)
    return np.abs(model.predict(PROBES) - direct).max() / np.abs(direct).max(), memory


def stalled_stream(repeats):
    """The error on ordinary data after `repeats` of one state, and that of a fresh model."""
    rng = np.random.default_rng(0)
    stalled, fresh = (make_model(novelty=0.5, forgetting=FORGETTING) for _ in range(2))
    warm_up, ordinary = walk(2000, rng), walk(10 * MEMORY, rng)
    still = np.broadcast_to([0.1, 0.2], (repeats, 2))
    feed(feed(stalled, *warm_up), still, np.ones(repeats), still)
    return error(feed(stalled, *ordinary)), error(feed(feed(fresh, *warm_up), *ordinary))


def sign_change(runs=10):
    """Mean errors before the reward changes sign, soon after, and five memory lengths after."""
    errors = []
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        model = feed(make_model(novelty=0.5, forgetting=FORGETTING), *walk(10 * MEMORY, rng))
        errors.append([error(model)])
        for rows in (50, 5 * MEMORY - 50):
            states, rewards, next_states = walk(rows, rng)
            errors[-1].append(error(feed(model, states, -rewards, next_states), sign=-1))
    return np.mean(errors, axis=0)


def main():
    gap, memory = long_stream(10_000_000)
    print(f"10 million steps: {gap:.1e} from a direct solve")
    print(f"  resident memory: {memory[9]:.1f} MB at step 100,000 and {memory[-1]:.1f} at the end")
    print(
        "After a million repeats: error {:.3f}; without them {:.3f}".format(*stalled_stream(10**6))
    )
    print(
        "Sign change: error {:.3f} before, {:.3f} just after, {:.3f} later".format(*sign_change())
    )


if __name__ == "__main__":
    main()
