"""Whether a log shows an action at or near a state."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from .._base.arrays import Floats
from .._base.native import native
from .._data.distinct import distinct_rows

KEPT_STATES = 4096
#: An action is absent if none of this many neighbouring states (for each discrete action) has it.
NEIGHBOURS = 50
#: Fewer showings than this, in the whole log or at a state that recurs, are too few to trust.
FEWEST_SHOWINGS = 3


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
    def of(cls, states: Floats, actions: Any, bandwidth: Any, count: int | None) -> "Support":
        """`count` is the number of discrete actions, or None for continuous ones."""
        rng = np.random.default_rng(0)
        if count is None:
            kept = rng.permutation(len(states))[:KEPT_STATES]
            return cls(states[kept], actions[kept], bandwidth)
        first_rows, labels = distinct_rows(states)
        kept = rng.permutation(len(first_rows))[:KEPT_STATES]
        counts = np.bincount(labels * count + actions, minlength=len(first_rows) * count)
        table = counts.reshape(-1, count).astype(float)
        return cls(states[first_rows[kept]], table[kept], bandwidth, table.sum(axis=0))

    def at_centers(self, centers: Floats) -> "Support":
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

    def lacks(self, states: Floats, choices: Floats) -> Floats:
        """The chance at each state of each unsupported choice.

        `choices` are probabilities, giving `(n, actions)`, or continuous actions, giving `(n, 1)`.
        """
        wanted = NEIGHBOURS * (1 if self.totals is None else len(self.totals) / self.pooled)
        count = min(len(self.states), int(np.ceil(wanted)))
        tree = KDTree(self._scaled(self.states))
        distances, near = tree.query(self._scaled(states), range(1, count + 1))
        if self.totals is None:
            return self._is_far(self.actions[near], choices)[:, None].astype(float)
        is_shown = np.column_stack([(column > 0)[near].any(axis=1) for column in self.actions.T])
        own = self.actions[near[:, 0]]
        recurs = (distances[:, 0] < 1e-9) & (own.sum(axis=1) >= FEWEST_SHOWINGS)
        is_shown[recurs] = own[recurs] >= FEWEST_SHOWINGS
        return choices * ~(is_shown & (self.totals >= FEWEST_SHOWINGS))

    def _is_far(self, nearby: Floats, actions: Floats) -> Any:
        """Whether each action is well beyond the spacing of those `nearby`: `(n, count, a)`."""
        units = self.actions.std(axis=0) + 1e-6 * np.abs(self.actions).max(axis=0) + 1e-300

        def gaps(points: Floats, others: Floats) -> Floats:
            return np.sqrt((((others - points[:, None]) / units) ** 2).sum(axis=2)).min(axis=1)

        if nearby.shape[1] < FEWEST_SHOWINGS:
            return np.ones(len(actions), dtype=bool)
        probes = min(5, nearby.shape[1] // 2)
        spacing = np.mean([gaps(nearby[:, i], nearby[:, probes:]) for i in range(probes)], axis=0)
        return gaps(actions, nearby) > 2 * spacing + 0.5

    def _scaled(self, states: Floats) -> Floats:
        return native.Kernel(bandwidth=self.bandwidth).scale(states)
