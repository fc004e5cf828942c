"""Confidence intervals for a policy's value, by the sandwich estimate clustered by episode."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ._logs import sample_of
from ._parameters import number
from ._tuning.problem import pieces, shortfalls
from ._tuning.scaling import Floats
from .transitions import Transitions


class Interval(NamedTuple):
    """An estimate and its bounds. Each is a float, or `(k,)` for `k` signals."""

    value: Any
    low: Any
    high: Any


def clusters(data: Transitions) -> NDArray[np.int64]:
    """Up to 200 groups of whole episodes. Only an episode of over 1/30 of the log is cut."""
    return pieces(data, len(data) // 30) % 200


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


def state_value_interval(model: Any, states: Floats, confidence: float) -> Interval:
    require_starts(states)
    options, (sample, steps) = model.options(), sample_of(model)
    now, after = model.predict(sample.states, 1), model.predict(sample.next_states, 1)
    gaps = shortfalls(sample, options.gamma, now, after, options.trace_decay, sample.successors())
    weights = options.forgetting ** (model.steps - 1 - steps)
    by_row = weights[:, None] * model.sensitivity(states).predict(sample.states, 1) * gaps
    labels = clusters(sample)
    influences: Any = np.column_stack([np.bincount(labels, column) for column in by_row.T])

    # The sample stands for the whole stream, in which each step counts by its squared weight.
    fading = options.forgetting**2
    total = model.steps if fading == 1 else (1 - fading**model.steps) / (1 - fading)
    influences *= np.sqrt(total / ((weights**2).sum() + 1e-300))
    return interval(
        model.predict(states, 1).mean(axis=0), influences, confidence, len(sample) == model.steps
    )
