"""The search's problem for the action values of a policy over discrete actions."""

import numpy as np

from .._native import native
from ..transitions import Transitions
from .geometry import Geometry
from .problem import StateValues
from .scaling import Floats

#: The prior correlation of two actions' values, under automatic settings.
SHARING = 0.9


def action_penalty(geometry: Geometry, actions: int, sharing: float) -> Floats:
    """The penalty of a prior under which two actions' values have the correlation `sharing`.

    The intercept that the actions share is free, and their differences from it are not.
    """
    precision = np.linalg.inv(sharing + (1 - sharing) * np.eye(actions))
    penalty = np.kron(precision, geometry.penalty("rkhs"))
    size = 1 + len(geometry.centers)
    penalty[::size, ::size] = (np.eye(actions) - 1 / actions) / (1 - sharing)
    return penalty


def by_action(weights: Floats, actions: int) -> Floats:
    """Stacked weights `(actions * size, m)` as coefficients `(size, actions * m)`."""
    return np.hstack(np.vsplit(weights, actions))


class ActionValues(StateValues):
    """`data.actions` count from 0, and `policy` holds the probabilities at each next state."""

    # Returns here are cut at nearly every step, so the correction must undo more of the ridge.
    correction_ridge = 0.03

    def __init__(self, data: Transitions, gamma: float, policy: Floats) -> None:
        super().__init__(data, gamma)
        assert self.data.actions is not None
        self.actions = self.data.actions
        self.copies = policy.shape[1]
        self.policy = policy[self.order]
        self.agreement = self.policy[np.arange(len(data)), self.actions[self.successors]]

    @property
    def takes_traces(self) -> bool:
        return False

    def sums(self, geometry: Geometry, trace_decay: float, fold: slice) -> Floats:
        statistics = native.ActionStatistics(
            geometry.kernel, geometry.centers, self.data[fold], self.copies, self.gamma, False, 1
        )
        statistics.set_policy(self.policy[fold], 1)
        return statistics.sums()

    def penalty(self, geometry: Geometry, ridge: str) -> Floats:
        return action_penalty(geometry, self.copies, SHARING)

    def regression(self, geometry: Geometry, weights: Floats) -> tuple[Floats, Floats]:
        gaps = super().regression(geometry, weights)[1]
        return self._table(geometry, weights, self.data.states)[:, :, 0] + gaps, gaps

    def _table(self, geometry: Geometry, weights: Floats, states: Floats) -> Floats:
        """`(rows, actions, columns of weights)`"""
        values = geometry.values(by_action(weights, self.copies), states)
        return values.reshape(len(states), self.copies, weights.shape[1])

    def _taken(self, table: Floats, fold: slice) -> Floats:
        return table[np.arange(len(table)), self.actions[fold]]

    def _expected(self, table: Floats, fold: slice) -> Floats:
        return np.einsum("ra,ram->rm", self.policy[fold], table)
