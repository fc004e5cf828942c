"""A policy's value from a kernel model, corrected by its TD errors where the policy would go."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._data.logs import replaced
from .._data.sampling import SAMPLE_ROWS
from .._data.weights import as_observations, observation_weight, weights_of
from .._lstd.action_log import ActionLog, basis_inputs
from .._lstd.action_system import ActionSystem
from .._lstd.returns import Trajectories
from .action_errors import ActionErrors
from .beyond import excursions
from .intervals import cluster_sums, clusters_of

#: With more amplification than this, rows are weighted by their visits, up to so many times.
EVEN_AMPLIFICATION, ROUNDS = 1.15, 2
#: A row's factor is its visits as a multiple of the mean, plus the first and at most the second.
LEAST_VISITS, MOST_VISITS = 0.1, 100.0
#: A ridge that suits single values shrinks the actions' effects, and those add up along the way.
MOST_RIDGE = 0.03
#: Errors grow faster than the amplification: extrapolation also hides them from the residuals.
EXTRAPOLATION_POWER = 3
#: The groups of centres in a jackknife of the approximation.
GROUPS = 8


class Choices(NamedTuple):
    """What the policy does."""

    #: At each next state. The system has the first, and the correction the mean over the others.
    draws: list[Floats]
    #: Inputs for the log's own start states.
    starts: Floats
    #: As `Behaviour.agreement` and `Support.lacks` give them.
    agreement: Floats
    lacking: Floats


def amplification(visits: Floats, weights: Floats) -> float:
    """`Σ |ratio| / |Σ ratio|` of the rows' occupancy ratios, which is 1 with no extrapolation."""
    return float((weights @ np.abs(visits) + 1e-300) / (abs(weights @ visits) + 1e-300))


class Focus(NamedTuple):
    system: ActionSystem
    #: What each row's weight was multiplied by.
    factors: Floats
    #: Each row's occupancy ratio.
    visits: Floats
    amplification: float

    @classmethod
    def of(cls, system: ActionSystem, factors: Floats, weights: Floats, starts: Floats) -> Focus:
        visits = factors * system.visits(starts)
        return cls(system, factors, visits, amplification(visits, weights))


def focused(system: ActionSystem, weights: Floats, starts: Floats) -> Focus:
    """Weights the rows as the policy would visit them, if the plain fit extrapolates.

    It then spends its features where the value is decided, and is nearly as stable as on-policy.
    """
    tried = [Focus.of(system, np.ones(len(weights)), weights, starts)]
    while len(tried) <= ROUNDS and (
        tried[-1].system.is_closed or tried[-1].amplification > EVEN_AMPLIFICATION
    ):
        visits = np.abs(tried[-1].visits)
        visits /= np.average(visits, weights=weights) + 1e-300
        factors = (LEAST_VISITS + np.minimum(visits, MOST_VISITS)) / (1 + LEAST_VISITS)
        tried.append(Focus.of(system.weighted(weights * factors), factors, weights, starts))
    # Closed ends are tied to the behaviour's returns, which would bias the value.
    return min(tried, key=lambda focus: (focus.system.is_closed, focus.amplification))


def kernel_errors(
    plain: ActionSystem, log: ActionLog, choices: Choices, approximates: bool
) -> tuple[ActionErrors, Floats]:
    """Also each row's Retrace return. A model `approximates` unless each state is a centre."""
    paths, basis = Trajectories(log.data, plain.gamma), plain.basis
    plain.l2 = min(plain.l2, MOST_RIDGE * observation_weight(log.data))
    system, factors, _, stretch = focused(plain, paths.weights, choices.starts)
    weights, counts = system.evaluate(), factors * paths.weights
    inputs = basis_inputs(log.data.states, log.taken, log.is_discrete)
    onward = (
        basis_inputs(log.data.next_states, own, log.is_discrete)
        for own in choices.draws[1:] or choices.draws
    )
    now = basis.predict(weights, inputs)
    after = np.mean([basis.predict(weights, own) for own in onward], axis=0)

    observed, rows = as_observations(log.data)
    paths.agreement = choices.agreement * (len(observed) == len(log.data))  # counts have no paths
    pulls = (factors / paths.weights)[:, None] * paths.pulls(now, after, 1)
    pulls = weights_of(observed)[:, None] * pulls[rows]
    sums = cluster_sums(basis, inputs[rows], pulls, clusters_of(observed))[0]
    followed, _ = log.inner(log.taken[paths.successors])
    traced = paths.agreement[:, None] * np.eye(basis.intercepts)[log.indices[paths.successors]]
    pulls = system.through_traces(sums, replaced(followed, weight=counts), traced)
    correction = pulls.sum(axis=1, keepdims=True)

    # What the rows leave open, the prior decides. Draws from it show how much that is.
    noise = np.average(paths.td_errors(now, after)[:, 0] ** 2, weights=counts)
    draws = system.prior_draws(pulls.shape[1])
    # Residuals are too small by the share of the rows that the fit could follow.
    freedom = basis.size - np.vdot(draws, system.regress(draws)) / pulls.shape[1]
    growth = 1 / np.clip(1 - freedom / len(observed), 0.1, 1)
    pulls += np.sqrt(noise * observation_weight(log.data) / pulls.shape[1]) * draws
    inflation = min(stretch, 10) ** EXTRAPOLATION_POWER
    pulls *= growth * inflation
    # Rows beyond those that sized the model shrink its noise, but not what extrapolation adds.
    lasting = (1 - inflation**-2) * max(0, len(observed) / SAMPLE_ROWS - 1)

    gaps = np.column_stack([choices.lacking, excursions(log.data)])
    rows, kinds = np.nonzero(gaps)
    amounts = (counts * paths.discounts)[rows] * gaps[rows, kinds]
    gaps = basis.sum_by_group(inputs[rows], amounts, kinds, gaps.shape[1])
    solved = system.solve(np.hstack([correction, gaps, pulls]))
    correction, exposures, exits, influences = np.hsplit(
        solved, [1, gaps.shape[1], 1 + gaps.shape[1]]
    )
    moves = system.moves_without_centers(weights, GROUPS) if approximates else None
    errors = ActionErrors(
        influences, exposures, exits, weights + correction, moves=moves, lasting=lasting
    )
    return errors, (now + paths.advantages(now, after, 1))[:, 0]
