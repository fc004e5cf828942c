"""KernelLSTD's defaults against the neural baseline, and their robustness.

    python bench/accuracy.py [errors] [cold] [units] [compression]

Error is RMSE over the standard deviation of the true values. The defaults were developed on seeds
0 to 4, so these are others.
"""

import sys

import numpy as np

import baselines
import extra_tasks
import kerneltd as ktd
from extra_tasks import ADDED, CLASSIC, as_transitions
from kerneltd._base.native import native
from timing import one_thread, row, table, timed

SEEDS = range(10, 13)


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


def errors():
    for title, names in (("Classic control", CLASSIC), ("Other tasks", ADDED)):
        table(title, "Task", "kerneltd", "Neural", "Ratio", "kerneltd, s", "Neural, s")
        ratios = []
        for name in names:
            runs = []
            for seed in SEEDS:
                data = extra_tasks.make(name, seed)
                model, seconds = timed(fit, data)
                neural, neural_seconds = timed(baselines.neural_fqe, data)
                runs.append(
                    (error(data, model), baselines.error(data, neural), seconds, neural_seconds)
                )
            ours, theirs, seconds, neural_seconds = np.mean(runs, axis=0)
            ratios.append(ours / theirs)
            cells = f"{ours:.3f} {theirs:.3f} {ratios[-1]:.2f} {seconds:.2f} {neural_seconds:.1f}"
            row(name, *cells.split())
        row("Geometric mean", "", "", f"**{np.exp(np.log(ratios).mean()):.2f}**", "", "")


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
        variants.append(data | {key: 1000 * data[key] for key in ("rewards", "test_values")})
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
        for part in sys.argv[1:] or ("errors", "cold", "units", "compression"):
            globals()[part]()
