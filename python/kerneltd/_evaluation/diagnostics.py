"""Telling a good fit from a bad one, from the sample of transitions that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import has_sample
from .._data.weights import as_observations
from .._lstd.bandwidth import Preparation, kinds_of
from .._lstd.geometry import Geometry
from .._lstd.problem import FOLDS, Problem
from .._search.record import Attempts
from .beyond import beyond_weights, coefficient_geometry
from .digest import Digest
from .support import closeness, radius_of
from .validation import STALE_GROWTH, cross_validate, recent_sample


@dataclass(frozen=True, repr=False)
class Summary:
    """A report on a fitted `KernelLSTD` or `KernelLSTDQ`; print it.

    Attributes:
        transitions: How many the model has learned.
        held_out_error: The RMSE of held-out values against returns, whose own noise it includes.
            It is NaN with under eight transitions, and for action values with no search.
        constant_error: The same for the best constant. A good fit is well below it.
        beyond: The share of a typical state's discounted future that comes after it has left the
            range of the log's states. That part of the value is an assumption, not a measurement.
            For action values it is from the log's start states, and counts actions that it lacks.
        safeguarded: Whether the safeguard is closing the log's open ends.
        condition: The condition number of the system that the weights solve, or NaN for action
            values.
        centers: The size of the dictionary.
        budget_reached: Whether the dictionary is at `max_centers`.
        searching: Whether this is a cold stream that will search again.
        has_trend: Whether small networks add a trend to the kernel's features.
        exact_states: How many states have values of their own.
        kernel: The kernel in use.
        l2: The ridge in use.
        trace_decay: The λ in use.
        search: The `Attempt`s of the latest search for settings, which print as a table.
    """

    transitions: int
    held_out_error: float
    constant_error: float
    beyond: float
    safeguarded: bool
    condition: float
    centers: int
    budget_reached: bool
    searching: bool
    has_trend: bool
    exact_states: int
    kernel: str
    l2: float
    trace_decay: float
    search: Attempts

    def __repr__(self) -> str:
        lines = {
            "transitions": f"{self.transitions:,}" + " (still searching)" * self.searching,
            "settings": f"{self.kernel}, l2 {self.l2:.2g}, trace_decay {self.trace_decay:.2g}",
            "centres": f"{self.centers} (budget {'' if self.budget_reached else 'not '}reached)"
            + ", and a trend" * self.has_trend
            + f", and {self.exact_states:,} exact states" * bool(self.exact_states),
            "held-out error": f"{self.held_out_error:.4g}",
            "constant predictor": f"{self.constant_error:.4g}",
            "beyond the log": f"{self.beyond:.0%} of the value"
            + " (safeguarded)" * self.safeguarded,
            "condition number": f"{self.condition:.1e}",
        }
        return "\n".join(f"{name:20}{text}" for name, text in lines.items() if text != "nan")


def summarise(
    model: native.KernelLstd,
    digest: Digest | None,
    search: Attempts,
    validated: Sequence[float] | None,
) -> Summary:
    """`validated` holds the steps at the latest search, and the errors that it found."""
    options = model.options()
    held_out_error, constant_error, beyond = _errors(model, digest, validated)
    grows = options.admission != native.Admission.never
    return Summary(
        transitions=model.steps,
        held_out_error=held_out_error,
        constant_error=constant_error,
        beyond=beyond,
        safeguarded=model.safeguarded(),
        condition=model.condition(),
        centers=len(options.centers),
        budget_reached=grows and len(options.centers) >= options.max_centers,
        searching=bool(model.next_search),
        has_trend=options.kernel.trend is not None,
        exact_states=model.exact_states(),
        kernel=options.kernel.family,
        l2=options.l2,
        trace_decay=options.trace_decay,
        search=search,
    )


def digest_of(
    model: native.KernelLstd, digest: Digest | None, validated: Sequence[float] | None
) -> Digest:
    """The digest of all that the model has learned, given that of what its sample leaves out."""
    geometry, places = Geometry.of(model.options()), []
    if has_sample(model):
        states = recent_sample(model).states
        each = (model.steps - model.unsampled_steps) / len(states)
        places.append((states, np.full(len(states), each), np.zeros(len(states))))
    if digest:
        places.append((digest.centers, digest.counts, digest.reaches))
    states, counts, reaches = map(np.concatenate, zip(*places, strict=True))
    cells, distances = geometry.nearest(states)
    farthest = np.zeros(len(geometry.centers))
    np.maximum.at(farthest, cells, (distances + reaches) * (counts > 0))
    return Digest(
        model.steps,
        geometry.centers,
        np.bincount(cells, counts, len(farthest)).astype(float),
        farthest,
        digest.radius if digest and _is_current(model, digest) else _seen_and_radius(model)[1],
        _errors(model, digest, validated),
        relevance(model, digest),
    )


def _is_current(model: native.KernelLstd, digest: Digest) -> bool:
    return model.steps - model.unsampled_steps <= (STALE_GROWTH - 1) * digest.steps


def _errors(
    model: native.KernelLstd, digest: Digest | None, validated: Sequence[float] | None
) -> tuple[float, float, float]:
    if digest and _is_current(model, digest):
        return digest.errors
    options, sample = model.options(), recent_sample(model)
    weights = beyond_weights(model, sample)[:, None]
    shares = coefficient_geometry(options).basis.predict(weights, sample.states)[:, 0]
    beyond = float(np.clip(np.average(shares, weights=sample.weight), 0, 1))
    # The search saw more rows than the sample holds, and whole trajectories.
    if validated and model.steps <= STALE_GROWTH * validated[0] and options.forgetting == 1:
        return validated[1], validated[2], beyond
    if len(sample) < 2 * FOLDS:
        return np.nan, np.nan, beyond
    return *cross_validate(options, as_observations(sample)[0]).errors(), beyond


def typical_states(model: native.KernelLstd, digest: Digest | None) -> Floats:
    """The sample's states, or centres in proportion to the states that were nearest to them."""
    if not (digest and _is_current(model, digest)):
        return recent_sample(model).states
    copies = np.ceil(4096 * digest.counts / digest.counts.sum()).astype(np.int64)
    return np.repeat(digest.centers, copies, axis=0)


