"""Standardised coordinates, in which the search is blind to the states' units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .._data.logs import replaced
from .._data.transitions import Transitions


def distinct_rows(states: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row where each distinct state first appears, and each row's index into those."""
    as_bytes = np.ascontiguousarray(states + 0.0).view(f"V{8 * states.shape[1]}")[:, 0]
    _, first_rows, labels = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return first_rows[order], np.argsort(order)[labels]


@dataclass(frozen=True)
class Scaling:
    """`(states[:, kept] - mean[kept]) / spread[kept]`."""

    mean: Floats
    spread: Floats
    kept: NDArray[np.intp]

    @classmethod
    def identity(cls, columns: int) -> "Scaling":
        return cls(np.zeros(columns), np.ones(columns), np.arange(columns))

    @classmethod
    def of(cls, states: Floats) -> "Scaling":
        """Drops constant columns and affine copies of earlier ones, so that they change nothing."""
        mean, spread = states.mean(axis=0), states.std(axis=0)
        varies = np.ptp(states, axis=0) > 1e-14 * np.abs(mean) + 1e-60
        spread = np.where(varies, spread, np.maximum(np.abs(mean), 1.0))
        standard = (states[:, varies] - mean[varies]) / spread[varies]
        # A few wild readings would otherwise squash the rest of their column to a point.
        tamed = np.clip(standard, *np.quantile(standard, [0.002, 0.998], axis=0)).std(axis=0)
        spread[varies] *= np.where(tamed > 1e-12, tamed, 1.0)
        correlations = np.abs(standard.T @ standard) / len(states)
        is_copy = np.triu(correlations > 1 - 1e-10, 1).any(axis=0)
        kept = np.flatnonzero(varies)[~is_copy]
        return cls(mean, spread, kept if len(kept) else np.arange(len(mean)))

    def apply(self, states: Floats) -> Floats:
        kept = self.kept
        standard = (states[:, kept] - self.mean[kept]) / self.spread[kept]
        return np.ascontiguousarray(np.clip(standard, -1e40, 1e40))

    def apply_to_log(self, data: Transitions) -> Transitions:
        """Also brings each signal's rewards into [-1, 1]."""
        largest = np.abs(data.rewards).max(axis=0)
        return replaced(
            data,
            states=self.apply(data.states),
            rewards=data.rewards / np.where(largest > 0, largest, 1.0),
            next_states=self.apply(data.next_states),
            columns=None,
        )

    def restore(self, points: Floats) -> Floats:
        """States in their own units, with dropped columns at their means."""
        states = np.tile(self.mean, (len(points), 1))
        states[:, self.kept] += points * self.spread[self.kept]
        return states

    def restore_bandwidth(self, bandwidth: Floats) -> Floats:
        """In the states' own units, and so wide along dropped columns as to ignore them."""
        if bandwidth.ndim == 1:
            full = np.full(len(self.mean), 1e9)
            full[self.kept] = bandwidth
            return full * self.spread
        full = 1e9 * np.eye(len(self.mean))
        full[np.ix_(self.kept, self.kept)] = bandwidth
        return self.spread[:, None] * full
