"""Intervals and off-policy values with default settings.

    python bench/uncertainty.py [coverage ROWS] [off_policy] [states] [compare]

The defaults were developed on seeds 0 to 9, so these are others.
"""

import sys
import warnings
from functools import partial

import numpy as np

import baselines
import extra_tasks
import finite_mdps
import kerneltd as ktd
import policy_tasks
from policy_tasks import OFF_POLICY, ON_POLICY
from timing import one_thread, peak_megabytes, row, table, timed

FIRST_SEED = 50
#: How many logs of each length.
LOGS = {2000: 40, 20_000: 8, 200_000: 4}


def interval(question, log):
    if question.policy is None:
        return ktd.KernelLSTD(question.gamma).fit(log).policy_value(question.starts)
    model = ktd.KernelLSTDQ(question.gamma).fit(log, question.policy)
    return model.policy_value(question.starts, question.policy)


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def coverage(rows):
    """Width is set against 2 x 1.96 times the RMSE, which is what the actual errors call for."""
    rows = int(rows)
    table(
        f"{rows:,} rows, {LOGS[rows]} logs each", "Task", "Held", "RMSE", "Width", "Width / needed"
    )
    for kind, names in (("On-policy", ON_POLICY), ("Off-policy", OFF_POLICY)):
        hits, ratios = [], []
        for name in names:
            question, seeds = policy_tasks.make(name), range(FIRST_SEED, FIRST_SEED + LOGS[rows])
            values, lows, highs = np.transpose(
                [interval(question, question.log(rows, s)) for s in seeds]
            )
            hits.append(np.mean((lows <= question.truth) & (question.truth <= highs)))
            error, width = rms(values - question.truth), np.mean(highs - lows)
            ratios += [width / (3.92 * error)] * question.is_covered
            ratio = f"{ratios[-1]:.1f}" if question.is_covered else "not covered"
            row(name, f"{hits[-1]:.0%}", f"{error:.3g}", f"{width:.3g}", ratio)
        row(
            f"**{kind}**",
            f"**{np.mean(hits):.0%}**",
            "",
            "",
            f"**{np.exp(np.log(ratios).mean()):.1f}**",
        )


def neural(question, log):
    data = {key: getattr(log, key) for key in (*extra_tasks.ROW_FIELDS, "actions")}
    starts, policy = np.tile(question.starts, (50, 1)), question.policy
    if log.actions.ndim == 1:
        data |= dict(next_policy=policy(log.next_states), test_policy=policy(starts))
    else:
        starts, after = (np.column_stack([s, policy(s)]) for s in (starts, log.next_states))
        data |= dict(states=np.hstack([log.states, log.actions]), next_states=after)
    return baselines.neural_fqe(data | dict(test_states=starts, gamma=question.gamma)).mean()


def importance_sampling(question, log):
    """Weighted and per-decision. An episode that has ended keeps its weight, and earns nothing."""
    episodes = log.episodes()
    ages = np.arange(len(log)) - np.searchsorted(episodes, episodes)
    logs, rewards = np.zeros((2, episodes[-1] + 1, ages.max() + 1))
    logs[episodes, ages] = np.log(question.chances(log) / log.probability + 1e-300)
    rewards[episodes, ages] = log.rewards * question.gamma**ages
    weights = np.exp(logs.cumsum(1) - logs.cumsum(1).max(0))
    return np.average(rewards, 0, weights).sum()


def off_policy(seeds=range(10, 18)):
    headings = "kerneltd", "Neural", "Ratio", "Importance sampling", "kerneltd, s", "Neural, s"
    table("RMSE of a policy's value, from 20,000 rows", "Task", *headings)
    ratios = []
    for name in list(OFF_POLICY)[:5]:
        question, runs = policy_tasks.make(name), []
        for seed in seeds:
            log = question.log(20_000, seed)
            (value, _, _), seconds = timed(interval, question, log)
            theirs = extra_tasks.cached(
                f"neural-{name}-{seed}", partial(timed, neural, question, log)
            )
            runs.append((value, theirs[0], importance_sampling(question, log), seconds, theirs[1]))
        ours, theirs, sampled = (rms(v - question.truth) for v in np.transpose(runs)[:3])
        ratios.append(ours / theirs)
        times = (f"{seconds:.1f}" for seconds in np.mean(runs, axis=0)[3:])
        row(name, f"{ours:.3g}", f"{theirs:.3g}", f"{ratios[-1]:.2f}", f"{sampled:.3g}", *times)
    row("Geometric mean", "", "", f"**{np.exp(np.log(ratios).mean()):.2f}**", "", "", "")


def states():
    table("`return_std` on 20,000 rows", "Task", "Within two", "RMS standard error / RMSE")
    for name in extra_tasks.CLASSIC + extra_tasks.ROBOTS:
        runs = []
        for seed in range(10, 13):
            data = extra_tasks.make(name, seed)
            model = ktd.KernelLSTD(float(data["gamma"])).fit(extra_tasks.as_transitions(data))
            values, errors = model.predict(data["test_states"], return_std=True)
            held = np.abs(values - data["test_values"]) <= 2 * np.hypot(errors, data["test_stderr"])
            actual = baselines.error(data, values) * data["test_values"].std()
            runs.append((held.mean(), rms(errors) / actual))
        row(name, f"{np.mean(runs, axis=0)[0]:.0%}", f"{np.mean(runs, axis=0)[1]:.2f}")


def compare(seeds=range(FIRST_SEED, FIRST_SEED + 8)):
    mdp = finite_mdps.sepsis()
    tables, runs, costs = finite_mdps.treatments(mdp, 5000), [], []
    policies = {name: mdp.as_function(table) for name, table in tables.items()}
    for seed in seeds:
        log, results = mdp.log(5000, np.random.default_rng(seed), limit=500), []
        megabytes = peak_megabytes(lambda: results.append(timed(ktd.compare, log, policies, 1.0)))  # noqa: B023
        starts, counted = mdp.as_function(np.arange(715))(log.start_states), mdp.counted(log)
        costs.append((results[0][1], megabytes))
        runs.append(
            [
                [*results[0][0][name], *(m.values(t)[starts].mean() for m in (counted, mdp))]
                for name, t in tables.items()
            ]
        )
    title = "Six policies on 5,000 sepsis episodes: {:.1f} s and {:.0f} MB".format(
        *np.mean(costs, 0)
    )
    table(title, "Policy", "Value", "RMSE", "Count table's", "Held", "Width")
    for name, (values, lows, highs, counts, truths) in zip(
        tables, np.transpose(runs, (1, 2, 0)), strict=True
    ):
        errors = (f"{rms(own - truths):.4f}" for own in (values, counts))
        held = np.mean((lows <= truths) & (truths <= highs))
        row(name, f"{truths.mean():.3f}", *errors, f"{held:.0%}", f"{np.mean(highs - lows):.3f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", ktd.FitWarning)  # FrozenLake's shortest logs have few rewards
    warnings.simplefilter("ignore", ktd.UnsupportedActionWarning)
    with one_thread():
        if len(sys.argv) > 1:
            globals()[sys.argv[1]](*sys.argv[2:])
        else:
            for rows in LOGS:
                coverage(rows)
            for part in (off_policy, states, compare):
                part()
