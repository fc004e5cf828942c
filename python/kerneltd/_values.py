"""The methods of everything that gives state values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._fitted import Fitted
from ._native import native


def decline(*arguments: Any) -> None:
    """Stands in for a quick path while there is no model to take it."""


class ValueFunction(Fitted):
    _quick_value: Callable[[Any], Any] = staticmethod(decline)
    _TRANSIENT = (*Fitted._TRANSIENT, "_quick_value")

    def predict(self, states: ArrayLike) -> NDArray[np.float64]:
        """The values of `(n, d)` states: `(n,)`, or `(n, k)` for `k` reward signals.

        Raises:
            NotFittedError: Before any data.
        """
        values = self._require_model().predict(self._as_states(states), self._threads)
        return values[:, 0] if values.shape[1] == 1 else values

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
        weights = self._require_model().coefficients()[1:].T
        return weights[0] if len(weights) == 1 else weights

    @property
    def intercept_(self) -> Any:
        """The constant term: a float, or `(k,)` for `k` signals."""
        intercepts = self._require_model().coefficients()[0]
        return float(intercepts[0]) if len(intercepts) == 1 else intercepts

    def _adopt(self, model: Any, notes: dict[str, Any]) -> None:
        super()._adopt(model, notes)
        self._quick_value = native.quick_value(model)
