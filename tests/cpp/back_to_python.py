"""Reads the models that core_tests wrote to the working directory."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import kerneltd as ktd

FIXTURES = Path(__file__).parents[1] / "fixtures/v1"


def main():
    states = np.loadtxt(FIXTURES / "log.txt")[:, :2]
    for kind in ("linear", "kernel", "l2", "l1", "nested", "fixed_point", "cold"):
        expected = np.loadtxt(FIXTURES / f"{kind}.txt")[:, 1]
        assert_allclose(ktd.load(f"continued/{kind}.ktd").predict(states), expected, atol=1e-9)
    built = sorted(Path("built").glob("*.ktd"))
    assert built
    for path in built:
        assert_allclose(ktd.load(path).value([1, 1]), np.loadtxt(path.with_suffix(".txt")))


if __name__ == "__main__":
    main()
