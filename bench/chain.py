"""The 50-state chains of Zhang, Zhu and Niu (2016), and the paper's six algorithms on them."""

import numpy as np

import kerneltd as ktd

GAMMA, EPISODES, EPISODE_STEPS = 0.9, 100, 100
STATES = np.arange(1.0, 51)
PAYS = np.isin(STATES, (10, 41)).astype(float)
HEADING = np.where((STATES <= 9) | ((STATES >= 26) & (STATES <= 41)), 1, -1)
KERNEL = dict(gamma=GAMMA, bandwidth=8**0.5, novelty=2, as_published=True)
L1 = KERNEL | dict(xi=0.3, tolerance=0.1)


def true_values():
    """V for a reward paid on leaving 10 or 41, and on entering them as the samples do."""
    moves, rows = np.zeros((50, 50)), np.arange(50)
    for sign, chance in ((1, 0.9), (-1, 0.1)):
        moves[rows, np.clip(rows + sign * HEADING, 0, 49)] += chance
    return np.linalg.solve(np.eye(50) - GAMMA * moves, np.column_stack([PAYS, moves @ PAYS])).T


def sample(noise, rng):
    path = [rng.integers(50, size=EPISODES)]
    for _ in range(EPISODE_STEPS):
        signs = np.where(rng.random(EPISODES) < 0.9, 1, -1)
        path.append(np.clip(path[-1] + signs * HEADING[path[-1]], 0, 49))
    now, after = np.transpose(path[:-1]).ravel(), np.transpose(path[1:]).ravel()
    rewards = PAYS[after] + noise * rng.standard_normal(len(now))
    cut = np.arange(len(now)) % EPISODE_STEPS == EPISODE_STEPS - 1
    return ktd.Transitions(STATES[now], rewards, STATES[after], terminated=False, truncated=cut)


def paper_learner(name, **settings):
    if name in ("L2", "0"):
        return ktd.OSKRLSTDL2(**KERNEL, eta=float(name == "L2"), **settings)
    return ktd.OSKRLSTDL1(**(L1 | settings), prune_threshold=0.4 if name == "L1" else None)


def sparsified(states):
    centers = []
    for state in dict.fromkeys(states.ravel()):
        if all(abs(state - center) > 2 for center in centers):
            centers.append(state)
    return np.array(centers)


def run(name, noise, seed):
    """For each episode: the values of all states, the dictionary size, and mean subiterations."""
    rng = np.random.default_rng(seed)
    data, probes, record = sample(noise, rng), STATES[:, None], []
    states, next_states = data.states, data.next_states
    if name in ("RLSTD", "SKRLSTD"):
        is_kernel = name == "SKRLSTD"
        centers = sparsified(sample(noise, rng).states) if is_kernel else np.linspace(1, 50, 19)
        probes = np.exp(-((probes - centers) ** 2) / 16)
        probes = probes if is_kernel else np.column_stack([probes, np.ones(50)])
        states, next_states = (probes[s[:, 0].astype(int) - 1] for s in (states, next_states))
        model = ktd.LinearLSTD(GAMMA, l2=1 / 0.4, fit_intercept=False)
    else:
        model = paper_learner(name)
    for first in range(0, len(data), EPISODE_STEPS):
        rounds = 0
        for t in range(first, first + EPISODE_STEPS):
            model.update(states[t], data.rewards[t], next_states[t], False)
            rounds += model.n_subiterations_ if name.startswith("L1") else 0
        record.append((model.predict(probes), len(model.coef_), rounds / EPISODE_STEPS))
    return [np.array(field) for field in zip(*record, strict=True)]
