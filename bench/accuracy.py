"""KernelLSTD's defaults against the best of five peers, and their robustness.

    python bench/accuracy.py [errors] [others] [long] [longest] [wide]
        [cold] [units] [compression]

Error is RMSE over the standard deviation of the true values. The defaults were developed on seeds
0 to 7, so these are others.
"""

import sys

import numpy as np
from scipy.signal import lfilter

import baselines
import extra_tasks
import kerneltd as ktd
from extra_tasks import ADDED, CLASSIC, ROBOTS, as_transitions
from kerneltd._base.native import native
from timing import one_thread, peak_megabytes, row, table, timed

SEEDS = range(10, 13)
LONG = "mountaincar", "pendulum", "acrobot", *ROBOTS


def error(data, model):
    return baselines.error(data, model.predict(data["test_states"]))


def fit(data):
    return ktd.KernelLSTD(float(data["gamma"])).fit(as_transitions(data))


def peer_errors(name, seed):
    """They take minutes and do not change, so they are kept between runs."""
    data = extra_tasks.make(name, seed)
    return extra_tasks.cached(
        f"peers-{name}-{seed}",
        lambda: [baselines.error(data, peer(data)) for peer in baselines.PEERS],
    )


def compare(title, names, pacer=None):
    """`pacer` is the peer to time beside our fit, on the first seed."""
    timing = ("kerneltd, s", f"`{pacer.__name__}`, s") if pacer else ()
    table(title, "Task", "kerneltd", "Best peer", "Its error", "Ratio", *timing)
    ratios = []
    for name in names:
        logs = [extra_tasks.make(name, seed) for seed in SEEDS]
        fits = [timed(fit, data) for data in logs]
        ours = np.mean([error(data, model) for data, (model, _) in zip(logs, fits, strict=True)])
        theirs = np.mean([peer_errors(name, seed) for seed in SEEDS], axis=0)
        ratios.append(ours / theirs.min())
        cells = [
            f"{ours:.3f}",
            baselines.PEERS[theirs.argmin()].__name__,
            f"{theirs.min():.3f}",
            f"{ratios[-1]:.2f}",
        ]
        if pacer:
            cells += (
                f"{np.mean([seconds for _, seconds in fits]):.2f}",
                f"{timed(pacer, logs[0])[1]:.1f}",
            )
        row(name, *cells)
    row(
        "Geometric mean",
        "",
        "",
        "",
        f"**{np.exp(np.log(ratios).mean()):.2f}**",
        *[""] * len(timing),
    )


def errors():
    compare("20,000 rows", CLASSIC + ROBOTS, baselines.neural_fqe)


def others():
    compare("Other tasks", ADDED)


def long():
    compare("200,000 rows", [f"{name}@200000" for name in LONG], baselines.neural_lambda)


def longest():
    table("Two million rows, one seed", "Task", "Error", "At 200,000", "s", "At 200,000", "MB")
    for name in LONG:
        runs, logs = [], [extra_tasks.make(f"{name}@{n}", SEEDS[0]) for n in (2_000_000, 200_000)]
        megabytes = [
            peak_megabytes(lambda data=data, runs=runs: runs.append(timed(fit, data)))
            for data in logs
        ]
        errors = (f"{error(logs[0], model):.3f}" for model, _ in runs)
        row(name, *errors, *(f"{seconds:.1f}" for _, seconds in runs), f"{megabytes[0]:,.0f}")


def wide():
    table("One useful column, 20,000 rows", "Columns", "Error", "s", "MB")
    for columns in (20, 200, 2000):
        rng, runs = np.random.default_rng(SEEDS[0]), []
        x = lfilter([0.19**0.5], [1, -0.9], rng.standard_normal((20_001, columns)), axis=0)
        test, flags = rng.standard_normal((1000, columns)), np.zeros(20_000, bool)
        data = dict(
            states=x[:-1],
            rewards=x[:-1, 7] ** 2,
            next_states=x[1:],
            terminated=flags,
            truncated=flags,
        )
        data |= dict(gamma=0.9, test_states=test, test_values=10 + (test[:, 7] ** 2 - 1) / 0.271)
        megabytes = peak_megabytes(lambda data=data, runs=runs: runs.append(timed(fit, data)))
        row(
            f"{columns:,}",
            f"{error(data, runs[0][0]):.3f}",
            f"{runs[0][1]:.1f}",
            f"{megabytes:,.0f}",
        )


def cold():
    table("A cold stream against `fit`", "Task", "Stream", "`fit`", "Ratio", "Longest pause, s")
    for name in CLASSIC:
        runs = []
        for seed in SEEDS:
            data = extra_tasks.make(name, seed)
            model = ktd.KernelLSTD(float(data["gamma"]))
            steps = zip(*(data[key] for key in extra_tasks.ROW_FIELDS), strict=True)
            pause = max(timed(model.update, *step)[1] for step in steps)
            runs.append((error(data, model), error(data, fit(data)), pause))
        stream, batch, pause = np.mean(runs, axis=0)
        row(name, f"{stream:.3f}", f"{batch:.3f}", f"{stream / batch:.2f}", f"{pause:.1f}")


def units():
    changes = {
        "Columns shifted and scaled": lambda s: (s + 7) * np.geomspace(1e-3, 1e3, s.shape[1]),
        "Constant column": lambda s: np.column_stack([np.full(len(s), 2.5), s]),
        "Duplicated column": lambda s: np.column_stack([s, s[:, 0]]),
    }
    table("Change in error", "Task", *changes, "Rewards times 1,000")
    for name in CLASSIC:
        data = extra_tasks.make(name, SEEDS[0])
        variants = [
            data | {key: change(data[key]) for key in ("states", "next_states", "test_states")}
            for change in changes.values()
        ]
        variants.append(
            data | {key: 1000 * data[key] for key in ("rewards", "test_values", "test_stderr")}
        )
        plain = error(data, fit(data))
        row(name, *(f"{error(each, fit(each)) / plain - 1:+.2%}" for each in variants))


def compression():
    table("MountainCar at a quarter of the centres", "Seed", "Full", "`compress`", "Farthest-point")
    for seed in SEEDS:
        data = extra_tasks.make("mountaincar", seed)
        model, log = fit(data), as_transitions(data)
        count, pool = model.n_centers_ // 4, log.states[::2]
        kernel = ktd.core.Kernel(model.kernel_, model.bandwidth_)
        farthest = pool[native.spread_centers(kernel, pool, np.ones(len(pool)), pool[:0], count)]
        fresh = ktd.KernelLSTD(model.gamma, centers=farthest).fit(log)
        row(seed, *(f"{error(data, m):.3f}" for m in (model, model.compress(log, count), fresh)))


if __name__ == "__main__":
    with one_thread():
        for part in sys.argv[1:] or (
            "errors",
            "others",
            "long",
            "longest",
            "wide",
            "cold",
            "units",
            "compression",
        ):
            globals()[part]()
