"""What the search adds to a kernel: a trend, exact states, and a choice among many columns."""

import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import norm

import kerneltd as ktd
from kerneltd._base.native import native
from kerneltd._lstd.bandwidth import Preparation
from streams import assert_agree, kernel_lstd, update_each


def drift(rows, columns, seed=0):
    """Unit-variance AR(1) with coefficient 0.9."""
    shocks = np.random.default_rng(seed).standard_normal((rows + 1, columns))
    return lfilter([0.19**0.5], [1, -0.9], shocks, axis=0)


def log_of(x, rewards):
    return ktd.Transitions(x[:-1], rewards[:-1], x[1:], terminated=False)


def error(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2)) / truth.std()


def folded(x):
    return np.abs(x[:, 0] * x[:, 1] + np.abs(x[:, 2]) - x[:, 3] ** 2 / 2)


@pytest.fixture(scope="module")
def with_trend():
    """The rewards are made so that the value at gamma 0.5 is `folded`."""
    x = drift(6000, 4)
    data = ktd.Transitions(x[:-1], folded(x[:-1]) - 0.5 * folded(x[1:]), x[1:], terminated=False)
    return data, ktd.KernelLSTD(0.5).fit(data)


def test_a_trend_beats_the_kernel_alone_on_a_folded_value(with_trend):
    (data, model), x = with_trend, drift(1000, 4, seed=1)
    plain = ktd.KernelLSTD(0.5, kernel="matern32").fit(data)
    assert model.summary().has_trend and not plain.summary().has_trend
    assert error(model.predict(x), folded(x)) < 0.85 * error(plain.predict(x), folded(x))
    assert len(model.coef_) == model.n_centers_ == len(model.centers_)


@pytest.mark.parametrize("widths", [None, (4, 3, 1), (4, 19, 48, 5, 1)])
def test_a_trend_is_the_sum_of_its_layers(with_trend, widths):
    """Odd widths leave units over from whole packets."""
    (data, model), x = with_trend, drift(50, 4, seed=1) * 3
    if widths:
        rng = np.random.default_rng(0)
        layers = [rng.standard_normal((b, a + 1)) / a for a, b in pairwise(widths)]
        bandwidth = Preparation(trend=([layers], np.array([[-9.0, 9]]))).carried_by(np.ones(4))
        model = kernel_lstd(bandwidth=bandwidth, centers=x[:9]).fit(data)
    networks, limits = model.bandwidth_.trend
    total = 0
    for layers in networks:
        units = x
        for layer in layers:
            sums = units @ layer[:, :-1].T + layer[:, -1]
            units = sums * (1 + sums / np.sqrt(1 + sums**2)) / 2
        total += sums[:, 0]
    kernel = ktd.core.Kernel(model.kernel_, model.bandwidth_)(x, model.centers_)
    trend = model._model.coefficients()[1, 0] * np.clip(total, *limits[0])
    for values in (model.predict(x), np.array([model.value(state) for state in x])):
        assert_agree(values, model.intercept_ + trend + kernel @ model.coef_)


def test_a_trend_travels_and_learns_on(with_trend, tmp_path):
    data, model = with_trend
    x, more = data.states[:40], data[:300]
    model.save(tmp_path / "saved")
    model.export(tmp_path / "exported")
    names = "kernel", "bandwidth", "centers", "l2", "trace_decay"
    again = ktd.KernelLSTD(0.5, **{name: getattr(model, name + "_") for name in names}).fit(data)
    for copy in (*map(ktd.load, tmp_path.iterdir()), pickle.loads(pickle.dumps(again))):
        assert_agree(copy.predict(x), model.predict(x), 1e-6)
        assert copy.value(x[3]) == pytest.approx(copy.predict(x)[3])
    stepped = update_each(ktd.load(tmp_path / "saved"), more)
    assert_agree(
        stepped.predict(x), ktd.load(tmp_path / "saved").partial_fit(more).predict(x), 1e-6
    )
    assert error(model.compress(data, 20).predict(x), model.predict(x)) < 0.15


def test_a_trend_from_other_rewards_does_no_harm(with_trend):
    x = drift(3000, 4, seed=2)
    plain = np.array(with_trend[1].bandwidth_)
    models = (ktd.KernelLSTD(0.9, bandwidth=b) for b in (with_trend[1].bandwidth_, plain))
    errors = [error(m.fit(log_of(x, x[:, 0])).predict(x), x[:, 0] / 0.19) for m in models]
    assert errors[0] < errors[1] + 0.03


def test_threads_do_not_change_a_trend(with_trend):
    data, model = with_trend
    threaded = ktd.KernelLSTD(0.5, n_jobs=2).fit(data)
    assert_agree(threaded.predict(data.states), model.predict(data.states), 1e-6)


def table(size, rows, seed=0):
    """A walk on numbered states whose numbers say nothing, and its values at gamma 0.9."""
    rng = np.random.default_rng(size)
    moves, pay = rng.integers(size, size=(size, 3)), rng.standard_normal(size)
    moves[:, 0] = np.roll(np.arange(size), -1)
    chances = np.eye(size)[moves].mean(axis=1)
    path, picks = [0], np.random.default_rng(seed).integers(3, size=rows)
    for pick in picks:
        path.append(moves[path[-1], pick])
    data = ktd.Transitions(path[:-1], pay[path[:-1]], path[1:], terminated=False, actions=picks)
    return data, np.linalg.solve(np.eye(size) - 0.9 * chances, pay), moves, pay


