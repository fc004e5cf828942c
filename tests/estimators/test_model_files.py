"""Saving, loading and pickling, and files that are damaged or cut short."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

import kerneltd as ktd
from streams import PROBES, assert_agree, either_action, kernel_lstd, update_each, walks

FIXTURES = Path(__file__).parents[1] / "fixtures"
V1, V2 = FIXTURES / "v1", FIXTURES / "v2"
released = pytest.mark.parametrize("folder", [V1, V2], ids=lambda folder: folder.name)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


@pytest.mark.parametrize("route", ["file", "deepcopy", *range(pickle.HIGHEST_PROTOCOL + 1)])
def test_stopping_twice_equals_never_stopping(make_learner, route, tmp_path):
    def restored(model):
        if route == "file":
            # This log drifts, and the safeguard needs the rows to follow that exactly.
            model.save(tmp_path / "model.ktd", keep_data=getattr(model, "safeguard", False))
            return ktd.load(tmp_path / "model.ktd")
        return (
            copy.deepcopy(model)
            if route == "deepcopy"
            else pickle.loads(pickle.dumps(model, route))
        )

    data = walks(240, streams=3, signals=2, drift=0.005)
    model = restored(update_each(make_learner(), data[:37]))
    model = update_each(restored(model.partial_fit(data[37:150])), data[150:])
    unstopped = update_each(make_learner(), data[:37]).partial_fit(data[37:150])
    assert_agree(model.predict(PROBES), update_each(unstopped, data[150:]).predict(PROBES), 1e-10)
    assert model.n_transitions_ == 240


@pytest.mark.parametrize("kind", ["linear", "kernel", "l2", "l1", "nested", "fixed_point", "cold"])
@released
def test_released_files_load_and_carry_on(kind, folder):
    log, (now, later) = np.loadtxt(folder / "log.txt"), np.loadtxt(folder / f"{kind}.txt").T
    model = ktd.load(folder / f"{kind}.ktd")
    assert_agree(model.predict(log[:, :2]), now)
    if kind == "cold":
        assert model.searching_
        model.freeze()
    for row in log:
        model.update(row[:2], row[2], row[3:5], *row[5:])
    assert_agree(model.predict(log[:, :2]), later)


@released
def test_released_action_values_load(folder):
    states = np.loadtxt(folder / "log.txt")[:, :2]
    values, policy = ktd.load(folder / "lstdq.ktd"), ktd.load(folder / "lspi.ktd")
    assert type(values) is ktd.KernelLSTDQ
    assert_agree(values.predict(states), np.loadtxt(folder / "lstdq.txt"))
    assert policy.act(states).tolist() == np.loadtxt(folder / "lspi.txt").tolist()


def test_version_1_models_still_give_intervals():
    """They now allow for more than noise, so they are wider than the ones that were recorded."""
    intervals = [
        ktd.load(V1 / "automatic.ktd").policy_value(PROBES),
        ktd.load(V1 / "evaluator.ktd").policy_value(PROBES, either_action),
    ]
    for (value, low, high), (old, *ends) in zip(
        intervals, np.loadtxt(V1 / "intervals.txt"), strict=True
    ):
        assert abs(value - old) < 1e-9 or ends[0] < value < ends[1]
        assert 0.8 < (high - low) / np.ptp(ends) < 4


@pytest.mark.parametrize("part", ["closed", "labelled", "exact", "horizon", "trend", "controller"])
def test_each_part_of_version_2_opens_whole(part):
    with np.load(V2 / "parts.npz") as answers:
        model, states = ktd.load(V2 / f"{part}.ktd"), answers[f"{part}_states"]
        assert_agree(model.predict(states), answers[part])
        assert_agree(np.array(model.policy_value(states)), answers[f"{part}_interval"], 1e-6)
        if part == "trend":
            assert_agree(ktd.load(V2 / "float32.ktd").predict(states), answers[part], 1e-4)


def test_version_2_models_give_their_intervals():
    intervals = [
        ktd.load(V2 / "automatic.ktd").policy_value(PROBES),
        ktd.load(V2 / "evaluator.ktd").policy_value(PROBES, either_action),
    ]
    assert_agree(np.array(intervals), np.loadtxt(V2 / "intervals.txt"), 1e-6)


@released
def test_released_pickles_open(folder):
    models, data, folds = pickle.loads((folder / "objects.pickle").read_bytes())
    for kind, model in models.items():
        expected = ktd.load(folder / f"{kind}.ktd")
        assert_agree(model.predict(PROBES), expected.predict(PROBES))
        assert model.get_params().keys() == expected.get_params().keys()
    assert (len(models), len(data), folds.n_splits) == (8, 3, 3)


@pytest.mark.parametrize("path", sorted(V1.glob("*.ktd")), ids=lambda path: path.stem)
def test_a_version_1_file_saves_again_in_the_present_format(path, tmp_path):
    ktd.load(path).save(tmp_path / "again.ktd", keep_data=True)
    assert (tmp_path / "again.ktd").read_bytes()[8] == 2
    assert_agree(ktd.load(tmp_path / "again.ktd").predict(PROBES), ktd.load(path).predict(PROBES))


def test_an_export_is_small_and_predicts_alike(tmp_path):
    model = kernel_lstd().fit(walks(500, signals=2))
    model.export(tmp_path / "small.ktd")
    assert_agree(ktd.load(tmp_path / "small.ktd").predict(PROBES), model.predict(PROBES), 1e-12)
    assert (tmp_path / "small.ktd").stat().st_size < 32 * model.n_centers_ + 500
    states, expected = np.loadtxt(V1 / "log.txt")[:, :2], np.loadtxt(V1 / "kernel.txt")
    assert_agree(ktd.load(V1 / "predictor.ktd").predict(states), expected[:, 0])


@pytest.mark.parametrize("kind", ["linear", "kernel", "l2", "l1", "nested", "predictor"])
def test_every_truncation_and_changed_byte_is_refused(kind, tmp_path):
    whole, path = (V1 / f"{kind}.ktd").read_bytes(), tmp_path / "damaged.ktd"
    with path.open("wb", buffering=0) as file:
        for size in range(len(whole)):
            with pytest.raises(ValueError, match="truncated"):
                ktd.load(path)
            file.write(whole[size : size + 1])
        for position, byte in enumerate(whole):
            file.seek(position)
            file.write(bytes([byte ^ 1 << position % 8]))
            with pytest.raises(ValueError, match=r"damaged|not a kerneltd"):
                ktd.load(path)
            file.seek(position)
            file.write(bytes([byte]))


def test_a_later_version_is_named(tmp_path):
    body = bytearray((V1 / "linear.ktd").read_bytes()[:-4])
    body[8] = 99
    (tmp_path / "new.ktd").write_bytes(body + zlib.crc32(body).to_bytes(4, "little"))
    with pytest.raises(ValueError, match="version 99"):
        ktd.load(tmp_path / "new.ktd")


@posix
def test_a_kill_during_save_leaves_the_old_file(tmp_path):
    path, old = tmp_path / "model.ktd", (V1 / "kernel.ktd").read_bytes()
    path.write_bytes(old)
    # The file size limit kills the process partway through its write.
    script = """if True:
        import resource, signal, sys, kerneltd
        model = kerneltd.load(sys.argv[1])
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        model.save(sys.argv[1])"""
    assert subprocess.run([sys.executable, "-B", "-c", script, path]).returncode == -signal.SIGXFSZ
    assert path.read_bytes() == old


@posix
def test_save_replaces_only_regular_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="pipe"):
        ktd.load(V1 / "linear.ktd").save(tmp_path / "pipe")
    assert (tmp_path / "pipe").is_fifo()
