"""The one sampler, as the search and as a model use it."""

import tracemalloc

import numpy as np
import pytest

import kerneltd as ktd
from kerneltd._data.logs import sample_of
from kerneltd._data.sampling import SAMPLE_ROWS, sample, sample_rows
from streams import kernel_lstd, update_each


def counting(rows, streams):
    steps, labels = np.divmod(np.arange(rows), streams)
    states = np.column_stack([steps, labels])
    return ktd.Transitions(states, steps, np.add(states, [1, 0]), terminated=False, stream=labels)


def kept_by(model):
    return sample_of(model._model)


@pytest.mark.parametrize("streams", [1, 50, 1000])
def test_a_sample_is_bounded_spans_the_log_and_keeps_trajectories(streams):
    data = counting(100_000, streams)
    model = kernel_lstd(centers=[[0, 0]]).fit(data)
    for rows, most in ((sample(data), SAMPLE_ROWS), (kept_by(model)[0], 8192)):
        assert 0.8 * most < len(rows) <= most
        assert (rows.successors() >= 0).mean() > 0.98
        assert rows.rewards.mean() == pytest.approx(data.rewards.mean(), rel=0.25)


@pytest.mark.parametrize("streams", [1, 3])
def test_steps_and_batches_keep_the_same_rows(streams):
    data = counting(20_000, streams)
    stepped = update_each(kernel_lstd(centers=[[0, 0]]), data)
    rows, steps = kept_by(kernel_lstd(centers=[[0, 0]]).fit(data))
    np.testing.assert_array_equal(kept_by(stepped)[1], steps)
    for kept in (rows, kept_by(stepped)[0]):
        np.testing.assert_array_equal(kept.states, data.states[steps])


@pytest.mark.parametrize("rows", range(10_360, 10_480, 25))
def test_a_stream_that_stops_while_its_sample_is_pruned_merges_and_goes_on(rows):
    """The sample first overflows at 10,368 rows."""
    data = counting(rows + 300, 1)
    stepped = update_each(kernel_lstd(centers=[[0, 0]]).fit(data[:10_300]), data[10_300:rows])
    merged = kernel_lstd(centers=[[0, 0]]).fit(data[:1]).merge(stepped)
    for model, shift in ((merged, 1), (stepped.partial_fit(data[rows:]), 0)):
        kept, steps = kept_by(model)
        assert len(kept) > 8000
        np.testing.assert_array_equal(kept.states, data.states[np.maximum(0, steps - shift)])


def test_merged_logs_that_begin_alike_are_all_sampled():
    parts = (kernel_lstd(centers=[[0, 0]]).fit(counting(128, 1)) for _ in range(200))
    total = next(parts)
    for part in parts:
        total.merge(part)
    steps = kept_by(total)[1]
    assert len(steps) == 8192
    assert np.mean(steps) == pytest.approx(200 * 128 / 2, rel=0.25)


def test_a_wide_log_is_sampled_in_less_memory_than_it_takes():
    states = np.random.default_rng(0).standard_normal((8001, 2000))
    data = ktd.Transitions(states[:-1], states[:-1, 0], states[1:], terminated=False)
    tracemalloc.start()
    rows = sample_rows(data, 1000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < states.nbytes
    assert np.isin(data.states.argmax(axis=0), rows).all()
