"""Cross-validation of geometries and penalties against targets that all candidates share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import native
from .geometry import Geometry, K
from .problem import StateValues
from .scaling import Floats

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Trial:
    """One geometry and λ. Its sums are kept by fold, so that an `l2` costs only solves."""

    def __init__(self, problem, geometry, trace_decay, ridge, fit_intercept, map_):
        self.problem, self.geometry, self.trace_decay = problem, geometry, trace_decay
        self._map = map_
        self._fit_intercept = fit_intercept
        self._penalty = problem.penalty(geometry, ridge)
        self._sums = list(
            map_(lambda fold: problem.sums(geometry, trace_decay, fold), problem.folds)
        )
        self._total = sum(self._sums)
        self._fold_weights = {}
        self._held_out = {}

    @__import__("functools").cached_property
    def floor(self):
        n = len(self._total)
        A = self._total[:, :n]
        S = A[1:, 1:] - np.outer(A[1:, 0], A[0, 1:]) / A[0, 0] if abs(A[0, 0]) > 1e-9 else A[1:, 1:]
        if not K("FLOOR", 0.0):
            return 0
        import scipy.linalg as sl

        return K("FLOOR", 0.0) * max(
            0,
            -sl.eigh(
                (S + S.T) / 2, self._penalty[1:, 1:], eigvals_only=True, subset_by_index=[0, 0]
            )[0],
        )

    def weights(self, l2):
        """The solution on all folds."""
        return self._solve(self._total, l2)

    def held_out(self, l2s):
        """For each `l2`, every row's value according to the other folds."""
        if new := [l2 for l2 in l2s if l2 not in self._held_out]:

            def run(index):
                rest = self._total - self._sums[index]
                weights = [self._solve(rest, l2) for l2 in new]
                return weights, self.problem.values(
                    self.geometry, np.hstack(weights), self.problem.folds[index]
                )

            weights, values = zip(*self._map(run, range(len(self._sums))), strict=True)
            self._fold_weights.update(zip(new, zip(*weights, strict=True), strict=True))
            self._held_out.update(zip(new, np.hsplit(np.vstack(values), len(new)), strict=True))
        return [self._held_out[l2] for l2 in l2s]

    def targets(self, l2):
        self.held_out([l2])
        problem, size = self.problem, len(self._total)
        now, after = [], []
        for fold, sums, weights in zip(
            problem.folds, self._sums, self._fold_weights[l2], strict=True
        ):
            residual = sums[:, size:] - sums[:, :size] @ weights
            share = len(problem.data) / (fold.stop - fold.start)
            if K("DEB", 0.3):
                weights = weights + share * self._solve(
                    np.hstack([self._total[:, :size], residual]),
                    max(l2 * K("DEB", 0.3), min(l2, self.floor)),
                )
            now.append(problem.values(self.geometry, weights, fold))
            after.append(problem.next_values(self.geometry, weights, fold))
        values = np.vstack(now)
        return values + problem.advantages(values, np.vstack(after), K("VLAM", 0.99))

    def _solve(self, sums, l2):
        size = len(sums)
        matrix, rhs = sums[:, :size] + l2 * self._penalty, sums[:, size:].copy()
        if not self._fit_intercept or abs(matrix[0, 0]) < 1e-9:
            matrix[0], matrix[:, 0], rhs[0] = 0, 0, 0
            matrix[0, 0] = 1
        return np.clip(np.nan_to_num(native.solve(matrix, rhs)), -1e100, 1e100)
