"""Confidence intervals for a policy's value, by the sandwich estimate clustered by episode."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import number
from .._data.logs import has_sample, sample_of
from .._data.transitions import Transitions
from .._data.weights import as_observations
from .._lstd.geometry import Geometry
from .._lstd.returns import Trajectories, pieces
from .digest import Digest


class Interval(NamedTuple):
    """An estimate and its bounds. Each is a float, or `(k,)` for `k` signals."""

    value: Any
    low: Any
    high: Any


def cluster_sums(
    basis: native.Basis, inputs: Floats, advantages: Floats, data: Transitions
) -> Floats:
    """What each cluster of `data` adds to `b - A w`: `(signals, features, clusters)`.

    There are up to 200, of whole episodes, and fewer with many signals. Only an episode of over
    1/30 of the log is cut.
    """
    labels = pieces(data, len(data) // 30) % np.clip(2000 // advantages.shape[1], 30, 200)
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


def state_value_interval(
    model: native.KernelLstd, digest: Digest | None, states: Floats, confidence: float
) -> Interval:
    require_starts(states)
    influences, is_whole = state_influences(model, digest)
    shares, one_group = np.full(len(states), 1 / len(states)), np.zeros(len(states), np.int64)
    mean_features = _geometry(model).basis.sum_by_group(states, shares, one_group, 1)[:, 0]
    value = model.predict(states, 1).mean(axis=0)
    return interval(value, (mean_features @ influences).T, confidence, is_whole)


def state_influences(model: native.KernelLstd, digest: Digest | None) -> tuple[Floats, bool]:
    """How far each cluster pulls the coefficients, `(signals, 1 + centres, clusters)`, and whether
    the clusters hold the whole log.
    """
    if digest is None:
        return _from_sample(model, model.steps)
    parts = [_from_digest(model, digest)]
    if has_sample(model):
        parts.append(_from_sample(model, model.steps - model.unsampled_steps))
    # Independent clusters can be joined in pairs.
    total = np.zeros(max(part.shape for part, _ in parts))
    for part, _ in parts:
        total[..., : part.shape[-1]] += part
    return total, all(is_whole for _, is_whole in parts)


def _from_sample(model: native.KernelLstd, count: int) -> tuple[Floats, bool]:
    """The sample stands for the latest `count` steps, each counting by its squared fading."""
    options, (sample, steps) = model.options(), sample_of(model)
    fading = options.forgetting ** (model.steps - 1 - steps)
    sample, rows = as_observations(sample)
    pulls = _pulls(model, sample)
    pulls *= fading[rows, None]
    pulls *= np.sqrt(_total(count, options.forgetting**2) / ((fading**2).sum() + 1e-300))
    sums = cluster_sums(_geometry(model).basis, sample.states, pulls, sample)
    return np.array([model.response(own) for own in sums]), len(steps) == count


def _pulls(model: native.KernelLstd, sample: Transitions) -> Floats:
    options = model.options()
    paths, now = Trajectories(sample, options.endless_gamma), model.predict(sample.states, 1)
    if options.horizon <= 1:
        return paths.pulls(now, model.predict(sample.next_states, 1), options.trace_decay)
    # The TD errors of the longest horizon stand for those of each, and count once for each step.
    after = model.predictor().at_horizon(options.horizon - 1).predict(sample.next_states, 1)
    after *= options.gamma / (options.endless_gamma or 1)
    steps = _total(options.horizon, options.gamma)
    return steps * (1 - options.endless_gamma) * paths.pulls(now, after, options.trace_decay)


def _from_digest(model: native.KernelLstd, digest: Digest) -> tuple[Floats, bool]:
    geometry, forgetting = _geometry(model), model.options().forgetting
    # Old rows pull less as their share of the data shrinks.
    share = _total(digest.steps, forgetting) / _total(model.steps, forgetting)
    share *= forgetting ** (model.steps - digest.steps)
    # They stand for any other rows that were saved without their data, such as a merged model's.
    influences = digest.influences * share * np.sqrt(model.unsampled_steps / digest.steps)
    if not np.array_equal(digest.centers, geometry.centers):
        old = replace(geometry, centers=digest.centers)
        influences = np.array([geometry.interpolate(old, own) for own in influences])
    return influences, digest.is_whole and digest.steps == model.unsampled_steps


def _total(steps: int, fading: float) -> float:
    return steps if fading == 1 else (1 - fading**steps) / (1 - fading)


def _geometry(model: native.KernelLstd) -> Geometry:
    """That of the model's coefficients, which always have a row for the intercept."""
    return replace(Geometry.of(model.options()), ridge="rkhs", fit_intercept=True)
