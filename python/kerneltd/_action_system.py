"""The LSTD-Q system of a whole log whose actions count from 0."""

import numpy as np

from ._native import native
from ._tuning.action_problem import action_penalty, by_action
from ._tuning.scaling import Floats
from ._tuning.settings import Given, Settings
from ._tuning.trial import solve
from .transitions import Transitions


class ActionSystem:
    """Coefficients are `(1 + centres, actions)`; policies are probabilities at each next state."""

    def __init__(
        self, data: Transitions, actions: int, given: Given, settings: Settings, reused: bool
    ) -> None:
        geometry = settings.geometry
        keep_features = reused and len(data) * len(geometry.centers) <= 2**26  # 1 GiB
        self._statistics = native.ActionStatistics(
            geometry.kernel,
            geometry.centers,
            data,
            actions,
            given.gamma,
            keep_features,
            given.threads,
        )
        self.l2 = settings.l2
        self._penalty = action_penalty(geometry, actions, settings.sharing)
        self._covariance = self._statistics.sums()[:, :-1]  # what A is before it has a policy
        self._actions, self._threads = actions, given.threads

    def evaluate(self, policy: Floats, inertia: float = 0, old: Floats | None = None) -> Floats:
        """The values of `policy`, or with `inertia` those of following it for about `1 / inertia`
        steps and then taking the `old` values: `(A + inertia C) w = b + inertia C old`.
        """
        self._statistics.set_policy(policy, self._threads)
        sums = self._statistics.sums()
        self._matrix, rhs = sums[:, :-1] + self.l2 * self._penalty, sums[:, -1:]
        if inertia:
            anchor = inertia * (self._covariance + self.l2 * self._penalty)
            self._matrix += anchor
            if old is not None:
                rhs = rhs + np.einsum("ij,j->i", anchor, old.T.ravel())[:, None]
        return by_action(self.solve(rhs), self._actions)

    def evaluate_with_less_ridge(self, policy: Floats) -> Floats:
        """Takes a third of `l2`, unless the values then jump, as they do near a singular system."""
        before, l2 = self.next_values(self.evaluate(policy)), self.l2
        self.l2 = l2 / 3
        coefficients = self.evaluate(policy)
        if np.sqrt(np.mean((self.next_values(coefficients) - before) ** 2)) <= 0.15 * before.std():
            return coefficients
        self.l2 = l2
        return self.evaluate(policy)

    def solve(self, rhs: Floats) -> Floats:
        """Solves the last evaluation's system for other right-hand sides."""
        return solve(self._matrix, rhs, self._actions)

    def next_values(self, coefficients: Floats) -> Floats:
        return self._statistics.next_values(coefficients, self._threads)
