import copy
import pickle

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import kerneltd as ktd
from noisy_chain import GAMMA, noisy_chain, rmse
from reference import sparse as reference
from sparse_problems import KINDS, trajectory

pytestmark = pytest.mark.filterwarnings("error")

METHODS = ["nested", "fixed_point"]
RAW = {"refit": False, "standardize": False, "fit_intercept": False}


def log(kind="plain", seed=0):
    states, rewards, next_states = trajectory(kind, seed)
    terminated = np.arange(len(rewards)) % 20 == 19
    return ktd.Transitions(states, rewards, next_states, terminated=terminated)


def changed(data, **fields):
    return ktd.Transitions(**(vars(data) | fields))


def feed(model, data):
    for row in zip(data.states, data.rewards, data.next_states, data.terminated, strict=True):
        model.value(row[0])
        model.update(*row)
    return model


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("refit", [False, True])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("l2", [0.0, 4.0])
def test_batch_pieces_and_steps_match_the_reference(method, refit, standardize, intercept, l2):
    data = log()
    settings = 0.9, 40.0, l2, method, refit, standardize, intercept
    constant, weights = reference.sparse_lstd(
        data.states, data.rewards, data.next_states, data.terminated, *settings
    )
    assert 0 < np.count_nonzero(weights) < len(weights)
    pieces = ktd.SparseLSTD(*settings)
    for rows in (slice(0, 70), slice(70, 75), slice(75, None)):
        pieces.partial_fit(data[rows])
    online = feed(ktd.SparseLSTD(*settings), data)
    for model in (ktd.SparseLSTD(*settings).fit(data), pieces, online):
        np.testing.assert_allclose(model.coef_, weights, atol=1e-8)
        np.testing.assert_allclose(
            model.predict(data.states), data.states @ weights + constant, atol=1e-8
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fraction", [0.3, 0.03, 1e-3])
def test_the_fixed_point_meets_its_conditions(kind, fraction):
    features, rewards, next_features = trajectory(kind)
    _, a, b = reference.sums(features, rewards, next_features, 0.5)
    data = ktd.Transitions(features, rewards, next_features, terminated=False)
    l1 = fraction * np.abs(b).max()
    batch = ktd.SparseLSTD(0.5, l1, method="fixed_point", **RAW).fit(data)
    online = feed(ktd.SparseLSTD(0.5, l1, method="fixed_point", **RAW), data)
    for model in (batch, online):
        assert reference.violation(a, b, model.coef_, l1) <= 1e-8 * l1


def test_a_missing_fixed_point_is_reported_and_does_not_diverge():
    # A = 1 - 0.9 * 2 is negative, so the path runs away from the penalty that was asked for.
    data = ktd.Transitions([[1.0]], [1.0], [[2.0]], terminated=False)
    with pytest.warns(ConvergenceWarning, match="fixed point"):
        model = ktd.SparseLSTD(0.9, 0.1, method="fixed_point", **RAW).fit(data)
    assert not model.converged_
    assert model.coef_ == [0.0]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["duplicated", "collinear", "constant"])
