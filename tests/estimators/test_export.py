"""An export in single precision stays within the error that it states."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import drift
import kerneltd as ktd
from kerneltd._lstd.bandwidth import Preparation


def with_trend(rng, widths, origin):
    layers = [rng.standard_normal((b, a + 1)) / 2 for a, b in pairwise(widths)]
    layers[0][:, -1] -= layers[0][:, :-1].sum(axis=1) * origin
    trend = [layers, layers], np.tile([-50.0, 50.0], (widths[-1], 1))
    return Preparation(trend=trend).carried_by([1.0, 2.0])


@pytest.mark.parametrize("kernel", ["gaussian", "matern32", "matern52"])
@pytest.mark.parametrize("widths", [None, (2, 16, 8, 1), (2, 19, 3, 2)])
@pytest.mark.parametrize("origin", [0, 1e7])
def test_float32_agrees_with_float64_whatever_the_offset(tmp_path, kernel, widths, origin):
    rng, log = np.random.default_rng(0), drift.log(600)
    rewards = np.column_stack([log.rewards, 1e6 * log.states[:, 1]])
    data = ktd.Transitions(log.states + origin, rewards, log.next_states + origin, terminated=False)
    bandwidth = with_trend(rng, widths, origin) if widths else 1.0
    settings = dict(kernel=kernel, bandwidth=bandwidth, l2=0.1, trace_decay=0)
    model = ktd.KernelLSTD(0.8, centers=data.states[::16], **settings).fit(data)
    stated = model.export(tmp_path / "small.ktd", "float32")
    small, values = ktd.load(tmp_path / "small.ktd"), model.predict(data.states)
    moves = np.abs(small.predict(data.states) - values)
    assert moves[::16].max() == pytest.approx(stated, rel=0.5)
    assert 0 < moves.max() < 5 * stated
    assert (moves.max(axis=0) < 1e-3 * np.ptp(values, axis=0)).all()
    assert_allclose(small.value(data.states[7]), values[7], atol=5 * stated)
    assert np.isfinite(small.predict([[1e45, -1e45]])).all()


def test_float64_is_exact_and_float32_is_refused_where_weights_cancel(tmp_path):
    x, path = np.linspace(0, 1, 400), tmp_path / "small.ktd"
    data = ktd.Transitions(x, np.sin(12 * x), x, terminated=True)
    settings = dict(kernel="gaussian", bandwidth=0.5, l2=1e-12, trace_decay=0, ridge="identity")
    model = ktd.KernelLSTD(0, centers=x[::20], **settings).fit(data)
    assert model.export(path) == 0
    with pytest.raises(ValueError, match="float32 would move a value"):
        model.export(path, np.float32)
    with pytest.raises(ValueError, match="float32 or float64"):
        model.export(path, "float16")
    assert_array_equal(ktd.load(path).predict(x), model.predict(x))


def test_float32_keeps_exact_states_and_absent_actions(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "small.ktd"
    states, actions = rng.integers(30, size=3000), 2 * rng.integers(2, size=3000)
    rewards = rng.random((30, 3))[states, actions]
    data = ktd.Transitions(states, rewards, states, terminated=True, actions=actions)
    model, between = ktd.KernelLSPI(0.9).fit(data), np.arange(0.5, 29)
    stated = model.export(path, "float32")
    assert stated > 0
    assert_array_equal(ktd.load(path).predict(states), model.predict(states))
    assert_allclose(ktd.load(path).predict(between), model.predict(between), atol=5 * stated)
