"""Finding a better policy, from a log or in an environment."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from .._base.arrays import Flags, Floats
from .._base.native import native
from .._data.inputs import as_mask
from .._data.transitions import Transitions
from .._evaluation import doubts
from .._evaluation.improvement import Allowed, Improver
from .._evaluation.intervals import Interval
from .._evaluation.mistakes import logging_mistake
from .._lstd.action_log import ActionLog
from .._lstd.policies import NO_MASK, action_labels
from .._search.exact import for_table
from .._search.fixed import FixedSettings
from .action import ActionEstimator, counted_with_actions
from .assessment import Assessment, assess, assessed_value
from .learning import Learning


class KernelLSPI(ActionEstimator):
    """Least-squares policy iteration for discrete actions.

    It is cautious: actions are ranked by a lower bound on their advantage over the behaviour, so it
    leaves the behaviour only where the log supports that. `predict` gives the values themselves,
    so `act` need not be their greatest.

    Args:
        gamma: The discount, in [0, 1].
        kernel: As for `KernelLSTD`, but `"auto"` is Matérn 3/2.
        bandwidth: As for `KernelLSTD`.
        l2: As for `KernelLSTD`.
        centers: Fixed centres.
        max_centers: The most centres that the search may place.
        sharing: As for `KernelLSTDQ`, or `"auto"` to leave it to the search.
        safeguard: As for `KernelLSTD`, and whether to be cautious. False is textbook LSPI.
        n_jobs: Threads: None is 1 unless joblib says more; -1 is all.
    """

    def __init__(
        self,
        gamma: float,
        *,
        kernel: str = "auto",
        bandwidth: ArrayLike = "auto",
        l2: float | str = "auto",
        centers: ArrayLike | None = None,
        max_centers: int = 1024,
        sharing: float | str = "auto",
        safeguard: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            gamma,
            kernel=kernel,
            bandwidth=bandwidth,
            l2=l2,
            centers=centers,
            max_centers=max_centers,
            sharing=sharing,
            safeguard=safeguard,
            n_jobs=n_jobs,
        )

    def fit(
        self,
        data: Transitions,
        allowed: Callable[[Floats], ArrayLike] | None = None,
        y: None = None,
    ) -> Self:
        """Learn a policy from a log with integer `actions`, made by any behaviour.

        Args:
            data: The log.
            allowed: Maps `(n, d)` states to an `(n, actions)` mask of the actions on offer there,
                with a column for each of `actions_`. Pass `act` the masks too.
            y: Unused; scikit-learn's tools pass it.

        Warns:
            ConvergenceWarning: If the policy does not settle.
        """
        rows = counted_with_actions(data, self.gamma)
        if np.asarray(rows.actions).ndim != 1:
            raise ValueError("KernelLSPI needs discrete actions; log them as one integer a row")
        if allowed is not None and not callable(allowed):
            raise TypeError(f"allowed must be a function from states to a mask, not {allowed!r}")
        logged = np.asarray(rows.actions)
        widths = (
            [] if allowed is None else [np.atleast_2d(np.asarray(allowed(rows.states[:2]), float))]
        )
        # A copy, as `policy_value` reads it later and the log's owner may reuse its arrays.
        log = ActionLog(rows[np.arange(len(rows))], action_labels(logged, widths))
        mask = _checked(allowed, log)
        fixed = FixedSettings.for_actions(self._parameters(), log.data, len(log.labels))
        fixed, is_tabular = for_table(fixed, log)
        improver = Improver(log, fixed, mask, is_tabular)
        found = improver.improve(improver.search())
        notes = {"converged": found.converged, "rounds": found.rounds}
        self._adopt_policy(
            native.Predictor(found.options), Assessment(log, fixed, found.settings, mask), notes
        )
        if not found.converged:
            warnings.warn(
                f"the policy did not settle in {found.rounds} rounds, so the one nearest to "
                "greedy for its own values is kept; more data or a larger l2 would steady it",
                ConvergenceWarning,
                stacklevel=2,
            )
        doubts.warn(logging_mistake(data, self.gamma) or doubts.deciding_rows(data))
        return self

    def learn(
        self,
        env: Any,
        steps: int,
        seed: int | None = None,
        callback: Callable[[KernelLSPI, int], Any] | None = None,
    ) -> Self:
        """Learn a policy by acting in an environment, forgetting anything earlier.

        It explores, refits and tries each new policy in turn, and keeps the one whose episodes went
        best. After Ctrl-C, the estimator holds the best so far.

        Args:
            env: A Gymnasium environment, single or vector, whose actions are `Discrete`.
            steps: How many steps to take in all.
            seed: Seeds the environment and the exploration.
            callback: Called with the estimator and the steps so far whenever it has a new best
                policy. If it returns True, learning stops.
        """

        def keep(policy: native.Predictor, assessment: Assessment, taken: int) -> bool:
            notes = {"converged": False, "rounds": 0, "curve": learning.curve}
            self._adopt_policy(policy, assessment, notes)
            return bool(callback and callback(self, taken))

        learning = Learning(env, steps, seed, self._parameters())
        learning.run(keep)
        return self

    def act(self, states: ArrayLike, allowed: ArrayLike | None = None) -> NDArray[np.int64]:
        """The policy's action in each of `(n, d)` states.

        Args:
            states: An array or a data frame.
            allowed: An `(n, actions)` mask of the actions on offer, or one row for all states.
        """
        model, states = self._require_model(), self._as_states(states)
        mask = NO_MASK if allowed is None else as_mask(allowed, len(states), model.signals)
        return model.act(states, mask, self._threads)

    def policy_value(
        self, start_states: ArrayLike, confidence: float = 0.95, allowed: ArrayLike | None = None
    ) -> Interval:
        """The mean value of the learned policy from `start_states`, as `(value, low, high)`.

        `predict` flatters it, as it was chosen on the same rows. So this learns a policy from each
        half of the log and evaluates it on the other half, and the interval also spans the value of
        the policy itself. The first call takes a few times as long as `fit`, and so does `save`.

        Args:
            start_states: `(n, d)` states.
            confidence: The chance that the interval should have of holding the value.
            allowed: As for `act`.
        """
        states, model = self._as_states(start_states, "start_states"), self._require_model()
        mask = NO_MASK if allowed is None else as_mask(allowed, len(states), model.signals)
        if (trials := self._saved_notes(True).get("trials")) is None:
            raise ValueError("this model was saved by release 0.1.0, with no log to judge it by")
        return assessed_value(trials, states, mask, confidence)

    @property
    def converged_(self) -> bool:
        """Whether the policy is greedy for its own values, but for near ties."""
        self._require_model()
        return bool(self._notes["converged"])

    @property
    def n_iter_(self) -> int:
        """The rounds of policy iteration that were run with the final settings."""
        self._require_model()
        return int(self._notes["rounds"])

    @property
    def sharing_(self) -> float:
        """The correlation between two actions' values that is in use."""
        self._require_model()
        return float(self._notes.get("sharing", self.sharing))

    @property
    def learning_curve_(self) -> Floats:
        """After `learn`, a row for each episode: the steps so far, its total reward, and 1 if it
        was a trial of a policy or 0 if it explored.
        """
        self._require_model()
        if "curve" not in self._notes:
            raise AttributeError("only learn gives a learning curve")
        return np.array(self._notes["curve"], dtype=float).reshape(-1, 3)

    def _adopt_policy(
        self, policy: native.Predictor, assessment: Assessment, notes: dict[str, Any]
    ) -> None:
        settings = assessment.settings
        notes |= {"columns": assessment.log.data.columns, "assessment": assessment}
        self._adopt(policy, notes | {"l2": settings.l2, "sharing": settings.sharing})

    def _saved_notes(self, keep_data: bool) -> dict[str, Any]:
        if assessment := self._notes.get("assessment"):
            self._notes["trials"] = assess(assessment, self._require_model())
            self._notes.pop("assessment", None)
        return self._notes


def _checked(allowed: Callable[[Floats], ArrayLike] | None, log: ActionLog) -> Allowed:
    count, data = len(log.labels), log.data
    if allowed is None:
        return lambda states: np.ones((len(states), count), dtype=np.bool_)

    def mask(states: Floats) -> Flags:
        flags = as_mask(allowed(states), len(states), count)
        return flags | ~flags.any(axis=1, keepdims=True)  # as at a terminal state

    is_barred = ~as_mask(allowed(data.states), len(data), count)[np.arange(len(data)), log.indices]
    if is_barred.any():
        row = int(is_barred.argmax())
        raise ValueError(
            f"allowed rules out action {log.labels[log.indices[row]]}, which row {row} of the log "
            f"took; its columns must be the actions {log.labels.tolist()}"
        )
    return mask
