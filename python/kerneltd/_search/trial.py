"""Cross-validation of one basis at any ridge."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._lstd.problem import ALL, Problem
from .._lstd.safeguard import Safeguard

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class Trial:
    """The sums are kept by fold, so that a fold or an `l2` costs only a solve."""

    def __init__(
        self, problem: Problem, basis: native.Basis, trace_decay: float, map_: Map = map
    ) -> None:
        self.problem, self.basis, self.trace_decay, self._map = problem, basis, trace_decay, map_
        self._sums = list(map_(lambda fold: problem.sums(basis, trace_decay, fold), problem.folds))
        self._total = sum(self._sums[1:], self._sums[0])
        self._size, self._penalty = basis.size, basis.penalty()
        self._fold_weights: dict[float, Sequence[Floats]] = {}
        self._held_out: dict[float, Floats] = {}
        self._bounds = native.Extent(0)

    def guard(self, safeguard: Safeguard, l2: float, always: bool = False) -> native.Reliance:
        """Adds the safeguard's prior if the fit is unsafe. Call this before anything is solved."""
        matrix = self._total[:, : self._size]
        reliance, prior = safeguard.review(self.basis, matrix, self._penalty, l2)
        if always or reliance.is_unsafe:
            self._total, self._bounds = self._total + prior(), safeguard.bounds
        return reliance

    def weights(self, l2: float) -> Floats:
        """The solution on all folds."""
        return self._solve(self._total, self._total[:, self._size :], l2)

    def degrees_of_freedom(self, l2: float) -> float:
        """The trace of `(A + ridge)^-1 A`."""
        return float(np.trace(self._solve(self._total, self._total[:, : self._size], l2)))

    def held_out(self, l2s: Sequence[float]) -> list[Floats]:
        """For each `l2`, every row's value according to the other folds."""
        new = [l2 for l2 in l2s if l2 not in self._held_out]

        def leave_out(index: int) -> tuple[list[Floats], Floats]:
            rest, fold = self._total - self._sums[index], self.problem.folds[index]
            weights = [self._solve(rest, rest[:, self._size :], l2) for l2 in new]
            return weights, self.basis.predict(np.hstack(weights), self.problem.inputs[fold])

        if new:
            weights, values = zip(*self._map(leave_out, range(len(self._sums))), strict=True)
            self._fold_weights.update(zip(new, zip(*weights, strict=True), strict=True))
            by_l2 = map(self._bounds.clamp, np.hsplit(np.vstack(values), len(new)))
            self._held_out.update(zip(new, by_l2, strict=True))
        return [self._held_out[l2] for l2 in l2s]

    def fold_weights(self, l2: float) -> Sequence[Floats]:
        """For each fold, the solution on the others."""
        self.held_out([l2])
        return self._fold_weights[l2]

    def loss(self, l2: float, targets: Floats, rows: slice = ALL) -> float:
        return self.problem.loss(self.held_out([l2])[0], targets, rows)

    def targets(self, l2: float, trace_decay: float = 1.0) -> Floats:
        """Each row's λ-return, completed by what its own fold implies.

        Completing with the held-out values would reward every candidate for sharing their errors.
        So the fold's TD errors are first carried through the system, which cancels those errors
        and leaves only noise that is the fold's own.
        """
        problem, size, weights = self.problem, self._size, self.fold_weights(l2)
        residuals = [
            (sums[:, size:] - sums[:, :size] @ held) * len(problem.data) / (fold.stop - fold.start)
            for fold, sums, held in zip(problem.folds, self._sums, weights, strict=True)
        ]
        corrections = np.hsplit(
            self._solve(self._total, np.hstack(residuals), problem.correction_ridge * l2),
            len(weights),
        )

        def evaluate(index: int) -> tuple[Floats, Floats]:
            corrected = weights[index] + corrections[index]
            return problem.values_and_next(self.basis, corrected, problem.folds[index])

        now, after = map(np.vstack, zip(*self._map(evaluate, range(len(weights))), strict=True))
        now, after = self._bounds.clamp(now), self._bounds.clamp(after)
        return now + problem.advantages(now, after, trace_decay)

    def _solve(self, sums: Floats, rhs: Floats, l2: float) -> Floats:
        return self.basis.solve(sums[:, : self._size], self._penalty, l2, rhs)
