"""The settings of a kernel model that its user has fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import boolean, choice, integer, is_auto, number, thread_count
from .._data.cells import Kinds, empty_columns
from .._data.inputs import as_states
from .._data.logs import require_kinds, signal_count
from .._data.numbers import as_numbers
from .._data.transitions import Transitions
from .._lstd.action_problem import weight_count
from .._lstd.bandwidth import Preparation, Rule, bandwidth_of, kinds_of
from .encoding import learn_encoding

FAMILIES = ("gaussian", "matern32", "matern52")


def make_kernel(family: str, bandwidth: Any, with_trend: bool = True) -> native.Kernel:
    if isinstance(bandwidth, (str, bool)) or bandwidth is None:
        raise ValueError(f"bandwidth must be a number, a vector or a matrix, not {bandwidth!r}")
    numbers = as_numbers(bandwidth, "bandwidth")
    preparation = Preparation.of(bandwidth)
    if not with_trend:
        preparation = replace(preparation, trend=None)
    return native.Kernel(family, preparation.carried_by(np.asarray(numbers)))


@dataclass(frozen=True)
class FixedSettings:
    """The parameters of the same names. None leaves a setting to the search."""

    gamma: float
    horizon: int | None = None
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
    sharing: float | None = None
    safeguard: bool = True
    n_jobs: int = 1
    #: That of a given bandwidth, or else one that is learned from the whole log.
    encoding: Sequence[Rule] = ()

    @classmethod
    def of(cls, parameters: dict[str, Any], data: Transitions) -> FixedSettings:
        """An estimator's parameters, checked against `data` before any time is spent on it."""
        checks: dict[str, Any] = {
            "kernel": lambda name, value: choice(name, value, ("auto", *FAMILIES)),
            "bandwidth": lambda _, value: _checked_bandwidth(value, data),
            "centers": lambda _, value: None if value is None else _checked_centers(value, data),
            "horizon": lambda _, value: _checked_horizon(value, data),
            "max_centers": integer,
            "window": integer,
            "ridge": lambda name, value: choice(name, value, ("rkhs", "identity")),
            "fit_intercept": boolean,
            "safeguard": boolean,
            "n_jobs": lambda _, value: thread_count(value),
        }
        unused = () if parameters["centers"] is None else ("novelty", "max_centers")
        searched = ("kernel", "bandwidth", "l2", "trace_decay", "novelty", "sharing")
        fields: dict[str, Any] = {
            name: checks.get(name, number)(name, value)
            for name, value in parameters.items()
            if name not in unused and not (name in searched and is_auto(value))
        }
        return cls(**fields).encoding_log(data)

    @classmethod
    def for_actions(
        cls, parameters: dict[str, Any], data: Transitions, actions: int
    ) -> FixedSettings:
        fixed = cls.of(parameters | {"trace_decay": 0.0}, data)
        fixed.options(data)  # checks the ranges
        if not 0 <= (fixed.sharing or 0) <= 0.99999:
            raise ValueError(f"sharing is {fixed.sharing}, but must be between 0 and 0.99999")
        count = 0 if fixed.centers is None else len(fixed.centers)
        if (weights := weight_count(count, actions)) > native.MAX_SIZE:
            raise ValueError(
                f"{count} centers and {actions} actions take {weights} weights, but the limit is "
                f"{native.MAX_SIZE}"
            )
        return fixed

    def encoding_log(self, data: Transitions) -> FixedSettings:
        """These settings, with an encoding for any categories and empty cells of `data`."""
        if encoding := getattr(self.bandwidth, "encoding", ()):
            require_kinds(data, kinds_of(encoding), "but was not so where bandwidth was fitted")
            return replace(self, encoding=encoding)
        if not (data.categorical or empty_columns(data.states, data.next_states)):
            return self
        encoding = learn_encoding(data, self.options(data).endless_gamma)
        if self.bandwidth is None:
            return replace(self, encoding=encoding)
        if np.ndim(self.bandwidth) == 2 or hasattr(self.bandwidth, "warp"):
            raise ValueError(
                "with categories or empty cells, bandwidth must be a number, one for each column, "
                "or the bandwidth_ of a model that was fitted to such a log"
            )
        widths = np.ones(Preparation(encoding).width(data.shape[1]))
        widths[: data.shape[1]] = self.bandwidth
        widths[list(data.categorical)] = 1
        return replace(self, bandwidth=Preparation(encoding).carried_by(widths), encoding=encoding)

    @property
    def is_complete(self) -> bool:
        dictionary = self.novelty if self.centers is None else self.centers
        settings = self.kernel, self.bandwidth, self.l2, self.trace_decay, dictionary
        return all(setting is not None for setting in settings)

    @property
    def is_free(self) -> bool:
        """Whether the model's form is left to the search, which may then add a trend or a table."""
        given = self.kernel, self.bandwidth, self.l2, self.novelty, self.centers
        return all(setting is None for setting in given) and self.ridge == "rkhs"

    def options(self, data: Transitions) -> native.KernelOptions:
        """The core's options, checked, with its defaults for whatever the search will choose."""
        names = "gamma l2 trace_decay novelty centers max_centers window fit_intercept forgetting"
        options = native.KernelOptions(
            **{name: value for name in names.split() if (value := getattr(self, name)) is not None},
            safeguard=self.safeguard,
            horizon=self.horizon or 0,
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
    count = Preparation.of(bandwidth).width(data.shape[1])
    if isinstance(bandwidth, np.ndarray) and len(bandwidth) != count:
        raise ValueError(f"bandwidth has {len(bandwidth)} entries, but needs {count}")
    return bandwidth


def _checked_horizon(value: Any, data: Transitions) -> int | None:
    if value is None:
        return None
    if (steps := integer("horizon", value)) < 1:
        raise ValueError(f"horizon is {steps}, but must be at least 1, or None for no end")
    if data.duration is not None and (data.duration != 1).any():
        raise ValueError(
            "horizon counts steps, so it cannot go with durations; put the log on a regular grid "
            "of times, or discount with gamma in place of the horizon"
        )
    return steps


def _checked_centers(value: Any, data: Transitions) -> Floats:
    kinds = Kinds(data.categorical, empty_columns(data.states))
    centers = as_states(
        value, "centers", n_columns=data.shape[1], columns=data.columns, kinds=kinds
    )
    if not 0 < len(centers) <= native.MAX_SIZE:
        raise ValueError(
            f"centers has {len(centers)} rows, but needs at least 1 and the limit is "
            f"{native.MAX_SIZE}"
        )
    return centers
