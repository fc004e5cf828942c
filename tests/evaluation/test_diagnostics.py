"""score, summary, coverage and policy_value tell a good fit from a bad one."""

import numpy as np
import pytest

import drift
import finite_mdps
import kerneltd as ktd
from kerneltd._data.logs import replaced
from noisy_chain import GAMMA, noisy_chain

DATA, HELD_OUT = drift.log(2000), drift.log(1000, seed=1)


def explicit(**changes):
    settings = {
        "kernel": "gaussian",
        "bandwidth": 1.0,
        "l2": 0.01,
        "trace_decay": 0,
        "novelty": 0.4,
    }
    return ktd.KernelLSTD(drift.GAMMA, **settings | changes)


def test_score_is_r2_against_the_returns_of_finished_episodes():
    data = ktd.Transitions([0, 1, 2], [1, 0, 4], [1, 2, 3], terminated=[0, 0, 1])
    model = ktd.LinearLSTD(0.5).fit(data)
    returns = np.array([2.0, 2.0, 4.0])
    errors = model.predict([0, 1, 2]) - returns
    assert model.score(data) == pytest.approx(1 - np.mean(errors**2) / returns.var())


@pytest.mark.parametrize("shuffled", [False, True])
def test_score_ranks_models_as_their_true_error_does(shuffled):
    data = HELD_OUT[np.random.default_rng(0).permutation(1000)] if shuffled else HELD_OUT
    models = [explicit(l2=l2).fit(DATA) for l2 in (0.01, 10, 1000)]
    assert np.all(np.diff([drift.error(model) for model in models]) > 0)
    assert np.all(np.diff([model.score(data) for model in models]) < 0)


def test_score_sees_through_noise_columns_on_a_shuffled_log():
    data, held_out = (noisy_chain(300, seed)[0] for seed in range(2))
    held_out = held_out[np.random.default_rng(0).permutation(len(held_out))]
    constant = ktd.LinearLSTD(GAMMA, l2=1e12).fit(data)
    assert ktd.SparseLSTD(GAMMA).fit(data).score(held_out) > 0.9 > 0.1 > constant.score(held_out)


def test_score_is_not_fooled_by_a_model_that_agrees_with_itself():
    shifted = explicit().fit(replaced(DATA, rewards=DATA.rewards + 0.2))
    assert shifted.score(HELD_OUT) < explicit().fit(DATA).score(HELD_OUT) - 0.5


def test_summary_sets_the_error_beside_a_constant_predictors():
    good = explicit().fit(DATA).summary()
    noise = np.random.default_rng(5).standard_normal(len(DATA))
    bad = explicit(max_centers=5).fit(replaced(DATA, rewards=noise)).summary()
    assert good.held_out_error < 0.85 * good.constant_error
    assert bad.held_out_error > 0.98 * bad.constant_error
    assert (good.budget_reached, bad.budget_reached) == (False, True)
    assert 1 < good.condition < 1e12
    assert "held-out error" in str(good)


@pytest.mark.parametrize("centers", [None, np.mgrid[-6:7:2, -6:7:2].reshape(2, -1).T])
def test_coverage_follows_the_data_not_the_centres(centers):
    model = explicit(centers=centers).fit(DATA)
    assert (model.coverage(HELD_OUT.states) > 0.5).mean() > 0.95
    assert model.coverage([[4, 4], [-4, 0]]).max() < 0.01


@pytest.mark.parametrize(("episodes", "forgetting"), [(40, 1), (400, 1), (40, 0.999)])
def test_the_interval_holds_the_exact_value_about_as_often_as_it_says(episodes, forgetting):
    mdp = finite_mdps.river()
    exact, held = mdp.start_value(mdp.behaviour), 0
    for seed in range(100):
        model = explicit(centers=mdp.coordinates, l2=1e-6, trace_decay=0.5, forgetting=forgetting)
        model.set_params(gamma=mdp.gamma).fit(mdp.log(episodes, np.random.default_rng(seed)))
        _, low, high = model.policy_value([[0.0]], confidence=0.8)
        held += low <= exact <= high
    assert 68 <= held <= 92


def test_the_interval_is_unbounded_on_one_transition_and_checks_its_input():
    model = explicit().fit(DATA[:1])
    assert model.policy_value(DATA.states[:1])[1:] == (-np.inf, np.inf)
    with pytest.raises(ValueError, match="confidence"):
        model.policy_value(DATA.states[:1], confidence=95)
    with pytest.raises(ValueError, match="start_states is empty"):
        model.policy_value(np.empty((0, 2)))
