"""The tie between a Python estimator and its C++ model: fitted attributes, files and pickles."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._base.native import native
from .._base.parameters import boolean, thread_count
from .._data.cells import PLAIN
from .._data.inputs import as_state, as_states, column_names
from .._data.tables import named
from .._lstd.bandwidth import kinds_of
from . import annotations as _annotations


def decline(*arguments: Any) -> None:
    """Stands in for a quick path while there is no model to take it."""


class Fitted[M: native.Model](BaseEstimator):
    """Everything learned is in `_model`, or else in `_notes`, which are saved beside it."""

    _model: M | None = None
    _quick_value: Callable[[Any], Any] = staticmethod(decline)
    _notes: dict[str, Any]
    #: The columns in which the model takes labels and empty cells.
    _kinds = PLAIN
    #: The attributes that saving rebuilds.
    _TRANSIENT: tuple[str, ...] = ("_model", "_notes", "_quick_value", "_kinds")
    #: The values of parameters that files and pickles of format 1 lack.
    _IN_FORMAT_1: tuple[tuple[str, Any], ...] = ()

    def predict(self, states: ArrayLike) -> NDArray[np.float64]:
        """The values of `(n, d)` states: `(n,)`, or `(n, k)` for `k` reward signals.

        Raises:
            NotFittedError: Before any data.
        """
        return self._values(self._require_model(), states)

    def value(self, state: ArrayLike) -> Any:
        """The value of one state: a float, or `(k,)` for `k` signals. It is 0 before any data."""
        value = self._quick_value(state)
        if value is not None:
            return value
        checked = self._as_state(state)
        if self._model is None:
            return 0.0
        value = self._quick_value(checked)
        return self.predict(checked[None])[0] if value is None else value

    @property
    def coef_(self) -> NDArray[np.float64]:
        """The weight of each feature or centre: `(n,)`, or `(k, n)` for `k` signals."""
        coefficients = self._require_model().coefficients()
        weights = coefficients[len(coefficients) - self._require_model().size :].T
        return weights[0] if len(weights) == 1 else weights

    @property
    def intercept_(self) -> Any:
        """The constant term: a float, or `(k,)` for `k` signals."""
        intercepts = self._require_model().coefficients()[0]
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    def save(self, path: str | os.PathLike[str], keep_data: bool = False) -> None:
        """Write the model file, which `kerneltd.load` and the C++ library read.

        Args:
            path: An existing file is replaced atomically.
            keep_data: Whether the file may hold a sample of the log. Without one it holds centres,
                which are states of the log; sums; and the latest few steps, to go on from.

        Raises:
            ValueError: For a stream that is still searching for settings, unless `keep_data`.
        """
        self._require_model()
        keep_data = boolean("keep_data", keep_data)
        self._annotated(keep_data).save(path, keep_data)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a state."""
        return int(self._require_model().columns)

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The states' column names, if the data had them."""
        self._require_model()
        if self._columns is None:
            raise AttributeError("the data had no column names")
        return np.array(self._columns, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._TRANSIENT}
        return state | {"_file": None if self._model is None else self._annotated(True).to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(self._IN_FORMAT_1, **state)
        if (file := self.__dict__.pop("_file")) is not None:
            model = cast(M, native.from_bytes(file))
            self._adopt(model, _annotations.decode(model.annotations())["notes"])

    @classmethod
    def _around(cls, model: M, parameters: dict[str, Any] | None, notes: dict[str, Any]) -> Self:
        """The estimator for a loaded model. One saved from C++ has no parameters of its own."""
        parameters = cls._parameters_of(model) if parameters is None else parameters
        estimator = cls(**dict(cls._IN_FORMAT_1) | parameters)
        estimator._adopt(model, notes)
        return estimator

    @staticmethod
    def _parameters_of(model: M) -> dict[str, Any]:
        return {}

    def _adopt(self, model: M, notes: dict[str, Any]) -> None:
        self._notes = notes
        self._model = model
        if isinstance(model, (native.KernelLstd, native.Predictor)):
            self._kinds = kinds_of(model.kernel().encoding)
        self._quick_value = native.quick_value(model)

    def _values(self, model: native.Model, states: ArrayLike) -> NDArray[np.float64]:
        values = model.predict(self._as_states(states), self._threads)
        return values[:, 0] if values.shape[1] == 1 else values

    def _saved_notes(self, keep_data: bool) -> dict[str, Any]:
        return self._notes

    def _annotated(self, keep_data: bool) -> M:
        model = self._require_model()
        fields = {
            "class": self._own_class().__name__,
            "parameters": {name: self._plain(p) for name, p in self._parameters().items()},
            "notes": self._saved_notes(keep_data),
        }
        model.annotate(_annotations.encode(fields))
        return model

    def _plain(self, parameter: Any) -> Any:
        """A frame is saved as numbers in the model's order, with their names."""
        if (names := column_names(parameter)) is None:
            return parameter
        ordered = (
            self._columns if set(self._columns or ()) <= set(names) and self._columns else names
        )
        return named(as_states(parameter, columns=ordered, kinds=self._kinds), ordered)

    def _parameters(self) -> dict[str, Any]:
        """Those of our own class, which a user's subclass may have added to."""
        return {name: getattr(self, name) for name in self._own_class()._get_param_names()}

    @classmethod
    @cache  # scikit-learn reads the signature each time, which outlasts a small fit
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()

    @classmethod
    def _own_class(cls) -> type[Fitted[M]]:
        return next(base for base in cls.__mro__ if base.__module__.startswith("kerneltd."))

    def _require_model(self) -> M:
        if self._model is None:
            raise NotFittedError(f"this {type(self).__name__} has seen no data yet; call fit first")
        return self._model

    @property
    def _columns(self) -> list[str] | None:
        return None if self._model is None else self._notes.get("columns")

    @property
    def _threads(self) -> int:
        return thread_count(getattr(self, "n_jobs", None))

    def _as_states(self, states: Any, name: str = "states") -> NDArray[np.float64]:
        return as_states(
            states, name, n_columns=self.n_features_in_, columns=self._columns, kinds=self._kinds
        )

    def _as_state(self, state: Any, name: str = "state") -> NDArray[np.float64]:
        n_columns = None if self._model is None else self.n_features_in_
        return as_state(state, name, n_columns=n_columns, columns=self._columns, kinds=self._kinds)
