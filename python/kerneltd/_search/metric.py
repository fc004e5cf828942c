"""Learning which directions of the state matter."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm

from .._base.arrays import Floats
from .._base.native import native
from .._lstd.geometry import Geometry

#: Adam's steps, the rows that each draws, and their length in the logarithm of the metric.
STEPS, STEP_ROWS, STEP_LENGTH = 8, 3000, 0.6


class Examples(NamedTuple):
    states: Floats
    targets: Floats
    weights: Floats
    #: The present model's squared errors.
    errors: Floats


def learn_metric(
    geometry: Geometry,
    examples: Examples,
    l2: float,
    rng: np.random.Generator,
    threads: int,
) -> Geometry:
    """Lower the loss of a kernel regression of the targets by stretching and turning the metric.

    The metric keeps its overall size, as a narrower kernel would only fit the noise.
    """
    (states, targets, weights, errors), bandwidth = examples, np.asarray(geometry.bandwidth)
    if bandwidth.ndim < 2:
        bandwidth = np.eye(states.shape[1]) * bandwidth
    inverse = np.linalg.inv(bandwidth)
    size = np.linalg.norm(inverse)

    # Rows with large errors are drawn more often and weighted less, for a steadier gradient.
    chances = 0.5 + np.sqrt(errors) / (np.sqrt(errors).mean() + 1e-300)
    chances = np.minimum(1, chances * STEP_ROWS / chances.sum())
    if len(states) <= STEP_ROWS:
        chances[:] = 1
    weights = weights / chances
    momentum, square = np.zeros_like(inverse), 0.0
    for step in range(STEPS):
        rows = np.flatnonzero(rng.random(len(states)) < chances)
        kernel = native.Kernel(geometry.family, bandwidth)
        loss, gradient = native.metric_gradient(
            kernel, geometry.centers, states[rows], targets[rows], weights[rows], l2, threads
        )
        if not loss > 1e-16:
            break
        gradient = (gradient + gradient.T) / (2 * loss)
        shares = inverse @ inverse.T
        gradient -= shares * np.trace(gradient) / np.trace(shares)  # as the size is held

        # Adam, with one length for the whole matrix so that the direction is kept.
        momentum = 0.6 * momentum + 0.4 * gradient
        square = 0.8 * square + 0.2 * np.vdot(gradient, gradient)
        length = STEP_LENGTH * min(1.0, 2 * (1 - step / STEPS))
        typical = np.sqrt(square / (1 - 0.8 ** (step + 1)) + 1e-18)
        inverse = expm(-length * momentum / typical) @ inverse
        inverse *= size / np.linalg.norm(inverse)
        bandwidth = np.linalg.inv(inverse)
    return replace(geometry, bandwidth=bandwidth)
