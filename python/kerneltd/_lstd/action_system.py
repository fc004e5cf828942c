"""The LSTD-Q system of a whole log whose actions count from 0."""

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.transitions import Transitions
from .action_problem import by_action

#: The most numbers in the features that policy iteration keeps, for states and for next states.
MOST_KEPT = 2**26


class ActionSystem:
    """Coefficients are `(1 + centres, actions)`; policies are probabilities at each next state."""

    def __init__(
        self,
        data: Transitions,
        gamma: float,
        basis: native.ActionBasis,
        l2: float,
        threads: int,
        reused: bool,
    ) -> None:
        self.basis, self.l2, self._threads = basis, l2, threads
        keep_features = reused and len(data) * basis.size // basis.intercepts <= MOST_KEPT
        self._statistics = native.ActionStatistics(basis, data, gamma, keep_features, threads)
        self._penalty = basis.penalty()
        self._covariance = self._statistics.sums()[:, :-1]

    def evaluate(self, policy: Floats, inertia: float = 0, old: Floats | None = None) -> Floats:
        """The values of `policy`, or with `inertia` those of following it for about `1 / inertia`
        steps and then taking the `old` values: `(A + inertia C) w = b + inertia C old`.
        """
        self._statistics.set_policy(policy, self._threads)
        sums = self._statistics.sums()
        self._matrix, rhs = sums[:, :-1], sums[:, -1:]
        if inertia:
            anchor = inertia * (self._covariance + self.l2 * self._penalty)
            self._matrix += anchor
            if old is not None:
                rhs = rhs + np.einsum("ij,j->i", anchor, old.T.ravel())[:, None]
        return by_action(self.solve(rhs), self.basis.intercepts)

    def values_at(self, l2: float, policy: Floats) -> Floats:
        """Takes `l2` as the ridge, and gives the value of `policy` at each next state."""
        self.l2 = l2
        return (self.next_values(self.evaluate(policy)) * policy).sum(axis=1)

    def solve(self, rhs: Floats) -> Floats:
        """Solves the last evaluation's system for other right-hand sides."""
        return self.basis.solve(self._matrix, self._penalty, self.l2, rhs)

    def next_values(self, coefficients: Floats) -> Floats:
        return self._statistics.next_values(coefficients, self._threads)
