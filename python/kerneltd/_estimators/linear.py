"""LSTD(λ) on the user's own features."""

from typing import Any

from .._base.native import native
from .._base.parameters import boolean, number
from .._data.logs import signal_count
from .._data.transitions import Transitions
from .online import OnlineEstimator


class LinearLSTD(OnlineEstimator[native.LinearLstd]):
    """Recursive LSTD(λ), where each state is a vector of features.

    The weights solve `(A + l2 I) w = b`, with `A = sum z (s - gamma s')'` and `b = sum z r`.

    Args:
        gamma: The discount, in [0, 1].
        l2: The ridge, against sums over transitions. It does not apply to the intercept.
        trace_decay: λ, from 0 (one-step targets) to 1 (Monte-Carlo returns).
        fit_intercept: Whether to add a constant feature.
        forgetting: Each step multiplies all earlier data by this.
        n_jobs: Threads for batches: None is 1 unless joblib says more; -1 is all.
    """

    def __init__(
        self,
        gamma: float,
        l2: float = 1e-6,
        trace_decay: float = 0.0,
        fit_intercept: bool = True,
        forgetting: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.l2 = l2
        self.trace_decay = trace_decay
        self.fit_intercept = fit_intercept
        self.forgetting = forgetting
        self.n_jobs = n_jobs

    def merge(self, other: LinearLSTD) -> LinearLSTD:
        """Take in what `other` has learned, as `KernelLSTD.merge` does."""
        with self._locked():
            self._require_model().merge(self._mergeable(other))
        return self

    def _start(self, data: Transitions, final: bool) -> tuple[native.LinearLstd, dict[str, Any]]:
        options = native.TdOptions(
            columns=data.shape[1],
            signals=signal_count(data),
            gamma=number("gamma", self.gamma),
            l2=number("l2", self.l2),
            trace_decay=number("trace_decay", self.trace_decay),
            forgetting=number("forgetting", self.forgetting),
            fit_intercept=boolean("fit_intercept", self.fit_intercept),
        )
        return native.LinearLstd(options), {}

    @staticmethod
    def _parameters_of(model: native.LinearLstd) -> dict[str, Any]:
        names = ("gamma", "l2", "trace_decay", "fit_intercept", "forgetting")
        return {name: getattr(model.options(), name) for name in names}
