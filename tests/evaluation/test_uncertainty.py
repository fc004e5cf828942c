"""Intervals hold the truth for more reasons than noise, and policies compare."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import finite_mdps
import kerneltd as ktd
import open_tasks
from extra_tasks import as_transitions
from kerneltd._data.logs import replaced
from kerneltd._lstd.action_problem import action_basis
from kerneltd._lstd.action_system import ActionSystem
from kerneltd._lstd.geometry import Geometry

RIVER = finite_mdps.river()
PLACES = RIVER.coordinates
TABLES = {"up": RIVER.target, "nearly": 0.9 * RIVER.target + 0.05, "down": RIVER.target[:, ::-1]}
POLICIES = {name: RIVER.as_function(table) for name, table in TABLES.items()}


def holds(interval, truth):
    return interval.low <= truth <= interval.high


def drift(rows, streams, seed):
    """At gamma 0.9, a reward of x is worth x / 0.19."""
    noise = np.random.default_rng(seed).standard_normal((rows + 1, streams))
    return lfilter([0.19**0.5], [1, -0.9], noise, axis=0)


def test_the_returns_correct_a_model_that_is_too_coarse():
    """So wide a kernel cannot follow the first few steps of a count down to 0."""
    steps = np.tile(np.arange(30.0, 0, -1), 200)
    rewards = (steps > 27) + 0.1 * np.random.default_rng(0).standard_normal(len(steps))
    data = ktd.Transitions(steps, rewards, steps - 1, terminated=steps == 1)
    centers = [[0.0], [26.0], [27.0], [28.0]]
    model = ktd.KernelLSTD(1, kernel="gaussian", bandwidth=60, l2=1, trace_decay=0, centers=centers)
    found = model.fit(data).policy_value([27])
    assert abs(model.value(27)) > 0.5
    assert abs(found.value) < 0.1
    assert holds(found, 0)


def test_interleaved_streams_keep_their_clusters():
    settings = dict(kernel="gaussian", bandwidth=1, l2=1e-4, trace_decay=0.85)
    model, hits = ktd.KernelLSTD(0.9, centers=np.linspace(-4, 4, 9), **settings), 0
    for seed in range(30):
        x = drift(300, 32, seed)
        data = ktd.Transitions(x[:-1], x[:-1], x[1:], terminated=np.zeros((300, 32), bool))
        hits += holds(model.fit(data).policy_value([0.0]), 0)
    assert hits >= 26


def test_a_future_beyond_the_log_widens_the_interval_up_to_the_bounds():
    log = open_tasks.log("shoppers3@0.95", 3000, 0)
    found = ktd.KernelLSTD(0.95).fit(as_transitions(log)).policy_value(np.zeros((1, 3)))
    assert 0 <= found.low < 0.7 * found.value
    assert 2 * found.value < found.high <= 20 / 0.05


def test_standard_errors_match_the_errors_and_grow_away_from_the_log():
    states, scores = np.linspace(-1.5, 1.5, 7), []
    for seed in range(12):
        x = drift(2000, 1, seed)[:, 0]
        model = ktd.KernelLSTD(0.9).fit(ktd.Transitions(x[:-1], x[:-1], x[1:], terminated=False))
        values, errors = model.predict(states, return_std=True)
        scores.append((values - states / 0.19) / errors)
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 1.3
    assert model.predict([20], return_std=True)[1] > 10 * errors.max()


def test_standard_errors_survive_saving_and_the_owner_reusing_its_arrays(tmp_path):
    x = drift(3000, 2, 0)
    rewards = x[:-1].copy()
    model = ktd.KernelLSTD(0.9).fit(ktd.Transitions(x[:-1], rewards, x[1:], terminated=False))
    rewards[:] = 1e6
    model.save(tmp_path / "model.ktd")
    values, errors = ktd.load(tmp_path / "model.ktd").predict(x[:5], return_std=True)
    assert values.shape == errors.shape == (5, 2)
    assert errors.max() < 3
    assert_allclose(errors, model.predict(x[:5], return_std=True)[1])


def test_compared_policies_are_ranked_and_their_differences_paired():
    hits, truths = 0, {name: RIVER.start_value(table) for name, table in TABLES.items()}
    for seed in range(15):
        found = ktd.compare(RIVER.log(60, np.random.default_rng(seed)), POLICIES, RIVER.gamma)
        gap = found.difference("up", "nearly")
        hits += sum([holds(gap, truths["up"] - truths["nearly"]), holds(found["up"], truths["up"])])
    assert hits >= 26
    assert list(found) == ["up", "nearly", "down"]
    assert gap.high - gap.low < (found["up"].high - found["up"].low) / 2
    assert str(found).splitlines()[1].split()[0] == "up"
    assert found.support["up"] > 0.99
    with pytest.raises(KeyError, match="the names are"):
        found["sideways"]


def test_a_policy_that_the_log_lacks_has_no_support():
    policies = {"up": lambda s: np.ones(len(s), int), "other": lambda s: np.full(len(s), 2)}
    found = ktd.compare(RIVER.log(60, np.random.default_rng(0)), policies, RIVER.gamma)
    assert found.support["other"] < 0.05 < 0.95 < found.support["up"]
    assert np.isfinite(found["other"]).all()


@pytest.mark.parametrize("logged", [False, True])
def test_the_correction_undoes_a_ridge_that_is_far_too_strong(logged):
    data, policy = RIVER.log(400, np.random.default_rng(0)), POLICIES["up"]
    data = data if logged else replaced(data, probability=None)
    model = ktd.KernelLSTDQ(0.9, kernel="gaussian", bandwidth=3, l2=300, centers=PLACES)
    found, truth = (
        model.fit(data, policy).policy_value(PLACES[:1], policy),
        RIVER.start_value(RIVER.target),
    )
    assert abs(model.predict(PLACES[:1])[0] @ RIVER.target[0] - truth) > 0.4
    assert abs(found.value - truth) < 0.15
    assert holds(found, truth)


def test_continuous_policies_compare():
    """s' = s / 2 + a with cost s^2 + a^2, so under a = -k s, V = -(1 + k^2) s^2 / (1 - 0.9 p^2)."""
    rng = np.random.default_rng(0)
    s, a = rng.uniform(-1, 1, 1500), rng.uniform(-0.7, 0.7, 1500)
    data = ktd.Transitions(s, -(s**2) - a**2, s / 2 + a, terminated=False, actions=a)
    found = ktd.compare(data, {k: lambda s, k=k: -k * s for k in (0, 0.25)}, 0.9, [0.8])
    for k in found:
        assert found[k].value == pytest.approx(
            -0.64 * (1 + k**2) / (1 - 0.9 * (0.5 - k) ** 2), abs=0.03
        )


