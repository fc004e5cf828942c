"""L1 and elastic-net LSTD on the user's own features."""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from .._base.arrays import Flags
from .._base.native import native
from .._base.parameters import boolean, choice, is_auto, number
from .._data.logs import history_with, require_finite_horizon, require_transitions, signal_count
from .._data.transitions import Transitions
from .._search.sparse import METHODS, SparseSettings, learner_options
from .online import OnlineEstimator

#: A stream with automatic settings keeps this many rows, and settles once it has seen them.
_SEARCH_ROWS = 16384
#: Until then it searches again each time that it has grown by this factor.
_SEARCH_GROWTH = 1.25


class RegularizationPath(NamedTuple):
    """Solutions at `m` penalties. With `k` signals, all but `l1` gain an axis of `k` after `m`.

    Attributes:
        l1: The penalties, `(m,)`, largest first.
        coef: The weights in the features' own units, `(m, n)`.
        intercept: The constant terms, `(m,)`.
        converged: Whether each solution meets its optimality conditions, `(m,)`.
    """

    l1: NDArray[np.float64]
    coef: NDArray[np.float64]
    intercept: NDArray[np.float64]
    converged: NDArray[np.bool_]


class SparseLSTD(OnlineEstimator[native.SparseLstd]):
    """LSTD that keeps only the useful features, where each state is a vector of features.

    With `C = sum s s'`, `A = sum s (s - gamma s_next)'` and `b = sum s r`, the `"nested"` method
    minimises `(b - A w)' C^+ (b - A w) / 2 + l1 |w|_1 + l2 |w|^2 / 2`, and `"fixed_point"` finds
    the `w` for which `b - (A + l2 I) w` is a subgradient of `l1 |w|_1`.

    Settings left at `"auto"` are chosen on held-out data. A model fed only by `update` or
    `partial_fit` chooses again as it grows, and settles at 16,384 transitions.

    Args:
        gamma: The discount, in [0, 1].
        l1: The L1 penalty, against sums over transitions: a number, or one for each signal.
        l2: The ridge, against sums over transitions.
        method: `"nested"` or `"fixed_point"`.
        refit: Whether to solve LSTD again, with `l2` alone, on the features that `l1` keeps.
        standardize: Whether the penalties apply to the weights of standardised features. `coef_`
            is in the features' own units either way.
        fit_intercept: Whether to add a constant feature, which is not penalised.
    """

    def __init__(
        self,
        gamma: float,
        l1: ArrayLike | str = "auto",
        l2: float = 0.0,
        method: str = "auto",
        refit: bool | str = "auto",
        standardize: bool = True,
        fit_intercept: bool = True,
    ) -> None:
        self.gamma = gamma
        self.l1 = l1
        self.l2 = l2
        self.method = method
        self.refit = refit
        self.standardize = standardize
        self.fit_intercept = fit_intercept

    def fit(self, data: Transitions, y: None = None) -> Self:
        """Learn from `data` alone. Issues a `ConvergenceWarning` if the solver falls short."""
        super().fit(data, y)
        self._warn_unless_converged()
        return self

    def partial_fit(self, data: Transitions, y: None = None) -> Self:
        """Learn from `data` as well. Issues a `ConvergenceWarning` if the solver falls short."""
        super().partial_fit(data, y)
        self._warn_unless_converged()
        return self

    def path(self, data: Transitions, l1: ArrayLike | None = None) -> RegularizationPath:
        """The solutions on `data` along a sequence of penalties. The estimator does not change.

        An automatic `method` or `refit` takes its fitted value, or before any fit `"nested"` and
        False.

        Args:
            data: The log.
            l1: The penalties. By default, 50 from the largest useful one to a thousandth of it.
        """
        require_transitions(data)
        require_finite_horizon(self.gamma, data)
        self._require_readable(data)
        is_fitted = self._model is not None
        settings = self._settings()
        methods, refits = settings.methods, settings.refits
        method = methods[0] if len(methods) == 1 else self.method_ if is_fitted else "nested"
        refit = refits[0] if len(refits) == 1 else is_fitted and self.refit_
        solver = settings.path(settings.sums(data), method)
        signals = range(signal_count(data))
        if l1 is None:
            l1 = max(map(solver.largest_l1, signals)) * np.geomspace(1, 1e-3, 50)
        penalties = np.sort(_penalties(l1))[::-1]
        solutions = [[solver.solve(s, value, refit) for s in signals] for value in penalties]
        coefficients = np.array([[solution[1] for solution in row] for row in solutions])
        converged: Flags = np.array([[solution[2] for solution in row] for row in solutions])
        if not converged.all():
            message = "some solutions on the path did not converge; see its `converged`"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        if len(signals) == 1:
            coefficients, converged = coefficients[:, 0], converged[:, 0]
        return RegularizationPath(penalties, coefficients[..., 1:], coefficients[..., 0], converged)

    @property
    def l1_(self) -> Any:
        """The L1 penalty in use: a float, or `(k,)` for `k` signals."""
        return self._parameters_of(self._require_model())["l1"]

    @property
    def method_(self) -> str:
        """The method in use."""
        return str(self._require_model().options().method.name)

    @property
    def refit_(self) -> bool:
        """Whether the weights are refitted on their support."""
        return bool(self._require_model().options().refit)

    @property
    def converged_(self) -> bool:
        """Whether the present weights meet their optimality conditions."""
        return bool(self._require_model().converged())

    def _warn_unless_converged(self) -> None:
        if self.converged_:
            return
        if self.method_ == "fixed_point":
            message = (
                "no L1 fixed point was reached, so the weights are those of a larger l1; "
                "raise l1 or l2, or use method='nested'"
            )
        else:
            message = "the nested solver reached its iteration cap; raise l1 or l2"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _start(self, data: Transitions, final: bool) -> tuple[native.SparseLstd, dict[str, Any]]:
        is_automatic = any(map(is_auto, (self.l1, self.method, self.refit)))
        next_search = _next_search(len(data)) if is_automatic and not final else 0
        model = native.SparseLstd(self._options(data, next_search))
        model.next_search = next_search
        return model, {}

    def _search_again(self, data: Transitions) -> tuple[native.SparseLstd, dict[str, Any]]:
        everything = history_with(self._require_model(), data)
        next_search = _next_search(len(everything))
        model = self._require_model().with_options(self._options(everything, next_search))
        model.next_search = next_search
        self._feed(model, data)
        return model, self._notes

    def _options(self, data: Transitions, next_search: int) -> native.SparseOptions:
        l1, signals = None if is_auto(self.l1) else _penalties(self.l1), signal_count(data)
        if l1 is not None and len(l1) == 1:
            l1 *= signals
        if l1 is not None and len(l1) != signals:
            raise ValueError(f"l1 has {len(l1)} entries, but there are {signals} reward signals")
        options = learner_options(data, self._settings(l1))
        options.sample_rows = _SEARCH_ROWS if next_search else 0
        return options

    def _settings(self, l1: list[float] | None = None) -> SparseSettings:
        method = choice("method", self.method, ("auto", *METHODS))
        return SparseSettings(
            gamma=number("gamma", self.gamma),
            l2=number("l2", self.l2),
            standardize=boolean("standardize", self.standardize),
            fit_intercept=boolean("fit_intercept", self.fit_intercept),
            l1=l1,
            methods=METHODS if method == "auto" else (method,),
            refits=(False, True) if is_auto(self.refit) else (boolean("refit", self.refit),),
        )

    @staticmethod
    def _parameters_of(model: native.SparseLstd) -> dict[str, Any]:
        options = model.options()
        names = ("gamma", "l2", "refit", "standardize", "fit_intercept")
        l1 = options.signal_l1
        return {name: getattr(options, name) for name in names} | {
            "l1": l1[0] if len(l1) == 1 else np.array(l1),
            "method": options.method.name,
        }


def _penalties(l1: Any) -> list[float]:
    penalties = [number("l1", value) for value in np.atleast_1d(np.array(l1, dtype=object))]
    if not penalties or not all(0 <= value < np.inf for value in penalties):
        raise ValueError(f"l1 is {l1!r}, but must be finite and not negative")
    return penalties


def _next_search(rows: int) -> int:
    """The step of a stream's next search, or 0 if the one at `rows` is its last."""
    return 0 if rows >= _SEARCH_ROWS else min(_SEARCH_ROWS, int(rows * _SEARCH_GROWTH) + 1)
