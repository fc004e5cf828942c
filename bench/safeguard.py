"""KernelLSTD's defaults with and without the safeguard, on logs that stop on the way and streams.

    python bench/safeguard.py [logs] [streams]

Error is RMSE over the standard deviation of the true values, so a constant scores 1.
"""

import sys
from functools import partial

import numpy as np

import extra_tasks
import kerneltd as ktd
import open_tasks
import tasks
from extra_tasks import ROW_FIELDS, as_transitions
from timing import one_thread, row, table

SEEDS = range(10, 15)
STREAMS, STEPS = 20, 1500


def error(data, safeguard):
    model = ktd.KernelLSTD(data["gamma"], safeguard=safeguard).fit(as_transitions(data))
    gaps = model.predict(data["test_states"]) - data["test_values"]
    return np.sqrt(np.mean(gaps**2)) / data["test_values"].std()


def logs():
    table("Logs that stop on the way", "Task", "Mean", "Worst", "Without: mean", "Worst")
    for name in open_tasks.TASKS:
        runs = [extra_tasks.cached(f"{name}-{s}", partial(open_tasks.make, name, s)) for s in SEEDS]
        errors = [[error(data, safeguard) for data in runs] for safeguard in (True, False)]
        row(name, *(f"{reduce(each):,.2f}" for each in errors for reduce in (np.mean, np.max)))


def strays(data, first, fitted, safeguard):
    """Whether a stream from row `first` ever values its next state outside what rewards allow."""
    gamma = float(data["gamma"])
    allowed = data["rewards"] / np.where(data["terminated"], 1, 1 - gamma)
    model = ktd.KernelLSTD(gamma, safeguard=safeguard)
    if fitted:
        model.fit(as_transitions(data)[first : first + fitted])
    values = []
    for t in range(first + fitted, first + fitted + STEPS):
        model.update(*(data[key][t] for key in ROW_FIELDS))
        values.append(model.value(data["next_states"][t]))
    return min(values) < allowed.min() - 1e-6 or max(values) > allowed.max() + 1e-6


def streams():
    headings = "Cold", "After 1,000 rows", "Without: cold", "After 1,000 rows"
    table(f"Streams of {STREAMS} that leave the bounds", "Task", *headings)
    for name in tasks.TASKS:
        runs = [(extra_tasks.make(name, 10 + i % 3), 2500 * (i // 3)) for i in range(STREAMS)]
        ways = [(fitted, safeguard) for safeguard in (True, False) for fitted in (0, 1000)]
        row(name, *(str(sum(strays(*run, *way) for run in runs)) for way in ways))


if __name__ == "__main__":
    with one_thread():
        for part in sys.argv[1:] or ("logs", "streams"):
            globals()[part]()
