"""The rules for the ridge."""

import numpy as np

from kerneltd._search.ridge import steadiest_l2


def test_the_steadiest_ridge_lies_between_the_poles_and_the_shrinkage():
    def values_at(l2):
        return np.array([0, 1 / (1 + l2) + 1e-5 / (l2 - 2e-4)])

    assert steadiest_l2(values_at, [10.0**power for power in range(-5, 2)]) == 0.01
