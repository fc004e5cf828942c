"""Chooses SparseLSTD's penalty, method and refit on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Integers
from .._base.native import native
from .._data.logs import signal_count
from .._data.sampling import sample_rows
from .._data.transitions import Transitions
from .._data.weights import normalised
from .._lstd.problem import FOLDS, Problem, fold_pieces
from .sparse_scoring import relative_losses

METHODS = ("fixed_point", "nested")
#: Each l1 as a fraction of the largest useful one: eight a decade.
GRID = np.geomspace(1, 1e-7, 57)
#: Paths first run to this many features, and then further only while that pays.
FIRST_BUDGET = 32


@dataclass(frozen=True)
class SparseSettings:
    """What the user has fixed, and what there is to choose from."""

    gamma: float
    l2: float = 0.0
    standardize: bool = True
    fit_intercept: bool = True
    l1: Sequence[float] | None = None  # one a signal
    methods: Sequence[str] = METHODS
    refits: Sequence[bool] = (False, True)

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
class Candidate:
    l1: float
    method: str
    refit: bool
    coefficients: NDArray[np.float64]  # folds x (1 + features)

    @property
    def support(self) -> int:
        return int(np.count_nonzero(self.coefficients[:, 1:], axis=1).max())


def learner_options(data: Transitions, settings: SparseSettings) -> native.SparseOptions:
    l1, method, refit = _choose(data, settings) or _untested_choice(data, settings)
    return native.SparseOptions(
        **{
            name: getattr(settings, name)
            for name in ("gamma", "l2", "standardize", "fit_intercept")
        },
        columns=data.shape[1],
        signals=signal_count(data),
        signal_l1=l1,
        method=getattr(native.SparseMethod, method),
        refit=refit,
    )


def _choose(data: Transitions, settings: SparseSettings) -> tuple[list[float], str, bool] | None:
    """Each signal's best l1, and the best method and refit, which all signals share."""
    (rows, features), methods = data.shape, settings.methods
    if rows <= FOLDS or (settings.l1 is not None and len(methods) == len(settings.refits) == 1):
        return None
    if len(methods) > 1 and 2 * features > rows:
        methods = ["fixed_point"]  # the projection nears the identity, which biases "nested"
    labels, scored = fold_pieces(data), sample_rows(data)
    problem = Problem(normalised(data[scored]), settings.gamma, labels[scored])
    training = _training_sums(data, settings, labels)
    paths = {method: [settings.path(sums, method) for sums in training] for method in methods}
    results = [_search_signal(paths, problem, settings, s) for s in range(signal_count(data))]
    shared = [kind for kind in results[0] if all(kind in result for result in results)]
    if not shared:
        return None
    kind = min(shared, key=lambda kind: round(sum(result[kind][0] for result in results), 8))
    return [result[kind][1] for result in results], *kind


def _untested_choice(data: Transitions, settings: SparseSettings) -> tuple[list[float], str, bool]:
    """With no held-out evidence, an automatic l1 keeps no feature."""
    l1, method = settings.l1, settings.methods[0]
    if l1 is None:
        path = settings.path(settings.sums(data), method)
        l1 = [2 * path.largest_l1(signal) for signal in range(signal_count(data))]
    return list(l1), method, settings.refits[0]


def _training_sums(
    data: Transitions, settings: SparseSettings, labels: Integers
) -> list[native.SparseStatistics]:
    """For each fold, the sums of all the others. Each row is multiplied out once."""
    total = settings.sums(data[:1]).emptied()
    parts = [total.emptied() for _ in range(FOLDS)]
    for fold, part in enumerate(parts):
        part.add(data[labels % FOLDS == fold])
        total.merge(part)
    for part in parts:
        part.subtract_from(total)
    return parts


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
            self.pending: list[float] = list(top * GRID)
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
    problem: Problem,
    settings: SparseSettings,
    signal: int,
) -> dict[tuple[str, bool], tuple[float, float]]:
    """For each method and refit, its best relative loss and the l1 that gives it."""
    l1 = None if settings.l1 is None else settings.l1[signal]
    descents = [_Descent(method, folds, signal, l1) for method, folds in paths.items()]
    candidates: list[Candidate] = []
    budget = FIRST_BUDGET
    while True:
        for descent in descents:
            candidates += descent.advance(budget, settings.refits)
        if not candidates:
            return {}
        coefficients = np.array([candidate.coefficients for candidate in candidates])
        losses = relative_losses(problem, coefficients, signal, settings.fit_intercept)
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
