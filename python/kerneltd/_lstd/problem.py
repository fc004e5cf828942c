"""A log in folds, with the sums and values that cross-validation needs from it."""

import copy
from itertools import pairwise

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .geometry import Geometry
from .returns import Trajectories, pieces
from .safeguard import Safeguard

FOLDS = 4
ALL = slice(None)


def fold_pieces(data: Transitions) -> Integers:
    """Piece `p` is in fold `p % FOLDS`, so that every fold spans the whole log."""
    return pieces(data, len(data) // (2 * FOLDS))


class Problem(Trajectories):
    """Evaluating the policy that made the log. Its rows are ordered by fold."""

    #: The blocks of features in a model: one for each discrete action.
    blocks = 1
    #: The prior correlation between two blocks.
    sharing = 0.0
    is_on_policy = True
    #: Whether large targets are taken as real. Where they rest on guesses they are not.
    trusts_tails = True
    #: The share of `l2` that steadies the correction in `Trial.targets`.
    correction_ridge = 0.3

    def __init__(self, data: Transitions, gamma: float, labels: Integers | None = None) -> None:
        """`labels` are the rows' `fold_pieces`, if they are known already."""
        labels = fold_pieces(data) if labels is None else labels
        #: The log as it was given, and the row of it that each row here is.
        self.source = data
        self.order = np.lexsort((labels, labels % FOLDS))
        self.folds = [slice(*ends) for ends in pairwise([0, *np.bincount(labels % FOLDS).cumsum()])]
        data = data[self.order]
        is_piece_end = np.diff(labels[self.order], append=-1) != 0
        super().__init__(
            replaced(data, truncated=data.truncated | is_piece_end, stream=None), gamma
        )
        #: What the basis takes for each row's state and next state.
        self.inputs, self.next_inputs = data.states, data.next_states
        #: The rows whose next input is the following row's input.
        self._is_chained = self.successors >= 0

    def with_columns(self, states: Floats, rewards: Floats, next_states: Floats) -> Problem:
        """The same rows, trajectories and folds, described by other numbers."""
        other = copy.copy(self)
        other.data = replaced(
            self.data, states=states, rewards=rewards, next_states=next_states, columns=None
        )
        other.inputs, other.rewards, other.next_inputs = (
            other.data.states,
            rewards,
            other.data.next_states,
        )
        return other

    @property
    def takes_traces(self) -> bool:
        return bool((self.successors >= 0).mean() > 0.2)

    @property
    def has_trajectories(self) -> bool:
        return bool((self.successors >= 0).mean() > 0.75)

    def loss(self, values: Floats, targets: Floats, rows: slice = ALL) -> float:
        """Squared error over each signal's spread, turning linear so that no outlier decides.

        A linear loss prefers the median, which is 0 for a rare reward. So the spread is that of the
        targets' tails, which for normal ones is their variance.
        """
        values, targets = values[rows], targets[rows]
        gaps = (targets - targets.mean(axis=0)) ** 2
        spread = gaps.mean(axis=0) + 1e-18 * (1 + targets[0] ** 2)
        if self.trusts_tails:
            spread *= np.maximum(1, np.mean((gaps / spread) ** 2, axis=0) / 3)
        losses = np.sqrt(1 + 2 * (values - targets) ** 2 / spread)
        weights = None if self.data.weight is None else self.data.weight[rows]
        return float(np.average(losses, 0, weights).mean() - 1) + 1e-12

    def safeguard(self, trace_decay: float) -> Safeguard:
        return Safeguard(self.data, self.inputs, self.next_inputs, self.gamma, trace_decay)

    def basis(self, geometry: Geometry) -> native.Basis:
        return geometry.basis

    def sums(self, basis: native.Basis, trace_decay: float, fold: slice) -> Floats:
        """`[A b]` of one fold."""
        return basis.sums(self.data[fold], self.gamma, trace_decay)

    def values_and_next(
        self, basis: native.Basis, weights: Floats, fold: slice
    ) -> tuple[Floats, Floats]:
        values = basis.predict(weights, self.inputs[fold])
        next_values, rest = np.roll(values, -1, axis=0), ~self._is_chained[fold]
        next_values[rest] = basis.predict(weights, self.next_inputs[fold][rest])
        return values, next_values

    def state_values(self, geometry: Geometry, weights: Floats, values: Floats) -> Floats:
        """All that the model says of each row's state, given the `values` of its input."""
        return values
