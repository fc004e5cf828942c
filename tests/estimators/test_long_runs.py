"""Drift, budgets and streams that stop varying. bench/endurance.py runs these at full length."""

import pickle

import numpy as np
import pytest

import endurance
import kerneltd as ktd
from streams import assert_agree, kernel_lstd, update_each, walks


def test_a_long_stream_agrees_with_a_direct_solve():
    assert endurance.long_stream(30_000)[0] < 1e-8


def test_learning_resumes_after_one_state_repeats():
    after_repeats, fresh = endurance.stalled_stream(50_000)
    assert after_repeats < 1.5 * fresh


def test_the_error_recovers_after_the_reward_changes_sign():
    before, just_after, later = endurance.sign_change()
    assert later < 1.5 * before < just_after


@pytest.mark.parametrize("forgetting", [1, 0.998])
def test_a_full_dictionary_follows_the_stream(forgetting):
    home = walks(3000)
    away = ktd.Transitions(home.states + 20, home.rewards, home.next_states + 20, terminated=False)
    model = kernel_lstd(gamma=0, max_centers=20, forgetting=forgetting).fit(home).partial_fit(away)
    assert model.n_centers_ == 20
    assert model.centers_.min() > 10
    assert np.std(model.predict(away.states) - away.rewards) < 0.5 * np.std(away.rewards)


def test_forgetting_without_a_ridge_always_saves_a_file_that_loads():
    model = ktd.LinearLSTD(0.5, l2=0, forgetting=0.5, fit_intercept=False)
    for _ in range(1200):
        model.update([1.0, 0.0], 1.0, [1.0, 0.0], False)
        assert model.value([1.0, 0.0]) == pytest.approx(2)
        model = pickle.loads(pickle.dumps(model))


def test_forgetting_alone_matches_a_fresh_model():
    old, recent = walks(300, seed=1), walks(1500)
    seasoned = update_each(ktd.LinearLSTD(0.9, l2=0, forgetting=0.98).fit(old), recent)
    assert_agree(seasoned.coef_, ktd.LinearLSTD(0.9, l2=0, forgetting=0.98).fit(recent).coef_)
