"""Confidence intervals for a policy's value, by the sandwich estimate clustered by episode."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import number
from .._data.logs import sample_of
from .._data.transitions import Transitions
from .._data.weights import as_observations
from .._lstd.returns import Trajectories, pieces


class Interval(NamedTuple):
    """An estimate and its bounds. Each is a float, or `(k,)` for `k` signals."""

    value: Any
    low: Any
    high: Any


def cluster_sums(
    basis: native.Basis, inputs: Floats, advantages: Floats, data: Transitions
) -> Floats:
    """What each cluster of `data` adds to `b - A w`: `(signals, features, clusters)`.

    There are up to 200, of whole episodes. Only an episode of over 1/30 of the log is cut.
    """
    labels = pieces(data, len(data) // 30) % 200
    return np.array([basis.sum_by_group(inputs, a, labels, labels.max() + 1) for a in advantages.T])


def interval(value: Floats, influences: Floats, confidence: float, whole: bool = True) -> Interval:
    """`influences` holds how far each cluster's TD errors pull each signal's `value`.

    Over the `whole` log they sum to what the ridge holds back, so the interval reaches there too.
    """
    if not 0 < number("confidence", confidence) < 1:
        raise ValueError(f"confidence is {confidence}, but must be strictly between 0 and 1")
    count = len(influences)
    margin = np.full(len(value), np.inf)
    bias = influences.sum(axis=0) * whole
    if count > 1:
        influences = influences - influences.mean(axis=0)
        squares = (influences / (np.abs(influences).max(axis=0) + 1e-300)) ** 2
        # When a few clusters carry most of the variance, it is known as if from only those few.
        effective = 3 * squares.sum(axis=0) ** 2 / ((squares**2).sum(axis=0) + 1e-300)
        freedom = np.clip(effective - 1, 1, count - 1)
        error = np.sqrt((influences**2).sum(axis=0) * count / (count - 1))
        margin = stdtrit(freedom, (1 + confidence) / 2) * error
    bounds = value, value + np.minimum(bias, 0) - margin, value + np.maximum(bias, 0) + margin
    return Interval(*(float(bound[0]) if len(value) == 1 else bound for bound in bounds))


def require_starts(states: Floats) -> None:
    if len(states) == 0:
        raise ValueError("start_states is empty")


def state_value_interval(model: native.KernelLstd, states: Floats, confidence: float) -> Interval:
    require_starts(states)
    options, (sample, steps) = model.options(), sample_of(model)
    weights = options.forgetting ** (model.steps - 1 - steps)
    sample, rows = as_observations(sample)
    now, after = model.predict(sample.states, 1), model.predict(sample.next_states, 1)
    advantages = Trajectories(sample, options.gamma).pulls(now, after, options.trace_decay)
    # With the sensitivity as the only feature, a cluster's sum is its influence.
    sensitivity = model.sensitivity(states).predict(sample.states, 1) * weights[rows, None]
    influences = cluster_sums(native.LinearBasis(1, False), sensitivity, advantages, sample)[:, 0].T

    # The sample stands for the whole stream, in which each step counts by its squared weight.
    fading = options.forgetting**2
    total = model.steps if fading == 1 else (1 - fading**model.steps) / (1 - fading)
    influences *= np.sqrt(total / ((weights**2).sum() + 1e-300))
    return interval(
        model.predict(states, 1).mean(axis=0), influences, confidence, len(steps) == model.steps
    )
