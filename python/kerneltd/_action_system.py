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

    def choose_steadiest_l2(self, policy: Floats) -> None:
        """Takes the `l2` around which the values change least (the quasi-optimality rule).

        Below it they jump about as the system nears singularity, and above it they shrink.
        """
        ladder, solutions = np.geomspace(1e-4, 1, 9), []
        for l2 in ladder:
            self.l2 = l2
            solutions.append(self.evaluate(policy))
        tables = np.hsplit(self.next_values(np.hstack(solutions)), len(ladder))
        values = np.array([(table * policy).sum(axis=1) for table in tables])
        changes = np.sqrt((np.diff(values, axis=0) ** 2).mean(axis=1))
        unsteadiness = (changes[:-1] + changes[1:]) / (values[1:-1].std(axis=1) + 1e-300)
        self.l2 = float(ladder[1 + unsteadiness.argmin()])

    def solve(self, rhs: Floats) -> Floats:
        """Solves the last evaluation's system for other right-hand sides."""
        return solve(self._matrix, rhs, self._actions)

    def next_values(self, coefficients: Floats) -> Floats:
        return self._statistics.next_values(coefficients, self._threads)
