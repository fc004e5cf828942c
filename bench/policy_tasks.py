"""Questions about a policy's value: a log of any length, start states, and the true answer."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import gymnasium as gym
import numpy as np
from scipy.special import ndtr

import finite_mdps
import kerneltd as ktd
import open_tasks
import tasks
from extra_tasks import as_transitions, cached

STARTS = 20


@dataclass(frozen=True)
class Question:
    gamma: float
    #: From a number of rows and a seed to `Transitions`.
    log: Callable
    starts: np.ndarray
    truth: float
    #: The truth's own standard error.
    noise: float = 0.0
    #: None for the policy that made the log.
    policy: Callable | None = None
    #: Whether the log shows where the policy goes and what it does there.
    is_covered: bool = True
    #: For importance sampling: from a log to the policy's chance, or density, of each action.
    chances: Callable | None = None


def observed(task, s):
    if isinstance(task, tasks.Pendulum | tasks.Acrobot):
        angles, rates = np.hsplit(s, 2)
        return np.hstack([np.dstack([np.cos(angles), np.sin(angles)]).reshape(len(s), -1), rates])
    return s


def resets(task, count, seed):
    env = gym.make(task.env_id)
    env.reset(seed=seed)
    return np.array([env.reset()[0] for _ in range(count)], float)


def draw(chances, rng):
    actions = (chances.cumsum(1)[:, :-1] < rng.random((len(chances), 1))).sum(1)
    return actions, chances[np.arange(len(actions)), actions]


def control_log(task, behaviour, rows, seed):
    """Whole episodes, run side by side. `behaviour` gives actions and their probabilities."""
    rng, limit, parts = (
        np.random.default_rng([seed, rows]),
        gym.spec(task.env_id).max_episode_steps,
        [],
    )
    while sum(map(len, parts)) < rows:
        s = task.from_obs(resets(task, 5 + rows // 200, int(rng.integers(2**31))))
        ids, steps = np.arange(len(s)), []
        while len(s) and len(steps) < limit:
            actions, chances = behaviour(s, rng)
            after, rewards, done = task.step(s, actions)
            cut = ~done & (len(steps) == limit - 1)
            steps.append(
                (
                    ids,
                    observed(task, s),
                    rewards,
                    observed(task, after),
                    done,
                    cut,
                    actions,
                    chances,
                )
            )
            s, ids = after[~done], ids[~done]
        ids, *columns, done, cut, actions, chances = map(np.concatenate, zip(*steps, strict=True))
        log = ktd.Transitions(
            *columns, terminated=done, truncated=cut, actions=actions, probability=chances
        )
        parts.append(log[np.argsort(ids, kind="stable")])
    return ktd.Transitions.concatenate(parts)[:rows]


def control_truth(name, task):
    starts = resets(task, STARTS, 1000)
    values, errors = cached(
        f"{name}-starts", lambda: tasks.monte_carlo(task, starts, 2000, np.random.default_rng(0))
    )
    return starts, values.mean(), np.linalg.norm(errors) / STARTS


def own_policy(name):
    task = tasks.TASKS[name]
    log = partial(control_log, task, lambda s, rng: (task.policy(s, rng), np.ones(len(s))))
    return Question(task.gamma, log, *control_truth(name, task))


def mountaincar_policy(states):
    return 0.9 * np.eye(3)[np.where(states[:, 1] >= 0, 2, 0)] + 0.1 / 3


def cartpole_policy(states):
    right = ndtr((states[:, 2] + 0.1 * states[:, 3]) / 0.1)
    return np.column_stack([1 - right, right])


def taken_chances(policy, log):
    return policy(log.states)[np.arange(len(log)), log.actions]


def explored(name, policy, exploration, is_covered=True):
    """The behaviour follows the task's policy, but acts at random this often."""

    def behaviour(s, rng):
        chances = policy(s)
        return draw((1 - exploration) * chances + exploration / chances.shape[1], rng)

    task, chances = tasks.TASKS[name], partial(taken_chances, policy)
    log = partial(control_log, task, behaviour)
    return Question(task.gamma, log, *control_truth(name, task), policy, is_covered, chances)


