"""Telling a good fit from a bad one, from the sample of transitions that a model keeps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced, sample_of
from .._data.transitions import Transitions
from .._data.weights import as_observations
from .._lstd.geometry import Geometry
from .._lstd.problem import FOLDS, Problem
from .._search.record import Attempts, Validation
from .._search.trial import Trial

#: The search's own validation stands until the log has grown by this factor.
STALE_GROWTH = 1.25


@dataclass(frozen=True, repr=False)
class Summary:
    """A report on a fitted `KernelLSTD`; print it.

    Attributes:
        transitions: How many the model has learned.
        held_out_error: The RMSE of held-out values against returns, whose own noise it includes.
            It is NaN with under eight transitions.
        constant_error: The same for the best constant. A good fit is well below it.
        beyond: The share of a typical state's discounted future that comes after it has left the
            range of the log's states. That part of the value is an assumption, not a measurement.
        safeguarded: Whether the safeguard is closing the log's open ends.
        condition: The condition number of the system that the weights solve.
        centers: The size of the dictionary.
        budget_reached: Whether the dictionary is at `max_centers`.
        searching: Whether this is a cold stream that will search again.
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
    kernel: str
    l2: float
    trace_decay: float
    search: Attempts

    def __repr__(self) -> str:
        lines = {
            "transitions": f"{self.transitions:,}" + " (still searching)" * self.searching,
            "settings": f"{self.kernel}, l2 {self.l2:.2g}, trace_decay {self.trace_decay:.2g}",
            "centres": f"{self.centers} (budget {'' if self.budget_reached else 'not '}reached)",
            "held-out error": f"{self.held_out_error:.4g}",
            "constant predictor": f"{self.constant_error:.4g}",
            "beyond the log": f"{self.beyond:.0%} of the value"
            + " (safeguarded)" * self.safeguarded,
            "condition number": f"{self.condition:.1e}",
        }
        return "\n".join(f"{name:20}{text}" for name, text in lines.items())


def summarise(
    model: native.KernelLstd, search: Attempts, validated: Sequence[float] | None
) -> Summary:
    """`validated` holds the steps at the latest search, and the errors that it found."""
    options, sample = model.options(), recent_sample(model)
    # The search saw more rows than the sample holds, and whole trajectories.
    is_current = (
        validated and model.steps <= STALE_GROWTH * validated[0] and options.forgetting == 1
    )
    held_out_error, constant_error = (
        validated[1:] if validated and is_current else _cross_validate(options, sample)
    )
    grows = options.admission != native.Admission.never
    return Summary(
        transitions=model.steps,
        held_out_error=float(held_out_error),
        constant_error=float(constant_error),
        beyond=_beyond(model, sample),
        safeguarded=model.safeguarded(),
        condition=model.condition(),
        centers=len(options.centers),
        budget_reached=grows and len(options.centers) >= options.max_centers,
        searching=bool(model.next_search),
        kernel=options.kernel.family,
        l2=options.l2,
        trace_decay=options.trace_decay,
        search=search,
    )


def _cross_validate(options: native.KernelOptions, sample: Transitions) -> tuple[float, float]:
    if len(sample) < 2 * FOLDS:
        return np.nan, np.nan
    problem = Problem(as_observations(sample)[0], options.gamma)
    trial = Trial(problem, Geometry.of(options).basis, options.trace_decay)
    if options.safeguard:
        trial.guard(problem.safeguard(options.trace_decay), options.l2)
    targets = trial.targets(options.l2)
    values = trial.held_out([options.l2])[0]
    return Validation(problem.inputs, values, targets, problem.weights).errors()


def _beyond(model: native.KernelLstd, sample: Transitions) -> float:
    """The mean value of a task that ends, and pays 1, on leaving the range of the log's states."""
    options, seen = model.options(), model.range()
    low, high = (
        (seen.low, seen.high) if options.safeguard else (sample.states.min(0), sample.states.max(0))
    )
    leaves = ((sample.next_states < low) | (sample.next_states > high)).any(axis=1)
    rewards = leaves * native.discounts(sample, options.gamma)
    basis = Geometry.of(options).basis
    if not rewards.any() or basis.size == 0:
        return 0.0
    task = replaced(sample, rewards=rewards, terminated=sample.terminated | leaves)
    matrix, rhs = np.hsplit(basis.sums(task, options.gamma, options.trace_decay), [-1])
    shares = basis.predict(basis.solve(matrix, basis.penalty(), options.l2, rhs), sample.states)
    return float(np.clip(np.average(shares[:, 0], weights=sample.weight), 0, 1))


def recent_sample(model: native.KernelLstd) -> Transitions:
    """The sample, without what the model has all but forgotten."""
    sample, steps = sample_of(model)
    weights = model.options().forgetting ** (steps[-1] - steps)
    return sample[weights > 0.01]


def coverage(model: native.KernelLstd, states: Floats) -> Floats:
    """`2^-(d / r)^2` at a distance `d` from the data, where 99% of new data are within `r / 2`."""
    options = model.options()
    problem = Problem(recent_sample(model), options.gamma)
    seen = problem.data.states[:: 1 + len(problem.data) // 9000]
    split = len(seen) * problem.folds[0].stop // len(problem.data)
    radius = 1e-6  # for states that repeat exactly
    if 0 < split < len(seen):
        gaps = native.nearest_distances(options.kernel, seen[split:], seen[:split])
        radius = max(radius, 2 * float(np.quantile(gaps, 0.99)))
    distances = native.nearest_distances(options.kernel, seen, states)
    if options.admission != native.Admission.never:  # then the centres too are states that it saw
        distances = np.minimum(distances, Geometry.of(options).distances(states))
    for column in np.flatnonzero(options.kernel.warp[:, 1] < 0):  # the kernel ignores constant ones
        distances[~np.isclose(states[:, column], options.kernel.warp[column, 0], 1e-9, 0)] = np.inf
    return np.exp2(-(np.minimum(distances / radius, 100) ** 2))


def relevance(model: native.KernelLstd) -> Floats:
    """The mean squared change in value as each column moves by a tenth of its spread."""
    states = recent_sample(model).states
    moves = 0.05 * states.std(axis=0)
    states = states[:: 1 + len(states) // 1000]
    changes = np.zeros(len(moves))
    for column, move in enumerate(np.diag(moves)):
        changes[column] = np.mean(
            (model.predict(states + move, 1) - model.predict(states - move, 1)) ** 2
        )
    return changes / changes.sum() if changes.any() else np.full(len(moves), 1 / len(moves))
