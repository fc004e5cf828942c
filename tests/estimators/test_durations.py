"""Steps of different lengths, through every route, and times that are read from a frame."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import kerneltd as ktd
from streams import PROBES, assert_agree, kernel_lstd, rows_of, walks

LENGTHS, REWARDS = np.array([0.5, 1, 6]), np.array([1.0, -2, 5])


def semi_markov(rows=6000, scale=1):
    """Three states, each with its own duration and reward, that follow one another at random."""
    path = np.random.default_rng(0).integers(3, size=rows + 1)
    now, duration = path[:-1], scale * LENGTHS[path[:-1]]
    data = ktd.Transitions(now, REWARDS[now], path[1:], terminated=False, duration=duration)
    counts = np.bincount(3 * now + path[1:]).reshape(3, 3)
    moves = 0.9 ** LENGTHS[:, None] * counts / counts.sum(axis=1, keepdims=True)
    return data, np.linalg.solve(np.eye(3) - moves, REWARDS)


def timed(data):
    lengths = np.random.default_rng(0).uniform(0.2, 3, len(data))
    return ktd.Transitions(**vars(data) | {"duration": lengths})


@pytest.mark.parametrize("scale", [1, 1e5])
def test_the_search_gives_exact_values_in_any_unit(scale):
    data, exact = semi_markov(scale=scale)
    model = ktd.KernelLSTD(0.9 ** (1 / scale)).fit(data)
    assert_allclose(model.predict([0, 1, 2]), exact, atol=0.15)
    value, low, high = model.policy_value([2])
    assert low < exact[2] < high < value + 1


def test_dask_sparse_and_action_values_are_exact():
    data, exact = semi_markov()
    settings = dict(gamma=0.9, kernel="gaussian", bandwidth=0.3, l2=1e-6, centers=[0.0, 1, 2])
    summed = ktd.distributed.fit(kernel_lstd(**settings), [data[:2000], data[2000:]])
    assert_allclose(summed.predict([0, 1, 2]), exact, atol=1e-6)

    now, after = (np.eye(3)[s[:, 0].astype(int)] for s in (data.states, data.next_states))
    one_hot = ktd.Transitions(**vars(data) | {"states": now, "next_states": after})
    sparse = ktd.SparseLSTD(0.9, l1=1e-6, l2=0, refit=True, fit_intercept=False).fit(one_hot)
    assert_allclose(sparse.predict(np.eye(3)), exact, atol=1e-4)

    log = ktd.Transitions(**vars(data) | {"actions": np.zeros(len(data), int)})
    values = ktd.KernelLSTDQ(**settings).fit(log, lambda states: np.zeros(len(states), int))
    assert_allclose(values.predict([0, 1, 2]).ravel(), exact, atol=1e-6)


def test_traces_match_a_dense_solve():
    data = timed(walks(200, streams=3))
    discounts, traces = 0.9**data.duration * ~data.terminated, data.states.copy()
    for row, successor in enumerate(data.successors()):
        if successor >= 0:
            traces[successor] += 0.7 * discounts[row] * traces[row]
    matrix = traces.T @ (data.states - discounts[:, None] * data.next_states) + 0.1 * np.eye(2)
    model = ktd.LinearLSTD(0.9, l2=0.1, trace_decay=0.7, fit_intercept=False).fit(data)
    assert_agree(model.predict(PROBES), PROBES @ np.linalg.solve(matrix, traces.T @ data.rewards))


@pytest.mark.parametrize("field", ["duration", "weight"])
def test_steps_across_a_pickle_equal_a_batch(make_learner, field):
    data, model = timed(walks(200, streams=3)), make_learner()
    if field == "weight":
        data = ktd.Transitions(**vars(data) | {"duration": None, "weight": data.duration // 1})
    if isinstance(model, ktd.KernelLSTD):
        model.set_params(safeguard=False)
    expected = pickle.loads(pickle.dumps(model)).fit(data).predict(PROBES)
    for t, row in enumerate(rows_of(data)):
        model.update(*row, **{field: getattr(data, field)[t]})
        model = pickle.loads(pickle.dumps(model)) if t == 100 else model
    assert_agree(model.predict(PROBES), expected, 1e-7)


def test_a_cold_stream_keeps_its_durations():
    (data, exact), model = semi_markov(1024), ktd.KernelLSTD(0.9)
    for row, duration in zip(rows_of(data), data.duration, strict=True):
        model.update(*row, duration=duration)
    assert_allclose(model.predict([0, 1, 2]), exact, atol=0.5)


@pytest.mark.parametrize("duration", [0, -1.0, np.nan, "1"])
def test_a_bad_duration_is_refused(duration):
    model = kernel_lstd().fit(walks(30))
    with pytest.raises(ValueError, match="duration"):
        model.update([0.0, 0], 1.0, [0.0, 0], False, duration=duration)
    assert model.n_transitions_ == 30


def paired(times, **arguments):
    frame = pd.DataFrame({"x": np.arange(len(times)) * 1.0, "at": times})
    return ktd.Transitions.from_frame(frame, "x", "x", False, time="at", **arguments)


@pytest.mark.parametrize(
    "grid",
    [
        np.arange(9),
        0.1 * np.arange(9) + 0.01 * np.sin(np.arange(9) ** 2),
        pd.date_range("2021-01-01", periods=9, freq="MS").to_numpy(),
    ],
    ids=["steps", "jitter", "months"],
)
def test_rows_are_not_paired_across_a_gap(grid):
    data = paired(np.delete(grid, 4))
    assert data.states.ravel().tolist() == [0, 1, 2, 4, 5, 6]
    assert np.flatnonzero(data.truncated).tolist() == [2, 5]
    assert len(paired(np.delete(grid, 4), time_unit=None)) == 7


def test_irregular_times_need_a_unit_of_their_kind():
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta([0, 6, 54, 66, 186], "h")
    for unit in ("auto", 1, -pd.Timedelta(days=1)):
        with pytest.raises(ValueError, match="time_unit"):
            paired(times, time_unit=unit)
    assert paired(times, time_unit=pd.Timedelta(days=1)).duration.tolist() == [0.25, 2, 0.5, 5]


def test_dask_gathers_scattered_episodes():
    episode, step = np.divmod(np.random.default_rng(0).permutation(400), 10)
    frame = pd.DataFrame({"x": (1 + episode) * 0.8**step, "episode": episode, "step": step})
    columns = dict(state="x", reward="x", terminated=False, episode="episode", time="step")
    parts = ktd.distributed.from_frame(dd.from_pandas(frame, npartitions=4), **columns)
    model = ktd.distributed.fit(ktd.LinearLSTD(0.9, l2=1e-9), parts, scheduler="sync")
    assert model.n_transitions_ == 360
    assert model.value(1.0) == pytest.approx(1 / (1 - 0.72))


def test_dask_keeps_files_apart(tmp_path):
    table = pd.DataFrame(np.arange(100.0).reshape(10, 10), columns=list("abcdefghij"))
    for run in range(12):
        table.to_parquet(tmp_path / f"{run}.parquet")
    frame = dd.read_parquet(tmp_path)[["a"]].dropna()
    parts = ktd.distributed.from_frame(frame, state="a", reward="a", terminated=False)
    assert ktd.distributed.fit(ktd.LinearLSTD(0.9), parts).n_transitions_ == 12 * 9
