"""What the estimators with a dictionary of centres share."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._estimator import Estimator
from ._native import native
from ._numbers import as_numbers
from .predictor import Predictor


def make_kernel(family: str, bandwidth: Any) -> Any:
    if isinstance(bandwidth, (str, bool)) or bandwidth is None:
        raise ValueError(f"bandwidth must be a number, a vector or a matrix, not {bandwidth!r}")
    return native.Kernel(family, as_numbers(bandwidth, "bandwidth"))


class KernelEstimator(Estimator):
    def export(self, path: str | os.PathLike[str]) -> None:
        """Write a small file that predicts but cannot learn: just the kernel, centres and weights.

        `kerneltd.load` reads it as a `Predictor`, and so does `kerneltd::Predictor::load`.
        """
        model = self._require_model().predictor()
        Predictor._around(model, {}, {"columns": self._columns}).save(path)

    @property
    def centers_(self) -> NDArray[np.float64]:
        """The `(n, d)` centres, in the states' own units."""
        return np.array(self._require_model().options().centers, order="C")

    @property
    def n_centers_(self) -> int:
        """The size of the dictionary, which is cheap to read at every step."""
        return int(self._require_model().dictionary_size)
