"""OSKRLSTD-L2 and -L1 of Zhang, Zhu and Niu (2016)."""

import os
from typing import Any

from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import boolean, integer, number
from .._data.logs import signal_count
from .._data.transitions import Transitions
from .._lstd.bandwidth import bandwidth_of
from .._search.fixed import make_kernel
from . import predictor
from .online import OnlineEstimator


def _export(
    self: OSKRLSTDL2 | OSKRLSTDL1, path: str | os.PathLike[str], dtype: DTypeLike = "float64"
) -> float:
    """Write a small file that only predicts, as `KernelLSTD.export` does."""
    return predictor.export(self._require_model().predictor(), self._columns, path, dtype)


def _centers(self: OSKRLSTDL2 | OSKRLSTDL1) -> Floats:
    """The `(n, d)` centres."""
    return self._require_model().centers()


def _n_centers(self: OSKRLSTDL2 | OSKRLSTDL1) -> int:
    """The size of the dictionary, which is cheap to read at every step."""
    return self._require_model().size


class OSKRLSTDL2(OnlineEstimator[native.OskrlstdL2]):
    """Algorithm 1 of the paper: recursive kernel LSTD with a ridge and a growing dictionary.

    The dictionary grows to at most 4,096 centres, after which the least useful one makes room.

    Args:
        gamma: The discount, in [0, 1].
        bandwidth: Of the Gaussian kernel: a number, one for each column, or a matrix.
        novelty: A state farther than this from every centre becomes one.
        eta: The ridge on the weights.
        window: A new centre's terms are exact for this many of the latest transitions.
        as_published: Treat a new feature as zero before the window (equation 23), which can
            diverge. By default, earlier samples get its projection on the old dictionary.
    """

    export, centers_, n_centers_ = _export, property(_centers), property(_n_centers)

    def __init__(
        self,
        gamma: float,
        bandwidth: ArrayLike,
        novelty: float,
        eta: float = 1.0,
        window: int = 5,
        as_published: bool = False,
    ) -> None:
        self.gamma = gamma
        self.bandwidth = bandwidth
        self.novelty = novelty
        self.eta = eta
        self.window = window
        self.as_published = as_published

    def _start(self, data: Transitions, final: bool) -> tuple[native.OskrlstdL2, dict[str, Any]]:
        return native.OskrlstdL2(native.OskrlstdOptions(**_shared_options(self, data))), {}

    @staticmethod
    def _parameters_of(model: native.OskrlstdL2) -> dict[str, Any]:
        return _parameters(model.options())


class OSKRLSTDL1(OnlineEstimator[native.OskrlstdL1]):
    """Algorithms 2 and 3 of the paper: an L1 penalty by subiteration, with online pruning.

    `xi`, `prune_threshold` and `tolerance` are in the reward's units.

    Args:
        gamma: The discount, in [0, 1].
        bandwidth: Of the Gaussian kernel: a number, one for each column, or a matrix.
        novelty: A state farther than this from every centre becomes one.
        xi: The L1 penalty.
        prune_threshold: Centres whose weight is within this are removed. None is the paper's L1u.
        eta: The ridge that steadies the subiteration.
        window: A new centre's terms are exact for this many of the latest transitions.
        max_subiterations: The cap on rounds a step. The signs often cycle, so it is often reached.
        tolerance: The subiteration stops when the weights move no more than this. By default,
            `prune_threshold / 4`, or `xi / 3` without pruning: the paper's ratios.
        as_published: Use the paper's rules for adding and removing a centre, which can diverge,
            in place of projection and the Schur downdate.
    """

    export, centers_, n_centers_ = _export, property(_centers), property(_n_centers)

    def __init__(
        self,
        gamma: float,
        bandwidth: ArrayLike,
        novelty: float,
        xi: float,
        prune_threshold: float | None,
        eta: float = 0.8,
        window: int = 5,
        max_subiterations: int = 10,
        tolerance: float | None = None,
        as_published: bool = False,
    ) -> None:
        self.gamma = gamma
        self.bandwidth = bandwidth
        self.novelty = novelty
        self.xi = xi
        self.prune_threshold = prune_threshold
        self.eta = eta
        self.window = window
        self.max_subiterations = max_subiterations
        self.tolerance = tolerance
        self.as_published = as_published

    @property
    def n_subiterations_(self) -> int:
        """The rounds that the latest step's subiteration ran."""
        return int(self._require_model().subiterations)

    def _start(self, data: Transitions, final: bool) -> tuple[native.OskrlstdL1, dict[str, Any]]:
        optional = {"prune_threshold": self.prune_threshold, "tolerance": self.tolerance}
        options = native.OskrlstdL1Options(
            **_shared_options(self, data),
            **{name: number(name, value) for name, value in optional.items() if value is not None},
            xi=number("xi", self.xi),
            max_subiterations=integer("max_subiterations", self.max_subiterations),
        )
        return native.OskrlstdL1(options), {}

    @staticmethod
    def _parameters_of(model: native.OskrlstdL1) -> dict[str, Any]:
        return _parameters(
            model.options(), "xi", "prune_threshold", "max_subiterations", "tolerance"
        )


def _shared_options(estimator: OSKRLSTDL2 | OSKRLSTDL1, data: Transitions) -> dict[str, Any]:
    return {
        "columns": data.shape[1],
        "signals": signal_count(data),
        "gamma": number("gamma", estimator.gamma),
        "kernel": make_kernel("gaussian", estimator.bandwidth, with_trend=False),
        "novelty": number("novelty", estimator.novelty),
        "eta": number("eta", estimator.eta),
        "window": integer("window", estimator.window),
        "as_published": boolean("as_published", estimator.as_published),
    }


def _parameters(options: native.OskrlstdOptions, *extra: str) -> dict[str, Any]:
    names = ("gamma", "novelty", "eta", "window", "as_published", *extra)
    return {name: getattr(options, name) for name in names} | {
        "bandwidth": bandwidth_of(options.kernel)
    }