def test_redundant_features_do_not_change_unpenalised_values(method, kind):
    plain, redundant = log(), log(kind)
    expected = ktd.LinearLSTD(0.9, l2=1e-10).fit(plain).predict(plain.states)
    model = ktd.SparseLSTD(0.9, 0.0, method=method, refit=True).fit(redundant)
    np.testing.assert_allclose(model.predict(redundant.states), expected, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_cope_with_singular_features(kind):
    data = log(kind)
    values = ktd.SparseLSTD(0.9).fit(data).predict(data.states)
    # The first twelve columns are AR(1) with coefficient 0.6, and one step in 20 terminates.
    x, onward = log("wide" if kind == "wide" else "plain").states, 0.9 * 0.95
    signal = x[:, 0] - 0.5 * x[:, 3] * (kind != "kernel")
    truth = signal / (1 - 0.6 * onward) + 1 / (1 - onward)
    # The wide log has only 25 rows, so there the values need only be of the right size.
    assert np.std(values - truth) < (2 if kind == "wide" else 0.3) * np.std(truth)
    assert abs(np.mean(values - truth)) < np.std(truth)


def test_units_do_not_change_the_automatic_answer():
    data, states, _ = noisy_chain(30, seed=1)
    units = np.geomspace(1e-5, 1e5, data.shape[1])
    rescaled = changed(
        data,
        states=(data.states + 1000) * units,
        next_states=(data.next_states + 1000) * units,
        rewards=1e-4 * data.rewards,
    )
    expected = ktd.SparseLSTD(GAMMA).fit(data).predict(states)
    values = ktd.SparseLSTD(GAMMA).fit(rescaled).predict((states + 1000) * units)
    np.testing.assert_allclose(1e4 * values, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("noise", "shuffle", "limit"), [(100, False, 0.5), (100, True, 0.5), (800, False, 1.3)]
)
def test_defaults_see_through_noise_features(noise, shuffle, limit):
    data, states, values = noisy_chain(noise, seed=0)
    if shuffle:
        data = data[np.random.default_rng(0).permutation(len(data))]
    assert rmse(ktd.SparseLSTD(GAMMA).fit(data), states, values) < limit


def test_the_chosen_settings_rebuild_the_model():
    model = ktd.SparseLSTD(0.9).fit(log())
    again = ktd.SparseLSTD(0.9, model.l1_, method=model.method_, refit=model.refit_).fit(log())
    np.testing.assert_array_equal(again.coef_, model.coef_)


def test_a_cold_stream_finds_its_own_settings():
    data, states, values = noisy_chain(50, seed=0)
    assert rmse(feed(ktd.SparseLSTD(GAMMA), data), states, values) < 0.5


def test_a_long_stream_settles_and_drops_its_rows():
    data = ktd.Transitions.concatenate([log(seed=seed) for seed in range(85)])
    model = ktd.SparseLSTD(0.9).partial_fit(data[:16000])
    cold_size = len(pickle.dumps(model))
    model.partial_fit(data[16000:])
    assert len(pickle.dumps(model)) < cold_size / 100
    np.testing.assert_allclose(model.coef_, ktd.SparseLSTD(0.9).fit(data).coef_, atol=1e-8)


@pytest.mark.parametrize(
    "settings", [{}, *({"l1": 3.0, "method": method, "refit": True} for method in METHODS)]
)
def test_saving_and_continuing_equals_never_stopping(settings, tmp_path):
    data = log()
    model = feed(ktd.SparseLSTD(0.9, **settings), data[:90])
    model.save(tmp_path / "model", keep_data=not settings)
    copies = [
        ktd.load(tmp_path / "model"),
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model, 0)),
    ]
    feed(model, data[90:])
    for other in copies:
        assert other.get_params() == model.get_params()
        np.testing.assert_allclose(feed(other, data[90:]).coef_, model.coef_, atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_signals_are_solved_as_if_alone(method):
    data = log()
    rewards = np.column_stack([data.rewards, 100 * log(seed=1).rewards + 90 * data.states[:, 5]])
    both = ktd.SparseLSTD(0.9, method=method, refit=False).fit(changed(data, rewards=rewards))
    for signal in range(2):
        alone = ktd.SparseLSTD(0.9, method=method, refit=False)
        alone.fit(changed(data, rewards=rewards[:, signal]))
        np.testing.assert_allclose(both.coef_[signal], alone.coef_, atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_the_path_starts_empty_and_matches_single_fits(method):
    path = ktd.SparseLSTD(0.9, method=method).path(log())
    assert not path.coef[0].any()
    assert path.coef[1].any()
    for i in (10, 49):
        model = ktd.SparseLSTD(0.9, path.l1[i], method=method, refit=False).fit(log())
        np.testing.assert_allclose(path.coef[i], model.coef_, atol=1e-8)
        assert path.intercept[i] == pytest.approx(model.intercept_)


@pytest.mark.parametrize("method", METHODS)
def test_without_discount_the_intercept_waits_for_a_termination(method):
    data = log()
    model = ktd.SparseLSTD(1.0, 3.0, l2=30.0, method=method, refit=True)
    with pytest.raises(ValueError, match="gamma is 1"):
        model.fit(data[:19])
    assert model.partial_fit(data[:19]).intercept_ == 0
    expected = ktd.SparseLSTD(1.0, 3.0, l2=30.0, method=method, refit=True).fit(data)
    assert feed(model, data[19:]).intercept_ == pytest.approx(expected.intercept_)


@pytest.mark.parametrize("rows", [1, 4, 5, 200])
@pytest.mark.parametrize("reward", [0.0, 2.0])
def test_a_constant_reward_gives_a_constant_value(rows, reward):
    data = changed(log(), rewards=np.full(200, reward), terminated=False)[:rows]
    values = ktd.SparseLSTD(0.9).fit(data).predict(log().states)
    np.testing.assert_allclose(values, 10 * reward, atol=1e-6)


@pytest.mark.parametrize(
    "setting",
    [
        {"gamma": 1.5},
        {"l1": -1.0},
        {"l1": np.nan},
        {"l1": "best"},
        {"l1": [1.0, 2.0]},
        {"l2": -1.0},
        {"method": "lars"},
        {"refit": "yes"},
        {"standardize": None},
    ],
)
def test_bad_settings_are_named(setting):
    model = ktd.SparseLSTD(**({"gamma": 0.9} | setting))
    with pytest.raises(ValueError, match=next(iter(setting))):
        model.fit(log())
    with pytest.raises(NotFittedError):
        model.predict(log().states)


def test_a_refused_update_changes_nothing():
    data = log()
    model = ktd.SparseLSTD(0.9).partial_fit(data)
    before = pickle.dumps(model)
    for reward, next_state in [(np.nan, data.states[1]), (1e200, data.states[1]), (1.0, [0.0])]:
        with pytest.raises(ValueError, match=r"reward|next_state"):
            model.update(data.states[0], reward, next_state, terminated=False)
    assert pickle.dumps(model) == before
