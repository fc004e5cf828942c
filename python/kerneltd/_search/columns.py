"""Finding the few columns of a wide log that bear on the value."""

import numpy as np

from .._base.arrays import Floats
from .._lstd.problem import Problem

BINS = 8
#: In a shorter log, chance would choose the columns.
LEAST_SCREENED_ROWS = 200
#: A column must explain this many times as much as a useless one typically loses.
LEAST_SCORE = 3.0
#: The most columns that one round adds, and the most whose interactions it looks for.
MOST_ADDED, MOST_PARTNERS = 16, 3


class Screen:
    """Scores each column alone, by how well the means of its bins predict a held-out target."""

    def __init__(self, problem: Problem) -> None:
        self._problem, rows = problem, len(problem.data.states)
        self._folds = np.repeat(
            np.arange(len(problem.folds)), [f.stop - f.start for f in problem.folds]
        )
        self._bins = np.empty((problem.data.states.shape[1], rows), np.uint8)
        for bins, column in zip(self._bins, problem.data.states.T, strict=True):
            edges = np.quantile(column[:: 1 + rows // 2000], np.arange(1, BINS) / BINS)
            bins[:] = np.searchsorted(edges, column) + BINS * self._folds

    def new_columns(self, errors: Floats, chosen: list[int]) -> list[int]:
        """Those that explain what a model of the `chosen` columns leaves: its TD `errors`."""
        problem = self._problem
        errors = (errors / (errors.std(axis=0) + 1e-300)).sum(axis=1, keepdims=True)
        targets = np.hstack([errors, problem.sum_ahead(errors, 0.9), problem.sum_ahead(errors)])
        targets -= targets.mean(axis=0)
        # A column that acts only with another shows in the errors' size, or times that one.
        partners = problem.data.states[:, chosen[:MOST_PARTNERS]]
        targets = np.hstack([targets, np.abs(targets[:, :2]), targets[:, 1:2] * partners])
        gains = self._gains((targets - targets.mean(axis=0)) * np.sqrt(problem.weights)[:, None])
        scores = (gains / (np.abs(np.quantile(gains, 0.25, axis=0)) + 1e-9)).max(axis=1)
        scores[chosen] = 0
        best = np.argsort(-scores, kind="stable")[:MOST_ADDED]
        return [int(column) for column in best if scores[column] > LEAST_SCORE]

    def _gains(self, targets: Floats) -> Floats:
        """`(columns, targets)`: the share of the squared error that each column saves."""
        size, gains = BINS * len(self._problem.folds), []
        by_target = np.ascontiguousarray(targets.T)
        for bins in self._bins:
            cells = bins.astype(np.intp)
            counts = np.bincount(cells, minlength=size).reshape(-1, BINS)
            sums = np.reshape(
                [np.bincount(cells, own, size) for own in by_target], (-1, *counts.shape)
            )
            means = (sums.sum(axis=1, keepdims=True) - sums) / (1 + counts.sum(axis=0) - counts)
            gains.append(np.sum(2 * means * sums - counts * means**2, axis=(1, 2)))
        return np.array(gains) / (np.sum(targets**2, axis=0) + 1e-300)
