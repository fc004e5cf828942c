"""Fitting on Dask: a real cluster over Parquet files, and the rules on the local scheduler."""

import itertools
import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from dask.sizeof import sizeof
from numpy.testing import assert_array_equal

import kerneltd as ktd
from kerneltd._data.logs import replaced
from streams import PROBES, assert_agree, kernel_lstd, update_each, walks

COLUMNS = dict(state=["x", "y"], reward="reward", terminated="done", episode="episode")


def episodes(count, seed, length=20):
    rng = np.random.default_rng(seed)
    x, y = 0.2 * rng.standard_normal((2, count, length)).cumsum(axis=2).reshape(2, -1)
    episode, step = np.divmod(np.arange(count * length), length)
    fields = {"x": x, "y": y, "reward": np.sin(2 * x) + y, "done": step == length - 1}
    return pd.DataFrame(fields | {"episode": episode + 1000 * seed})


def log(count, seed):
    return ktd.Transitions.from_frame(episodes(count, seed), **COLUMNS)


def fit(model, partitions):
    return ktd.distributed.fit(model, partitions, scheduler="synchronous")


def with_settings_of(model):
    names = ("kernel", "bandwidth", "l2", "trace_decay", "centers")
    return ktd.KernelLSTD(model.gamma, **{name: getattr(model, f"{name}_") for name in names})


@pytest.fixture(scope="module")
def client():
    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    # The scheduler serves HTTP even with no dashboard, by default on the fixed port 8787.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(**options, scheduler_kwargs=scheduler) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_over_parquet_equals_one_fit(client, tmp_path):
    frames = [episodes(count, seed) for seed, count in enumerate([30, 0, 5, 40, 20, 1, 25])]
    for index, frame in enumerate(frames):
        frame.to_parquet(tmp_path / f"{index}.parquet")
    partitions = ktd.distributed.from_frame(dd.read_parquet(tmp_path), **COLUMNS)
    whole = ktd.Transitions.from_frame(pd.concat(frames), **COLUMNS)

    model = ktd.KernelLSTD(0.9, trace_decay=0.6, max_centers=40)
    parameters = model.get_params()
    assert ktd.distributed.fit(model, partitions, scheduler=client) is model
    assert model.get_params() == parameters and model.trace_decay_ == 0.6
    assert model.n_transitions_ == len(whole) and list(model.feature_names_in_) == ["x", "y"]
    single = with_settings_of(model).fit(whole)
    assert_agree(model.predict(PROBES), single.predict(PROBES), 1e-6)
    assert_agree(np.array(model.policy_value(PROBES)), np.array(single.policy_value(PROBES)), 1e-6)


def test_futures_delayed_objects_and_logs_mix(client):
    parts = [log(10, seed) for seed in range(3)]
    partitions = [client.scatter(parts[0]), dask.delayed(parts[1]), None, parts[2]]
    model = ktd.distributed.fit(ktd.LinearLSTD(0.9, trace_decay=0.8), partitions, scheduler=client)
    single = ktd.LinearLSTD(0.9, trace_decay=0.8).fit(ktd.Transitions.concatenate(parts))
    assert_agree(model.predict(PROBES), single.predict(PROBES), 1e-6)


def test_the_result_saves_and_goes_on_learning(tmp_path):
    parts, later = [log(10, seed) for seed in range(2)], walks(50, seed=3)
    fit(kernel_lstd(centers=PROBES), parts).save(tmp_path / "model.ktd")
    single = kernel_lstd(centers=PROBES).fit(ktd.Transitions.concatenate(parts))
    continued = update_each(ktd.load(tmp_path / "model.ktd"), later)
    assert_agree(continued.predict(PROBES), update_each(single, later).predict(PROBES), 1e-6)


def test_a_given_novelty_places_centres_and_admits_more_later():
    parts = [log(10, seed) for seed in range(3)]
    model, whole = fit(kernel_lstd(), parts), ktd.Transitions.concatenate(parts)
    assert_array_equal(model.centers_, kernel_lstd().fit(whole).centers_)
    assert_agree(model.predict(PROBES), with_settings_of(model).fit(whole).predict(PROBES), 1e-6)
    model.update([9, 9], 1.0, [9, 9], terminated=True)
    assert model.centers_[-1].tolist() == [9, 9]


