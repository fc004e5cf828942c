"""A saved model holds no log, and still gives intervals and diagnostics and goes on learning."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kerneltd as ktd
import open_tasks
from streams import (
    PROBES,
    assert_agree,
    either_action,
    kernel_lstd,
    update_each,
    walks,
    with_actions,
)


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, **arguments):
        model.save(tmp_path / "model.ktd", **arguments)
        reload.raw = (tmp_path / "model.ktd").read_bytes()
        return ktd.load(tmp_path / "model.ktd")

    return reload


def found(numbers, raw):
    return np.array([number.tobytes() in raw for number in numbers])


def width(interval):
    return interval.high - interval.low


def test_only_centres_and_the_latest_rows_are_written(reloaded):
    data = walks(2000, breaks=0.05)
    model = ktd.KernelLSTD(0.9, max_centers=50).fit(data)
    reloaded(model)
    assert not found(data.rewards[:-5], reloaded.raw).any()
    numbers = np.setdiff1d(np.r_[data.states[:-5], data.next_states[:-6]], model.centers_)
    assert found(numbers, reloaded.raw).sum() <= 4  # each column's range
    reloaded(model, keep_data=True)
    assert found(data.rewards, reloaded.raw).all()
    assert found(data.rewards, pickle.dumps(model)).all()


@pytest.mark.parametrize("continuous", [False, True])
def test_action_values_keep_their_interval_and_checks(reloaded, continuous):
    data, policy, other = with_actions(walks(2000)), either_action, lambda s: 1 - either_action(s)
    if continuous:
        actions = np.random.default_rng(0).uniform(-1, 1, 2000)
        data = ktd.Transitions(**vars(data) | {"actions": actions})
        policy, other = (lambda s: 0.3 * np.tanh(s[:, 0])), (lambda s: 0.5 + 0 * s[:, 0])
    model = ktd.KernelLSTDQ(0.9, max_centers=60).fit(data, policy)
    loaded = reloaded(model)
    assert not found(np.setdiff1d(data.states[1:], [0, *model.centers_.flat]), reloaded.raw).any()
    assert_allclose(*(m.policy_value(PROBES / 2, policy) for m in (loaded, model)))
    with pytest.raises(ValueError, match="not the one"):
        loaded.policy_value(PROBES, other)


def test_a_missing_action_is_still_noticed(reloaded):
    data = walks(3000)
    actions = (data.states[:, 0] > 0).astype(int)
    data = ktd.Transitions(**vars(data) | {"actions": actions})
    with pytest.warns(ktd.UnsupportedActionWarning):
        loaded = reloaded(ktd.KernelLSTDQ(0.9).fit(data, either_action))
    with pytest.warns(ktd.UnsupportedActionWarning):
        loaded.policy_value(PROBES, either_action)


@pytest.mark.parametrize("make", [lambda: ktd.KernelLSTD(0.9), kernel_lstd])
def test_intervals_and_diagnostics_survive(reloaded, make):
    model = make().fit(walks(3000, signals=2))
    loaded = reloaded(reloaded(model))
    assert_allclose(loaded.policy_value(PROBES), model.policy_value(PROBES), rtol=1e-9)
    assert_allclose(loaded.relevance_, model.relevance_)
    assert repr(loaded.summary()) == repr(model.summary())
    assert loaded.coverage(walks(300, seed=1).states).mean() > 0.95
    assert loaded.coverage([[9.0, 0]])[0] < 0.01


@pytest.mark.parametrize("forgetting", [1, 0.9995])
def test_learning_goes_on_across_saves(reloaded, forgetting):
    data = walks(6000)
    kept, saved = (kernel_lstd(forgetting=forgetting, trace_decay=0.5) for _ in range(2))
    for first in range(0, 6000, 1000):
        kept.partial_fit(data[first : first + 1000])
        saved = reloaded(saved.partial_fit(data[first : first + 1000]))
    assert_agree(saved.predict(PROBES), kept.predict(PROBES), 1e-6)
    assert width(saved.policy_value(PROBES)) == pytest.approx(width(kept.policy_value(PROBES)), 0.3)
    assert saved.summary().held_out_error == pytest.approx(kept.summary().held_out_error, 0.25)


@pytest.mark.parametrize("saved_at", [70, 200, 600])
def test_a_healthy_stream_resumes_exactly(reloaded, make_learner, saved_at):
    data = walks(900, streams=3)
    model = update_each(make_learner(), data[:saved_at])
    copies = model, reloaded(model)
    assert_agree(*(update_each(copy, data[saved_at:]).predict(PROBES) for copy in copies), 1e-9)


def test_open_ends_stay_closed_and_new_ones_are_closed(reloaded):
    task = open_tasks.make("shoppers3@0.95", 0)
    fields = (task[key] for key in ("states", "rewards", "next_states"))
    data = ktd.Transitions(*fields, terminated=False, truncated=task["truncated"])
    model = ktd.KernelLSTD(0.95).fit(data[:3000])
    for first in range(3000, len(data), 1500):
        model = reloaded(model).partial_fit(data[first : first + 1500])
    assert model.summary().safeguarded
    errors = model.predict(task["test_states"]) - task["test_values"]
    assert np.sqrt(np.mean(errors**2)) < 0.6 * task["test_values"].std()


@pytest.mark.parametrize("kind", [ktd.KernelLSTD, ktd.SparseLSTD])
def test_a_searching_stream_needs_its_rows_or_freezing(reloaded, kind):
    model = kind(0.9).partial_fit(walks(100))
    with pytest.raises(ValueError, match=r"keep_data.*freeze"):
        reloaded(model)
    assert reloaded(model, keep_data=True).partial_fit(walks(100, seed=1)).n_transitions_ == 200
    assert_agree(reloaded(model.freeze()).predict(PROBES), model.predict(PROBES))
    assert not found(walks(100).rewards[:-5], reloaded.raw).any()
