"""Cross-validating a learner's settings on the sample of transitions that it keeps."""

import numpy as np

from .._base.native import native
from .._data.logs import sample_of
from .._data.transitions import Transitions
from .._lstd.geometry import Geometry
from .._lstd.problem import Problem
from .._search.record import Validation
from .._search.trial import Trial

#: What was found on a log stands until it has grown by this factor.
STALE_GROWTH = 1.25


def recent_sample(model: native.KernelLstd) -> Transitions:
    """The sample, without what the model has all but forgotten."""
    sample, steps = sample_of(model)
    weights = model.options().forgetting ** (steps[-1] - steps)
    return sample[weights > 0.01]


def cross_validate(options: native.KernelOptions, data: Transitions) -> Validation:
    """`data` needs two rows for each fold, and each row must be an observation."""
    problem = Problem(data, options.gamma)
    if options.horizon:
        return _with_horizon(options, problem)
    trial = Trial(problem, Geometry.of(options).basis, options.trace_decay)
    if options.safeguard:
        trial.guard(problem.safeguard(options.trace_decay), options.l2)
    targets = trial.targets(options.l2)
    return Validation.of(problem, trial.held_out([options.l2])[0], targets)


def _with_horizon(options: native.KernelOptions, problem: Problem) -> Validation:
    """Each fold's values are those of a fit to the others. A fit to all completes its returns."""
    options.admission = native.Admission.never

    def fitted(data: Transitions) -> native.Predictor:
        model = native.KernelLstd(options)
        model.partial_fit(data)
        return model.predictor()

    data, rows = problem.data, np.arange(len(problem.data))
    values = [fitted(data[np.delete(rows, f)]).predict(data.states[f], 1) for f in problem.folds]
    targets = problem.horizon_returns(fitted(data), options.horizon)
    return Validation.of(problem, np.vstack(values), targets)
