"""Standardised coordinates, in which the search is blind to the states' units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._base.arrays import Floats
from .._data.distinct import distinct_rows
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._lstd.bandwidth import Rule, added_columns, prepared, warped


@dataclass(frozen=True)
class Scaling:
    """`((encoded and warped states - mean) / spread)[:, kept]`; see `WarpedBandwidth` for both."""

    mean: Floats
    spread: Floats
    kept: NDArray[np.intp]
    warp: Floats
    encoding: Sequence[Rule] = ()

    @classmethod
    def identity(cls, columns: int, bandwidth: Any) -> "Scaling":
        """Only what a given `bandwidth` carries."""
        warp, encoding = getattr(bandwidth, "warp", None), getattr(bandwidth, "encoding", ())
        columns += added_columns(encoding)
        warp = np.zeros((columns, 2)) if warp is None else warp
        return cls(np.zeros(columns), np.ones(columns), np.arange(columns), warp, encoding)

    @classmethod
    def of(
        cls, states: Floats, encoding: Sequence[Rule] = (), warp: Floats | None = None
    ) -> "Scaling":
        """Drops constant columns and affine copies of earlier ones, so that they change nothing."""
        own, states = states.shape[1], prepared(states, None, encoding)
        warp = np.zeros((states.shape[1], 2)) if warp is None else warp.copy()
        varies = np.ptp(states, axis=0) > 1e-14 * np.abs(states[0]) + 1e-60
        warp[~varies] = np.column_stack([states[0], np.full(len(warp), -1)])[~varies]
        states = prepared(states, warp, ())
        mean, spread = states.mean(axis=0), np.where(varies, states.std(axis=0), 1.0)
        standard = (states[:, varies] - mean[varies]) / spread[varies]
        # A few wild readings would otherwise squash the rest of their column to a point.
        tamed = np.clip(standard, *np.quantile(standard, [0.002, 0.998], axis=0)).std(axis=0)
        spread[varies] *= np.where(tamed > 1e-12, tamed, 1.0)
        spread[own:] = 1  # codes come scaled; standardising would set a rare level far apart
        correlations = np.abs(standard.T @ standard) / len(states)
        is_copy = np.triu(correlations > 1 - 1e-10, 1).any(axis=0)
        kept = np.flatnonzero(varies)[~is_copy]
        return cls(mean, spread, kept if len(kept) else np.arange(len(mean)), warp, encoding)

    def apply(self, states: Floats) -> Floats:
        kept = self.kept
        standard = (
            prepared(states, self.warp, self.encoding)[:, kept] - self.mean[kept]
        ) / self.spread[kept]
        return np.ascontiguousarray(np.clip(standard, -1e40, 1e40))

    def apply_to_log(self, data: Transitions) -> Transitions:
        """Also divides the rewards by `reward_units`."""
        return replaced(
            data,
            states=self.apply(data.states),
            rewards=data.rewards / reward_units(data),
            next_states=self.apply(data.next_states),
            columns=None,
            categorical=None,
        )

    def restore(self, points: Floats, states: Floats) -> Floats:
        """The rows of `states` that `apply` turns into `points`."""
        first_rows, labels = distinct_rows(np.vstack([self.apply(states), points]))
        return states[first_rows[labels[len(states) :]]]

    def restore_bandwidth(self, bandwidth: Floats) -> Floats:
        """In the states' own units, and so wide along dropped columns as to ignore them."""
        if bandwidth.ndim == 1:
            full = np.full(len(self.mean), 1e9)
            full[self.kept] = bandwidth
            return warped(full * self.spread, self.warp, self.encoding)
        full = 1e9 * np.eye(len(self.mean))
        full[np.ix_(self.kept, self.kept)] = bandwidth
        return warped(self.spread[:, None] * full, self.warp, self.encoding)


def reward_units(data: Transitions) -> Floats:
    """What brings each signal's rewards into [-1, 1]."""
    largest = np.abs(data.rewards).max(axis=0)
    return np.where(largest > 0, largest, 1.0)


def normalising_warp(states: Floats, least_misfit: float) -> Floats:
    """For each column that is far from normal, a warp that at least halves its misfit, if any.

    The misfit is 1 less the squared correlation with normal scores.
    """
    ranks = np.linspace(0, len(states) - 1, min(len(states), 1000)).astype(int)
    warp = np.zeros((states.shape[1], 2))
    for column, values in enumerate(np.sort(states, axis=0)[ranks].T):
        if values[0] == values[-1]:
            continue
        scores = ndtri(
            (np.searchsorted(values, values) + np.searchsorted(values, values, "right"))
            / (2 * len(values))
        )

        def misfit(x: Floats, scores: Floats = scores) -> float:
            return 1 - np.corrcoef((x - x[0]) / (x[-1] - x[0]), scores)[0, 1] ** 2

        if misfit(values) < least_misfit:
            continue
        # Logarithms from either end, or both tails drawn in beyond the bulk.
        low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
        choices = [(median, factor * (high - low)) for factor in (0.25, 1)]
        for ordered in (values, values[::-1]):
            gaps = np.abs(ordered[ordered != ordered[0]] - ordered[0])
            choices += [(ordered[0], gap) for gap in np.quantile(gaps, [0.01, 0.1, 0.5])]
        misfits = {c: misfit(np.arcsinh((values - c[0]) / c[1])) for c in choices if c[1] > 1e-90}
        if misfits and min(misfits.values()) < misfit(values) / 2:
            warp[column] = min(misfits, key=misfits.__getitem__)
    return warp
