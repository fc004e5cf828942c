"""KernelLSTDQ and KernelLSPI."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

import finite_mdps
import kerneltd as ktd
from kerneltd._data.logs import replaced
from reference import action_values as reference

RIVER = finite_mdps.river()
LOG = RIVER.log(60, np.random.default_rng(0))
TARGET = RIVER.as_function(RIVER.target)
FIXED = {"kernel": "gaussian", "bandwidth": 1.0, "l2": 0.01, "centers": RIVER.coordinates}
PLACES = RIVER.coordinates


def always(action):
    return lambda states: np.full(len(states), action)


def test_one_terminal_transition_has_its_reward_as_its_value():
    data = ktd.Transitions([[0.0]], [1.0], [[1.0]], terminated=True, actions=[0])
    model = ktd.KernelLSTDQ(0.9).fit(data, always(0))
    assert model.predict([[0.0]], [0]) == pytest.approx([1])
    assert ktd.KernelLSPI(0.9).fit(data).predict([[0.0]])[0] == pytest.approx([1])


@pytest.mark.parametrize(("n_jobs", "sharing"), [(1, 0), (1, 0.9), (2, 0.5), (1, 0.99)])
def test_lstdq_matches_the_reference(n_jobs, sharing):
    data = replaced(LOG, terminated=LOG.next_states[:, 0] == 7)
    model = ktd.KernelLSTDQ(0.9, n_jobs=n_jobs, sharing=sharing, **FIXED).fit(data, TARGET)
    weights = reference.lstdq(data, TARGET(data.next_states), PLACES, 1.0, 0.9, 0.01, sharing)
    assert_allclose(model.predict(PLACES), reference.features(PLACES, PLACES, 1) @ weights, 1e-8)


def test_lspi_matches_the_reference():
    model = ktd.KernelLSPI(0.9, safeguard=False, **FIXED).fit(LOG)
    weights = reference.lspi(LOG, 2, PLACES, 1.0, 0.9, 0.01)
    assert_allclose(model.predict(PLACES), reference.features(PLACES, PLACES, 1) @ weights, 1e-8)
    assert model.converged_


@pytest.mark.parametrize(
    ("mdp", "episodes", "tolerance"), [(finite_mdps.frozen_lake(), 3000, 0.04), (RIVER, 300, 0.2)]
)
def test_defaults_match_dynamic_programming(mdp, episodes, tolerance):
    policy, live = mdp.as_function(mdp.target), ~mdp.ends
    model = ktd.KernelLSTDQ(mdp.gamma).fit(mdp.log(episodes, np.random.default_rng(1)), policy)
    errors = model.predict(mdp.coordinates[live]) - mdp.action_values(mdp.target)[live]
    assert np.sqrt(np.mean(errors**2)) < tolerance
    _, low, high = model.policy_value(mdp.coordinates[:1], policy, confidence=0.999)
    assert low < mdp.start_value(mdp.target) < high < low + 6 * tolerance


def test_the_interval_holds_the_exact_value_about_as_often_as_it_says():
    held = 0
    for seed in range(100):
        model = ktd.KernelLSTDQ(0.9, **FIXED).fit(
            RIVER.log(40, np.random.default_rng(seed)), TARGET
        )
        _, low, high = model.policy_value(PLACES[:1], TARGET, confidence=0.8)
        held += low <= RIVER.start_value(RIVER.target) <= high
    assert 68 <= held <= 92


def test_a_sampling_policy_has_the_value_of_its_probabilities():
    rng = np.random.default_rng(0)

    def sampled(states):
        return (rng.random(len(states)) < 0.9).astype(int)

    value = ktd.KernelLSTDQ(0.9, **FIXED).fit(LOG, sampled).policy_value(PLACES[:1], sampled)
    exact = ktd.KernelLSTDQ(0.9, **FIXED).fit(LOG, TARGET).policy_value(PLACES[:1], TARGET)
    assert value.low < exact.value < value.high


def test_an_action_that_the_log_never_shows_is_named():
    with pytest.warns(ktd.UnsupportedActionWarning, match="action 2 "):
        model = ktd.KernelLSTDQ(0.9).fit(LOG, always(2))
    with pytest.warns(ktd.UnsupportedActionWarning, match="action 2 "):
        _, low, high = model.policy_value(PLACES[:1], always(2))
    assert (low, high) == pytest.approx((LOG.rewards.min() / 0.1, LOG.rewards.max() / 0.1))


@pytest.mark.filterwarnings("ignore:.*guesses")
def test_an_action_missing_at_one_state_matters_only_if_the_policy_gets_there():
    data = LOG[(LOG.states[:, 0] != 4) | (LOG.actions == 0)]
    model = ktd.KernelLSTDQ(0.9, **FIXED).fit(data, always(1))
    with pytest.warns(ktd.UnsupportedActionWarning, match="action 1 "):
        _, low, high = model.policy_value(PLACES[:1], always(1))
    assert high - low > 10

    def stays_low(states):
        return np.where((states[:, 0] == 2) | (states[:, 0] == 3), 0, 1)

    model = ktd.KernelLSTDQ(0.9, **FIXED).fit(data, stays_low)
    _, low, high = model.policy_value(PLACES[:1], stays_low)
    assert high - low < 2


@pytest.fixture(scope="module")
def regulator():
    """s' = s / 2 + a with cost s^2 + a^2. Under a = -s / 2, V(s) = -5 s^2 / 4."""
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, 2000), rng.uniform(-0.7, 0.7, 2000)
    rewards, after = -(states**2) - actions**2, states / 2 + actions
    return ktd.Transitions(states, rewards, after, terminated=False, actions=actions)


