"""Standardised coordinates, in which the search is blind to the states' units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from .._base.arrays import Floats
from .._data.distinct import distinct_rows
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._lstd.bandwidth import Preparation

#: Among more columns than this, copies are not looked for, as that compares every pair.
MOST_COMPARED = 512


@dataclass(frozen=True)
class Scaling:
    """`((prepared states - mean) / spread)[:, kept]`"""

    preparation: Preparation
    mean: Floats
    spread: Floats
    kept: NDArray[np.intp]

    @classmethod
    def identity(cls, columns: int, preparation: Preparation) -> Scaling:
        width = preparation.width(columns)
        return cls(preparation, np.zeros(width), np.ones(width), np.arange(width))

    @classmethod
    def of(cls, states: Floats, preparation: Preparation, least_misfit: float = np.inf) -> Scaling:
        """Drops constant columns and affine copies of earlier ones, so that they change nothing.

        Columns that are further from normal than `least_misfit` get a `normalising_warp`.
        """
        is_code = (
            np.array(preparation.kept or range(preparation.width(states.shape[1])))
            >= states.shape[1]
        )
        states = preparation.apply(states)
        warp = np.zeros((states.shape[1], 2))
        if least_misfit < np.inf:
            warp[~is_code] = normalising_warp(states[:, ~is_code], least_misfit)
        varies = np.ptp(states, axis=0) > 1e-14 * np.abs(states[0]) + 1e-60
        warp[~varies] = np.column_stack([states[0], np.full(len(warp), -1)])[~varies]
        states = Preparation(warp=warp).apply(states)
        mean, spread = states.mean(axis=0), np.where(varies, states.std(axis=0), 1.0)
        standard = (states[:, varies] - mean[varies]) / spread[varies]
        # A few wild readings would otherwise squash the rest of their column to a point.
        tamed = np.clip(standard, *np.quantile(standard, [0.002, 0.998], axis=0)).std(axis=0)
        spread[varies] *= np.where(tamed > 1e-12, tamed, 1.0)
        spread[is_code] = 1  # codes come scaled; standardising would set a rare level far apart
        kept = np.flatnonzero(varies)
        if len(kept) <= MOST_COMPARED:
            correlations = np.abs(standard.T @ standard) / len(states)
            kept = kept[~np.triu(correlations > 1 - 1e-10, 1).any(axis=0)]
        kept = kept if len(kept) else np.arange(len(mean))
        return cls(replace(preparation, warp=warp), mean, spread, kept)

    @property
    def draws_in_tails(self) -> bool:
        warp = self.preparation.warp
        return warp is not None and bool((warp[:, 1] > 0).any())

    def apply(self, states: Floats) -> Floats:
        standard = self.preparation.apply(states).take(self.kept, axis=1)
        standard -= self.mean[self.kept]
        standard /= self.spread[self.kept]
        return np.clip(standard, -1e40, 1e40, out=standard)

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

    def restore_bandwidth(self, bandwidth: Any) -> Floats:
        """In the states' own units, and so wide along dropped columns as to ignore them."""
        if bandwidth.ndim == 1:
            full: Floats = np.full(len(self.mean), 1e9)
            full[self.kept] = bandwidth
            full *= self.spread
        else:
            full = 1e9 * np.eye(len(self.mean))
            full[np.ix_(self.kept, self.kept)] = bandwidth
            full *= self.spread[:, None]
        if trend := Preparation.of(bandwidth).trend:
            trend = [[self._restore_layer(first), *rest] for first, *rest in trend[0]], trend[1]
        return replace(self.preparation, trend=trend).carried_by(full)

    def _restore_layer(self, layer: Floats) -> Floats:
        weights = np.zeros((len(layer), len(self.mean)))
        weights[:, self.kept] = layer[:, :-1] / self.spread[self.kept]
        return np.column_stack([weights, layer[:, -1] - weights @ self.mean])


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