def counted(data, size):
    counts = np.zeros((size, size))
    now, after = (states[:, 0].astype(int) for states in (data.states, data.next_states))
    np.add.at(counts, (now, after), 1)
    return np.linalg.solve(
        np.diag(counts.sum(axis=1) + 1e-9) - 0.9 * counts, np.bincount(now, data.rewards, size)
    )


def test_a_large_table_is_as_good_as_counting(tmp_path):
    (data, truth, *_), states = table(1500, 40_000), np.arange(1500)
    model = ktd.KernelLSTD(0.9).fit(data)
    assert model.summary().exact_states == len(np.unique(data.states))
    assert error(model.predict(states), truth) < error(counted(data, 1500), truth) + 0.005
    model.save(tmp_path / "saved")
    model.export(tmp_path / "exported")
    for copy in map(ktd.load, tmp_path.iterdir()):
        assert_agree(copy.predict(states), model.predict(states), 0)
        assert copy.value(-0.0) == model.predict([0])[0]
    summed = ktd.distributed.fit(
        ktd.KernelLSTD(0.9), [data[:15_000], data[15_000:]], scheduler="sync"
    )
    assert error(summed.predict(states), model.predict(states)) < 0.03


@pytest.mark.parametrize("reserved", [False, True])
def test_a_table_learns_on(reserved):
    (data, truth, *_), states = table(800, 60_000), np.arange(800)
    model = ktd.KernelLSTD(0.9, max_centers=40).fit(data[:15_000])
    before = error(model.predict(states), truth)
    update_each(model.reserve() if reserved else model, data[15_000:])
    assert error(model.predict(states), truth) < 0.8 * before


def test_a_long_path_is_solved():
    states = np.tile(np.arange(3000.0), 2)
    pay = np.tile(np.random.default_rng(0).standard_normal(3000), 2)
    table = native.StateTable(1, 1, 1.0, 1.0)
    table.count(ktd.Transitions(states, pay, states + 1, terminated=states == 2999))
    assert_allclose(
        table.solve(np.zeros((3000, 1)))[:, 0], pay[:3000][::-1].cumsum()[::-1], atol=1e-3
    )


def test_no_table_where_states_hide_what_matters():
    """Each start leads through one shared state to its own prize, which one step cannot see."""
    start = np.random.default_rng(0).integers(2, size=3000)
    states = np.c_[start, np.full(3000, 2)].ravel()
    rewards = np.c_[np.zeros(3000), start].ravel()
    data = ktd.Transitions(states, rewards, np.full(6000, 2), terminated=states == 2)
    assert_allclose(ktd.KernelLSTD(1).fit(data).predict([0, 1]), [0, 1], atol=0.1)  # not 0.5


def test_pairs_of_states_and_actions_are_exact():
    data, _, moves, pay = table(1000, 40_000)
    chances = np.array([0.7, 0.2, 0.1])
    values = np.linalg.solve(
        np.eye(1000) - 0.9 * np.tensordot(np.eye(1000)[moves], chances, (1, 0)), pay
    )
    model = ktd.KernelLSTDQ(0.9, max_centers=30).fit(data, lambda s: np.tile(chances, (len(s), 1)))
    found = model.predict(data.states, data.actions)
    now = data.states[:, 0].astype(int)
    assert error(found, pay[now] + 0.9 * values[moves[now, data.actions]]) < 0.15


@pytest.mark.parametrize("kind", ["square", "product"])
def test_a_few_columns_among_hundreds_are_found(kind, tmp_path):
    x, test = drift(8000, 300), np.random.default_rng(1).standard_normal((500, 300))
    first, second = (7, 7) if kind == "square" else (7, 201)
    model = ktd.KernelLSTD(0.5).fit(log_of(x, x[:, first] * x[:, second]))
    mean = float(first == second)
    truth = 2 * mean + (test[:, first] * test[:, second] - mean) / (1 - 0.5 * 0.81)
    assert error(model.predict(test), truth) < 0.15
    assert model.relevance_[list({first, second})].sum() > 0.95 and len(model.bandwidth_) < 20
    model.save(tmp_path / "model")
    assert_agree(ktd.load(tmp_path / "model").predict(test), model.predict(test), 0)


def test_columns_that_all_matter_are_all_kept():
    x = drift(4000, 60)
    assert (
        error(ktd.KernelLSTD(0.5).fit(log_of(x, x.sum(axis=1))).predict(x), x.sum(axis=1) / 0.55)
        < 0.15
    )


def test_the_search_needs_no_table_of_columns_by_columns():
    x = drift(300, 8000)
    data = log_of(x, x[:, 5])
    tracemalloc.start()
    ktd.KernelLSTD(0.5).fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 8000**2 / 2


def test_a_rare_reward_is_not_taken_for_noise():
    x, steps = drift(60_000, 2, seed=7), np.arange(1, 200)
    test = np.random.default_rng(1).standard_normal((3000, 2))
    chances = norm.sf((3.3 - test[:, :1] * 0.9**steps) / np.sqrt(1 - 0.81**steps))
    model = ktd.KernelLSTD(0.95).fit(log_of(x, 1.0 * (x[:, 0] > 3.3)))
    assert error(model.predict(test), (test[:, 0] > 3.3) + chances @ 0.95**steps) < 0.6
