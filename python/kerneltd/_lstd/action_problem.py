"""The problem of finding a policy's values for discrete actions."""

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.transitions import Transitions
from .geometry import Geometry
from .problem import Problem

#: A model has about this many weights for each centre at most, however many actions there are.
MOST_BLOCKS = 4
#: A small model may have this many more than it has centres.
SPARE_WEIGHTS = 512


def own_centers(centers: int, actions: int) -> int:
    """How many of the first centres have a weight for each action. The others have one for all."""
    return min(centers, max((MOST_BLOCKS - 1) * centers, SPARE_WEIGHTS) // max(1, actions - 1))


def weight_count(centers: int, actions: int) -> int:
    return actions + centers + (actions - 1) * own_centers(centers, actions)


def action_basis(geometry: Geometry, actions: int, sharing: float) -> native.ActionBasis:
    own = geometry.basis.head + own_centers(len(geometry.centers), actions)
    return native.ActionBasis(geometry.basis, actions, sharing, own)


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
        self.blocks, self.sharing, self._policy = policy.shape[1], sharing, policy[self.order]
        self.agreement = self._policy[np.arange(len(data)), self.data.actions[self.successors]]
        self.inputs, self.next_inputs = action_inputs(self.data, self._policy)
        self._is_chained &= self.agreement == 1

    @property
    def takes_traces(self) -> bool:
        return False

    def basis(self, geometry: Geometry) -> native.ActionBasis:
        return action_basis(geometry, self.blocks, self.sharing)

    def sums(self, basis: native.Basis, trace_decay: float, fold: slice) -> Floats:
        assert isinstance(basis, native.ActionBasis)
        statistics = native.ActionStatistics(basis, self.data[fold], self.gamma, False, 1)
        statistics.set_policy(self._policy[fold], 1)
        return statistics.sums()

    def state_values(self, geometry: Geometry, weights: Floats, values: Floats) -> Floats:
        commonest = np.argsort(-np.bincount(np.asarray(self.data.actions), minlength=self.blocks))
        table = self.basis(geometry).by_action(weights[:, 0])
        return geometry.basis.predict(table[:, commonest[:MOST_BLOCKS]], self.data.states)
