"""The rules for the ridge."""

from types import SimpleNamespace

import numpy as np

from kerneltd._search.ridge import steadiest_l2, validated_l2


def test_the_steadiest_ridge_lies_between_the_poles_and_the_shrinkage():
    def values_at(l2):
        return np.array([0, 1 / (1 + l2) + 1e-5 / (l2 - 2e-4)])

    l2s = [10.0**power for power in range(-5, 2)]
    assert steadiest_l2(np.array([values_at(l2) for l2 in l2s]), l2s) == 0.01


def test_handicaps_cannot_make_the_descent_cycle():
    """Each of these two beats the other once the handicaps are applied."""
    losses = {0.1: 1.0, 1.0: 1.05}
    trial = SimpleNamespace(held_out=lambda l2s: None, loss=lambda l2, targets: losses[l2])
    assert validated_l2(trial, None, list(losses), (0.9, 1.0), start=0.1)[0] == 1.0
