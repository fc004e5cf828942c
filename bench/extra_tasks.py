"""Policy-evaluation tasks unlike the classic-control ones, in the format of `tasks.make`.

`NAME@ROWS` is a shorter or longer log of NAME, and `NAME+shuffled` has its rows in random order.
"""

import pickle
from pathlib import Path

import numpy as np
from scipy.linalg import solve_discrete_lyapunov

import kerneltd as ktd
import tasks

CLASSIC = [*tasks.TASKS, "mountaincar+noise"]
ROBOTS = ["hopper", "cheetah"]
ADDED = [
    "rooms",
    "exit",
    "regulator",
    "mountaincar@2000",
    "pendulum@2000",
    "cartpole@2000",
    "pendulum@200",
    "exit@200",
    "mountaincar+shuffled",
    "cartpole+shuffled",
]
ROW_FIELDS = ("states", "rewards", "next_states", "terminated", "truncated")


def simulate(start, step, rows, limit):
    """Log `step(state) -> (next state, reward, terminated)`, truncating after `limit` steps."""
    log, state, age = [], start(), 0
    for _ in range(rows):
        after, reward, terminated = step(state)
        age += 1
        truncated = age == limit and not terminated
        log.append((state, reward, after, terminated, truncated))
        state, age = (start(), 0) if terminated or truncated else (after, age)
    return dict(zip(ROW_FIELDS, map(np.array, zip(*log, strict=True)), strict=True))


def rooms(rng, rows):
    """Discrete, with exact values: a biased walk in four rooms with a goal and two pits."""
    size, gamma = 13, 0.97
    doors = {(6, 2), (6, 9), (3, 6), (10, 6)}
    cells = [c for c in np.ndindex(size, size) if 6 not in c or c in doors]
    index = {cell: i for i, cell in enumerate(cells)}
    prizes = {(11, 11): 10.0, (2, 10): -5.0, (9, 3): -5.0}
    moves = {(1, 0): 0.3, (0, 1): 0.3, (-1, 0): 0.2, (0, -1): 0.2}
    matrix = np.zeros((len(cells), len(cells)))
    for (row, column), i in index.items():
        for (down, right), chance in moves.items():
            matrix[i, index.get((row + down, column + right), i)] += chance
    ends = np.array([cell in prizes for cell in cells])
    pay = np.array([prizes.get(cell, -0.05) for cell in cells])
    values = np.linalg.solve(np.eye(len(cells)) - gamma * matrix * ~ends, matrix @ pay)

    def step(i):
        j = rng.choice(len(cells), p=matrix[i])
        return j, pay[j], ends[j]

    log = simulate(lambda: rng.choice(np.flatnonzero(~ends)), step, rows, 50)
    places = np.array(cells, float)
    log |= {key: places[log[key]] for key in ("states", "next_states")}
    return log | dict(test_states=places[~ends], test_values=values[~ends], gamma=gamma)


def exit_walk(rng, rows):
    """Undiscounted: a swirling walk pays 1 for leaving the disc on the right, under noise."""

    def move(s):
        after = s + 0.1 * s[..., ::-1] * [-1, 1] + 0.1 * rng.standard_normal(s.shape)
        left = (after**2).sum(-1) > 1
        return after, 1.0 * (left & (after[..., 0] > 0.3)), left

    def step(s):
        after, reward, left = move(s)
        return after, reward + 0.1 * rng.standard_normal(), left

    def log(count):
        return simulate(lambda: rng.uniform(-0.7, 0.7, 2), step, count, None)

    test = rng.choice(log(20_000)["states"], 500, replace=False)
    walkers = np.repeat(test, 2000, axis=0)
    returns, alive = np.zeros(len(walkers)), np.arange(len(walkers))
    while len(alive):
        walkers, reward, left = move(walkers)
        returns[alive] += reward
        walkers, alive = walkers[~left], alive[~left]
    values = returns.reshape(len(test), -1).mean(1)
    return log(rows) | dict(test_states=test, test_values=values, gamma=1.0)


def regulator(rng, rows):
    """30 columns: a stable linear plant with a quadratic cost on four outputs; exact values."""
    size, gamma = 30, 0.9
    rotation = np.linalg.qr(rng.standard_normal((size, size)))[0]
    plant = rotation * rng.uniform(0.6, 0.97, size) @ rotation.T
    outputs = rng.standard_normal((4, size)) / np.sqrt(size)
    cost = outputs.T @ outputs
    spread = np.linalg.cholesky(solve_discrete_lyapunov(plant, np.eye(size)))
    curvature = solve_discrete_lyapunov(np.sqrt(gamma) * plant.T, cost)

    def step(s):
        return plant @ s + rng.standard_normal(size), -s @ cost @ s, False

    test = rng.standard_normal((2000, size)) @ spread.T
    values = -((test @ curvature) * test).sum(1) - gamma / (1 - gamma) * np.trace(curvature)
    log = simulate(lambda: spread @ rng.standard_normal(size), step, rows, 200)
    return log | dict(test_states=test, test_values=values, gamma=gamma)


def cached(name, build):
    """Keep slow ground truth between runs."""
    path = Path(__file__).parent / "cache" / f"{name}.pickle"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(build()))
    return pickle.loads(path.read_bytes())


def own_log(name, seed, rows):
    """A log that is no part of another, with the usual test states."""
    rng = np.random.default_rng([seed, rows])
    if name not in ROBOTS:
        return make(name, seed) | tasks.log_transitions(tasks.TASKS[name], rows, rng)
    import robots  # needs MuJoCo

    return robots.Robot(name, rng).log(rows) | cached(f"{name}-truth", lambda: robots.truth(name))


def make(name, seed):
    """Any task of `CLASSIC`, `ROBOTS` or `ADDED`."""
    base, _, count = name.partition("@")
    if base in ROBOTS or int(count or 0) > 20_000:
        return cached(f"{name}-{seed}", lambda: own_log(base, seed, int(count or 20_000)))
    if "@" in name or name.endswith("+shuffled"):
        base, _, count = name.removesuffix("+shuffled").partition("@")
        data = make(base, seed)
        shuffle = np.random.default_rng(seed).permutation
        rows = np.arange(int(count)) if count else shuffle(len(data["rewards"]))
        return data | {key: data[key][rows] for key in ROW_FIELDS}
    if name in CLASSIC:
        return cached(f"{name}-{seed}", lambda: tasks.make(name, seed))
    build = dict(rooms=rooms, exit=exit_walk, regulator=regulator)[name]
    return cached(f"{name}-{seed}", lambda: build(np.random.default_rng(seed), 20_000))


def as_transitions(data, with_actions=False):
    fields = {key: data[key] for key in ROW_FIELDS}
    return ktd.Transitions(**fields, actions=data["actions"] if with_actions else None)
