"""The settings of a kernel model that its user has fixed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import boolean, choice, integer, is_auto, number, thread_count
from .._data.inputs import as_states
from .._data.logs import signal_count
from .._data.numbers import as_numbers
from .._data.transitions import Transitions
from .._lstd.bandwidth import bandwidth_of, warped

FAMILIES = ("gaussian", "matern32", "matern52")


def make_kernel(family: str, bandwidth: Any) -> native.Kernel:
    if isinstance(bandwidth, (str, bool)) or bandwidth is None:
        raise ValueError(f"bandwidth must be a number, a vector or a matrix, not {bandwidth!r}")
    numbers = as_numbers(bandwidth, "bandwidth")
    return native.Kernel(family, warped(numbers, getattr(bandwidth, "warp", None)))


@dataclass(frozen=True)
class FixedSettings:
    """The parameters of the same names. None leaves a setting to the search."""

    gamma: float
    kernel: str | None = None
    bandwidth: float | Floats | None = None
    l2: float | None = None
    trace_decay: float | None = None
    novelty: float | None = None
    centers: Floats | None = None
    max_centers: int = 1024
    window: int = 5
    ridge: str = "rkhs"
    fit_intercept: bool = True
    forgetting: float = 1.0
    sharing: float = 0.0
    safeguard: bool = True
    n_jobs: int = 1

    @classmethod
    def of(cls, parameters: dict[str, Any], data: Transitions) -> "FixedSettings":
        """An estimator's parameters, checked against `data` before any time is spent on it."""
        checks: dict[str, Any] = {
            "kernel": lambda name, value: choice(name, value, ("auto", *FAMILIES)),
            "bandwidth": lambda _, value: _checked_bandwidth(value, data),
            "centers": lambda _, value: None if value is None else _checked_centers(value, data),
            "max_centers": integer,
            "window": integer,
            "ridge": lambda name, value: choice(name, value, ("rkhs", "identity")),
            "fit_intercept": boolean,
            "safeguard": boolean,
            "n_jobs": lambda _, value: thread_count(value),
        }
        unused = () if parameters["centers"] is None else ("novelty", "max_centers")
        searched = ("kernel", "bandwidth", "l2", "trace_decay", "novelty")
        fields: dict[str, Any] = {
            name: checks.get(name, number)(name, value)
            for name, value in parameters.items()
            if name not in unused and not (name in searched and is_auto(value))
        }
        return cls(**fields)

    @property
    def is_complete(self) -> bool:
        dictionary = self.novelty if self.centers is None else self.centers
        settings = self.kernel, self.bandwidth, self.l2, self.trace_decay, dictionary
        return all(setting is not None for setting in settings)

    def options(self, data: Transitions) -> native.KernelOptions:
        """The core's options, checked, with its defaults for whatever the search will choose."""
        names = "gamma l2 trace_decay novelty centers max_centers window fit_intercept forgetting"
        options = native.KernelOptions(
            **{name: value for name in names.split() if (value := getattr(self, name)) is not None},
            safeguard=self.safeguard,
            columns=data.shape[1],
            signals=signal_count(data),
            kernel=native.Kernel(
                self.kernel or "gaussian", 1.0 if self.bandwidth is None else self.bandwidth
            ),
            admission=native.Admission.distance if self.centers is None else native.Admission.never,
            ridge=getattr(native.RidgeNorm, self.ridge),
        )
        options.validate()
        return options


def _checked_bandwidth(value: Any, data: Transitions) -> float | Floats:
    bandwidth = bandwidth_of(make_kernel("gaussian", value))
    if isinstance(bandwidth, np.ndarray) and len(bandwidth) != data.shape[1]:
        raise ValueError(f"bandwidth has {len(bandwidth)} entries, but needs {data.shape[1]}")
    return bandwidth


def _checked_centers(value: Any, data: Transitions) -> Floats:
    centers = as_states(value, "centers", n_columns=data.shape[1], columns=data.columns)
    if not 0 < len(centers) <= native.MAX_SIZE:
        raise ValueError(
            f"centers has {len(centers)} rows, but needs at least 1 and the limit is "
            f"{native.MAX_SIZE}"
        )
    return centers
