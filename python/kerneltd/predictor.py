"""A model that only predicts."""

import numpy as np
from numpy.typing import NDArray

from ._values import ValueFunction


class Predictor(ValueFunction):
    """What `kerneltd.load` returns for a file written by `export`: `predict` and `value` alone."""

    @property
    def centers_(self) -> NDArray[np.float64]:
        """The `(n, d)` centres, in the states' own units."""
        return self._require_model().centers
