"""The problem of finding a policy's values for discrete actions."""

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.transitions import Transitions
from .geometry import Geometry
from .problem import Problem


def by_action(weights: Floats, actions: int) -> Floats:
    """Weights on an `ActionBasis`, as a column for each action on its inner basis."""
    return np.hstack(np.vsplit(weights, actions))


def action_inputs(data: Transitions, policy: Floats) -> tuple[Floats, Floats]:
    """What an `ActionBasis` takes for the logged actions, and for `policy` at the next states."""
    taken = np.eye(policy.shape[1])[data.actions]
    return np.hstack([data.states, taken]), np.hstack([data.next_states, policy])


class ActionProblem(Problem):
    """`data.actions` count from 0, and `policy` holds the probabilities at each next state."""

    # Returns here are cut at nearly every step, so the correction must undo more of the ridge.
    correction_ridge = 0.03
    is_on_policy = trusts_tails = False

    def __init__(self, data: Transitions, gamma: float, policy: Floats, sharing: float) -> None:
        super().__init__(data, gamma)
        assert self.data.actions is not None
        self.blocks, self._sharing, self._policy = policy.shape[1], sharing, policy[self.order]
        self.agreement = self._policy[np.arange(len(data)), self.data.actions[self.successors]]
        self.inputs, self.next_inputs = action_inputs(self.data, self._policy)
        self._is_chained &= self.agreement == 1

    @property
    def takes_traces(self) -> bool:
        return False

    def basis(self, geometry: Geometry) -> native.ActionBasis:
        return native.ActionBasis(geometry.basis, self.blocks, self._sharing)

    def sums(self, basis: native.Basis, trace_decay: float, fold: slice) -> Floats:
        assert isinstance(basis, native.ActionBasis)
        statistics = native.ActionStatistics(basis, self.data[fold], self.gamma, False, 1)
        statistics.set_policy(self._policy[fold], 1)
        return statistics.sums()

    def state_values(self, geometry: Geometry, weights: Floats, values: Floats) -> Floats:
        return geometry.basis.predict(by_action(weights, self.blocks), self.data.states)
