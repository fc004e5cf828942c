"""Whether a log shows an action at or near a state."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.distinct import distinct_rows

KEPT_STATES = 4096
#: For states that repeat exactly.
LEAST_RADIUS = 1e-6
#: An action is absent if none of this many neighbouring states (for each discrete action) has it.
NEIGHBOURS = 50
#: With more actions, the neighbours would be much of the sample, so the whole log stands in.
MOST_COMPARED = 16
#: Fewer showings than this in the whole log are too few to trust.
FEWEST_SHOWINGS = 3


def radius_of(kernel: native.Kernel, states: Floats, split: int) -> float:
    """Twice the distance within which 99% of the states before `split` have one after it."""
    if not 0 < split < len(states):
        return LEAST_RADIUS
    gaps = native.nearest_centers(kernel, states[split:], states[:split])[1]
    return max(LEAST_RADIUS, 2 * float(np.quantile(gaps, 0.99)))


def closeness(distances: Floats, radius: float) -> Floats:
    return np.exp2(-(np.minimum(distances / radius, 100) ** 2))


def unshown(counts: Floats, choices: Floats) -> Floats:
    """The chance of each action that `counts` lack, beyond what the behaviour itself might show.

    By Good and Turing, its own chance of a new action is about that of the ones seen once.
    """
    missing = choices * (counts == 0)
    usual = (FEWEST_SHOWINGS + 2 * np.sum(counts == 1, axis=1)) / (counts.sum(axis=1) + 1e-300)
    return missing * np.maximum(0, 1 - usual / (missing.sum(axis=1) + 1e-300))[:, None]


@dataclass(frozen=True)
class Support:
    """A sample of the log's states, with each one's action or its count of each discrete action."""

    states: Floats
    actions: Floats
    #: Divides states, so that distances are in the directions that matter to the values.
    bandwidth: Any
    #: For discrete actions, how often each is in the whole log.
    totals: Floats | None = None
    #: How many states of the log each of `states` stands for.
    pooled: float = 1.0

    @classmethod
    def of(cls, states: Floats, actions: Any, bandwidth: Any, count: int | None) -> Support:
        """`count` is the number of discrete actions, or None for continuous ones."""
        rng = np.random.default_rng(0)
        if count is None:
            kept = np.sort(rng.permutation(len(states))[:KEPT_STATES])
            return cls(states[kept], actions[kept], bandwidth)
        first_rows, labels = distinct_rows(states)
        kept = np.sort(rng.permutation(len(first_rows))[:KEPT_STATES])
        counts = np.bincount(labels * count + actions, minlength=len(first_rows) * count)
        table = counts.reshape(-1, count).astype(float)
        return cls(states[first_rows[kept]], table[kept], bandwidth, table.sum(axis=0))

    def at_centers(self, centers: Floats) -> Support:
        """The same in terms of a model's centres, which end with any continuous actions."""
        states, actions = np.hsplit(centers, [self.states.shape[1]])
        if self.totals is not None:
            kernel = native.Kernel(bandwidth=self.bandwidth)
            cells, labels = np.unique(
                native.nearest_centers(kernel, centers, self.states)[0], return_inverse=True
            )
            states, actions = centers[cells], np.zeros((len(cells), len(self.totals)))
            np.add.at(actions, labels, self.actions)
        pooled = max(1.0, self.pooled * len(self.states) / len(states))
        return replace(self, states=states, actions=actions, pooled=pooled)

    def coverage(self, states: Floats) -> Floats:
        kernel = native.Kernel(bandwidth=self.bandwidth)
        distances = native.nearest_centers(kernel, self.states, states)[1]
        return closeness(distances, radius_of(kernel, self.states, len(self.states) // 4))

    def lacks(self, states: Floats, choices: Floats) -> Floats:
        """The chance at each state of each unsupported choice.

        `choices` are probabilities, giving `(n, actions)`, or continuous actions, giving `(n, 1)`.
        """
        if self.totals is not None:
            return unshown(self.counts_near(states), choices)
        _, places, near = self._neighbours(states, NEIGHBOURS)
        return self._remoteness(self.actions[near[places]], choices)[:, None]

    def counts_near(self, states: Floats) -> Floats:
        """How often each discrete action is shown at each state if it recurs, and else near it."""
        assert self.totals is not None
        wanted, is_shown = (
            NEIGHBOURS * len(self.totals) / self.pooled,
            self.totals >= FEWEST_SHOWINGS,
        )
        if len(self.totals) > MOST_COMPARED:
            return np.tile(self.totals * is_shown, (len(states), 1))
        distances, places, near = self._neighbours(states, wanted)
        counts = np.column_stack([column[near].sum(axis=1) for column in self.actions.T])[places]
        own = self.actions[near[places, 0]]
        recurs = (distances < 1e-9) & (own.sum(axis=1) >= NEIGHBOURS)
        counts[recurs] = own[recurs]
        return counts * is_shown

    def _neighbours(self, states: Floats, wanted: float) -> tuple[Floats, Integers, Integers]:
        """Each state's distance to the nearest kept one, and that one's row in a table of their
        neighbours. So a large batch costs one short search a state.
        """
        tree, count = KDTree(self._scaled(self.states)), min(len(self.states), int(np.ceil(wanted)))
        distances, nearest = tree.query(self._scaled(states))
        used, places = np.unique(nearest, return_inverse=True)
        return distances, places, tree.query(tree.data[used], range(1, count + 1))[1]

    def _remoteness(self, nearby: Floats, actions: Floats) -> Floats:
        """From 0 to 1 as each action outruns the spacing of those `nearby`: `(n, count, a)`."""
        units = self.actions.std(axis=0) + 1e-6 * np.abs(self.actions).max(axis=0) + 1e-300

        def gaps(points: Floats, others: Floats) -> Floats:
            return np.sqrt((((others - points[:, None]) / units) ** 2).sum(axis=2)).min(axis=1)

        if nearby.shape[1] < FEWEST_SHOWINGS:
            return np.ones(len(actions))
        probes = min(5, nearby.shape[1] // 2)
        spacing = np.mean([gaps(nearby[:, i], nearby[:, probes:]) for i in range(probes)], axis=0)
        # The square lets off the behaviour's own tails, which a long future would add up.
        return np.clip(gaps(actions, nearby) / (3 * spacing + 0.75) - 1, 0, 1) ** 2

    def _scaled(self, states: Floats) -> Floats:
        return native.Kernel(bandwidth=self.bandwidth).scale(states)