def test_continuous_actions_match_the_closed_form(regulator):
    model = ktd.KernelLSTDQ(0.9).fit(regulator, lambda s: -s[:, 0] / 2)
    states, actions = np.array([0.5, -0.8, 0.0]), np.array([0.2, 0.3, -0.4])
    exact = -(states**2) - actions**2 - 0.9 * 1.25 * (states / 2 + actions) ** 2
    assert_allclose(model.predict(states, actions), exact, atol=0.02)
    value = model.policy_value([0.8], lambda s: -s / 2)
    assert value.value == pytest.approx(-0.8, abs=0.02)
    assert value.high - value.low < 0.1
    with pytest.raises(ValueError, match="needs actions"):
        model.predict(states)


@pytest.mark.filterwarnings("ignore:.*guesses")
def test_continuous_actions_outside_the_log_are_shown(regulator):
    model = ktd.KernelLSTDQ(0.9, max_centers=50).fit(regulator, always(3.0))
    with pytest.warns(ktd.UnsupportedActionWarning, match=r"such as \[3\.\]"):
        _, low, high = model.policy_value([0.0], always(3.0))
    assert (low, high) == pytest.approx(
        (regulator.rewards.min() / 0.1, regulator.rewards.max() / 0.1)
    )


def test_lspi_finds_the_optimal_policy_under_the_actions_own_labels():
    model = ktd.KernelLSPI(0.9).fit(replaced(LOG, actions=100 * LOG.actions - 50))
    assert_array_equal(model.actions_, [-50, 50])
    assert_array_equal(model.act(PLACES), 50)


def test_lspi_never_takes_an_action_that_the_log_lacks(tmp_path):
    costly = replaced(LOG, rewards=LOG.rewards - 5, actions=2 * LOG.actions)
    ktd.KernelLSPI(0.9, **FIXED).fit(costly).save(tmp_path / "model.ktd")
    model = ktd.load(tmp_path / "model.ktd")
    assert_array_equal(model.act(PLACES), 2)
    assert_array_equal(model.predict(PLACES)[:, 1], -np.inf)
    assert np.abs(model.predict(PLACES)[:, ::2]).max() < 60


def test_lspi_warns_when_the_policy_does_not_settle(monkeypatch):
    for limit in ("TOLERANCE", "NEAR_TIES"):
        monkeypatch.setattr(f"kerneltd._lstd.policy_iteration.{limit}", -1)
    with pytest.warns(ConvergenceWarning, match="did not settle"):
        model = ktd.KernelLSPI(0.9, **FIXED).fit(LOG)
    assert not model.converged_
    assert_array_equal(model.act(PLACES), 1)


def test_saving_keeps_values_intervals_and_actions(tmp_path):
    evaluator = ktd.KernelLSTDQ(0.9, **FIXED).fit(LOG, TARGET)
    controller = ktd.KernelLSPI(0.9, **FIXED).fit(LOG)
    evaluator.save(tmp_path / "q.ktd")
    controller.save(tmp_path / "pi.ktd")
    for copy in (ktd.load(tmp_path / "q.ktd"), pickle.loads(pickle.dumps(evaluator))):
        assert copy.policy_value(PLACES, TARGET) == pytest.approx(
            evaluator.policy_value(PLACES, TARGET)
        )
    assert_array_equal(ktd.load(tmp_path / "pi.ktd").act(PLACES), controller.act(PLACES))
    controller.export(tmp_path / "small.ktd")
    assert_array_equal(ktd.load(tmp_path / "small.ktd").predict(PLACES), controller.predict(PLACES))


@pytest.mark.parametrize(
    ("data", "policy", "message"),
    [
        (replaced(LOG, actions=None), TARGET, "no actions"),
        (LOG, lambda s: np.zeros(3, int), "policy's output has 3 rows"),
        (LOG, lambda s: np.full((len(s), 2), 0.7), "sum to 1"),
        (LOG, always(0.5), "whole numbers"),
        (LOG, always(np.nan), "policy's output"),
        (replaced(LOG, actions=1.0 * LOG.actions), TARGET, "log them as integers"),
        (replaced(LOG, actions=np.arange(len(LOG))), always(0), "limit is 256"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(data, policy, message):
    model = ktd.KernelLSTDQ(0.9, **FIXED).fit(LOG, TARGET)
    before = model.predict(PLACES)
    with pytest.raises(ValueError, match=message):
        model.fit(data, policy)
    assert_array_equal(model.predict(PLACES), before)


def test_policy_value_refuses_another_policy():
    model = ktd.KernelLSTDQ(0.9, **FIXED).fit(LOG, always(1))
    with pytest.raises(ValueError, match="not the one that was passed to fit"):
        model.policy_value(PLACES, always(0))


def test_the_chosen_settings_can_be_passed_back():
    first = ktd.KernelLSTDQ(0.9).fit(LOG, TARGET)
    again = ktd.KernelLSTDQ(0.9, **{name: getattr(first, name + "_") for name in FIXED})
    assert_allclose(again.fit(LOG, TARGET).predict(PLACES), first.predict(PLACES), 1e-8)


def test_the_ridge_follows_the_noise():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-2, 2, (2, 600)), rng.integers(2, size=600)
    ridges = []
    for noise in (0.01, 3):
        rewards = np.sin(2 * states[0]) * actions + noise * rng.standard_normal(600)
        data = ktd.Transitions(states[0], rewards, states[1], terminated=False, actions=actions)
        ridges.append(ktd.KernelLSTDQ(0.5, kernel="matern32", bandwidth=1).fit(data, always(1)).l2_)
    assert ridges[1] > 100 * ridges[0]
