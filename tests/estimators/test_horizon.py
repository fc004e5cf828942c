"""Sums over the next so many steps."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerneltd as ktd
from reference import lstd
from streams import PROBES, assert_agree, kernel_lstd, rows_of, walks

MOVES = np.array([[0.7, 0.2, 0.1], [0.05, 0.05, 0.9], [0.3, 0.6, 0.1]])
REWARDS = np.array([1.0, -2, 5])


def exact(steps, gamma=1.0):
    return sum(np.linalg.matrix_power(gamma * MOVES, k) @ REWARDS for k in range(steps))


def chain(rows, seed=0):
    path = [0]
    for draw in np.random.default_rng(seed).random(rows):
        path.append(int(np.searchsorted(MOVES[path[-1]].cumsum(), draw)))
    return ktd.Transitions(path[:-1], REWARDS[path[:-1]], path[1:], terminated=False)


@pytest.mark.parametrize("trace_decay", [0, 0.6, 1])
def test_every_horizon_matches_the_reference(trace_decay):
    data, kernel = walks(300, streams=3), ktd.core.Kernel("matern32", 0.6)
    now, after, probes = (
        lstd.with_constant(kernel(s, PROBES)) for s in (data.states, data.next_states, PROBES)
    )
    penalty = 0.1 * np.diag(np.arange(21) > 0)
    expected = lstd.horizon_weights(rows_of(data), now, after, penalty, 0.9, trace_decay, 7)
    settings = dict(centers=PROBES, ridge="identity", trace_decay=trace_decay, safeguard=False)
    model = kernel_lstd(horizon=7, **settings).fit(data)
    for steps, weights in enumerate(expected, 1):
        assert_agree(model.predict(PROBES, horizon=steps), probes @ weights)
    assert_agree(model.predict(PROBES), probes @ expected[-1])
    assert model.value(PROBES[3]) == pytest.approx(probes[3] @ expected[-1])


@pytest.mark.parametrize("gamma, horizon", [(1, 1), (1, 20), (0.5, 3000)])
def test_a_table_of_chances_gives_exact_values(gamma, horizon):
    now, after = np.divmod(np.arange(9), 3)
    rewards = np.outer(REWARDS[now], [1, -3])
    data = ktd.Transitions(now, rewards, after, terminated=False, weight=MOVES.ravel())
    model = kernel_lstd(gamma=gamma, horizon=horizon, l2=1e-9).fit(data)
    for steps in (1, horizon):
        assert_allclose(
            model.predict([0, 1, 2], steps), np.outer(exact(steps, gamma), [1, -3]), 1e-5
        )


def test_a_long_horizon_tends_to_the_endless_value():
    data, settings = walks(500), dict(trace_decay=0.5, centers=PROBES, safeguard=False)
    models = (kernel_lstd(horizon=horizon, **settings) for horizon in (None, 400))
    assert_agree(*(model.fit(data).predict(PROBES) for model in models))


def test_threads_and_recomputed_features_change_nothing():
    data, centers = walks(70_000, breaks=0.001), walks(500, seed=1).states
    models = (kernel_lstd(horizon=3, centers=centers, trace_decay=0.5, n_jobs=n) for n in (1, 2))
    alone, together = (model.fit(data) for model in models)
    assert_agree(alone.predict(PROBES), together.predict(PROBES), 1e-6)
    regression = kernel_lstd(gamma=0, centers=centers).fit(data)
    assert_agree(alone.predict(PROBES, horizon=1), regression.predict(PROBES), 1e-6)


def test_intervals_hold_the_truth():
    found = [
        ktd.KernelLSTD(1, horizon=10).fit(chain(1000, seed)).policy_value([0]) for seed in range(40)
    ]
    values, lows, highs = np.transpose(found)
    assert np.mean((lows < exact(10)[0]) & (exact(10)[0] < highs)) >= 0.9
    assert np.mean(highs - lows) < 8 * values.std()


def test_score_and_summary_judge_the_sum_over_the_horizon():
    data = chain(4000)
    model = ktd.KernelLSTD(1, horizon=3).fit(data)
    returns = np.convolve(data.rewards, np.ones(3), "valid")
    errors = returns - exact(3)[data.states[:-2, 0].astype(int)]
    assert model.score(data) == pytest.approx(1 - errors.var() / returns.var(), abs=0.01)
    assert model.summary().held_out_error == pytest.approx(errors.std(), rel=0.02)


def test_a_future_beyond_the_log_stays_sane():
    """Buyers are logged for a year, in which their age only grows. Their rate never changes."""
    rng, ages = np.random.default_rng(0), np.tile(np.arange(12.0), 500)
    rates = np.repeat(rng.uniform(0.1, 0.9, 500), 12)
    now, buys = np.c_[rates, ages], rng.random(6000) < rates
    data = ktd.Transitions(
        now, buys, now + np.array([0, 1]), terminated=False, truncated=ages == 11
    )
    model = ktd.KernelLSTD(1, horizon=36).fit(data)
    values = model.predict(data.next_states[data.truncated])
    assert np.sqrt(np.mean((values - 36 * rates[::12]) ** 2)) < 0.3 * 36 * rates.std()
    assert 0 <= model.predict([[5.0, 100]], horizon=2)[0] <= 2


def test_files_keep_every_horizon(tmp_path):
    model = ktd.KernelLSTD(1, horizon=6).fit(walks(400, signals=2))
    model.save(tmp_path / "saved")
    model.export(tmp_path / "exported")
    for copy in (*map(ktd.load, tmp_path.iterdir()), pickle.loads(pickle.dumps(model))):
        for steps in (None, 2):
            assert_agree(copy.predict(PROBES, horizon=steps), model.predict(PROBES, steps), 1e-12)
    assert_allclose(ktd.load(tmp_path / "saved").policy_value(PROBES), model.policy_value(PROBES))


def test_what_cannot_go_with_a_horizon_says_so():
    data = walks(100)
    model = kernel_lstd(horizon=5).fit(data)
    before = model.predict(PROBES)
    calls = [
        lambda: model.update(*rows_of(data)[0]),
        lambda: kernel_lstd(horizon=5).update(*rows_of(data)[0]),
        lambda: model.partial_fit(data),
        lambda: model.merge(kernel_lstd(horizon=5).fit(data)),
        lambda: model.advantages(data, 0.5),
        lambda: model.fit(ktd.Transitions(**vars(data) | {"duration": 2})),
        lambda: ktd.distributed.fit(model, [data]),
        lambda: kernel_lstd().fit(data).predict(PROBES, horizon=2),
        *(lambda steps=steps: model.predict(PROBES, horizon=steps) for steps in (0, 6, 2.5)),
        *(lambda steps=steps: kernel_lstd(horizon=steps).fit(data) for steps in (0, 10**6, "3")),
    ]
    for call in calls:
        with pytest.raises((ValueError, TypeError), match="horizon"):
            call()
    assert_agree(model.predict(PROBES), before, 0)
