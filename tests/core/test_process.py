"""What Python programs ordinarily do neither aborts them, nor hangs them, nor harms a file."""

import os
import pickle
import subprocess
import sys

import pytest

import kerneltd as ktd
from streams import kernel_lstd, walks

SETUP = """
import multiprocessing, threading, time, numpy as np, kerneltd as ktd
s = np.random.default_rng(0).random((20001, 2))
data = ktd.Transitions(s[:-1], s[1:, 0], s[1:], terminated=False)
settings = dict(kernel="gaussian", bandwidth=0.1, l2=1.0, trace_decay=0.0, centers=s[:200])
model = ktd.KernelLSTD(0.9, **settings).fit(data[:500])
def busy(work):
    def for_ever():
        while True: work()
    threading.Thread(target=for_ever, daemon=True).start()
    time.sleep(0.2)
def in_child(work):
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start(); child.join(10)
    return child.exitcode
"""
PROGRAMS = {
    "a daemon thread at exit": "busy(lambda: model.predict(s))",
    "a fork while predicting": """
busy(lambda: model.predict(s))
assert in_child(lambda: model.value([0.5, 0.5])) == 0""",
    "a fork while learning": """
busy(lambda: model.partial_fit(data))
assert in_child(lambda: model.value([0.5, 0.5])) is not None""",
}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_ends_cleanly(name):
    result = subprocess.run(
        [sys.executable, "-c", SETUP + PROGRAMS[name]], capture_output=True, timeout=60
    )
    assert result.returncode == 0, result.stderr.decode()


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_the_cores_objects_refuse_every_pickle_protocol(protocol):
    with pytest.raises(TypeError, match="cannot pickle"):
        pickle.dumps(ktd.core.Kernel(), protocol)


def test_an_object_with_no_constructor_run_is_refused():
    with pytest.raises(TypeError, match="not been initialised"):
        len(ktd.core.Dictionary.__new__(ktd.core.Dictionary))


@pytest.mark.skipif(sys.platform == "win32", reason="links and owners are POSIX's")
def test_saving_respects_links_permissions_and_owners(tmp_path):
    model, target = kernel_lstd().fit(walks(100)), tmp_path / "target.ktd"
    (tmp_path / "link").symlink_to("target.ktd")
    model.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    if os.geteuid() == 0:
        os.chown(target, 1234, 5678)
        model.save(target)
        assert (target.stat().st_uid, target.stat().st_gid) == (1234, 5678)
    before = target.read_bytes()
    target.chmod(0o444)
    with pytest.raises(PermissionError):
        kernel_lstd().fit(walks(50)).save(target)
    assert target.read_bytes() == before
