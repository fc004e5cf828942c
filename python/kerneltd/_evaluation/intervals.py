"""From what is in doubt about an estimate to a confidence interval."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._base.parameters import number
from .._data.transitions import Transitions
from .._lstd.returns import pieces

#: Episodes are dealt into so many clusters, and only one that holds more of the log is cut.
CLUSTERS, LONGEST_SHARE = 64, 1 / 30
#: A large table, or a model of many signals, has fewer clusters, to keep about so many numbers.
MOST_KEPT, FEWEST_CLUSTERS = 2**21, 8


class Interval(NamedTuple):
    """An estimate and its bounds. Each is a float, or `(k,)` for `k` signals."""

    value: Any
    low: Any
    high: Any


@dataclass(frozen=True)
class Estimate:
    """Each array has an entry for each signal."""

    value: Floats
    #: `(clusters, signals)`: how far each independent part of the log pulls the value.
    influences: Floats
    #: That of errors which the clusters do not show.
    variance: Floats
    #: How far the value might be out either way, for reasons that are not chance.
    below: Floats
    above: Floats
    #: What the rewards allow. They may be infinite.
    least: Floats
    most: Floats

    def __sub__(self, other: Estimate) -> Estimate:
        """Both must be from the same clusters, so that noise which they share cancels."""
        return Estimate(
            self.value - other.value,
            self.influences - other.influences,
            self.variance + other.variance,
            self.below + other.above,
            self.above + other.below,
            self.least - other.most,
            self.most - other.least,
        )

    def averaged(self, other: Estimate) -> Estimate:
        """The mean of two from separate logs."""
        parts = (own.influences - own.influences.mean(axis=0) for own in (self, other))
        return Estimate(
            (self.value + other.value) / 2,
            np.vstack([*parts]) / 2,
            (self.variance + other.variance) / 4,
            (self.below + other.below) / 2,
            (self.above + other.above) / 2,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
        )

    def interval(self, confidence: float) -> Interval:
        require_confidence(confidence)
        count, margin = len(self.influences), np.full(len(self.value), np.inf)
        if count > 1:
            pulls = self.influences - self.influences.mean(axis=0)
            squares = (pulls / (np.abs(pulls).max(axis=0) + 1e-300)) ** 2
            # When a few clusters carry most of the variance, it is known as if from only those few.
            effective = 3 * squares.sum(axis=0) ** 2 / ((squares**2).sum(axis=0) + 1e-300)
            freedom = np.clip(effective - 1, 1, count - 1)
            level = (1 + confidence) / 2
            margin = np.sqrt(
                stdtrit(freedom, level) ** 2 * scatter(pulls, 0)
                + stdtrit(CLUSTERS, level) ** 2 * self.variance
            )
        value = np.clip(self.value, self.least, self.most)
        ends = value, value - self.below - margin, value + self.above + margin
        # One cluster cannot show what the rewards allow either.
        bounded = np.clip(ends, self.least, self.most) if count > 1 else ends
        return Interval(*(float(end[0]) if len(value) == 1 else end for end in bounded))


def scatter(influences: Floats, axis: int) -> Floats:
    """The variance of a sum over the clusters, which lie along `axis`."""
    count = influences.shape[axis]
    return influences.var(axis=axis) * count**2 / max(1, count - 1)


def scatters(basis: native.Basis, influences: Floats, inputs: Floats) -> Floats:
    """That of each input's value, a block at a time so that memory stays small."""
    blocks = np.array_split(inputs, 1 + len(inputs) // 8192)
    return np.hstack([scatter(basis.predict(influences, block), 1) for block in blocks])


def clusters_of(data: Transitions, kept: int = 1) -> Integers:
    """`kept` is how many numbers each cluster will leave."""
    count = int(np.clip(MOST_KEPT // kept, FEWEST_CLUSTERS, CLUSTERS))
    return pieces(data, int(len(data) * LONGEST_SHARE)) % count


def cluster_sums(basis: native.Basis, inputs: Floats, pulls: Floats, clusters: Integers) -> Floats:
    """What each cluster adds to `b - A w`: `(signals, features, clusters)`."""
    sums = basis.sum_by_group(inputs, pulls, clusters, int(clusters.max()) + 1)
    return sums.reshape(basis.size, -1, pulls.shape[1]).transpose(2, 0, 1)


def limits_of(bounds: native.Extent, signals: int) -> Floats:
    """`(2, signals)`: the least and the most, which are infinite where `bounds` sets none."""
    limits = np.array([bounds.low[:signals], bounds.high[:signals]])
    endless = np.repeat([[-np.inf], [np.inf]], signals, axis=1)
    return np.where(np.abs(limits) < 1e300, limits, endless) if limits.size else endless


def unknown_range(limits: Floats, values: Floats) -> Floats:
    """`(2, signals)`: what a future that the log does not show may be worth.

    Where the rewards set no limit, it may lie as far again beyond the logged states' `values`.
    """
    low, high = values.min(axis=0), values.max(axis=0)
    reach = np.maximum(high - low, np.abs(values).max(axis=0))
    return np.where(np.isfinite(limits), limits, [low - reach, high + reach])


def require_confidence(confidence: float) -> None:
    if not 0 < number("confidence", confidence) < 1:
        raise ValueError(f"confidence is {confidence}, but must be strictly between 0 and 1")


def require_starts(states: Floats) -> None:
    if len(states) == 0:
        raise ValueError("start_states is empty")
