"""KernelLSTD's automatic settings, cold streams and compression."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import drift
import kerneltd as ktd
from kerneltd._data.logs import replaced

DATA = drift.log(3000)
PROBES = drift.log(50, seed=1).states


@pytest.fixture(scope="module")
def fitted():
    return ktd.KernelLSTD(drift.GAMMA).fit(DATA)


def test_defaults_find_the_true_values(fitted):
    assert drift.error(fitted) < 0.15


def test_irrelevant_columns_are_found_out():
    model = ktd.KernelLSTD(drift.GAMMA).fit(drift.log(4000, columns=8))
    assert drift.error(model, columns=8) < 0.2
    assert model.relevance_[0] > 0.9
    assert model.relevance_.sum() == pytest.approx(1)


def test_a_shuffled_log_works():
    shuffled = DATA[np.random.default_rng(0).permutation(len(DATA))]
    assert drift.error(ktd.KernelLSTD(drift.GAMMA).fit(shuffled)) < 0.15


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s * [1e3, 1e-3] + [-500, 7],
        lambda s: np.column_stack([np.full(len(s), 3.3), s]),
        lambda s: np.column_stack([s, 2 - 5 * s[:, 0]]),
    ],
    ids=["units", "constant column", "copied column"],
)
def test_the_states_units_change_nothing(fitted, change):
    data = replaced(DATA, states=change(DATA.states), next_states=change(DATA.next_states))
    model = ktd.KernelLSTD(drift.GAMMA).fit(data)
    assert_allclose(model.predict(change(PROBES)), fitted.predict(PROBES), rtol=1e-4)


@pytest.mark.parametrize("factor", [1e-6, -1e6])
def test_the_rewards_units_change_nothing(fitted, factor):
    model = ktd.KernelLSTD(drift.GAMMA).fit(replaced(DATA, rewards=factor * DATA.rewards))
    assert_allclose(model.predict(PROBES), factor * fitted.predict(PROBES), rtol=1e-4)


def test_threads_do_not_change_the_choices(fitted):
    model = ktd.KernelLSTD(drift.GAMMA, n_jobs=3).fit(DATA)
    assert_array_equal(model.centers_, fitted.centers_)
    assert_allclose(model.predict(PROBES), fitted.predict(PROBES), rtol=1e-8)


def test_the_choices_can_be_passed_back_and_update_carries_on(fitted):
    names = ("kernel", "bandwidth", "l2", "trace_decay", "centers")
    again = ktd.KernelLSTD(drift.GAMMA, **{name: getattr(fitted, name + "_") for name in names})
    first = pickle.loads(pickle.dumps(fitted))
    first.update(DATA.states[5], 1.0, DATA.next_states[5], terminated=True)
    again.fit(DATA).update(DATA.states[5], 1.0, DATA.next_states[5], terminated=True)
    assert_allclose(again.predict(PROBES), first.predict(PROBES), rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kernel", "gaussian"),
        ("bandwidth", 0.7),
        ("bandwidth", [0.7, 3.0]),
        ("l2", 0.123),
        ("trace_decay", 0.5),
        ("novelty", 0.3),
        ("centers", DATA.states[:400:10]),
    ],
)
def test_a_given_setting_is_kept(name, value):
    model = ktd.KernelLSTD(drift.GAMMA, **{name: value}).fit(DATA[:1500])
    assert_array_equal(getattr(model, name + "_"), value)
    assert drift.error(model) < 0.35


@pytest.mark.parametrize(
    "settings", [{"max_centers": 20}, {"ridge": "identity"}, {"fit_intercept": False}]
)
def test_the_search_suits_other_options(settings):
    model = ktd.KernelLSTD(drift.GAMMA, **settings).fit(DATA[:1500])
    assert drift.error(model) < 0.25
    assert model.n_centers_ <= model.max_centers


def test_signals_of_different_sizes_are_all_fitted():
    rewards = np.column_stack([1e4 * DATA.rewards, DATA.states[:, 1]])
    values = ktd.KernelLSTD(drift.GAMMA).fit(replaced(DATA, rewards=rewards)).predict(PROBES)
    assert_allclose(values[:, 0] / 1e4, drift.true_values(PROBES), atol=0.5)
    assert_allclose(values[:, 1], PROBES[:, 1] / (1 - drift.GAMMA * drift.PULL), atol=0.5)


@pytest.mark.parametrize("reward", [0.0, 2.0])
@pytest.mark.parametrize("rows", [1, 2, 9, 300])
@pytest.mark.parametrize("repeated", [False, True])
def test_constant_rewards_give_the_constant_value(reward, rows, repeated):
    data = replaced(DATA[:rows], rewards=np.full(rows, reward))
    if repeated:
        data = replaced(data, states=np.ones((rows, 2)), next_states=np.ones((rows, 2)))
    model = ktd.KernelLSTD(0.9).fit(data)
    assert_allclose(model.predict(PROBES), 10 * reward, atol=1e-6)
    assert model.score(data) == pytest.approx(1)
    assert model.summary().transitions == rows


def test_one_wild_reading_does_not_spoil_the_scale():
    states = DATA.states.copy()
    states[100, 0] = 1e6
    assert drift.error(ktd.KernelLSTD(drift.GAMMA).fit(replaced(DATA, states=states))) < 0.2


def test_the_summary_shows_what_the_search_tried(fitted):
    attempts = pickle.loads(pickle.dumps(fitted)).summary().search
    chosen = [attempt for attempt in attempts if attempt.kept][-1]
    assert (chosen.kernel, chosen.l2, chosen.trace_decay) == (
        fitted.kernel_,
        fitted.l2_,
        fitted.trace_decay_,
    )
    assert {"start", "metric", "centres", "kernel"} <= {attempt.step for attempt in attempts}
    assert len(str(attempts).splitlines()) == 1 + len(attempts)


def test_a_cold_stream_catches_up_with_fit(fitted):
    model = ktd.KernelLSTD(drift.GAMMA)
    for t in range(len(DATA)):
        assert np.isfinite(model.value(DATA.states[t]))
        model.update(DATA.states[t], DATA.rewards[t], DATA.next_states[t], terminated=False)
    assert model.searching_
    assert model.n_transitions_ == len(DATA)
    assert drift.error(model) < 1.25 * drift.error(fitted)


def test_a_cold_stream_survives_saving_and_stops_searching_when_frozen():
    model = ktd.KernelLSTD(drift.GAMMA).partial_fit(DATA[:100])
    resumed, frozen = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    bandwidth = frozen.freeze().bandwidth_
    for each in (model, resumed, frozen):
        each.partial_fit(DATA[100:300])
    assert_allclose(resumed.predict(PROBES), model.predict(PROBES), rtol=1e-9)
    assert_array_equal(frozen.bandwidth_, bandwidth)
    assert not np.array_equal(model.bandwidth_, bandwidth)
    assert not frozen.searching_


def test_a_cold_stream_settles_with_all_its_data(monkeypatch):
    monkeypatch.setattr("kerneltd._estimators.kernel.LAST_SEARCH", 256)
    model = ktd.KernelLSTD(drift.GAMMA)
    for first in range(0, 256, 32):
        model.partial_fit(DATA[first : first + 32])
    assert not model.searching_
    whole = ktd.KernelLSTD(drift.GAMMA).fit(DATA[:256])
    assert_allclose(model.predict(PROBES), whole.predict(PROBES), rtol=1e-8)


def test_compression_keeps_the_values_with_few_centres(fitted):
    small = fitted.compress(DATA, max_centers=12)
    assert small.n_centers_ == 12
    assert drift.error(small) < 1.5 * drift.error(fitted)
    assert fitted.n_centers_ > 100
    with pytest.raises(ValueError, match="max_centers is 0"):
        fitted.compress(DATA, max_centers=0)


@pytest.mark.parametrize("estimator", [ktd.KernelLSTD, ktd.SparseLSTD])
def test_a_cold_stream_takes_pieces_that_carry_actions(estimator):
    plain, with_actions = estimator(drift.GAMMA), estimator(drift.GAMMA)
    for piece in (DATA[:40], DATA[40:100]):
        plain.partial_fit(piece)
        with_actions.partial_fit(replaced(piece, actions=np.zeros(len(piece), int)))
    assert_array_equal(with_actions.predict(PROBES), plain.predict(PROBES))


def test_many_signals_are_searched_as_blends_that_miss_none():
    """The last signal is tiny, and alone depends on the second column."""
    log, rng = drift.log(4000, columns=3), np.random.default_rng(0)
    rewards = np.column_stack([np.outer(log.rewards, 1 + rng.random(60)), 1e-6 * log.states[:, 1]])
    data = ktd.Transitions(log.states, rewards, log.next_states, terminated=False)
    model, states = ktd.KernelLSTD(drift.GAMMA).fit(data), drift.log(300, 1, 3).states
    values, errors = model.predict(states, return_std=True)
    first = drift.true_values(states) * rewards[0, 0] / log.rewards[0]
    last = 1e-6 * states[:, 1] / (1 - drift.GAMMA * drift.PULL)
    for signal, truth in ((0, first), (-1, last)):
        assert np.std(values[:, signal] - truth) < 0.25 * truth.std()
        assert np.mean(np.abs(values[:, signal] - truth) < 3 * errors[:, signal]) > 0.9
