"""The errors of a model's state values: noise, approximation, and what lies beyond the log."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.logs import has_sample, sample_of
from .._data.transitions import Transitions
from .._data.weights import as_observations, weights_of
from .._lstd.geometry import Geometry, mean_features
from .._lstd.problem import FOLDS
from .._lstd.returns import Trajectories
from .._search.record import Validation
from .beyond import beyond_weights, coefficient_geometry
from .intervals import (
    Estimate,
    cluster_sums,
    clusters_of,
    limits_of,
    require_starts,
    scatter,
    scatters,
    unknown_range,
)
from .validation import STALE_GROWTH, cross_validate

#: A sample of fewer rows than this does not replace what a longer log showed.
LEAST_ROWS = 256
#: The rows on each side in the search for neighbours from different clusters.
PAIRED_ROWS = 4096
#: The share of those pairs that count as neighbours.
CLOSEST = 0.25
#: A value's variance over the square of a typical move to its held-out value. Normal errors alone
#: would make it 6.6; the rest is for the bias that all folds share.
MOVE_FACTOR = 12
#: In bandwidths, a gap in the log that the kernel bridges, unless states only ever repeat.
LEAST_REACH = 0.2
#: A correction by the returns begins to count at this many of its standard errors.
LEAST_CORRECTION = 1.5


class Evidence(NamedTuple):
    """Observations, and each one's value by a model that had not seen it."""

    data: Transitions
    held_out: Floats | None
    #: The steps that the model had learned, and how many of those each row stands for.
    steps: int
    each: float
    #: How much each still counts under forgetting.
    fading: Floats

    @classmethod
    def of(cls, validation: Validation, log: Transitions) -> Evidence:
        """What the search saw of `log`. It is a copy, as the log's owner may reuse its arrays."""
        data = validation.data[np.arange(len(validation.data))]
        each = weights_of(log).sum() / weights_of(data).sum()
        return cls(data, validation.held_out(), len(log), each, np.ones(len(data)))


