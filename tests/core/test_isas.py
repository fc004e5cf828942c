"""The instruction sets that this machine runs but did not choose."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import kerneltd as ktd
from streams import LEARNERS, PROBES, assert_agree, update_each, walks

TESTS = Path(__file__).parents[1]
pytestmark = pytest.mark.parametrize(
    "isa", [i for i in ktd.core.available_isas() if i != ktd.core.ISA]
)


def run_python(isa, *arguments):
    environment = os.environ | {"KERNELTD_ISA": isa}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_numerical_tests_pass(isa):
    run_python(
        isa,
        "-m",
        "pytest",
        "-q",
        TESTS / "core/test_core.py",
        TESTS / "estimators/test_learners.py",
    )


def test_a_model_moves_there_and_back(isa, tmp_path):
    data = walks(300, streams=2)
    for name, make in LEARNERS.items():
        update_each(make(), data[:100]).save(tmp_path / name)
    script = f"""if True:
        import sys; sys.path.append({str(TESTS)!r})
        import kerneltd, streams
        assert kerneltd.core.ISA == {isa!r}
        for path in sys.argv[1:]:
            middle = streams.walks(300, streams=2)[100:200]
            streams.update_each(kerneltd.load(path), middle).save(path)"""
    run_python(isa, "-c", script, *tmp_path.iterdir())
    for name, make in LEARNERS.items():
        moved = update_each(ktd.load(tmp_path / name), data[200:])
        stayed = make()
        for first in (0, 100, 200):  # the safeguard reviews a model when it is read or saved
            update_each(stayed, data[first : first + 100]).save(tmp_path / "stayed")
        assert_agree(moved.predict(PROBES), stayed.predict(PROBES), 1e-10)
