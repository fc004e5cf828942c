"""Choosing centres among the states of a log."""

from dataclasses import replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.distinct import distinct_rows
from .._lstd.geometry import Geometry


class Placement:
    def __init__(self, states: Floats, rng: np.random.Generator) -> None:
        self._rng = rng
        # Repeats count once, so that the rare states of a discrete task are candidates too.
        first_rows, self._labels = distinct_rows(states)
        self._states = states[first_rows]

    @property
    def distinct_states(self) -> int:
        return len(self._states)

    def add(self, geometry: Geometry, total: int, errors: Floats | None = None) -> Geometry:
        """Spread centres up to `total`, closer together where the rows' `errors` are large."""
        pool_size = min(native.MAX_SIZE, max(100_000 // self._states.shape[1], 4 * total, 4096))
        pool = self._rng.permutation(len(self._states))[:pool_size]
        # Random priorities break ties, and favour crowded regions, where more of them are drawn.
        priorities = self._rng.exponential(size=len(pool)) ** -0.2
        if errors is not None and errors.any():
            totals = np.bincount(self._labels, errors)[pool]
            priorities *= np.sqrt(totals / errors.mean() + 1e-3)
        candidates, count = self._states[pool], total - len(geometry.centers)
        picked = native.spread_centers(
            geometry.kernel, candidates, priorities, geometry.centers, count
        )
        return replace(geometry, centers=np.vstack([geometry.centers, candidates[picked]]))

    def start(self, geometry: Geometry, total: int, errors: Floats | None = None) -> Geometry:
        """All new centres: some to cover the states evenly, and the rest where the errors are."""
        empty = replace(geometry, centers=self._states[:0])
        return self.add(self.add(empty, max(1, total * 3 // 10)), total, errors)


def novel_states(states: Floats, novelty: float, most: int) -> Floats:
    """States about as far apart as `novelty` would leave a growing dictionary's."""
    pool = states[:: 1 + len(states) // native.MAX_SIZE]
    kernel = native.Kernel()
    spread = pool[native.spread_centers(kernel, pool, np.ones(len(pool)), pool[:0], most)]
    for count in range(1, len(spread)):
        if np.linalg.norm(spread[:count] - spread[count], axis=1).min() <= novelty:
            return spread[:count]
    return spread
