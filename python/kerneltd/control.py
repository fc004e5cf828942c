"""Finding a better policy from a log."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._action_estimator import ActionEstimator, ActionSystem
from ._logs import replaced
from ._policies import action_labels
from ._tuning.scaling import Floats
from ._tuning.search import choose_action_settings, starting_settings
from .transitions import Transitions

if TYPE_CHECKING:
    from typing_extensions import Self

MOST_ITERATIONS = 40
#: Converged: acting greedily gains under this share of the values' spread, on average.
TOLERANCE = 1e-6


class KernelLSPI(ActionEstimator):
    """Least-squares policy iteration for discrete actions.

    Iteration ends when the policy stops changing, when it cycles, or after 40 rounds. The policy
    kept is the one nearest to being greedy for its own values, which need not be the last.

    Args:
        gamma: The discount, in [0, 1].
        kernel: As for `KernelLSTD`.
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
            policy = _iterate(rough, policy, is_shown)[1]
        settings = choose_action_settings(inputs, given, policy)
        system = ActionSystem(inputs, len(labels), given, settings, reused=True)
        coefficients, _, rounds, converged = _iterate(system, policy, is_shown)
        notes = {"columns": data.columns, "converged": converged, "rounds": rounds}
        self._adopt_values(settings, coefficients, labels.tolist(), notes)
        return self

    def act(self, states: ArrayLike) -> NDArray[np.int64]:
        """The best action in each of `(n, d)` states. Actions absent from the log are never taken."""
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


def _iterate(
    system: ActionSystem, policy: Floats, is_shown: NDArray[np.bool_]
) -> tuple[Floats, Floats, int, bool]:
    """The best coefficients, their greedy policy, the rounds run, and whether they converged."""
    seen, best = set(), None
    while len(seen) < MOST_ITERATIONS:
        coefficients = system.evaluate(policy)
        # An action that the log never shows has no estimate, so it is ranked below all the others.
        coefficients[:, ~is_shown] = 0
        coefficients[0, ~is_shown] = -np.finfo(np.float32).max
        values = system.next_values(coefficients)
        greedy = values.argmax(axis=1)
        # The Bellman residual of optimality, which bounds how far the policy is from the best.
        residual = np.mean(values.max(axis=1) - (values * policy).sum(axis=1))
        policy = np.eye(len(is_shown))[greedy]
        converged = bool(residual <= TOLERANCE * values[:, is_shown].std())
        if best is None or converged or residual < best[0]:
            best = residual, coefficients, policy
        if converged or (fingerprint := hash(greedy.tobytes())) in seen:
            return best[1], best[2], len(seen) + 1, converged
        seen.add(fingerprint)
    assert best is not None
    return best[1], best[2], len(seen), False
