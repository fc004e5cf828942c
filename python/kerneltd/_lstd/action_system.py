"""The LSTD-Q system of a whole log whose actions count from 0."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.linalg import solve_triangular

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._data.weights import observation_weight, weights_of
from .action_problem import action_inputs
from .geometry import feature_sum, mean_features
from .returns import Trajectories
from .safeguard import Safeguard

#: The most numbers in the features that policy iteration keeps, for states and for next states.
MOST_KEPT = 2**25
#: The next states at which values are watched as the ridge changes.
WATCHED_STATES = 2048


def _cholesky(matrix: Floats) -> Floats:
    """Of a matrix that may be singular."""
    floor = 1e-12 * np.abs(matrix).max() + 1e-100
    return np.linalg.cholesky(matrix + floor * np.eye(len(matrix)))


def normal_draws(precision: Floats, count: int) -> Floats:
    draws = np.random.default_rng(0).standard_normal((len(precision), count))
    return solve_triangular(_cholesky(precision), draws, lower=True, trans="T", check_finite=False)


class ActionSystem:
    """Weights are one column on `basis`. Policies are probabilities at each next state."""

    def __init__(
        self, data: Transitions, gamma: float, basis: native.ActionBasis, threads: int, reused: bool
    ) -> None:
        self.basis, self._data, self.gamma, self._threads = basis, data, gamma, threads
        keep_features = reused and len(data) * basis.size // min(4, basis.intercepts) <= MOST_KEPT
        self._statistics = native.ActionStatistics(basis, data, gamma, keep_features, threads)
        self._penalty = basis.penalty()
        self._covariance = self._statistics.sums()[:, :-1]
        self.bootstraps = ~data.terminated
        #: What the rewards allow, for each action.
        self.bounds = Safeguard(data, data.states, data.next_states, gamma, 0).bounds
        self.bounds.low = np.repeat(self.bounds.low, basis.intercepts)
        self.bounds.high = np.repeat(self.bounds.high, basis.intercepts)

    def start(self, policy: Floats, l2: float) -> None:
        """Begins on a policy, with its ends open."""
        self.l2, self._prior, self.is_closed = l2, np.zeros(1), False
        self.set_policy(policy)

    def set_policy(self, policy: Floats, held: Floats | None = None) -> None:
        """Where `held` is not NaN, it is taken as the next state's value."""
        self.policy, self.held = policy, np.full(len(policy), np.nan) if held is None else held
        is_free = np.isnan(self.held)
        self._statistics.set_policy(policy * is_free[:, None], self._threads)
        self._sums = self._statistics.sums()
        self._sums += self._prior
        if not is_free.all():
            data = self._data[~is_free]
            targets = weights_of(data) * native.discounts(data, self.gamma) * self.held[~is_free]
            self._sums[:, -1] += feature_sum(self.basis, self._taken(data), targets)

    def _taken(self, data: Transitions) -> Floats:
        return np.hstack([data.states, np.eye(self.basis.intercepts)[data.actions]])

    def with_ridge(self, l2: float) -> ActionSystem:
        """A copy that can go on to other policies, and leave this one's sums as they are."""
        other = copy(self)
        other.l2 = l2
        return other

    def weighted(self, weights: Floats) -> ActionSystem:
        """That of the same policy and ridge, with these weights for the rows and its ends open."""
        data = replaced(self._data, weight=weights)
        other = ActionSystem(data, self.gamma, self.basis, self._threads, reused=False)
        other.start(self.policy, self.l2)
        return other

    def close_ends(self) -> bool:
        """Adds the safeguard's prior from now on, if the policy is wild at `l2`.

        Another policy's future always strays a little from the log, which is no cause to close it.
        """
        safeguard = Safeguard(self._data, *action_inputs(self._data, self.policy), self.gamma, 0)
        reliance, prior = safeguard.review(self.basis, self._sums[:, :-1], self._penalty, self.l2)
        if reliance.is_wild:
            self._prior, self.is_closed = prior(), True
            self._sums += self._prior
        return reliance.is_wild

    def evaluate(self, inertia: float = 0, old: Floats | None = None) -> Floats:
        """The policy's values, or with `inertia` those of following it for about `1 / inertia`
        steps and then taking the `old` values: `(A + inertia C) w = b + inertia C old`.
        """
        matrix, rhs = self._sums[:, :-1], self._sums[:, -1:]
        if inertia:
            anchor = inertia * (self._covariance + self.l2 * self._penalty)
            matrix, rhs = matrix + anchor, rhs if old is None else rhs + anchor @ old
        return self.basis.solve(matrix, self._penalty, self.l2, rhs)

    def values_along(self, l2s: Sequence[float]) -> Floats:
        """For each ridge, the policy's values at some of the next states."""
        matrix, rhs = self._sums[:, :-1], self._sums[:, -1:]
        weights = np.hstack([self.basis.solve(matrix, self._penalty, l2, rhs) for l2 in l2s])
        rows = slice(None, None, 1 + len(self.policy) // WATCHED_STATES)
        return self.basis.predict(
            weights, np.hstack([self._data.next_states[rows], self.policy[rows]])
        ).T

    def solve(self, rhs: Floats) -> Floats:
        """`(A + ridge)^-1 rhs`"""
        return self.basis.solve(self._sums[:, :-1], self._penalty, self.l2, rhs)

    def moves_without_centers(self, weights: Floats, groups: int) -> Floats:
        """A column for each group of centres: how the `weights` move if it is left out."""
        inverse = self.solve(np.eye(self.basis.size))
        places = self.basis.by_action(np.arange(self.basis.size, dtype=float)).astype(int)
        # Holding the weights g at 0 moves all by -P[:, g] P[g, g]^-1 w[g].
        held = (np.unique(places[1 + first :: groups]) for first in range(groups))
        return np.hstack(
            [-inverse[:, g] @ np.linalg.solve(inverse[np.ix_(g, g)], weights[g]) for g in held]
        )

    def visits(self, inputs: Floats) -> Floats:
        """The weight of each row's reward in the mean value of `inputs`: its occupancy ratio."""
        mean = mean_features(self.basis, inputs)[:, None]
        adjoint = self.basis.solve(
            np.asfortranarray(self._sums[:, :-1].T), self._penalty, self.l2, mean
        )
        return self.basis.predict(adjoint, self._taken(self._data))[:, 0]

    def regress(self, rhs: Floats) -> Floats:
        """`(C + ridge)^-1 rhs`"""
        return self.basis.solve(self._covariance, self._penalty, self.l2, rhs)

    def through_traces(self, sums: Floats, followed: Transitions, traced: Floats) -> Floats:
        """Sums of features times advantages, as the sums of one-step errors that would cause them.

        That is `(A_c + ridge) (C + ridge)^-1 sums`, where `A_c` bootstraps only as the traces do:
        from the next states of `followed`, with the chances `traced`.
        """
        if not traced.any():
            return sums
        statistics = native.ActionStatistics(self.basis, followed, self.gamma, False, self._threads)
        statistics.set_policy(traced, self._threads)
        return (statistics.sums()[:, :-1] + self.l2 * self._penalty) @ self.regress(sums)

    def prior_draws(self, count: int) -> Floats:
        """Columns whose covariance is the ridge."""
        draws = np.random.default_rng(0).standard_normal((self.basis.size, count))
        return np.sqrt(self.l2) * _cholesky(self._penalty) @ draws

    def posterior_draws(self, count: int) -> Floats:
        """Columns whose covariance is `(C + ridge)^-1`: a regression's errors under unit noise."""
        return normal_draws(self._covariance + self.l2 * self._penalty, count)

    def residuals(self, weights: Floats) -> tuple[float, float]:
        """The RMS of the TD errors for one observation, and the range of the values."""
        rows = slice(None, None, 1 + len(self.policy) // WATCHED_STATES)
        data = self._data[rows]
        now, after = (
            self.basis.predict(weights, x) for x in action_inputs(data, self.policy[rows])
        )
        paths = Trajectories(data, self.gamma)
        square = np.average(paths.td_errors(now, after)[:, 0] ** 2, weights=paths.weights)
        return float(np.sqrt(square * observation_weight(self._data))), float(np.ptp(now))

    def next_values(self, weights: Floats) -> Floats:
        """`(rows, actions)`"""
        return self._statistics.next_values(self.basis.by_action(weights[:, 0]), self._threads)
