"""KernelLSTD with fixed settings against NumPy doing the same sums, and the hardware's limit."""

import numpy as np
from scipy.linalg.blas import dger

import kerneltd as ktd
import speed_baselines as numpy_way
from timing import duration, peak_megabytes, race, row, table

GAMMA, RIDGE = 0.95, 0.1


class Case:
    def __init__(self, rows, centres, columns=4, bandwidth=None, dtype=np.float64):
        path, self.rewards, self.centres = numpy_way.workload(rows, centres, columns)
        self.path, self.bandwidth = path.astype(dtype), bandwidth or np.sqrt(columns) / 2
        self.arguments = self.path, self.rewards, self.centres, self.bandwidth, GAMMA, RIDGE
        self.data = ktd.Transitions(self.path[:-1], self.rewards, self.path[1:], terminated=False)
        self.label = f"{centres:,}", columns, f"{rows:,}" + " float32" * (dtype == np.float32)

    def model(self, **changes):
        settings = dict(kernel="gaussian", bandwidth=self.bandwidth, l2=RIDGE, trace_decay=0)
        settings |= dict(centers=self.centres, ridge="identity", fit_intercept=False)
        settings |= dict(safeguard=False)  # NumPy has none, and the two must agree
        return ktd.KernelLSTD(GAMMA, **settings | changes)

    def stream(self, model):
        path, predictions = self.path, np.empty(len(self.rewards))
        for t, reward in enumerate(self.rewards):
            state = path[t]
            predictions[t] = model.value(state)
            model.update(state, reward, path[t + 1], False)
        return predictions

    def report(self, ours, theirs, limit=None):
        """Races the two, after checking that they agree, and returns the ratio."""
        expected = theirs()
        np.testing.assert_allclose(ours(), expected, atol=1e-4 * np.abs(expected).max())
        times = np.array(race(ours, theirs, *[limit] * bool(limit))) / len(self.rewards)
        cells = [duration(seconds) for seconds in times]
        memory = f"{peak_megabytes(ours):.0f} MB"
        row(*self.label, *cells[:2], f"**{times[1] / times[0]:.2f}×**", *cells[2:], memory)
        return times[1] / times[0]


def start(title, *limit):
    table(title, "Centres", "Columns", "Rows", "kerneltd", "NumPy", "Ratio", *limit, "Memory")


def step(case):
    matrix, vector = np.eye(len(case.centres), order="F"), np.zeros(len(case.centres)) + 1e-9

    def sweeps():
        for _ in case.rewards:
            dger(1.0, vector, vector, a=matrix, overwrite_a=True)

    return case.report(
        lambda: case.stream(case.model()), lambda: numpy_way.stream(*case.arguments), sweeps
    )


def fit(case):
    block = np.ones((min(1024, len(case.rewards)), len(case.centres)))
    other = block.copy()

    def products():
        for first in range(0, len(case.rewards), 1024):
            count = len(case.rewards) - first
            block[:count].T @ other[:count]

    return case.report(
        lambda: case.model().fit(case.data).coef_,
        lambda: numpy_way.batch(*case.arguments),
        products,
    )


def predict(case):
    model, states = case.model().fit(case.data[:100]), case.path[1:]
    arguments = states, model.coef_, case.centres, case.bandwidth
    return case.report(lambda: model.predict(states), lambda: numpy_way.predict(*arguments))


