"""Everything else that a user can call from Python."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd

import extra_tasks
import kerneltd as ktd
import policy_tasks
from speed_kernel import Case
from timing import duration, peak_megabytes, race, row, table


def estimators():
    headings = "Size", "`update`", "`value`", "Both", "`fit`", "`partial_fit` by 100", "`predict`"
    table("Each estimator, for each row", "Estimator", *headings)
    kernel, linear = Case(5000, 1), Case(5000, 1, columns=50)
    for name, case, build in (
        ("`KernelLSTD`", kernel, lambda: kernel.model(centers=None, novelty=1.0, ridge="rkhs")),
        ("`OSKRLSTDL2`", kernel, lambda: ktd.OSKRLSTDL2(0.95, 1.0, 1.0)),
        ("`OSKRLSTDL1`", kernel, lambda: ktd.OSKRLSTDL1(0.95, 1.0, 1.0, 0.3, 0.1)),
        ("`LinearLSTD`", linear, lambda: ktd.LinearLSTD(0.95)),
        ("`SparseLSTD`, nested", linear, lambda: ktd.SparseLSTD(0.95, 5.0, 0, "nested", False)),
        (
            "`SparseLSTD`, fixed point",
            linear,
            lambda: ktd.SparseLSTD(0.95, 50.0, 0, "fixed_point", False),
        ),
    ):
        fitted = build().fit(case.data)
        times = race(*calls(case, build, fitted))
        row(name, len(fitted.coef_), *(duration(seconds / 5000) for seconds in times))


def calls(case, build, fitted):
    pieces = [case.data[first : first + 100] for first in range(0, len(case.data), 100)]

    def updates():
        model = build()
        for state, reward, after in zip(case.path, case.rewards, case.path[1:], strict=False):
            model.update(state, reward, after, False)

    def in_pieces():
        model = build()
        for piece in pieces:
            model.partial_fit(piece)
        model.predict(case.path[:1])

    return (
        updates,
        lambda: [fitted.value(state) for state in case.path],
        lambda: case.stream(build()),
        lambda: build().fit(case.data),
        in_pieces,
        lambda: fitted.predict(case.path),
    )


def report(name, ours, baseline=None, theirs=None):
    times = race(ours, *[theirs] * bool(theirs))
    other = f"{duration(times[1])}: {baseline}" if theirs else ""
    row(name, duration(times[0]), f"{peak_megabytes(ours):.0f} MB", other)


def whole_calls():
    table("On 20,000 MountainCar transitions", "Call", "Time", "Memory", "Beside")
    data = extra_tasks.as_transitions(extra_tasks.make("mountaincar", 0), with_actions=True)
    policy, starts = policy_tasks.mountaincar_policy, data.states[:100]
    model, evaluator, controller = ktd.KernelLSTD(0.99), ktd.KernelLSTDQ(0.99), ktd.KernelLSPI(0.99)
    report("`KernelLSTD.fit`, automatic", lambda: model.fit(data))
    report("The same on two threads", lambda: ktd.KernelLSTD(0.99, n_jobs=2).fit(data))
    longer = ktd.Transitions.concatenate([data] * 10)
    report("The same on ten times the rows, one thread", lambda: ktd.KernelLSTD(0.99).fit(longer))
    report("`compress` to 150 centres", lambda: model.compress(data, 150))
    report("`policy_value`", lambda: model.policy_value(starts))
    report("`summary`", model.summary)
    report("`coverage` of 1,000 states", lambda: model.coverage(data.states[:1000]))
    report("`KernelLSTDQ.fit`", lambda: evaluator.fit(data, policy))
    report("`KernelLSTDQ.policy_value`", lambda: evaluator.policy_value(starts, policy))
    report("`KernelLSPI.fit`", lambda: controller.fit(data))
    report("`act` on one state", lambda: controller.act(starts[:1]))
    report("`act` on 20,000", lambda: controller.act(data.states))
    with tempfile.TemporaryDirectory() as folder:
        path, plain = Path(folder, "model.ktd"), Path(folder, "plain.npz")
        model.save(path)
        numbers = np.random.default_rng(0).random(path.stat().st_size // 8)
        name = f"`save`, {path.stat().st_size / 1e6:.0f} MB"
        report(
            name, lambda: model.save(path), "`np.savez`, unsynced", lambda: np.savez(plain, numbers)
        )
        report("`load`", lambda: ktd.load(path), "`np.load`", lambda: np.load(plain)["arr_0"])
    report("Pickle and unpickle", lambda: pickle.loads(pickle.dumps(model)))


def features():
    """Each kind of log and call, on a short log and a long one."""
    sizes = 1000, 100_000
    table("Features on CartPole logs", "Call", *(f"{rows:,} rows" for rows in sizes))
    columns = [
        {name: race(call)[0] for name, call in feature_calls(rows).items()} for rows in sizes
    ]
    for name in columns[0]:
        row(name, *(duration(column[name]) for column in columns))


def feature_calls(rows):
    question, rng = policy_tasks.make("cartpole, 40% random"), np.random.default_rng(0)
    data, policy = question.log(rows, 0), question.policy
    states, after, starts = data.states, data.next_states, question.starts
    labels = rng.integers(50, size=rows)[data.episodes()]

    def fit(horizon=None, **changes):
        log = ktd.Transitions(**vars(data) | changes)
        return lambda: ktd.KernelLSTD(0.99, horizon=horizon).fit(log)

    def labelled(states):
        return np.column_stack([states, labels])

    model, finite = fit()(), fit(50)()
    evaluator, controller = ktd.KernelLSTDQ(0.99), ktd.KernelLSPI(0.99)
    mask = np.ones((rows, 2), bool)
    return {
        "`KernelLSTD.fit`": fit(),
        "With durations and weights": fit(duration=1 + rng.random(rows), weight=rng.random(rows)),
        "With 50 categories": fit(
            states=labelled(states), next_states=labelled(after), categorical=[4]
        ),
        "With states that recur": fit(states=states.round(1), next_states=after.round(1)),
        "With `horizon=50`": fit(50),
        "With 100 signals": fit(rewards=np.sin(states @ rng.standard_normal((4, 100)))),
        "`predict`": lambda: model.predict(states),
        "With `return_std`": lambda: model.predict(states, return_std=True),
        "With a shorter `horizon`": lambda: finite.predict(states, horizon=10),
        "`advantages`": lambda: model.advantages(data, 0.9),
        "`Transitions.returns`": lambda: data.returns(0.99),
        "`KernelLSTDQ.fit`": lambda: evaluator.fit(data, policy),
        "Its `predict` with `return_std`": lambda: evaluator.predict(states, return_std=True),
        "`compare` of four policies": lambda: ktd.compare(
            data, dict.fromkeys("abcd", policy), 0.99
        ),
        "`KernelLSPI.fit`": lambda: controller.fit(data),
        "The same, and a first `policy_value`": lambda: controller.fit(data).policy_value(starts),
        "`act` with a mask": lambda: controller.act(states, mask),
    }


def exports():
    headings = "Centres", "`predict`", "In float32", "`value`", "In float32", "Error / range"
    table("Exported default models, for each state", "Task", *headings)
    for name in ("mountaincar", "pendulum", "acrobot", "hopper"):
        data = extra_tasks.make(name, 10)
        states, loaded = data["states"], []
        model = ktd.KernelLSTD(float(data["gamma"])).fit(extra_tasks.as_transitions(data))
        with tempfile.TemporaryDirectory() as folder:
            for dtype in ("float64", "float32"):
                model.export(Path(folder, dtype), dtype)
                loaded.append(ktd.load(Path(folder, dtype)))
        times = race(
            *(lambda m=m, s=states: m.predict(s) for m in loaded),
            *(lambda m=m, s=states: list(map(m.value, s)) for m in loaded),
        )
        exact, rounded = (own.predict(states) for own in loaded)
        size = f"{model.n_centers_}" + " and a trend" * model.summary().has_trend
        error = np.abs(rounded - exact).max() / np.ptp(exact)
        row(name, size, *(duration(seconds / len(states)) for seconds in times), f"{error:.0e}")


def tails(steps=20_000):
    """As bench/cpp/timing.hpp: the least of three runs leaves out the machine's own pauses."""
    ratios = "Median", "99.9% / median", "Worst / median"
    table("`value` then `update` in Python", "Centres", "Mean", *ratios, *ratios)
    for centres in (32, 256, 512, 1024):
        case, times = Case(steps, centres), np.empty((3, steps))
        for run in times:
            model = case.model(ridge="rkhs", fit_intercept=True, safeguard=True)
            model.fit(case.data[:1000]).reserve()
            for t, (state, reward, after) in enumerate(
                zip(case.path, case.rewards.tolist(), case.path[1:], strict=False)
            ):
                begin = time.perf_counter()
                model.value(state)
                model.update(state, reward, after, False)
                run[t] = time.perf_counter() - begin
        cells = [duration(times[-1].mean())]
        for own in (times[-1], times.min(axis=0)):
            median, *tail = np.quantile(own, [0.5, 0.999, 1])
            cells += [duration(median), *(f"{seconds / median:.1f}" for seconds in tail)]
        row(f"{centres:,}", *cells)