@dataclass(frozen=True)
class StateErrors:
    """Sums over a log by feature, by cluster and by cell, which is a state's nearest centre."""

    steps: int
    centers: Floats
    #: `(signals, features, clusters)`: how far each cluster pulls the coefficients.
    influences: Floats
    #: `(signals, cells, clusters)`: each cluster's part in a cell's mean of return less value.
    residuals: Floats
    #: `(signals, features)`: how far the ridge and the safeguard hold the coefficients back.
    held_back: Floats
    #: `(cells, signals)`: the variance of an error that neighbouring cells do not share.
    local: Floats
    #: The same for a typical state. A few states hold much of the error, which a mean feels.
    typical: Floats
    #: Likewise, the variance of one return.
    noise: Floats
    #: Coefficients for the share of the future that is beyond the log, and what that may be worth.
    beyond: Floats
    unknown: Floats
    #: In bandwidths, how far from a centre new states from the same source can be.
    reach: float

    @classmethod
    def of(cls, model: native.KernelLstd, evidence: Evidence) -> StateErrors:
        options, data = model.options(), evidence.data
        geometry = coefficient_geometry(options)
        clusters = clusters_of(data, geometry.basis.size * model.signals)
        values, pulls, gaps = _residuals(model, data)
        weights = evidence.fading * weights_of(data)
        pulls *= np.sqrt(evidence.each) * evidence.fading[:, None]
        sums = cluster_sums(geometry.basis, data.states, pulls, clusters)
        influences = np.array(np.hsplit(model.response(np.hstack([*sums])), len(sums)))

        cells, distances = _cells(geometry, data.states)
        size = max(1, len(geometry.centers))
        masses = np.bincount(cells, weights, size) + 1e-300

        def by_cell(terms: Floats) -> Floats:
            """Means that lean a row's worth towards the whole log's."""
            sums = np.transpose([np.bincount(cells, weights * own, size) for own in terms.T])
            overall, unit = sums.sum(axis=0) / masses.sum(), weights.mean()
            return (sums + unit * overall) / (masses[:, None] + unit)

        residuals = np.zeros((gaps.shape[1], size, clusters.max() + 1))
        np.add.at(
            residuals.transpose(1, 2, 0),
            (cells, clusters),
            (weights / masses[cells])[:, None] * gaps,
        )
        shared, spacing = _shared_by_neighbours(geometry, data.states, gaps, clusters)
        noise = by_cell(gaps**2)
        local = typical = shared * noise
        if evidence.held_out is not None:
            # A fit to the other folds of the sample differs from this one by (4 each - 3) / 3 times
            # the variance of this one's error. That includes the trend's, which the sums leave out.
            moves = (values - evidence.held_out) / np.sqrt(
                FOLDS * max(1, evidence.each) - FOLDS + 1
            )
            # A fit has followed its own rows, so its residuals there are too small.
            growth = masses @ by_cell((gaps + moves) ** 2) / (masses @ noise + 1e-300)
            factors = np.clip(growth, 1, 100)[:, None, None] ** 0.25
            influences, residuals = (_spread(part, factors) for part in (influences, residuals))
            if distances.any():  # else each state has a weight of its own, and the sums tell all
                shown = _variances(geometry.basis, influences, geometry.centers)
                local = local + np.maximum(0, (FOLDS - 1) * by_cell(moves**2) - shown)
                # Roots keep a few wild rows from speaking for their cells.
                roots = np.sqrt(np.abs(moves))
                usual = MOVE_FACTOR * (by_cell(roots) * np.average(roots, 0, weights)) ** 2
                usual += np.clip(growth - 1, 0, 1) * np.median(gaps**2, axis=0)
                typical = typical + np.maximum(0, usual - shown)
        # States with values of their own make up for what holds the kernel back.
        held_back = np.zeros(influences.shape[:2]) if model.exact_states() else model.held_back().T
        return cls(
            model.steps,
            geometry.centers,
            influences,
            residuals,
            held_back,
            local,
            typical,
            noise,
            beyond_weights(model, data),
            unknown_range(limits_of(model.limits(), model.signals), values),
            max(float(distances.max()), spacing, LEAST_REACH if spacing else 1e-6),
        )

    def estimate(self, model: native.KernelLstd, states: Floats) -> Estimate:
        """The mean value of `states`, corrected by the returns from states like them."""
        require_starts(states)
        geometry, value = self._geometry(model), model.predict(states, 1).mean(axis=0)
        cells, unknown = self._place(geometry, states)
        shares = np.bincount(cells, minlength=len(self.local)) / len(states)
        features = mean_features(geometry.basis, states)
        influences = (features @ self.influences).T
        residuals, is_fresh = (shares @ self.residuals).T, self.steps == model.steps
        # The returns have no bias and more noise, so they count as far as they clearly differ.
        gap = residuals.sum(axis=0) * is_fresh
        trust = np.maximum(0, gap**2 - LEAST_CORRECTION**2 * scatter(residuals, 0)) / (
            gap**2 + 1e-300
        )
        trust *= len(residuals) > 1
        value = value + trust * gap
        held_back = (1 - trust) * (self.held_back @ features) * self._ageing(model) ** 2
        variance = trust * np.maximum(0, scatter(residuals, 0) - scatter(influences, 0))
        # Errors of single states average out. Those that a cell shares would show in its returns.
        first_rows, labels = distinct_rows(states)
        own = (np.bincount(labels) / len(states)) ** 2 @ self.local[cells[first_rows]]
        shown = scatter(residuals, 0) + residuals.sum(axis=0) ** 2
        below, above = unknown.mean() * np.abs(self.unknown - value)
        return Estimate(
            value,
            influences * self._ageing(model),
            variance + own + np.minimum(shares**2 @ self.local - own, shown),
            below + np.maximum(0, -held_back),
            above + np.maximum(0, held_back),
            *limits_of(model.limits(), model.signals),
        )

    def standard_errors(self, model: native.KernelLstd, states: Floats) -> Floats:
        """`(states, signals)`"""
        geometry = self._geometry(model)
        cells, unknown = self._place(geometry, states)
        variances = _variances(geometry.basis, self.influences, states) * self._ageing(model) ** 2
        # A state with a value of its own is known as well as its own visits allow.
        visits = model.evidence(states)
        counted = np.where(visits > 0, self.noise[cells] / np.maximum(1, visits), 0)
        variances = np.maximum(variances + self.typical[cells], counted)
        if self.influences.shape[-1] < 2:
            unknown[:] = 1
        return np.sqrt(variances + np.outer(unknown, np.ptp(self.unknown, axis=0) / 4) ** 2)

    def is_current(self, model: native.KernelLstd) -> bool:
        return _is_recent(model, self.steps)

    def _ageing(self, model: native.KernelLstd) -> float:
        """Noise shrinks as the log grows."""
        fading = model.options().forgetting
        return float(np.sqrt(_total(self.steps, fading) / _total(model.steps, fading)))

    def _geometry(self, model: native.KernelLstd) -> Geometry:
        return replace(coefficient_geometry(model.options()), centers=self.centers)

    def _place(self, geometry: Geometry, states: Floats) -> tuple[Integers, Floats]:
        """Each state's cell, and the share of its future that the log does not show."""
        cells, distances = _cells(geometry, states)
        beyond = geometry.basis.predict(self.beyond[:, None], states)[:, 0]
        return cells, np.clip(np.maximum(beyond, distances / self.reach - 1.5), 0, 1)


