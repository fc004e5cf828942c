"""Scoring against targets that depend on the held-out log alone."""

import weakref

import numpy as np
from sklearn.metrics import r2_score

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._lstd.returns import Trajectories
from .._search import kernel, sparse
from .._search.fixed import FixedSettings

_RETURNS: weakref.WeakKeyDictionary[Transitions, dict[float, Floats]] = weakref.WeakKeyDictionary()


def score(values: Floats, data: Transitions, gamma: float) -> float:
    by_gamma = _RETURNS.setdefault(data, {})
    if gamma not in by_gamma:
        by_gamma[gamma] = completed_returns(data, gamma)
    returns, values = by_gamma[gamma], values.reshape(len(data), -1)
    if len(data) > 1 and (np.ptp(returns, axis=0) > 1e-9 * np.abs(returns).max(axis=0)).all():
        return float(r2_score(returns, values, sample_weight=data.weight))
    # R² has no meaning for constant returns, so the error is set against their size.
    return float(1 - np.mean((values - returns) ** 2) / (np.mean(returns**2) or 1.0))


def completed_returns(data: Transitions, gamma: float) -> Floats:
    """Monte-Carlo returns, completed where a trajectory is cut by models of `data` itself.

    A sparse linear model finds a few useful columns among many, where a kernel finds nothing. A
    kernel model then fits the TD errors that are left.
    """
    paths = Trajectories(data, gamma)
    cut_discounts = (paths.discounts * (paths.successors < 0))[:, None]
    if not cut_discounts.any():
        return paths.sum_ahead(paths.rewards)
    linear = native.SparseLstd(sparse.learner_options(data, sparse.SparseSettings(gamma)))
    linear.partial_fit(data)
    completions = linear.predict(data.next_states, 1)
    rest = replaced(data, rewards=paths.td_errors(linear.predict(data.states, 1), completions))
    # The less the completions weigh in the returns, the smaller a model will do.
    budget = 1024 if paths.sum_ahead(cut_discounts).mean() > 0.5 else 128
    curved = native.KernelLstd(
        kernel.learner_options(rest, FixedSettings(gamma, max_centers=budget))[0]
    )
    curved.partial_fit(rest)
    completions += curved.predict(data.next_states, 1)
    return paths.sum_ahead(paths.rewards + cut_discounts * completions)