def pendulum_from_random_play():
    task, rng = tasks.TASKS["pendulum"], np.random.default_rng(0)
    log = partial(
        control_log, task, lambda s, rng: (rng.uniform(-2, 2, len(s)), np.full(len(s), 0.25))
    )

    def policy(states):
        return task.policy(task.from_obs(states), rng)

    def chances(log):
        """The policy clips its torque, so its density is that of 64 draws, in bins."""
        draws = np.column_stack([policy(log.states) for _ in range(64)])
        bins = [np.minimum((torque + 2) // 0.5, 7) for torque in (draws, log.actions)]
        return np.mean(bins[0] == bins[1], axis=1) / 0.5

    return Question(task.gamma, log, *control_truth("pendulum", task), policy, False, chances)


def robot(name, shift=0.0):
    """The policy adds `shift` to each of the behaviour's actions."""
    import robots  # needs MuJoCo

    logger, target = (robots.Robot(name, np.random.default_rng(1000)) for _ in range(2))
    target.offset = target.offset + shift
    starts = np.array([target.reset() for _ in range(STARTS)])
    returns = cached(
        f"{name}-starts-{shift}",
        lambda: np.array([[target.discounted_return(s, 5e-4) for _ in range(50)] for s in starts]),
    )

    def log(rows, seed):
        rng = np.random.default_rng([seed, rows])
        arrays = cached(f"{name}-log-{rows}-{seed}", lambda: robots.Robot(name, rng).log(rows))
        data = as_transitions(arrays, with_actions=True)
        return ktd.Transitions(**vars(data) | {"probability": logger.density(data)})

    noise = np.sqrt(returns.var(axis=1, ddof=1).mean() / returns.size)
    policy = target.policy if shift else None
    return Question(
        target.spec.gamma,
        log,
        starts,
        returns.mean(),
        noise,
        policy,
        abs(shift) < 0.1,
        target.density,
    )


def finite(mdp, table=None):
    def log(rows, seed):
        return mdp.log(rows // 4, np.random.default_rng([seed, rows]), rows=rows)

    starts = np.flatnonzero(mdp.starts)[:500]
    truth = mdp.values(mdp.behaviour if table is None else table)[starts].mean()
    policy = None if table is None else mdp.as_function(table)
    return Question(
        mdp.gamma,
        log,
        mdp.coordinates[starts],
        truth,
        0,
        policy,
        True,
        partial(taken_chances, policy),
    )


def open_ended(name):
    def log(rows, seed):
        return as_transitions(open_tasks.log(name, rows, seed))

    data = cached(f"{name}-10", partial(open_tasks.make, name, 10))
    noise = np.linalg.norm(data["test_stderr"]) / len(data["test_stderr"])
    return Question(
        data["gamma"], log, data["test_states"], data["test_values"].mean(), noise, is_covered=False
    )


def other_policy(build):
    mdp = build()
    return finite(mdp, mdp.target)


def treatment(name):
    mdp = finite_mdps.sepsis()
    return finite(mdp, finite_mdps.treatments(mdp, 5000)[name])


ON_POLICY = {
    **{name: partial(own_policy, name) for name in tasks.TASKS},
    **{name: partial(robot, name) for name in ("hopper", "cheetah")},
    "frozen_lake": lambda: finite(finite_mdps.frozen_lake()),
    "river": lambda: finite(finite_mdps.river()),
    "sepsis": lambda: finite(finite_mdps.sepsis()),
    **{name: partial(open_ended, name) for name in ("shoppers1", "wear", "battery", "savings")},
}
OFF_POLICY = {
    "mountaincar, 40% random": partial(explored, "mountaincar", mountaincar_policy, 0.4),
    "cartpole, 40% random": partial(explored, "cartpole", cartpole_policy, 0.4),
    "pendulum, random play": pendulum_from_random_play,
    "hopper, shifted 0.05": partial(robot, "hopper", 0.05),
    "hopper, shifted -0.15": partial(robot, "hopper", -0.15),
    "cartpole, random play": partial(explored, "cartpole", cartpole_policy, 1.0, False),
    "frozen_lake, to the goal": partial(other_policy, finite_mdps.frozen_lake),
    "river, upstream": partial(other_policy, finite_mdps.river),
    "sepsis, best": partial(treatment, "best"),
}


@cache
def make(name):
    return (ON_POLICY | OFF_POLICY)[name]()
