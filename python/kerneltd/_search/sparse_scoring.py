"""Estimates the value error of linear candidates from rows that they have not seen."""

import numpy as np

from .._base.arrays import Flags, Floats
from .._base.native import native
from .._lstd.problem import Problem
from .trial import Trial

TRACE_DECAY = 0.9
#: The leader gives the targets that choose the next leader, at most this many times.
ROUNDS = 4
#: For each row. It keeps the system regular, and is too small to shrink anything.
RIDGE = 1e-8


def relative_losses(problem: Problem, coefficients: Floats, signal: int, intercept: bool) -> Floats:
    """Mean squared errors over the least, for candidates x folds x (1 + features).

    One-step TD error favours flat value functions, and so do returns that bootstrap from a
    penalised model. These targets come from LSTD on the leader's features with no penalty.
    """
    used = np.flatnonzero(coefficients[:, :, 1:].any(axis=(0, 1)))
    used = used if len(used) else np.zeros(1, dtype=np.int64)
    coefficients = coefficients[:, :, np.r_[0, 1 + used]]
    problem = problem.with_columns(
        problem.inputs[:, used], problem.rewards[:, [signal]], problem.next_inputs[:, used]
    )
    basis = native.LinearBasis(len(used), True)
    by_fold = (
        problem.values_and_next(basis, coefficients[:, index].T, fold)
        for index, fold in enumerate(problem.folds)
    )
    values, next_values = map(np.vstack, zip(*by_fold, strict=True))
    losses = np.average(problem.td_errors(values, next_values) ** 2, 0, problem.data.weight)
    leaders: list[int] = []
    while len(leaders) < ROUNDS and (leader := int(losses.argmin())) not in leaders:
        leaders.append(leader)
        targets = _targets(problem, coefficients[leader, :, 1:] != 0, intercept)
        losses = np.average((values - targets) ** 2, 0, problem.data.weight)
    # The floor makes exact fits tie, whatever their rounding.
    losses += 1e-20 * np.mean(targets**2) + np.finfo(float).tiny
    return losses / losses.min()


def _targets(problem: Problem, supports: Flags, intercept: bool) -> Floats:
    """Each fold's targets come from the features that were chosen without it."""
    data, targets = problem.data, np.empty_like(problem.rewards)
    origin = data.states.mean(axis=0) * intercept
    spread = np.sqrt(np.mean((data.states - origin) ** 2, axis=0))
    for support in np.unique(supports, axis=0):
        columns = np.flatnonzero(support) if support.any() else [0]
        factors = (support / np.where(spread > 0, spread, np.inf))[columns]
        now, after = (
            (rows[:, columns] - origin[columns]) * factors
            for rows in (data.states, data.next_states)
        )
        scaled, basis = (
            problem.with_columns(now, problem.rewards, after),
            native.LinearBasis(len(columns), intercept),
        )
        found = Trial(scaled, basis, 0.0).targets(RIDGE * len(data), TRACE_DECAY)
        for fold, own in zip(problem.folds, supports, strict=True):
            if (own == support).all():
                targets[fold] = found[fold]
    return targets
