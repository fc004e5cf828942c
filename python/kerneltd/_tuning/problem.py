"""A log in folds, with the LSTD systems and returns that the search needs from it."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._logs import replaced
from .._native import native
from ..transitions import Transitions
from .geometry import Geometry
from .scaling import Floats

FOLDS = 4


def pieces(data: Transitions, longest: int) -> NDArray[np.int64]:
    """A label for each row's trajectory, with long trajectories cut up."""
    episodes = data.episodes()
    order = np.argsort(episodes, kind="stable")
    ages = np.arange(len(data)) - np.searchsorted(episodes[order], episodes[order])
    labels = np.empty(len(data), dtype=np.int64)
    labels[order] = np.cumsum(ages % max(1, longest) == 0) - 1
    return labels


class StateValues:
    """The problem of evaluating the policy that made the log. Its rows are ordered by fold."""

    #: Copies of the features `[1; k(s)]` in one model.
    copies = 1
    #: The share of `l2` that steadies the correction in `Trial.targets`.
    correction_ridge = 0.3

    def __init__(self, data: Transitions, gamma: float) -> None:
        # Trajectories are dealt out in turn, so that every fold spans the whole log.
        labels = pieces(data, len(data) // (2 * FOLDS))
        self.order = np.lexsort((labels, labels % FOLDS))
        self.folds = [slice(*ends) for ends in pairwise([0, *np.bincount(labels % FOLDS).cumsum()])]
        is_piece_end = np.diff(labels[self.order], append=-1) != 0
        data = data[self.order]
        self.data = replaced(data, truncated=data.truncated | is_piece_end, stream=None)
        self.gamma = gamma
        self.successors = self.data.successors()
        #: The chance that the evaluated policy acts as each row's successor did.
        self.agreement = np.ones(len(data))

    @property
    def takes_traces(self) -> bool:
        return bool((self.successors >= 0).mean() > 0.2)

    def sums(self, geometry: Geometry, trace_decay: float, fold: slice) -> Floats:
        """`[A b]` of one fold."""
        return native.td_sums(
            geometry.kernel, geometry.centers, self.data[fold], self.gamma, trace_decay
        )

    def penalty(self, geometry: Geometry, ridge: str) -> Floats:
        return geometry.penalty(ridge)

    def values(self, geometry: Geometry, weights: Floats, fold: slice) -> Floats:
        """What each column of `weights` predicts for the return of each row."""
        return self._taken(self._table(geometry, weights, self.data.states[fold]), fold)

    def values_and_next(
        self, geometry: Geometry, weights: Floats, fold: slice
    ) -> tuple[Floats, Floats]:
        now = self._table(geometry, weights, self.data.states[fold])
        successors = self.successors[fold]
        after, is_last = now[np.maximum(successors - fold.start, 0)], successors < 0
        after[is_last] = self._table(geometry, weights, self.data.next_states[fold][is_last])
        return self._taken(now, fold), self._expected(after, fold)

    def shortfalls(self, values: Floats, next_values: Floats, trace_decay: float) -> Floats:
        """Each row's λ-return less its value."""
        return shortfalls(
            self.data,
            self.gamma,
            values,
            next_values,
            trace_decay * self.agreement,
            self.successors,
        )

    def regression(self, geometry: Geometry, weights: Floats) -> tuple[Floats, Floats]:
        """Targets that a function of the state should fit, and how far off `weights` are."""
        values, next_values = self.values_and_next(geometry, weights, slice(0, None))
        gaps = self.shortfalls(values, next_values, 0.9)
        return values + gaps, gaps

    def _table(self, geometry: Geometry, weights: Floats, states: Floats) -> Floats:
        """All that `weights` say of each state, for `_taken` and `_expected` to pick from."""
        return geometry.values(weights, states)

    def _taken(self, table: Floats, fold: slice) -> Floats:
        return table

    def _expected(self, table: Floats, fold: slice) -> Floats:
        return table


def shortfalls(
    data: Transitions,
    gamma: float,
    values: Floats,
    next_values: Floats,
    trace_decay: Any,
    successors: NDArray[np.int64],
) -> Floats:
    """λ-returns less `values`, all `(n, k)`. `trace_decay` is a number or one for each row."""
    bootstraps = gamma * ~data.terminated[:, None] * next_values
    errors = data.rewards.reshape(len(data), -1) + bootstraps - values
    return native.sum_ahead(errors, successors, np.full(len(data), gamma) * trace_decay)
