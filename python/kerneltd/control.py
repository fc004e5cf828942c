"""Finding a better policy from a log."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._action_estimator import ActionEstimator
from ._action_system import ActionSystem
from ._logs import replaced
from ._policies import action_labels
from ._policy_iteration import iterate
from ._tuning.search import choose_action_settings, starting_settings
from .transitions import Transitions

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
        n_jobs: Threads: None is 1, and -1 is every core.
    """

    def fit(self, data: Transitions, y: None = None) -> Self:
        """Learn a policy from a log with integer `actions`, made by any behaviour."""
        logged = self._logged_actions(data)
        if logged.ndim != 1:
            raise ValueError("KernelLSPI needs discrete actions; log them as one integer a row")
        labels = action_labels(logged)
        inputs = replaced(data, actions=np.searchsorted(labels, logged))
        given = self._given(inputs)
        is_shown = np.isin(labels, logged)
        policy = np.tile(is_shown / is_shown.sum(), (len(data), 1))
        if not given.is_complete:
            # Settings should suit a good policy's values, so a rough model finds one first.
            rough = ActionSystem(inputs, len(labels), given, starting_settings(inputs, given), True)
            policy = iterate(rough, policy, is_shown).policy
        # Greedy actions seek out wherever the values err upwards, so noise costs more than bias.
        given = replace(given, family=given.family or "matern32", cautious=True)
        settings = choose_action_settings(inputs, given, policy)
        system = ActionSystem(inputs, len(labels), given, settings, reused=True)
        result = iterate(system, policy, is_shown)
        # A policy that will not settle is chasing noise in the values, which more ridge calms.
        for _ in range(2 if given.l2 is None else 0):
            if not result.converged:
                system.l2 *= 10
                result = iterate(system, policy, is_shown)
        notes = {"columns": data.columns, "converged": result.converged, "rounds": result.rounds}
        settings = replace(settings, l2=system.l2)
        self._adopt_values(settings, result.coefficients, labels.tolist(), notes)
        return self

    def act(self, states: ArrayLike) -> NDArray[np.int64]:
        """The best action in each of `(n, d)` states, among those that the log shows."""
        return self.actions_[self.predict(states).argmax(axis=1)]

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
