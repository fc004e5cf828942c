"""Steps and seconds to each task's reward threshold: `KernelLSPI.learn` beside PPO and DQN.

    python bench/learning.py [PEER_SEEDS]

A policy has reached the threshold when its mean over 30 fresh episodes has. Those episodes count
towards neither steps nor seconds. The peers are Stable-Baselines3's, with the settings that RL
Baselines3 Zoo publishes for each task. Their runs take minutes, and are kept between runs.
"""

import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import matplotlib.pyplot as plt
import numpy as np

import kerneltd as ktd
import tasks
from extra_tasks import cached
from policy_tasks import observed, resets
from timing import one_thread, row, table

NAMES, SEEDS, OUR_STEPS, CHECK_STEPS = ("cartpole", "acrobot", "mountaincar"), 10, 30_000, 1000

DQN_FIELDS = "learning_rate batch_size buffer_size learning_starts gamma target_update_interval"
DQN_FIELDS += " train_freq gradient_steps exploration_fraction exploration_final_eps"
#: The steps that the schedules span, and those fields.
DQN = dict(
    cartpole=(50_000, 2.3e-3, 64, 100_000, 1000, 0.99, 10, 256, 128, 0.16, 0.04),
    acrobot=(100_000, 6.3e-4, 128, 50_000, 0, 0.99, 250, 4, -1, 0.12, 0.1),
    mountaincar=(120_000, 4e-3, 128, 10_000, 1000, 0.98, 600, 16, 8, 0.2, 0.07),
)
FALLING = dict(learning_rate=lambda left: 1e-3 * left, clip_range=lambda left: 0.2 * left)
#: Steps, environments, whether they are normalised, and settings. The Zoo runs the last two for a
#: million steps, but they have no schedule, and by then DQN is far ahead.
PPO = dict(
    cartpole=(
        100_000,
        8,
        False,
        dict(n_steps=32, batch_size=256, gae_lambda=0.8, gamma=0.98, n_epochs=20, **FALLING),
    ),
    acrobot=(200_000, 16, True, dict(n_steps=256, gae_lambda=0.94, n_epochs=4)),
    mountaincar=(200_000, 16, True, dict(n_steps=16, gae_lambda=0.98, n_epochs=4)),
)


class Judge:
    """Records (steps, seconds, mean return) at each check, with its own time left out."""

    def __init__(self, name):
        self.task, self.curve, self.start = tasks.TASKS[name], [], time.perf_counter()
        self.spec = gym.spec(self.task.env_id)

    def is_solved(self, act, steps):
        seconds, total = time.perf_counter() - self.start, 0
        s = self.task.from_obs(resets(self.task, 30, 2000))
        for _ in range(self.spec.max_episode_steps):
            if len(s):
                s, rewards, done = self.task.step(s, act(observed(self.task, s)))
                s, total = s[~done], total + rewards.sum()
        self.curve.append((steps, seconds, total / 30))
        self.start = time.perf_counter() - seconds
        return total / 30 >= self.spec.reward_threshold


def ours(name, seed):
    judge = Judge(name)
    env = gym.make(judge.spec.id)
    ktd.KernelLSPI(0.99).learn(env, OUR_STEPS, seed, lambda m, steps: judge.is_solved(m.act, steps))
    return judge.curve


def peer(algorithm, name, seed):
    import stable_baselines3 as sb3
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    if algorithm == "PPO":
        steps, count, is_normalised, settings = PPO[name]
    else:
        (steps, *values), count, is_normalised = DQN[name], 1, False
        settings = dict(zip(DQN_FIELDS.split(), values, strict=True))
        settings["policy_kwargs"] = dict(net_arch=[256, 256])
    env = make_vec_env(tasks.TASKS[name].env_id, count, seed)
    env = VecNormalize(env) if is_normalised else env
    model, judge = getattr(sb3, algorithm)("MlpPolicy", env, seed=seed, **settings), Judge(name)

    def act(states):
        inputs = env.normalize_obs(states) if is_normalised else states
        return model.predict(inputs, deterministic=True)[0]

    def goes_on(*_):
        last = judge.curve[-1][0] if judge.curve else 0
        is_due = model.num_timesteps >= last + max(CHECK_STEPS, last // 25)
        return not (is_due and judge.is_solved(act, model.num_timesteps))

    model.learn(steps, goes_on)
    return judge.curve


def peer_curve(algorithm, name, seed):
    return cached(f"{algorithm}-{name}-{seed}", partial(peer, algorithm, name, seed))


def main(peer_seeds=SEEDS):
    table("To the reward threshold: medians", "Task", "Method", "Solved", "Steps", "s")
    figure, axes = plt.subplots(1, len(NAMES), figsize=(10, 3), layout="constrained")
    ratios = []
    for name, ax in zip(NAMES, axes, strict=True):
        spec, medians = gym.spec(tasks.TASKS[name].env_id), []
        runs = {"kerneltd": [ours(name, seed) for seed in range(10, 10 + SEEDS)]}
        for algorithm in ("PPO", "DQN"):
            runs[algorithm] = [peer_curve(algorithm, name, s) for s in range(int(peer_seeds))]
        for index, (method, curves) in enumerate(runs.items()):
            ends = np.array([curve[-1] for curve in curves])
            is_solved = ends[:, 2] >= spec.reward_threshold
            # A peer that fails counts with what it had spent, which flatters it; we count in full.
            spent = ends[:, :2] if index else np.where(is_solved[:, None], ends[:, :2], np.inf)
            medians.append(np.median(spent, axis=0))
            more = ">" * bool(is_solved.mean() <= 0.5)
            cells = f"{more}{medians[-1][0]:,.0f}", f"{more}{medians[-1][1]:.1f}"
            row(spec.id, method, f"{is_solved.sum()} of {len(curves)}", *cells)
            for number, (steps, _, means) in enumerate(map(np.transpose, curves)):
                label = None if number else method
                ax.plot(steps, np.maximum.accumulate(means), f"C{index}", alpha=0.6, label=label)
        ratios.append(medians[0] / np.min(medians[1:], axis=0))
        ax.axhline(spec.reward_threshold, color="grey", linewidth=0.8)
        ax.set(title=spec.id, xscale="log", xlabel="steps")
    steps, seconds = np.exp(np.log(ratios).mean(axis=0))
    row("Over the better peer's, geometric mean", "", "", f"**{steps:.2f}**", f"**{seconds:.2f}**")
    axes[0].set_ylabel("best mean return so far")
    entries = axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(Path(__file__).parent.parent / "docs" / "images" / "learning.png", dpi=90)


if __name__ == "__main__":
    with one_thread():
        main(*sys.argv[1:])
