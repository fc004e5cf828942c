"""Policies that `KernelLSPI` learns from logs with default settings, and the cost of many actions.

python bench/control.py [safety] [pendulum] [mountaincar] [actions]
"""

import sys
import warnings
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from scipy.signal import lfilter
from sklearn.exceptions import ConvergenceWarning

import finite_mdps
import inverted_pendulum
import kerneltd as ktd
import policy_tasks
import tasks
from timing import one_thread, peak_megabytes, row, table, timed

SEEDS = range(40, 60)


def finite(mdp, episodes):
    def value(policy):
        return mdp.values(policy)[np.flatnonzero(mdp.starts)].mean()

    def learned(act):
        return value(np.eye(mdp.moves.shape[1])[act(mdp.coordinates)])

    def log(seed):
        return mdp.log(episodes, np.random.default_rng(seed))

    return (
        mdp.gamma,
        log,
        mdp.coordinates[np.flatnonzero(mdp.starts)],
        value(mdp.behaviour),
        learned,
    )


def classic(name, exploration, rows):
    """The behaviour is the task's own policy, with this share of random actions."""
    task, policy = tasks.TASKS[name], getattr(policy_tasks, f"{name}_policy")
    question = policy_tasks.explored(name, policy, exploration)

    def value(act, rollouts=1):
        acting = SimpleNamespace(gamma=task.gamma, step=task.step, from_obs=task.from_obs)
        acting.policy = act
        return tasks.monte_carlo(acting, question.starts, 1 + rollouts, np.random.default_rng(0))[
            0
        ].mean()

    def behaviour(s, rng):
        return tasks.epsilon_random(task.policy(s, rng), exploration, policy(s).shape[1], rng)

    return (
        task.gamma,
        lambda seed: question.log(rows, seed),
        question.starts,
        value(behaviour, 200),
        lambda act: value(lambda s, _: act(s)),
    )


def safety():
    """A policy is unsafe if its true value is below both the behaviour's and its interval."""
    logs = {
        "frozen_lake, 500 episodes": lambda: finite(finite_mdps.frozen_lake(), 500),
        "river, 40 episodes": lambda: finite(finite_mdps.river(), 40),
        "sepsis, 2,000 episodes": lambda: finite(finite_mdps.sepsis(), 2000),
        "mountaincar, 30% random": lambda: classic("mountaincar", 0.3, 5000),
        "cartpole, 40% random": lambda: classic("cartpole", 0.4, 5000),
    }
    headings = "Behaviour", "Learned: mean", "Worst", "`policy_value`", "Interval held", "Unsafe"
    table(f"True values over {len(SEEDS)} logs", "Log", *headings)
    for name, build in logs.items():
        (gamma, log, starts, usual, value_of), runs = build(), []
        for seed in SEEDS:
            model = ktd.KernelLSPI(gamma).fit(log(seed))
            runs.append((value_of(model.act), *model.policy_value(starts)))
        truths, values, lows, highs = np.transpose(runs)
        figures = (f"{x:.3g}" for x in (usual, truths.mean(), truths.min(), values.mean()))
        held = np.sum((lows <= truths + 1e-3) & (truths - 1e-3 <= highs))
        row(name, *figures, held, np.sum(truths < np.minimum(lows, usual)))


def actions():
    table("20,000 rows of two columns", "Actions", "`KernelLSTDQ.fit`, s", "MB")
    for count in (3, 10, 25, 100, 256):
        rng, seconds = np.random.default_rng(count), []
        taken = rng.integers(count, size=20_001)
        pushes = np.column_stack([np.cos(taken), np.sin(taken)]) + rng.standard_normal((20_001, 2))
        x = lfilter([0, 0.3], [1, -0.9], pushes, axis=0)
        log = ktd.Transitions(
            x[:-1], np.cos(x[:-1]).sum(1), x[1:], terminated=False, actions=taken[:-1]
        )

        def policy(states, count=count):
            return (np.abs(1000 * states[:, 0]) % count).astype(int)

        def fit(log=log, seconds=seconds):
            seconds.append(timed(ktd.KernelLSTDQ(0.9).fit, log, policy)[1])

        megabytes = peak_megabytes(fit)
        row(count, f"{seconds[0]:.1f}", f"{megabytes:.0f}")


def episode_lengths(env, model, episodes):
    lengths = []
    for _ in range(episodes):
        (state, _), steps, done = env.reset(), 0, False
        while not done:
            state, _, terminated, truncated, _ = env.step(model.act(state[None])[0])
            steps, done = steps + 1, terminated or truncated
        lengths.append((steps, terminated))
    return np.array(lengths)


def random_episodes(env, episodes, seed):
    rng = np.random.default_rng(seed)
    data = ktd.collect(env, lambda s: rng.integers(3, size=len(s)), 30 * episodes, seed=seed)
    return data[data.episodes() < episodes]


def pendulum(seeds=SEEDS):
    env, steps = inverted_pendulum.InvertedPendulum(), []
    for seed in seeds:
        model = ktd.KernelLSPI(inverted_pendulum.GAMMA).fit(random_episodes(env, 100, seed))
        steps.append(episode_lengths(env, model, 5)[:, 0].mean())
    print(f"pendulum: up for {np.mean(steps):.0f} steps on average; by seed {np.round(steps)}")


def mountaincar(seeds=range(40, 50)):
    env, reached = gym.make("MountainCar-v0"), []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        states = rng.uniform([-1.2, -0.07], [0.5, 0.07], (20_000, 2))
        actions = rng.integers(3, size=len(states))
        after, rewards, done = tasks.MountainCar().step(states, actions)
        data = ktd.Transitions(states, rewards, after, terminated=done, actions=actions)
        env.reset(seed=seed)
        reached.append(episode_lengths(env, ktd.KernelLSPI(0.99).fit(data), 100)[:, 1].mean())
    print(
        f"mountaincar: reaches the goal in {np.mean(reached):.1%}; by seed {np.round(reached, 2)}"
    )


if __name__ == "__main__":
    with one_thread():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", ktd.FitWarning)
        for part in (safety, pendulum, mountaincar, actions):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
