"""Draws the pictures of docs/plots.md: python examples/plots.py docs/images"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import kerneltd as ktd

GAMMA = 0.95
rng = np.random.default_rng(0)


def step(states):
    """A damped pendulum in gusts of wind."""
    angle, speed = states.T
    speed = 0.97 * speed - 0.2 * np.sin(angle) + 0.03 * rng.standard_normal(len(states))
    return np.column_stack([angle + 0.2 * speed, speed])


def reward(states):
    return np.cos(states[:, 0])


def swings(episodes, length=40):
    path = [rng.uniform([-2.2, -0.8], [2.2, 0.8], (episodes, 2))]
    for _ in range(length):
        path.append(step(path[-1]))
    by_episode = np.stack(path, axis=1)
    now, after = by_episode[:, :-1].reshape(-1, 2), by_episode[:, 1:].reshape(-1, 2)
    return ktd.Transitions(now, reward(now), after, terminated=False, columns=["angle", "speed"])


def rollout_values(starts, repeats=100):
    states, total = np.repeat(starts, repeats, axis=0), 0
    for t in range(200):
        total, states = total + GAMMA**t * reward(states), step(states)
    return total.reshape(-1, repeats).mean(axis=1)


def sensors(steps=2000, count=40):
    """Three of the sensors predict the reward."""
    x = rng.standard_normal((steps + 1, count))
    for t in range(steps):
        x[t + 1] += 0.7 * x[t]
    rewards = x[:-1, [3, 17, 30]] @ [1, -0.6, 0.3] + rng.standard_normal(steps)
    names = [f"sensor_{index}" for index in range(count)]
    return ktd.Transitions(x[:-1], rewards, x[1:], terminated=False, columns=names)


def save(ax, path):
    ax.figure.savefig(path, dpi=100)
    plt.close(ax.figure)
    # A palette makes the file smaller.
    picture = Image.open(path).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def main(folder):
    data = swings(200)
    model = ktd.KernelLSTD(GAMMA, max_centers=120).fit(data)
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 3.7), layout="constrained")
    ktd.plots.value_function(model, ax=left)
    ktd.plots.value_function(model, "angle", at={"speed": 0}, limits=(-4, 4), ax=right)
    save(left, folder / "plots-value.png")

    states = swings(10).states[::2]
    values = rollout_values(states)
    _, (left, right) = plt.subplots(1, 2, figsize=(9, 3.3), layout="constrained")
    for novelty in (0.8, 0.4, 0.2):
        learner = ktd.KernelLSTD(
            GAMMA, kernel="matern52", bandwidth=1.5, l2=0.01, trace_decay=0.5, novelty=novelty
        )
        label = f"novelty {novelty}"
        ktd.plots.learning_curve(learner, data, states, values, label=label, ax=left)
        ktd.plots.dictionary_curve(learner, data, label=label, ax=right)
    save(left, folder / "plots-curves.png")

    log = sensors()
    sparse = ktd.SparseLSTD(0.9, method="nested", refit=False).fit(log)
    _, ax = plt.subplots(figsize=(6.5, 3.3), layout="constrained")
    save(ktd.plots.l1_path(sparse, log, named=3, ax=ax), folder / "plots-l1-path.png")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
