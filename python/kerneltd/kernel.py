"""The main estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._inputs import as_states
from ._kernel_estimator import KernelEstimator, make_kernel
from ._logs import signal_count
from ._merging import Mergeable
from ._native import native
from ._parameters import boolean, choice, integer, is_auto, number
from .transitions import Transitions


class KernelLSTD(KernelEstimator, Mergeable):
    """Kernel LSTD(λ)."""

    def __init__(
        self,
        gamma: float,
        *,
        kernel: str = "auto",
        bandwidth: ArrayLike = "auto",
        l2: float | str = "auto",
        trace_decay: float | str = "auto",
        novelty: float | str = "auto",
        centers: ArrayLike | None = None,
        max_centers: int = 1024,
        window: int = 5,
        ridge: str = "rkhs",
        fit_intercept: bool = True,
        forgetting: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.l2 = l2
        self.trace_decay = trace_decay
        self.novelty = novelty
        self.centers = centers
        self.max_centers = max_centers
        self.window = window
        self.ridge = ridge
        self.fit_intercept = fit_intercept
        self.forgetting = forgetting
        self.n_jobs = n_jobs

    def _start(self, data: Transitions, final: bool) -> tuple[Any, dict[str, Any]]:
        spread = data.states.std(axis=0)
        rule = np.where(spread > 0, spread, 1.0) * np.sqrt(data.shape[1])
        options = native.KernelOptions(
            columns=data.shape[1],
            signals=signal_count(data),
            gamma=number("gamma", self.gamma),
            kernel=make_kernel(
                "matern32" if is_auto(self.kernel) else self.kernel,
                rule if is_auto(self.bandwidth) else self.bandwidth,
            ),
            l2=1e-3 if is_auto(self.l2) else number("l2", self.l2),
            trace_decay=0 if is_auto(self.trace_decay) else number("trace_decay", self.trace_decay),
            window=integer("window", self.window),
            ridge=getattr(native.RidgeNorm, choice("ridge", self.ridge, ("rkhs", "identity"))),
            fit_intercept=boolean("fit_intercept", self.fit_intercept),
            forgetting=number("forgetting", self.forgetting),
            sample_rows=8192,
        )
        if self.centers is not None:
            options.centers = as_states(self.centers, "centers", n_columns=data.shape[1])
            options.admission = native.Admission.never
        elif is_auto(self.novelty):
            options.admission, options.novelty = native.Admission.scaled_distance, 0.15
        else:
            options.novelty = number("novelty", self.novelty)
        if self.centers is None:
            options.max_centers = integer("max_centers", self.max_centers)
        return native.KernelLstd(options), {}