def test_the_sample_is_bounded_and_spans_the_log(monkeypatch):
    samples, start = [], ktd.KernelLSTD._start

    def recording_start(self, data, final):
        samples.append(data)
        return start(self, data, final)

    monkeypatch.setattr(ktd.KernelLSTD, "_start", recording_start)
    rows = np.arange(100_000.0)
    line = ktd.Transitions(rows, rows, rows + 1, terminated=False)
    edges = [*range(0, 50_000, 500), 50_000, 100_000]
    fit(kernel_lstd(centers=[[0.0]]), [line[a:b] for a, b in itertools.pairwise(edges)])
    (sample,) = samples
    assert 23_000 < len(sample) <= 1.1 * 24_576  # with each partition's rare rows
    assert np.histogram(sample.states, bins=5, range=(0, 1e5))[0].min() >= 3000


def test_columns_are_matched_by_name():
    first, second = log(10, 0), log(10, 1)
    swapped = ktd.Transitions.from_frame(episodes(10, 1), **COLUMNS | {"state": ["y", "x"]})
    model = fit(ktd.LinearLSTD(0.9), [replaced(first, columns=None), first, swapped])
    single = ktd.LinearLSTD(0.9).fit(ktd.Transitions.concatenate([first, first, second]))
    assert_agree(model.coef_, single.coef_)
    assert list(model.feature_names_in_) == ["x", "y"]


def test_gamma_one_needs_a_termination_in_any_partition():
    endless = replaced(log(10, 0), terminated=False)
    model = fit(ktd.LinearLSTD(1.0), [endless, log(10, 1)])
    single = ktd.LinearLSTD(1.0).fit(ktd.Transitions.concatenate([endless, log(10, 1)]))
    assert_agree(model.predict(PROBES), single.predict(PROBES), 1e-6)
    with pytest.raises(ValueError, match="no transition is terminated"):
        fit(ktd.LinearLSTD(1.0), [endless, endless])


def test_a_failure_in_the_last_pass_leaves_the_model_as_it_was():
    model, reads = kernel_lstd().fit(log(5, 0)), []
    before = pickle.dumps(model)

    def read():
        reads.append(None)
        if len(reads) == 3:
            raise OSError("the disk is gone")
        return log(5, 1)

    with pytest.raises(OSError, match="disk is gone"):
        fit(model, [log(5, 2), dask.delayed(read)()])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("model", "partitions", "error", "message"),
    [
        (kernel_lstd(forgetting=0.99), [walks(9)], ValueError, "forgetting is 0.99"),
        (ktd.SparseLSTD(0.9), [walks(9)], TypeError, "not SparseLSTD"),
        (kernel_lstd(), walks(9), TypeError, "not one Transitions"),
        (kernel_lstd(), [None], ValueError, "all are empty"),
        (kernel_lstd(), [walks(9), episodes(1, 0)], TypeError, "partition 1 is a DataFrame"),
        (kernel_lstd(), [walks(9), walks(9, columns=3)], ValueError, "1 has 3 state columns"),
        (kernel_lstd(), [walks(9), walks(9, signals=2)], ValueError, "1 has 2 reward columns"),
        (kernel_lstd(), [log(1, 0), replaced(log(1, 0), columns=["x", "z"])], ValueError, "'z'"),
    ],
)
def test_bad_input_is_refused(model, partitions, error, message):
    with pytest.raises(error, match=message):
        fit(model, partitions)


def test_frame_errors_name_their_cause():
    frame = episodes(4, 0)
    frame.loc[45, "x"] = np.inf
    lazy = dd.from_pandas(frame, npartitions=2)
    with pytest.raises(ValueError, match=r"partition 1: .*'x'.* row 5"):
        fit(kernel_lstd(), ktd.distributed.from_frame(lazy, **COLUMNS))
    with pytest.raises(TypeError, match="from_frame"):
        fit(kernel_lstd(), lazy)
    with pytest.raises(TypeError, match="terminated"):
        ktd.distributed.from_frame(lazy, state="x", reward="reward")
    with pytest.raises(TypeError, match="must be a Dask data frame"):
        ktd.distributed.from_frame(frame, **COLUMNS)


def test_dask_sees_the_size_of_a_log():
    assert sizeof(walks(1000)) > 1000 * 5 * 8