def interruption():
    """How long Ctrl-C takes to stop a fit, sent at several moments of it."""
    table("Ctrl-C", "Fit", "Longest wait")
    data = extra_tasks.as_transitions(extra_tasks.make("mountaincar", 0))
    large, wide = Case(50_000, 4096), Case(5000, 1, columns=1000)
    for name, model, log, span in (
        ("`KernelLSTD`, automatic", ktd.KernelLSTD(0.99), data, 0.9),
        ("4,096 centres", large.model(ridge="rkhs", n_jobs=2), large.data, 5),
        ("`OSKRLSTDL1`", ktd.OSKRLSTDL1(0.95, 1.0, 0.8, 0.3, 0.1), large.data, 0.5),
        ("`SparseLSTD`, 1,000 features", ktd.SparseLSTD(0.95), wide.data, 1),
    ):
        waits = []
        for delay in np.linspace(span / 5, span, 5):
            alarm = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
            due = time.perf_counter() + delay
            try:
                alarm.start()
                model.fit(log)
                alarm.cancel()
            except KeyboardInterrupt:
                waits.append(time.perf_counter() - due)
        row(name, duration(max(waits)))


def data_in():
    table("Getting data in", "Call", "Time", "Memory", "Beside")
    for rows, dtype in ((100, np.float64), (10**7, np.float64), (10**7, np.float32)):
        path, rewards = np.ones((rows + 1, 4), dtype), np.ones(rows, dtype)
        arrays = path[:-1], rewards, path[1:]
        report(
            f"`Transitions`, {rows:,} rows of {dtype.__name__}",
            lambda arrays=arrays: ktd.Transitions(*arrays, terminated=False),
            "`np.isfinite` alone",
            lambda arrays=arrays: [np.isfinite(array).all() for array in arrays],
        )
    readings = np.random.default_rng(0).random((10**6, 5))
    frame = pd.DataFrame(readings, columns=list("abcdr")).assign(episode=np.arange(10**6) // 100)
    report(
        "`from_frame`, a million rows",
        lambda: ktd.Transitions.from_frame(frame, list("abcd"), "r", False, episode="episode"),
        "pandas `groupby` and `shift`",
        lambda: frame.join(frame.groupby("episode")[list("abcd")].shift(-1), rsuffix="2").dropna(),
    )
    report(
        "`from_series`, a million rows",
        lambda: ktd.Transitions.from_series(readings, readings[:, 0]),
    )
    flags = np.zeros(100, bool)
    episodes = [dict(observations=readings[:101], rewards=flags, terminations=flags)] * 1000
    report("`from_episodes`, 1,000 of 100 steps", lambda: ktd.Transitions.from_episodes(episodes))

    env = gym.make("CartPole-v1")

    def policy(states):
        return (states[:, 2] > 0).astype(int)

    def bare_loop():
        state, _ = env.reset(seed=0)
        for _ in range(10_000):
            state, _, terminated, truncated, _ = env.step(policy(state[None])[0])
            state = env.reset()[0] if terminated or truncated else state

    def fresh(code):
        return lambda: subprocess.run([sys.executable, "-c", code], check=True)

    report(
        "`collect`, 10,000 steps",
        lambda: ktd.collect(env, policy, 10_000, 0),
        "keeping nothing",
        bare_loop,
    )
    report(
        "`import kerneltd`",
        fresh("import kerneltd"),
        "`import sklearn.base`",
        fresh("import sklearn.base"),
    )
