"""Categories and empty cells in a frame's state columns."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter

import kerneltd as ktd
from streams import kernel_lstd

LOG = dict(state=["x", "plan"], reward="r", terminated=False, episode="user", categorical="plan")


def customers(levels, users, seed=0, effects=1.0, slopes=0.0, noise=0.0, chances=None):
    """Ten steps of each user, whose plan is for good. `value` is exact at gamma 0.5."""
    effect, slope = np.random.default_rng(levels).standard_normal((2, levels))
    rng = np.random.default_rng(seed)
    plan = np.repeat(rng.choice(levels, users, p=chances), 10)
    x = lfilter([0.6], [1, -0.8], rng.standard_normal(10 * users))
    level, gain = effects * effect[plan], 1 + slopes * slope[plan]
    reward = level + gain * x + noise * rng.standard_normal(len(x))
    names = np.array([f"plan {i}" for i in range(levels)])
    columns = dict(x=x, plan=names[plan], r=reward, value=2 * level + gain * x / 0.6)
    return pd.DataFrame(columns).assign(user=np.arange(len(x)) // 10)


def fitted(frame, model=None, **arguments):
    return (model or ktd.KernelLSTD(0.5)).fit(ktd.Transitions.from_frame(frame, **LOG | arguments))


def error(model, frame):
    return np.sqrt(np.mean((model.predict(frame) - frame.value) ** 2)) / frame.value.std()


@pytest.mark.parametrize("levels, slopes", [(2, 1), (6, 1), (40, 1), (300, 0)])
def test_levels_and_their_slopes_are_learned(levels, slopes):
    model = fitted(customers(levels, 2000, slopes=slopes))
    assert error(model, customers(levels, 200, seed=1, slopes=slopes)) < 0.12


def test_a_category_of_noise_does_no_harm():
    frame, test = (
        customers(500, n, seed, effects=0, noise=2) for seed, n in enumerate((1000, 200))
    )
    without = fitted(frame, state="x", categorical=None)
    assert error(fitted(frame), test) < error(without, test) + 0.02


def test_rare_levels_are_pulled_towards_the_rest():
    chances = np.r_[np.full(20, 0.04), np.full(400, 0.0005)]
    frame = customers(420, 2000, effects=0.3, noise=3, chances=chances)
    rare = frame[frame.groupby("plan").r.transform("size") == 10]
    own_means = 2 * (rare.r - rare.x).groupby(rare.plan).transform("mean") + rare.x / 0.6
    assert error(fitted(frame), rare) < 0.5 * (own_means - rare.value).std() / rare.value.std()


@pytest.mark.parametrize("levels", [3, 30])
def test_an_unseen_level_is_average_and_uncovered_until_it_is_learned(levels):
    frame = customers(levels, 600)
    model, new = fitted(frame), customers(1, 200, effects=0).assign(plan="new")
    assert (
        abs(np.mean(model.predict(new) - new.value) - frame.value.mean()) < 0.4 * frame.value.std()
    )
    assert model.coverage(new).max() < 0.5 < model.coverage(frame).mean()
    new = new.assign(r=new.r + 1, value=new.value + 2)
    model.partial_fit(ktd.Transitions.from_frame(new, **LOG))
    assert error(model, new) < 0.2 and error(model, frame) < 0.12


def test_an_empty_cell_says_something():
    frame = customers(1, 1000, effects=0)
    is_lost = frame.user % 4 == 0
    frame = frame.assign(y=frame.x.shift(3, fill_value=0).mask(is_lost), r=frame.r + is_lost)
    frame["value"] += 2 * is_lost
    model = fitted(frame, state=["x", "y"], categorical=None)
    assert error(model, frame) < 0.1
    assert model.value({"x": 0.0, "y": None}) == pytest.approx(2, abs=0.2)
    assert model.relevance_[1] == pytest.approx(0.2, abs=0.1)
    with pytest.raises(ValueError, match="NaN"):
        model.predict([[0.0, np.nan]])
    with pytest.raises(ValueError, match=r"'x' has a missing value"):
        model.predict(frame.assign(x=np.nan))


def test_every_way_of_holding_labels_gives_the_same_states():
    frame = pd.DataFrame(dict(x=[1.0, None, 3, 4], plan=["a", " b", None, "7"], r=0.0, user=0))
    expected = [
        [1, ktd.core.label("a")],
        [ktd.core.EMPTY, ktd.core.label("b")],
        [3, ktd.core.EMPTY],
    ]
    typed = frame.astype({"plan": "category", "x": "Float64"})
    polar = pl.from_pandas(frame).cast({"plan": pl.Categorical})
    logs = [ktd.Transitions.from_frame(frame, **LOG)]
    logs += [ktd.Transitions.from_frame(f, **LOG | {"categorical": None}) for f in (typed, polar)]
    states = typed[["x", "plan"]]
    logs.append(ktd.Transitions(states[:3], np.zeros(3), states[1:], terminated=False))
    for log in logs:
        assert_array_equal(log.states, expected)
        assert log.categorical == log[:2].categorical == (1,) and log.next_states[2, 1] == 7
        assert log.successors().tolist() == [1, 2, -1]
    with pytest.raises(ValueError, match="categorical="):
        ktd.Transitions.from_frame(frame, **LOG | {"categorical": None})
    with pytest.raises(ValueError, match="no column 'r'"):
        ktd.Transitions.from_frame(frame, **LOG | {"categorical": "r"})


def test_the_encoding_travels_with_the_model(tmp_path):
    frame = customers(20, 300)
    model = fitted(frame)
    model.save(tmp_path / "saved")
    model.export(tmp_path / "exported")
    settings = dict(kernel=model.kernel_, bandwidth=model.bandwidth_, centers=model.centers_)
    again = fitted(
        frame, ktd.KernelLSTD(0.5, l2=model.l2_, trace_decay=model.trace_decay_, **settings)
    )
    again.save(tmp_path / "again")
    refitted = fitted(frame, ktd.load(tmp_path / "again"))
    for copy in (*map(ktd.load, tmp_path.iterdir()), pickle.loads(pickle.dumps(again)), refitted):
        assert_allclose(copy.predict(frame), model.predict(frame), atol=1e-6)
    row = frame.iloc[5]
    for state in (row, [row.x, row.plan], [row.x, ktd.core.label(row.plan)]):
        assert model.value(state) == pytest.approx(model.predict(frame)[5])


def test_streams_dask_horizons_and_fixed_settings_take_them():
    frame = customers(12, 600)
    data, cold = ktd.Transitions.from_frame(frame, **LOG), ktd.KernelLSTD(0.5)
    for first in range(0, len(data), 900):
        cold.partial_fit(data[first : first + 900])
    parts = ktd.distributed.from_frame(dd.from_pandas(frame, npartitions=3), **LOG)
    summed = ktd.distributed.fit(ktd.KernelLSTD(0.5), parts, scheduler="sync")
    others = ktd.KernelLSTD(0.5, horizon=15), kernel_lstd(gamma=0.5, bandwidth=3, l2=0.01)
    for model in (cold, summed, *(model.fit(data) for model in others)):
        assert error(model, frame) < 0.12
    assert 0.8 < cold.score(data) < 1
    assert cold.relevance_.min() > 0.2
    assert "plan = plan 3" in ktd.plots.value_function(cold, at={"plan": "plan 3"}).get_title(
        "left"
    )


def test_the_best_action_may_depend_on_the_level():
    frame = customers(30, 1000, effects=0)
    best = frame.plan.str[5:].astype(int) % 2
    frame["action"] = np.random.default_rng(0).integers(2, size=len(frame))
    frame["r"] += frame.action == best
    assert np.mean(fitted(frame, ktd.KernelLSPI(0.5), action="action").act(frame) == best) > 0.97


@pytest.mark.parametrize("kind", [ktd.LinearLSTD, ktd.SparseLSTD])
def test_estimators_of_plain_features_refuse_them(kind):
    frame = customers(3, 20)
    with pytest.raises(ValueError, match="'plan' is categorical"):
        fitted(frame, kind(0.5))
    gappy = ktd.Transitions.from_frame(frame.assign(x=frame.x.where(frame.x > 0)), "x", "r", False)
    for model in (
        kind(0.5).partial_fit(ktd.Transitions.from_frame(frame, "x", "r", False)),
        kind(0.5),
    ):
        with pytest.raises(ValueError, match="'x' has empty cells"):
            model.partial_fit(gappy)


def test_many_levels_go_with_actions_of_any_numbers():
    rng = np.random.default_rng(0)
    shops, actions = rng.integers(20, size=2000), rng.choice([-7, 10**9], 2000)
    data = ktd.Transitions(shops, shops % 3, shops, terminated=True, actions=actions, categorical=0)
    values = ktd.KernelLSTD(0.9).fit(data).predict(np.arange(20))
    assert np.abs(values - np.arange(20) % 3).max() < 0.05
