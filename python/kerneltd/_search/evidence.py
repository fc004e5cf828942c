"""Choosing the prior of action values by how likely it makes their one-step targets."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.linalg import solve_triangular

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._data.weights import observation_weight, weights_of
from .._lstd.action_problem import action_basis
from .fixed import FixedSettings
from .options import DEFAULT
from .record import Settings

#: Actions are taken to be more alike unless the likelihood is against it by this, in logarithms.
PARSIMONY = 3.0


def likeliest_prior(
    data: Transitions, targets: Floats, actions: int, settings: Settings, fixed: FixedSettings
) -> Settings:
    """The `l2` and `sharing` of greatest marginal likelihood, in a regression of the `targets`.

    Returns are too noisy to show what one action changes, and a policy rests on just that. Exact
    targets would ask for no ridge, and greedy steps would then chase extrapolation, so `l2` stays
    at least that of a model with no validation.
    """
    unit, weights, geometry = observation_weight(data), weights_of(data), settings.geometry
    targets = targets - np.average(targets, weights=weights)
    task, basis = replaced(data, rewards=targets), action_basis(geometry, actions, 0.0)
    covariance, sums = np.hsplit(
        native.ActionStatistics(basis, task, 0, False, fixed.n_jobs).sums(), [-1]
    )
    total = weights @ targets**2
    # Both determinants must see the same jitter, or rounding would decide between priors.
    jitter = (1e-6 + 1e-9 * np.abs(covariance).max() / unit) * np.eye(basis.size)

    @cache
    def prior(sharing: float) -> tuple[Floats, float]:
        penalty = action_basis(geometry, actions, sharing).penalty() + jitter
        proper = penalty.copy()
        proper[:actions, :actions] += 1  # for the intercepts' mean, which is free
        return penalty, np.log(np.diag(np.linalg.cholesky(proper))).sum()

    @cache
    def loss(l2: float, sharing: float) -> float:
        penalty, size = prior(sharing)
        factor = np.linalg.cholesky(covariance + l2 * penalty)
        explained = np.sum(solve_triangular(factor, sums, lower=True, check_finite=False) ** 2)
        misfit = weights.sum() / unit / 2 * np.log(max(total - explained, 1e-12 * total) + 1e-300)
        return misfit + np.log(np.diag(factor)).sum() - size - (len(sums) - 1) / 2 * np.log(l2)

    least = DEFAULT.untested_l2
    l2s = [unit * l2 for l2 in DEFAULT.l2s if l2 >= least]
    if fixed.l2 is not None:
        l2s = [max(fixed.l2, unit * least)]
    sharings = DEFAULT.sharings if fixed.sharing is None else [fixed.sharing]
    here = 0, 0
    while True:  # downhill from the weakest prior
        i, j = here
        near = [
            (a, b)
            for a, b in ((i, j), (i + 1, j), (i, j + 1))
            if a < len(l2s) and b < len(sharings)
        ]
        here = min(
            near, key=lambda place: loss(l2s[place[0]], sharings[place[1]]) - PARSIMONY * place[1]
        )
        if here == (i, j):
            return replace(
                settings, l2=l2s[i] if fixed.l2 is None else fixed.l2, sharing=sharings[j]
            )
