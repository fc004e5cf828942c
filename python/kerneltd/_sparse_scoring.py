"""Estimates the value error of linear candidates from rows that they have not seen."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ._native import native
from .transitions import Transitions

Floats = NDArray[np.float64]

TRACE_DECAY = 0.9
ROUNDS = 4
#: A long fold is scored on evenly spaced runs of rows.
RUNS, RUN_ROWS = 16, 256


class HeldOut:
    """Scores every candidate against the same λ-returns.

    One-step TD error favours flat value functions, and so do returns that bootstrap from a
    penalised model. These bootstrap from an unpenalised estimate on the leader's features that
    takes its noise from the held-out fold, so they also work on shuffled rows.
    """

    def __init__(
        self, data: Transitions, edges: NDArray[np.int64], gamma: float, fit_intercept: bool
    ) -> None:
        folds = [_scored_rows(edges[i], edges[i + 1]) for i in range(len(edges) - 1)]
        rows = np.concatenate(folds)
        self._data = data if len(rows) == len(data) else data[rows]
        ends = np.cumsum([len(fold) for fold in folds])
        self._folds = [slice(end - len(fold), end) for fold, end in zip(folds, ends, strict=True)]
        self._discounts = gamma * ~self._data.terminated
        self._successors = self._data.successors()
        self._fit_intercept = fit_intercept

    def relative_losses(self, coefficients: Floats, signal: int) -> Floats:
        """Mean squared errors over the least, for candidates x folds x (1 + features)."""
        rewards = self._data.rewards.reshape(len(self._data), -1)[:, signal]
        values = self._predict(self._data.states, coefficients)
        next_values = self._predict(self._data.next_states, coefficients)
        losses = _mean_squares(rewards[:, None] + self._discounts[:, None] * next_values - values)
        leaders: list[int] = []
        while len(leaders) < ROUNDS and (leader := int(losses.argmin())) not in leaders:
            leaders.append(leader)
            returns = self._returns(rewards, self._bootstrap(rewards, coefficients[leader]))
            losses = _mean_squares(values - returns[:, None])
        # The floor makes exact fits tie, whatever their rounding.
        losses += 1e-20 * np.mean(returns**2) + np.finfo(float).tiny
        return losses / losses.min()

    def _predict(self, states: Floats, coefficients: Floats) -> Floats:
        """Rows x candidates, each row from the fit that left its fold out."""
        used = np.flatnonzero(coefficients[:, :, 1:].any(axis=(0, 1)))
        return np.vstack(
            [
                states[rows, used] @ coefficients[:, fold, 1 + used].T + coefficients[:, fold, 0]
                for fold, rows in enumerate(self._folds)
            ]
        )

    def _bootstrap(self, rewards: Floats, leader: Floats) -> Floats:
        """Discounted next values from each fold's jackknife pseudo-value of LSTD."""
        discounted = np.empty(len(rewards))
        for coefficients, rows in zip(leader, self._folds, strict=True):
            features, next_features = self._standardised(np.flatnonzero(coefficients[1:]))
            next_features *= self._discounts[:, None]
            differences = features - next_features
            a = features.T @ differences + 1e-8 * len(rewards) * np.eye(features.shape[1])
            weights = np.linalg.solve(a, features.T @ rewards)
            pull = features[rows].T @ (rewards[rows] - differences[rows] @ weights)
            weights += (len(self._folds) - 1) * np.linalg.solve(a, pull)
            discounted[rows] = next_features[rows] @ weights
        return discounted

    def _standardised(self, support: NDArray[np.intp]) -> tuple[Floats, Floats]:
        now, after = self._data.states[:, support], self._data.next_states[:, support]
        centre = now.mean(axis=0) if self._fit_intercept else 0.0
        scale = np.sqrt(np.mean((now - centre) ** 2, axis=0))
        scale[scale == 0] = np.inf
        constant = np.ones((len(now), int(self._fit_intercept)))
        return (
            np.hstack([constant, (now - centre) / scale]),
            np.hstack([constant, (after - centre) / scale]),
        )

    def _returns(self, rewards: Floats, discounted_next: Floats) -> Floats:
        """G = r + (1 - λ) gamma V' + λ gamma G', with λ = 0 where the trajectory stops."""
        decay = TRACE_DECAY * (self._successors >= 0)
        terms = rewards + (1 - decay) * discounted_next
        return native.sum_ahead(terms[:, None], self._successors, decay * self._discounts)[:, 0]


def _mean_squares(errors: Floats) -> Floats:
    return np.einsum("ij,ij->j", errors, errors) / len(errors)


def _scored_rows(begin: int, end: int) -> NDArray[np.int64]:
    if end - begin <= RUNS * RUN_ROWS:
        return np.arange(begin, end)
    starts = np.linspace(begin, end - RUN_ROWS, RUNS).astype(np.int64)
    return (starts[:, None] + np.arange(RUN_ROWS)).ravel()
