"""Finding a better policy from a log."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from .._data.logs import replaced
from .._data.transitions import Transitions
from .._evaluation import doubts
from .._evaluation.mistakes import logging_mistake
from .._lstd.policies import action_labels
from .._lstd.policy_iteration import iterate
from .._search.kernel import action_settings, untested_settings
from .._search.options import FOR_CONTROL
from .action import ActionEstimator

if TYPE_CHECKING:
    from typing_extensions import Self


class KernelLSPI(ActionEstimator):
    """Least-squares policy iteration for discrete actions.

    Iteration ends when the policy stops changing, when it cycles, or after 30 rounds. The policy
    kept is the one nearest to being greedy for its own values, which need not be the last.

    Args:
        gamma: The discount, in [0, 1].
        kernel: As for `KernelLSTD`, but `"auto"` is Matérn 3/2.
        bandwidth: As for `KernelLSTD`.
        l2: As for `KernelLSTD`.
        centers: Fixed centres.
        max_centers: The most centres that the search may place.
        sharing: As for `KernelLSTDQ`.
        safeguard: As for `KernelLSTD`.
        n_jobs: Threads: None is 1 unless joblib says more; -1 is all.
    """

    def fit(self, data: Transitions, y: None = None) -> Self:
        """Learn a policy from a log with integer `actions`, made by any behaviour.

        Warns:
            ConvergenceWarning: If the policy does not settle.
        """
        given, (data, logged) = data, self._checked(data)
        if logged.ndim != 1:
            raise ValueError("KernelLSPI needs discrete actions; log them as one integer a row")
        labels = action_labels(logged)
        inputs = replaced(data, actions=np.searchsorted(labels, logged))
        fixed, is_shown = self._fixed(inputs), np.isin(labels, logged)
        policy = np.tile(is_shown / is_shown.sum(), (len(data), 1))
        if not fixed.is_complete:
            # Settings should suit a good policy's values, so a rough model finds one first.
            rough = self._system(inputs, fixed, untested_settings(inputs, fixed), len(labels), True)
            policy = iterate(rough, policy, is_shown).policy
        fixed = replace(fixed, kernel=fixed.kernel or "matern32")
        settings = action_settings(inputs, fixed, policy, FOR_CONTROL)
        system = self._system(inputs, fixed, settings, len(labels), reused=True)
        if fixed.safeguard:
            system.close_ends(inputs, fixed.gamma, policy)
        result = iterate(system, policy, is_shown)
        notes = {"columns": data.columns, "converged": result.converged, "rounds": result.rounds}
        self._adopt_values(
            system, settings, result.coefficients, labels, notes, labels[~is_shown].tolist()
        )
        if not result.converged:
            warnings.warn(
                f"the policy did not settle in {result.rounds} rounds, so the one nearest to "
                "greedy for its own values is kept; more data or a larger l2 would steady it",
                ConvergenceWarning,
                stacklevel=2,
            )
        doubts.warn(logging_mistake(given, self.gamma) or doubts.deciding_rows(given))
        return self

    def act(self, states: ArrayLike) -> NDArray[np.int64]:
        """The best action in each of `(n, d)` states, among those that the log shows."""
        return self._require_model().act(self._as_states(states), self._threads)

    @property
    def converged_(self) -> bool:
        """Whether the policy stopped changing, rather than cycling or running out of rounds."""
        self._require_model()
        return bool(self._notes["converged"])

    @property
    def n_iter_(self) -> int:
        """The rounds of policy iteration that were run with the final settings."""
        self._require_model()
        return int(self._notes["rounds"])
