"""Chooses SparseLSTD's penalty, method and refit on held-out data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ._logs import signal_count
from ._native import native
from ._sparse_scoring import HeldOut
from .transitions import Transitions

FOLDS = 5
#: Each l1 as a fraction of the largest useful one: eight a decade.
GRID = np.geomspace(1, 1e-7, 57)
#: Paths first run to this many features, and then further only while that pays.
FIRST_BUDGET = 32


@dataclass(frozen=True)
class Problem:
    """The settings that are never searched for."""

    gamma: float
    l2: float
    standardize: bool
    fit_intercept: bool

    def sums(self, data: Transitions) -> native.SparseStatistics:
        sums = native.SparseStatistics(
            data.shape[1], signal_count(data), self.gamma, self.fit_intercept
        )
        sums.add(data)
        return sums

    def path(self, sums: native.SparseStatistics, method: str) -> native.SparsePath:
        return native.SparsePath(
            sums, getattr(native.SparseMethod, method), self.l2, self.standardize
        )


@dataclass(frozen=True)
class Choice:
    l1: list[float]  # one a signal
    method: str
    refit: bool


@dataclass(frozen=True)
class Candidate:
    l1: float
    method: str
    refit: bool
    coefficients: NDArray[np.float64]  # folds x (1 + features)

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.coefficients[:, 1:], axis=1).max())


def choose(
    data: Transitions,
    problem: Problem,
    l1: list[float] | None,
    methods: Sequence[str],
    refits: Sequence[bool],
) -> Choice:
    """The best of `methods` and `refits`, shared by all signals, and each signal's best l1."""
    rows, features = data.shape
    signals = range(signal_count(data))
    if len(methods) > 1 and 2 * features > rows:
        methods = ["fixed_point"]  # the projection nears the identity, which biases "nested"
    if rows < FOLDS:
        return _untested_choice(data, problem, l1, methods[0], refits[0])

    edges = np.linspace(0, rows, FOLDS + 1).astype(int)
    training = _training_sums(data, problem, edges)
    paths = {method: [problem.path(sums, method) for sums in training] for method in methods}
    held_out = HeldOut(data, edges, problem.gamma, problem.fit_intercept)
    results = [
        _search_signal(paths, held_out, signal, None if l1 is None else l1[signal], refits)
        for signal in signals
    ]
    shared = [kind for kind in results[0] if all(kind in result for result in results)]
    if not shared:
        return _untested_choice(data, problem, l1, methods[0], refits[0])
    kind = min(shared, key=lambda kind: round(sum(result[kind][0] for result in results), 8))
    return Choice([result[kind][1] for result in results], *kind)


def _untested_choice(
    data: Transitions, problem: Problem, l1: list[float] | None, method: str, refit: bool
) -> Choice:
    """With no held-out evidence, an automatic l1 keeps no feature."""
    if l1 is None:
        path = problem.path(problem.sums(data), method)
        l1 = [2 * path.largest_l1(signal) for signal in range(signal_count(data))]
    return Choice(l1, method, refit)


def _training_sums(
    data: Transitions, problem: Problem, edges: NDArray[np.int64]
) -> list[native.SparseStatistics]:
    """For each fold, the sums of all the others. Each row is multiplied out once."""
    part = problem.sums(data[: edges[1]])
    training = [part.emptied() for _ in range(FOLDS)]
    for fold in range(FOLDS):
        if fold > 0:
            part = part.emptied()
            part.add(data[edges[fold] : edges[fold + 1]])
        for sums in training[:fold] + training[fold + 1 :]:
            sums.merge(part)
    return training


class _Descent:
    """One method's paths on every fold, followed down in step."""

    # Chance correlations, which the penalty has to outweigh, grow as the root of the rows.
    _TRAINING_SHARE = np.sqrt(1 - 1 / FOLDS)

    def __init__(
        self, method: str, paths: list[native.SparsePath], signal: int, l1: float | None
    ) -> None:
        self._method, self._paths, self._signal = method, paths, signal
        if l1 is None:
            # The largest useful l1 grows with the rows, so this is above it for the whole log too.
            top = max(path.largest_l1(signal) for path in paths) * 1.01 * FOLDS / (FOLDS - 1)
            self.pending = list(top * GRID)
        else:
            self.pending = [l1]
        self._support = 0

    def advance(self, budget: int, refits: Sequence[bool]) -> list[Candidate]:
        """The next candidates, until one has more than `budget` features or the path ends."""
        found: list[Candidate] = []
        while self.pending and self._support <= budget:
            l1 = float(self.pending.pop(0))
            solutions = [
                path.solve(self._signal, l1 * self._TRAINING_SHARE, any(refits))
                for path in self._paths
            ]
            penalised, refitted, converged = map(np.array, zip(*solutions, strict=True))
            if not converged.all():
                self.pending = []
                break
            for refit in refits:
                found.append(Candidate(l1, self._method, refit, refitted if refit else penalised))
            self._support = found[-1].support
        return found


def _search_signal(
    paths: dict[str, list[native.SparsePath]],
    held_out: HeldOut,
    signal: int,
    l1: float | None,
    refits: Sequence[bool],
) -> dict[tuple[str, bool], tuple[float, float]]:
    """For each method and refit, its best relative loss and the l1 that gives it."""
    descents = [_Descent(method, folds, signal, l1) for method, folds in paths.items()]
    candidates: list[Candidate] = []
    budget = FIRST_BUDGET
    while True:
        for descent in descents:
            candidates += descent.advance(budget, refits)
        if not candidates:
            return {}
        losses = held_out.relative_losses(np.array([c.coefficients for c in candidates]), signal)
        is_far_past_best = 3 * candidates[int(losses.argmin())].support <= budget
        if is_far_past_best or not any(descent.pending for descent in descents):
            break
        budget *= 2

    best = {}
    for kind in dict.fromkeys((c.method, c.refit) for c in candidates):
        ours = [i for i, c in enumerate(candidates) if (c.method, c.refit) == kind]
        least = losses[ours].min()
        # Refits tie while the support holds. The middle of that range is the safest for all rows.
        tied = [i for i in ours if losses[i] <= least * (1 + 1e-8)]
        best[kind] = (float(least), candidates[tied[(len(tied) - 1) // 2]].l1)
    return best
