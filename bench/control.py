"""Off-policy evaluation and policy iteration with default settings.

python bench/control.py [intervals] [off_policy] [pendulum] [mountaincar]
"""

import sys
import warnings

import gymnasium as gym
import numpy as np

import baselines
import finite_mdps
import inverted_pendulum
import kerneltd as ktd
import tasks
from extra_tasks import as_transitions
from timing import one_thread, timed


def intervals(logs=200):
    """How often the 95% interval holds the exact value, and the error of Q."""
    for build, episodes in ((finite_mdps.frozen_lake, 500), (finite_mdps.river, 100)):
        mdp = build()
        policy, start, live = mdp.as_function(mdp.target), mdp.coordinates[:1], ~mdp.ends
        exact, rows = mdp.action_values(mdp.target)[live], []
        for seed in range(logs):
            data = mdp.log(episodes, np.random.default_rng(seed))
            with warnings.catch_warnings(action="ignore", category=ktd.UnsupportedActionWarning):
                model = ktd.KernelLSTDQ(mdp.gamma).fit(data, policy)
                _, low, high = model.policy_value(start, policy)
            _, own_low, own_high = ktd.KernelLSTD(mdp.gamma).fit(data).policy_value(start)
            rows.append(
                (
                    low <= mdp.start_value(mdp.target) <= high,
                    np.isinf(high),
                    own_low <= mdp.start_value(mdp.behaviour) <= own_high,
                    np.mean((model.predict(mdp.coordinates[live]) - exact) ** 2),
                    np.mean((counted(mdp, data).action_values(mdp.target)[live] - exact) ** 2),
                )
            )
        held, unbounded, own_held, error, sampling = np.mean(rows, axis=0)
        print(
            f"{build.__name__}: KernelLSTDQ holds {held:.1%} ({unbounded:.1%} unbounded), "
            f"KernelLSTD {own_held:.1%}; Q RMSE {error**0.5:.4f}, "
            f"dynamic programming on the counted model {sampling**0.5:.4f}"
        )


def counted(mdp, data):
    """The MDP with the log's own frequencies, whose error is the sampling error."""
    index = mdp.as_function(np.arange(len(mdp.ends)))
    cells = index(data.states), data.actions, index(data.next_states)
    counts, pay = np.zeros((2, *mdp.moves.shape))
    np.add.at(counts, cells, 1)
    np.add.at(pay, cells, data.rewards)
    moves = counts / np.maximum(1, counts.sum(2, keepdims=True))
    return finite_mdps.FiniteMdp(
        **vars(mdp) | dict(moves=moves, rewards=pay / np.maximum(1, counts))
    )


def off_policy(seeds=range(30, 33)):
    for name, policy in off_policy_tasks.POLICIES.items():
        rows = []
        for seed in seeds:
            data = off_policy_tasks.make(name, seed)
            log = as_transitions(data, with_actions=True)
            model, seconds = timed(ktd.KernelLSTDQ(data["gamma"]).fit, log, policy)
            values = (model.predict(data["test_states"]) * data["test_policy"]).sum(1)
            neural, neural_seconds = timed(baselines.neural_fqe, data)
            errors = [baselines.error(data, predicted) for predicted in (values, neural)]
            rows.append((*errors, seconds, neural_seconds))
        print(
            "{}: error {:.3f}, neural {:.3f}; {:.2f} s, neural {:.1f} s".format(
                name, *np.mean(rows, 0)
            )
        )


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


def pendulum(seeds=range(40, 60)):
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
        for part in (intervals, off_policy, pendulum, mountaincar):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part()