def test_action_values_report_on_themselves():
    data, held_out = (RIVER.log(100, np.random.default_rng(seed)) for seed in range(2))
    policy = POLICIES["up"]
    model = ktd.KernelLSTDQ(0.9).fit(data, policy)
    flat = ktd.KernelLSTDQ(0.9, l2=1e6).fit(data, policy)
    assert model.score(held_out, policy) > 0.8 > 0.3 > flat.score(held_out, policy)
    summary = model.summary()
    assert summary.held_out_error < 0.7 * summary.constant_error
    assert (summary.transitions, summary.beyond) == (len(data), 0)
    assert "nan" not in str(summary)
    assert model.coverage([[3], [50]]).round().tolist() == [[1, 1], [0, 0]]
    for fitted in (model, ktd.KernelLSTDQ(0.9, kernel="matern32").fit(data, policy)):
        values, errors = fitted.predict(PLACES, return_std=True)
        assert (np.abs(values - RIVER.action_values(RIVER.target)) < 4 * errors).all()
        assert errors.max() < 0.5
        assert_allclose(fitted.predict(PLACES, np.ones(8, int), return_std=True)[1], errors[:, 1])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"probability": -0.7}, "log-probabilities"),
        ({"probability": 1.5}, "at most 1"),
        ({"probability": 0.5, "actions": None}, "needs the actions"),
    ],
)
def test_bad_probabilities_are_explained(fields, message):
    with pytest.raises(ValueError, match=message):
        ktd.Transitions([0, 1], [0, 1], [1, 2], terminated=False, **{"actions": [0, 1]} | fields)


def test_probabilities_come_from_a_frame_and_follow_their_rows():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(dict(t=[2, 0, 1], x=[2, 0, 1], r=0, a=0, p=[None, 0.25, 0.5]))
    data = ktd.Transitions.from_frame(frame, "x", "r", False, time="t", action="a", probability="p")
    assert data[::-1].probability.tolist() == [0.5, 0.25]
    assert ktd.Transitions.concatenate([data, replaced(data, probability=None)]).probability is None


def test_the_interval_reaches_past_the_ridge_on_a_log_longer_than_the_sample():
    x = drift(60_000, 1, 0)[:, 0]
    settings = dict(kernel="gaussian", bandwidth=2, trace_decay=0, centers=np.linspace(-4, 4, 7))
    data = ktd.Transitions(x[:-1], x[:-1], x[1:], terminated=False)
    model, free = (ktd.KernelLSTD(0.9, l2=l2, **settings).fit(data) for l2 in (100, 1e-6))
    gap = free.predict([1.5]) - model.predict([1.5])
    reach = Geometry.of(model._model.options()).basis.predict(model._model.held_back(), [[1.5]])
    assert gap > 0.3
    assert reach[0] == pytest.approx(gap, rel=0.3)
    assert holds(model.policy_value([1.5]), 1.5 / 0.19)


def test_leaving_out_centres_moves_the_weights_as_a_refit_does():
    data = replaced(RIVER.log(50, np.random.default_rng(0)), probability=None)
    policy = POLICIES["up"](data.next_states)

    def fitted(centers):
        geometry = Geometry("matern32", 2.0, centers)
        system = ActionSystem(data, 0.9, action_basis(geometry, 2, 0.5), 1, False)
        system.start(policy, 0.1)
        return system

    full, kept = fitted(PLACES), np.arange(8) % 4 != 1
    weights = full.evaluate()
    moved = full.basis.by_action(weights[:, 0] + full.moves_without_centers(weights, 4)[:, 1])
    fewer = fitted(PLACES[kept])
    assert_allclose(moved[1:][~kept], 0, atol=1e-9)
    assert_allclose(moved[np.r_[True, kept]], fewer.basis.by_action(fewer.evaluate()[:, 0]))


def test_the_tails_of_the_behaviours_own_actions_are_supported():
    rng = np.random.default_rng(0)
    actions = rng.standard_normal((6000, 3))
    x = np.vstack([np.zeros(3), lfilter([0.3], [1, -0.8], actions, axis=0)])
    data = ktd.Transitions(x[:-1], x[:-1, 0], x[1:], terminated=False, actions=actions)
    policies = {k: lambda s, k=k: k * rng.standard_normal(s.shape) for k in (1, 4)}
    support = ktd.compare(data, policies, 0.99, x[::100], max_centers=50).support
    assert support[4] < 0.5 < 0.99 < support[1]
