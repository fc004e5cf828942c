"""Rows that count more or less than once, through every route."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerneltd as ktd
from reference import lstd
from streams import (
    PROBES,
    assert_agree,
    either_action,
    kernel_lstd,
    rows_of,
    walks,
    with_actions,
)

COUNTS = np.array([[700.0, 200, 100], [50, 50, 900], [300, 600, 100]])
REWARDS = np.array([1.0, -2, 5])
EXACT = np.linalg.solve(np.eye(3) - 0.9 * COUNTS / 1000, REWARDS)


def table(unit=1.0):
    now, after = np.divmod(np.arange(9), 3)
    return ktd.Transitions(now, REWARDS[now], after, terminated=False, weight=unit * COUNTS.ravel())


def weighted(data, weight=None):
    if weight is None:
        weight = np.random.default_rng(0).integers(4, size=len(data))
    return ktd.Transitions(**vars(data) | {"weight": weight})


@pytest.mark.parametrize(
    "model",
    [
        ktd.LinearLSTD(0.9),
        kernel_lstd(centers=PROBES, safeguard=False),
        ktd.SparseLSTD(0.9, l1=2.0, method="nested", refit=False),
    ],
)
def test_a_weight_equals_repeating_the_row(model):
    data = weighted(walks(300))
    repeated = walks(300)[np.repeat(np.arange(300), data.weight.astype(int))]
    expected = model.fit(repeated).predict(PROBES)
    assert_agree(model.fit(data).predict(PROBES), expected)
    model.fit(data[:50]).value(PROBES[0])
    for row, weight in zip(rows_of(data[50:]), data.weight[50:], strict=True):
        model.update(*row, weight=weight)
    assert_agree(model.predict(PROBES), expected)


@pytest.mark.filterwarnings("ignore::kerneltd.UnsupportedActionWarning")
def test_action_values_count_a_row_as_often():
    log = with_actions(walks(1000))
    data = weighted(log)
    model = ktd.KernelLSTDQ(0.9, kernel="matern32", bandwidth=0.6, l2=0.1, centers=PROBES)
    repeated = log[np.repeat(np.arange(1000), data.weight.astype(int))]
    assert_agree(*(model.fit(d, either_action).predict(PROBES) for d in (data, repeated)))


def test_traces_match_the_reference():
    data = walks(200, streams=3)
    weights = np.random.default_rng(0).uniform(0.1, 5, 200)
    matrix, vector = lstd.sums(rows_of(data), data.states, data.next_states, 0.9, 0.7, 1, weights)
    model = ktd.LinearLSTD(0.9, l2=0.1, trace_decay=0.7, fit_intercept=False)
    model.fit(weighted(data, weights))
    assert_agree(model.coef_, np.linalg.solve(matrix + 0.1 * np.eye(2), vector))


def test_a_growing_dictionary_weighs_its_window():
    data = walks(200)
    heavy = kernel_lstd(l2=0.7, trace_decay=0.5).fit(weighted(data, 7.0))
    assert_agree(heavy.predict(PROBES), kernel_lstd(trace_decay=0.5).fit(data).predict(PROBES))


@pytest.mark.parametrize("unit", [1e-3, 1e6], ids=["chances", "counts"])
def test_a_table_of_moves_gives_exact_values(unit):
    assert_allclose(ktd.KernelLSTD(0.9).fit(table(unit)).predict([0, 1, 2]), EXACT, rtol=1e-6)


def test_a_table_of_counts_has_the_interval_of_its_rows():
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(9), COUNTS.astype(int).flat))
    logs = table(), weighted(table(), 1.0)[rows]
    found = [ktd.KernelLSTD(0.9).fit(log).policy_value([0]) for log in logs]
    assert found[0].high - found[0].low == pytest.approx(found[1].high - found[1].low, rel=0.3)


def test_dask_and_merging_keep_the_weights():
    settings = dict(kernel="gaussian", bandwidth=0.3, l2=1e-6, centers=[0.0, 1, 2])
    parts = [table()[:4], weighted(table(), 0.0), table()[4:]]
    summed = ktd.distributed.fit(kernel_lstd(**settings), parts, scheduler="sync")
    merged = kernel_lstd(**settings).fit(parts[0]).merge(kernel_lstd(**settings).fit(parts[2]))
    for model in (summed, merged):
        assert_allclose(model.predict([0, 1, 2]), EXACT, atol=1e-6)


@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_search_is_blind_to_the_weights_unit(unit):
    data = weighted(walks(1500))
    plain, scaled = (ktd.KernelLSTD(0.9).fit(weighted(data, u * data.weight)) for u in (1, unit))
    assert_agree(scaled.predict(PROBES), plain.predict(PROBES), 1e-6)
    assert_allclose(scaled.policy_value(PROBES), plain.policy_value(PROBES), rtol=1e-5)


def test_weights_undo_the_thinning_of_common_rows():
    rng = np.random.default_rng(0)
    x = rng.random(60_000)
    fails = rng.random(60_000) < 0.02 + 0.1 * x
    kept = fails | (rng.random(60_000) < 0.1)
    data = ktd.Transitions(x, fails, x, terminated=fails, weight=np.where(fails, 1, 10))[kept]
    with pytest.warns(ktd.FitWarning, match="equals its state"):
        model = ktd.KernelLSTD(0.9).fit(data)
    risk = 0.02 + 0.1 * np.array([0.1, 0.5, 0.9])
    assert_allclose(model.predict([0.1, 0.5, 0.9]), risk / (1 - 0.9 * (1 - risk)), atol=0.03)


def test_a_row_of_no_weight_changes_nothing():
    data = walks(600)
    wild = np.where(np.arange(600) == 300, 1e9, data.rewards)
    log = ktd.Transitions(**vars(data) | {"rewards": wild, "weight": wild < 1e9})
    expected = ktd.KernelLSTD(0.9).fit(data[wild < 1e9]).predict(PROBES)
    assert_agree(ktd.KernelLSTD(0.9).fit(log).predict(PROBES), expected)


def test_a_frame_names_its_weights():
    frame = pd.DataFrame({"x": [0.0, 1, 2], "w": [2, 0.5, np.nan]})
    assert ktd.Transitions.from_frame(frame, "x", "x", False, weight="w").weight.tolist() == [
        2,
        0.5,
    ]


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf, "1"])
def test_a_bad_weight_is_refused(weight):
    model = kernel_lstd().fit(walks(30))
    with pytest.raises(ValueError, match="weight"):
        model.update([0.0, 0], 1.0, [0.0, 0], False, weight=weight)
    with pytest.raises(ValueError, match="weight is 0 in every row"):
        model.fit(weighted(walks(30), 0))
    assert model.n_transitions_ == 30
