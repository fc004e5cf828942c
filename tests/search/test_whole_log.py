"""The search sees what is rare in a log, survives wild readings, and says when it is in doubt."""

import numpy as np
import pytest
from scipy.signal import lfilter

import kerneltd as ktd
from kerneltd._data.sampling import sample
from streams import assert_agree


def drifting(rows, seed=0):
    """x' = 0.8 x + noise, so with the reward x and γ = 0.9, V = x / 0.28."""
    return lfilter([0.6], [1, -0.8], np.random.default_rng(seed).standard_normal(rows + 1))


def flagged(flag, seed=0):
    """The flag adds 5 to the reward and stays put, so it is worth 50."""
    x, cut = drifting(len(flag), seed), np.arange(len(flag)) % 100 == 99
    states, after = np.c_[x[:-1], flag], np.c_[x[1:], flag]
    return ktd.Transitions(states, x[:-1] + 5 * flag, after, terminated=False, truncated=cut)


@pytest.mark.parametrize("first", [1000, 77_000, 151_000, 299_000])
def test_the_sample_holds_whatever_is_rare(first):
    states, rewards, done = np.zeros((300_000, 2)), np.zeros(300_000), np.zeros(300_000, bool)
    states[:, 0] = drifting(299_999)
    states[first : first + 20, 1], rewards[first + 300], done[first + 600] = 1, 1, True
    rows = sample(ktd.Transitions(states, rewards, states[::-1], terminated=done))
    assert (rows.states[:, 1].any(), rows.rewards.any(), rows.terminated.any()) == (True,) * 3
    assert_agree(np.ptp(rows.states, axis=0), np.ptp(states, axis=0), 0)


def test_a_column_that_starts_to_vary_is_learned():
    model = ktd.KernelLSTD(0.9).fit(flagged(np.zeros(2000)))
    assert list(model.coverage([[0, 0], [0, 1]]) > 0.5) == [True, False]
    model.partial_fit(flagged(np.arange(20_000) // 100 % 2, seed=1))
    assert model.value([0, 1]) - model.value([0, 0]) == pytest.approx(50, abs=5)
    assert model.coverage([[0, 1]])[0] > 0.5


def test_sentinels_leave_the_other_readings_their_scale(tmp_path):
    x = drifting(5000)
    read = np.where(np.arange(len(x)) % 200 == 7, -9999, x)
    data = ktd.Transitions(read[:-1], x[:-1], read[1:], terminated=False)
    model, states = ktd.KernelLSTD(0.9).fit(data), np.linspace(-1.5, 1.5, 7)
    assert np.abs(model.predict(states) - states / 0.28).max() < 1
    names = "kernel", "bandwidth", "l2", "trace_decay", "centers"
    again = ktd.KernelLSTD(0.9, **{name: getattr(model, name + "_") for name in names}).fit(data)
    model.export(tmp_path / "values.ktd")
    for other in (again, ktd.load(tmp_path / "values.ktd")):
        assert_agree(other.predict(states), model.predict(states), 1e-6)


def test_noisy_readings_get_long_traces_and_a_true_summary():
    rng = np.random.default_rng(0)

    def lives(count):
        left = np.concatenate([np.arange(n, 0, -1) for n in rng.integers(60, 140, count)])
        read = left / 30 + rng.standard_normal(len(left))
        steps = np.ones(len(left))
        return ktd.Transitions(read, steps, np.roll(read, -1), terminated=left == 1), left

    model, (new, left) = ktd.KernelLSTD(1.0).fit(lives(100)[0]), lives(300)
    error = np.sqrt(np.mean((model.predict(new.states) - left) ** 2))
    assert model.trace_decay_ > 0.95
    assert error < 1.03 * np.std(
        left - np.polyval(np.polyfit(*new.states.T, left, 3), *new.states.T)
    )
    assert model.summary().held_out_error == pytest.approx(error, rel=0.1)


def test_a_reward_that_decides_the_fit_is_named():
    x = drifting(2000)
    rewards = np.where(np.arange(2000) == 1234, -9999, x[:-1])
    with pytest.warns(ktd.FitWarning, match="-9999 in row 1,234"):
        ktd.KernelLSTD(0.9).fit(ktd.Transitions(x[:-1], rewards, x[1:], terminated=False))


def test_a_fit_that_misses_a_useful_column_names_it_but_noise_passes():
    x = drifting(3000)
    with pytest.warns(ktd.FitWarning, match="no better than a constant, although column 0"):
        ktd.KernelLSTD(0.5, l2=1e9).fit(ktd.Transitions(x[:-1], x[:-1], x[1:], terminated=False))
    many = np.outer(x[:-1], np.arange(1, 41))  # which the search blends
    with pytest.warns(ktd.FitWarning, match="no better than a constant, although column 0"):
        ktd.KernelLSTD(0.5, l2=1e9).fit(ktd.Transitions(x[:-1], many, x[1:], terminated=False))
    noise = np.random.default_rng(1).standard_normal(3000)
    ktd.KernelLSTD(0.5).fit(ktd.Transitions(x[:-1], noise, x[1:], terminated=False))