def coverage(model: native.KernelLstd, digest: Digest | None, states: Floats) -> Floats:
    """`2^-(d / r)^2` at a distance `d` from the data, where 99% of new data are within `r / 2`."""
    options = model.options()
    geometry, distances = Geometry.of(options), np.full(len(states), np.inf)
    if digest is None or has_sample(model):
        seen, radius = _seen_and_radius(model)
        distances = replace(geometry, centers=seen).distances(states)
    if digest:
        is_used = digest.counts > 0
        cells, gaps = replace(geometry, centers=digest.centers[is_used]).nearest(states)
        distances = np.clip(gaps - digest.reaches[is_used][cells], 0, distances)
        radius = digest.radius if _is_current(model, digest) else radius
    if options.admission != native.Admission.never:  # then the centres too are states that it saw
        distances = np.minimum(distances, geometry.distances(states))
    encoded = replace(Preparation.of(options.kernel), warp=None).apply(states)
    # The kernel ignores constant columns, among them those that mark an unseen category.
    for column in np.flatnonzero(options.kernel.warp[:, 1] < 0):
        distances[~np.isclose(encoded[:, column], options.kernel.warp[column, 0], 1e-9, 0)] = np.inf
    return closeness(distances, radius)


def _seen_and_radius(model: native.KernelLstd) -> tuple[Floats, float]:
    options = model.options()
    problem = Problem(recent_sample(model), options.gamma)
    seen = problem.data.states[:: 1 + len(problem.data) // 9000]
    split = len(seen) * problem.folds[0].stop // len(problem.data)
    return seen, radius_of(options.kernel, seen, split)


def relevance(model: native.KernelLstd, digest: Digest | None) -> Floats:
    """The mean squared change in value as each column moves, for each unit of its spread."""
    if digest and _is_current(model, digest):
        return digest.relevance.copy()
    states = recent_sample(model).states
    kinds = kinds_of(model.kernel().encoding)
    labelled = kinds.categorical
    is_empty = states == native.EMPTY
    spreads = np.ma.array(states, mask=is_empty).std(axis=0).filled(0)
    stride = 1 + len(states) // 1000
    states, is_empty = states[::stride], is_empty[::stride]
    values, changes = model.predict(states, 1), np.zeros(len(spreads))
    others = np.random.default_rng(0).permutation(len(states))
    kept = model.kernel().kept
    for column in sorted(
        {*kinds.gaps, *kept} & {*range(len(spreads))} if kept else range(len(spreads))
    ):
        move = 0.05 * spreads * (np.arange(len(spreads)) == column)
        if column not in labelled:
            gaps = model.predict(states + move, 1) - model.predict(states - move, 1)
            changes[column] = np.mean((gaps / 0.1) ** 2)
        # A label, or whether a cell is empty, cannot move a little, so it is swapped with another.
        swapped = (is_empty[:, column] != is_empty[others, column]) | (column in labelled)
        if swapped.any():
            mixed = states.copy()
            mixed[swapped, column] = states[others[swapped], column]
            changes[column] += np.mean((model.predict(mixed, 1) - values) ** 2) / 2
    return changes / changes.sum() if changes.any() else np.full(len(changes), 1 / len(changes))
