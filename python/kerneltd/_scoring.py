"""Scoring against targets that depend on the held-out log alone."""

import weakref

import numpy as np
from sklearn.metrics import r2_score

from ._native import native
from ._tuning.problem import shortfalls
from ._tuning.scaling import Floats
from .kernel import KernelLSTD
from .transitions import Transitions

_RETURNS: weakref.WeakKeyDictionary[Transitions, dict[float, Floats]] = weakref.WeakKeyDictionary()


def score(values: Floats, data: Transitions, gamma: float) -> float:
    by_gamma = _RETURNS.setdefault(data, {})
    if gamma not in by_gamma:
        by_gamma[gamma] = completed_returns(data, gamma)
    returns, values = by_gamma[gamma], values.reshape(len(data), -1)
    if len(data) > 1 and (np.ptp(returns, axis=0) > 1e-9 * np.abs(returns).max(axis=0)).all():
        return float(r2_score(returns, values))
    # R² has no meaning for constant returns, so the error is set against their size.
    return float(1 - np.mean((values - returns) ** 2) / (np.mean(returns**2) or 1.0))


def completed_returns(data: Transitions, gamma: float) -> Floats:
    """Monte-Carlo returns, bootstrapped where a trajectory is cut from a fit to `data` itself."""
    successors = data.successors()
    is_cut = (successors < 0) & ~data.terminated
    zeros = np.zeros_like(data.rewards).reshape(len(data), -1)
    completions = zeros.copy()
    if is_cut.any() and gamma > 0:
        # The less the completions weigh in the returns, the smaller a model will do.
        weight = native.sum_ahead(
            np.where(is_cut, gamma, 0.0)[:, None], successors, np.full(len(data), gamma)
        )
        budget = 1024 if weight.mean() > 0.5 else 128
        reference = KernelLSTD(gamma, max_centers=budget).partial_fit(data)
        completions[is_cut] = reference.predict(data.next_states[is_cut]).reshape(is_cut.sum(), -1)
    return shortfalls(data, gamma, zeros, completions, 1.0, successors)
