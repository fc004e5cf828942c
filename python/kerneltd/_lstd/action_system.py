"""The LSTD-Q system of a whole log whose actions count from 0."""

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.transitions import Transitions
from .action_problem import action_inputs, by_action
from .safeguard import Safeguard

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
        self._prior: Floats | None = None
        #: What each action's values are clipped to.
        self.bounds = native.Extent(0)

    def close_ends(self, data: Transitions, gamma: float, policy: Floats) -> bool:
        """Adds the safeguard's prior to every later evaluation, if `policy` is wild at `l2`.

        Another policy's future always strays a little from the log, which is no cause to close it.
        """
        safeguard = Safeguard(data, *action_inputs(data, policy), gamma, 0)
        self._statistics.set_policy(policy, self._threads)
        matrix = self._statistics.sums()[:, :-1]
        reliance, prior = safeguard.review(self.basis, matrix, self._penalty, self.l2)
        if reliance.is_wild:
            self._prior = prior()
        self.bounds.low = np.repeat(safeguard.bounds.low, self.basis.intercepts)
        self.bounds.high = np.repeat(safeguard.bounds.high, self.basis.intercepts)
        return self._prior is not None

    def evaluate(self, policy: Floats, inertia: float = 0, old: Floats | None = None) -> Floats:
        """The values of `policy`, or with `inertia` those of following it for about `1 / inertia`
        steps and then taking the `old` values: `(A + inertia C) w = b + inertia C old`.
        """
        self._statistics.set_policy(policy, self._threads)
        sums = self._statistics.sums()
        if self._prior is not None:
            sums += self._prior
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