def against_numpy():
    """Returns the ratios at 4 columns, by operation and number of centres."""
    sizes, single = (16, 32, 100, 256, 1024, 4096), np.float32
    start("`value` then `update`, for each step", "One `dger` sweep")
    rows = (20_000, 20_000, 10_000, 5000, 2000, 300)
    steps = {n: step(Case(count, n)) for n, count in zip(sizes, rows, strict=True)}
    for case in (Case(20_000, 32, dtype=single), Case(5000, 256, 2), Case(5000, 256, 50)):
        step(case)
    start("`fit`, for each row", "Matrix product")
    rows = (50_000, 50_000, 50_000, 50_000, 20_000, 4096)
    fits = {n: fit(Case(count, n)) for n, count in zip(sizes, rows, strict=True)}
    for case in (Case(100, 32), Case(100, 256), Case(10**7, 32), Case(50_000, 256, 50)):
        fit(case)
    start("`fit` with a narrow kernel (bandwidth 0.05), for each row", "Matrix product")
    fit(Case(20_000, 1024, 2, bandwidth=0.05))
    start("`predict`, for each row")
    predictions = {n: predict(Case(20_000, n)) for n in sizes}
    for case in (Case(100, 32), Case(10**7, 32), Case(20_000, 256, dtype=single)):
        predict(case)
    for columns in (2, 12, 50):
        predict(Case(20_000, 256, columns))
    return {"value + update": steps, "fit": fits, "predict": predictions}


def variations():
    """What other settings cost, beside the fixed dictionary with the identity ridge."""
    table("Other settings at 256 centres", "Setting", "`value` + `update`", "`fit`, for each row")
    short, long = Case(5000, 256), Case(50_000, 256)
    for name, changes in {
        "As above": {},
        "Defaults: RKHS ridge and intercept": dict(ridge="rkhs", fit_intercept=True),
        "`trace_decay=0.9`": dict(trace_decay=0.9),
        '`kernel="matern32"`': dict(kernel="matern32"),
        "`forgetting=0.9999`": dict(forgetting=0.9999),
        "`forgetting=0.998`": dict(forgetting=0.998),
    }.items():
        stepping, fitting = race(
            lambda c=changes: short.stream(short.model(**c)),
            lambda c=changes: long.model(**c).fit(long.data),
        )
        row(name, duration(stepping / 5000), duration(fitting / 50_000))


def scaling():
    table("Scaling", "Comparison", "First", "Second", "Second over first")

    def compare(name, first, second):
        times = race(first, second, seconds=2)
        row(name, *map(duration, times), f"{times[1] / times[0]:.2f}")

    large = Case(200_000, 256)
    one, two = (large.model(n_jobs=jobs).fit(large.data) for jobs in (1, 2))
    compare("`fit`: two threads, one", lambda: two.fit(large.data), lambda: one.fit(large.data))
    compare("`predict`: two threads, one", *(lambda m=m: m.predict(large.path) for m in (two, one)))
    case = Case(20_000, 1)
    for novelty in (1.8, 0.95):
        growing = dict(centers=None, novelty=novelty)
        fixed = dict(centers=case.model(**growing).fit(case.data).centers_)
        name = f"{len(fixed['centers'])} centres, fixed and growing"
        compare(
            f"Steps: {name}", *(lambda c=c: case.stream(case.model(**c)) for c in (fixed, growing))
        )
        compare(
            f"`fit`: {name}",
            *(lambda c=c: case.model(**c).fit(case.data) for c in (fixed, growing)),
        )
    for name, cases, run in (
        (
            "`fit`, O(rows)",
            (Case(20_000, 100), Case(200_000, 100)),
            lambda c: c.model().fit(c.data),
        ),
        (
            "`fit`, O(centres²)",
            (Case(20_000, 100), Case(20_000, 1000)),
            lambda c: c.model().fit(c.data),
        ),
        ("Steps, O(centres²)", (Case(2000, 100), Case(2000, 1000)), lambda c: c.stream(c.model())),
    ):
        compare(f"Ten times the size: {name}", *(lambda c=c, run=run: run(c) for c in cases))
    for name, cases in (
        ("O(rows)", (Case(20_000, 100), Case(200_000, 100))),
        ("O(centres)", (Case(20_000, 100), Case(20_000, 1000))),
    ):
        pairs = [(c.model().fit(c.data[:100]), c.path) for c in cases]
        compare(
            f"Ten times the size: `predict`, {name}",
            *(lambda m=m, s=s: m.predict(s) for m, s in pairs),
        )
