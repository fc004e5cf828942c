"""Scoring against targets that depend on the held-out log alone."""

import weakref
from typing import Any

import numpy as np
from sklearn.metrics import r2_score

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._lstd.bandwidth import Preparation
from .._lstd.returns import Trajectories
from .._search import kernel, sparse
from .._search.fixed import FixedSettings

_RETURNS: weakref.WeakKeyDictionary[Transitions, dict[Any, Floats]] = weakref.WeakKeyDictionary()


def score(values: Floats, data: Transitions, gamma: float, horizon: int | None = None) -> float:
    known = _RETURNS.setdefault(data, {})
    if (gamma, horizon) not in known:
        plain = _encoded(data, FixedSettings(gamma, horizon))
        known[gamma, horizon] = (
            _horizon_returns(plain, gamma, horizon) if horizon else completed_returns(plain, gamma)
        )
    return explained(values, known[gamma, horizon], data)


def explained(values: Floats, returns: Floats, data: Transitions) -> float:
    """R² over the rows of `data`."""
    returns, values = returns.reshape(len(data), -1), values.reshape(len(data), -1)
    if len(data) > 1 and (np.ptp(returns, axis=0) > 1e-9 * np.abs(returns).max(axis=0)).all():
        return float(r2_score(returns, values, sample_weight=data.weight))
    # R² has no meaning for constant returns, so the error is set against their size.
    return float(1 - np.mean((values - returns) ** 2) / (np.mean(returns**2) or 1.0))


def _encoded(data: Transitions, fixed: FixedSettings) -> Transitions:
    if not (encoding := fixed.encoding_log(data).encoding):
        return data
    now, after = map(Preparation(encoding).apply, (data.states, data.next_states))
    return replaced(data, states=now, next_states=after, columns=None, categorical=None)


def _horizon_returns(data: Transitions, gamma: float, horizon: int) -> Floats:
    paths = Trajectories(data, gamma)
    if not paths.discounts[paths.successors < 0].any():
        return paths.horizon_returns(None, horizon)
    model = native.KernelLstd(kernel.learner_options(data, FixedSettings(gamma, horizon))[0])
    model.partial_fit(data)
    return paths.horizon_returns(model.predictor(), horizon)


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