def current_errors(
    model: native.KernelLstd, known: StateErrors | None, evidence: Evidence | None
) -> StateErrors:
    """From the `evidence` of the fit or what is `known` if they still stand, else the sample."""
    if evidence and _is_recent(model, evidence.steps):
        return StateErrors.of(model, evidence)
    if known and (known.is_current(model) or not has_sample(model)):
        return known
    (sample, steps), options = sample_of(model), model.options()
    if known and len(sample) < min(LEAST_ROWS, known.steps):
        return known
    fading = options.forgetting ** (steps[-1] - steps)
    (data, rows), fading = as_observations(sample[fading > 1e-3]), fading[fading > 1e-3]
    held_out = cross_validate(options, data).held_out() if len(data) >= 2 * FOLDS else None
    each = _total(model.steps, options.forgetting**2) / np.sum(fading**2)
    return StateErrors.of(model, Evidence(data, held_out, model.steps, each, fading[rows]))


def _is_recent(model: native.KernelLstd, steps: int) -> bool:
    return model.steps - steps <= (STALE_GROWTH - 1) * _total(steps, model.options().forgetting)


def _residuals(model: native.KernelLstd, data: Transitions) -> tuple[Floats, Floats, Floats]:
    """Each row's value, its factor in `b - A w`, and its return less its value."""
    options = model.options()
    paths, now = Trajectories(data, options.endless_gamma), model.predict(data.states, 1)
    if options.horizon <= 1:
        after, ends = now[paths.successors], paths.successors < 0
        after[ends] = model.predict(data.next_states[ends], 1)
        return now, paths.pulls(now, after, options.trace_decay), paths.advantages(now, after, 1)
    # The TD errors of the longest horizon stand for those of each, and count once for each step.
    after = model.predictor().at_horizon(options.horizon - 1).predict(data.next_states, 1)
    after *= options.gamma / (options.endless_gamma or 1)
    steps = _total(options.horizon, options.gamma) * (1 - options.endless_gamma)
    returns = Trajectories(data, options.gamma).horizon_returns(model.predictor(), options.horizon)
    return now, steps * paths.pulls(now, after, options.trace_decay), returns - now


def _shared_by_neighbours(
    geometry: Geometry, states: Floats, gaps: Floats, clusters: Integers
) -> tuple[Floats, float]:
    """The share of the `gaps`' variance that is the model's error, and the neighbours' spacing.

    Neighbours from different clusters have the error in common, and none of their noise.
    """
    sides = (np.flatnonzero(clusters % 2 == side) for side in (0, 1))
    ours, theirs = (rows[:: 1 + len(rows) // PAIRED_ROWS] for rows in sides)
    if len(theirs) == 0:
        return np.zeros(gaps.shape[1]), 0.0
    near, distances = native.nearest_centers(geometry.kernel, states[theirs], states[ours])
    spacing, is_close = (
        float(np.quantile(distances, 0.99)),
        distances <= np.quantile(distances, CLOSEST),
    )
    ours, near = ours[is_close], near[is_close]
    products = gaps[ours] * gaps[theirs[near]] / (np.sum(gaps[ours] ** 2, axis=0) + 1e-300)
    doubt = sum(
        scatter(np.array([np.bincount(labels // 2, own) for own in products.T]), 1)
        for labels in (clusters[ours], clusters[theirs[near]])
    )
    shared = np.clip(products.sum(axis=0) - np.sqrt(doubt), 0, 1)
    return shared, spacing


def _cells(geometry: Geometry, states: Floats) -> tuple[Integers, Floats]:
    if len(geometry.centers) == 0:
        return np.zeros(len(states), np.int64), np.zeros(len(states))
    return geometry.nearest(states)


def _variances(basis: native.Basis, influences: Floats, states: Floats) -> Floats:
    """`(states, signals)`"""
    return np.transpose([scatters(basis, own, states) for own in influences])


def _spread(parts: Floats, factor: Floats) -> Floats:
    """Parts with the same sum over the clusters, and `factor` times the scatter."""
    mean = parts.mean(axis=-1, keepdims=True)
    return mean + factor * (parts - mean)


def _total(steps: int, fading: float) -> float:
    return steps if fading == 1 else (1 - fading**steps) / (1 - fading)
