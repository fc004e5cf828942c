"""The tie between a Python estimator and its C++ model: fitted attributes, files and pickles."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from . import _annotations
from ._inputs import as_state, as_states
from ._native import native
from ._parameters import thread_count

if TYPE_CHECKING:
    from typing_extensions import Self


class Fitted(BaseEstimator):
    """Everything learned is in `_model`, or else in `_notes`, which are saved beside it."""

    _model: Any = None
    _notes: dict[str, Any]
    #: The attributes that saving rebuilds.
    _TRANSIENT: tuple[str, ...] = ("_model", "_notes")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `kerneltd.load` and the C++ library read.

        An existing file is replaced atomically.
        """
        self._annotated().save(path)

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
        return state | {"_file": None if self._model is None else self._annotated().to_bytes()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if (file := self.__dict__.pop("_file")) is not None:
            model = native.from_bytes(file)
            self._adopt(model, _annotations.decode(model.annotations())["notes"])

    @classmethod
    def _around(cls, model: Any, parameters: dict[str, Any] | None, notes: dict[str, Any]) -> Self:
        """The estimator for a loaded model. One saved from C++ has no parameters of its own."""
        estimator = cls(**(cls._parameters_of(model) if parameters is None else parameters))
        estimator._adopt(model, notes)
        return estimator

    @staticmethod
    def _parameters_of(model: Any) -> dict[str, Any]:
        return {}

    def _adopt(self, model: Any, notes: dict[str, Any]) -> None:
        self._notes = notes
        self._model = model

    def _annotated(self) -> Any:
        model = self._require_model()
        # A user's subclass is saved as the class of ours that it extends.
        ours = next(cls for cls in type(self).__mro__ if cls.__module__.startswith("kerneltd."))
        names = ours._get_param_names()  # type: ignore[attr-defined]
        parameters = {name: getattr(self, name) for name in names}
        fields = {"class": ours.__name__, "parameters": parameters, "notes": self._notes}
        model.annotate(_annotations.encode(fields))
        return model

    def _require_model(self) -> Any:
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
        return as_states(states, name, n_columns=self.n_features_in_, columns=self._columns)

    def _as_state(self, state: Any, name: str = "state") -> NDArray[np.float64]:
        n_columns = None if self._model is None else self.n_features_in_
        return as_state(state, name, n_columns=n_columns, columns=self._columns)
