"""A model that only predicts."""

import os

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import integer
from .fitted import Fitted


class Predictor(Fitted[native.Predictor]):
    """What `kerneltd.load` returns for a file written by `export`: `predict` and `value` alone."""

    def predict(self, states: ArrayLike, horizon: int | None = None) -> Floats:
        """As `KernelLSTD.predict`."""
        model = self._require_model()
        if horizon is not None:
            model = model.at_horizon(integer("horizon", horizon))
        return self._values(model, states)

    @property
    def centers_(self) -> Floats:
        """The `(n, d)` centres, in the states' own units."""
        return np.array(self._require_model().options().centers, order="C")


def export(
    model: native.Predictor,
    columns: list[str] | None,
    path: str | os.PathLike[str],
    dtype: DTypeLike,
) -> float:
    """Returns the most that rounding to `dtype` moves a value at a centre."""
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    model, error = model.in_single_precision() if np.dtype(dtype) == np.float32 else (model, 0.0)
    Predictor._around(model, {}, {"columns": columns}).save(path)
    return error
