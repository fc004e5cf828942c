"""Choosing the ridge: by held-out loss, or by steadiness where that cannot be had."""

from collections.abc import Sequence

import numpy as np

from .._base.arrays import Floats
from .trial import Trial


def validated_l2(
    trial: Trial,
    targets: Floats,
    l2s: Sequence[float],
    handicaps: tuple[float, float],
    start: float,
    stride: int = 1,
) -> tuple[float, float]:
    """The best of `l2s` that is downhill from `start`, and its loss.

    `handicaps` multiply the loss after a step up and after a step down.
    """
    here = int(np.abs(np.subtract(l2s, start)).argmin())
    left: set[int] = set()
    while True:
        steps = {here: 1.0, here + stride: handicaps[0], here - stride: handicaps[1]}
        near = [i for i in steps if 0 <= i < len(l2s) and i not in left]
        trial.held_out([l2s[i] for i in near])  # in one pass over the rows
        losses = [trial.loss(l2s[i], targets) for i in near]
        best = near[int(np.multiply(losses, [steps[i] for i in near]).argmin())]
        if best == here:
            return l2s[here], losses[0]
        left.add(here)
        here = best


def steadiest_l2(values: Floats, l2s: Sequence[float]) -> float:
    """The ridge around which its row of `values` changes least (the quasi-optimality rule).

    Below it they jump about as an off-policy system nears singularity, and above it they shrink.
    Folds cannot show that, as each has its singular points elsewhere.
    """
    changes = np.sqrt((np.diff(values, axis=0) ** 2).mean(axis=1))
    unsteadiness = (changes[:-1] + changes[1:]) / (values[1:-1].std(axis=1) + 1e-300)
    return l2s[1 + int(unsteadiness.argmin())]
