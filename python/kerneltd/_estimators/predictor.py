"""A model that only predicts."""

import os

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .fitted import Fitted


class Predictor(Fitted[native.Predictor]):
    """What `kerneltd.load` returns for a file written by `export`: `predict` and `value` alone."""

    @property
    def centers_(self) -> Floats:
        """The `(n, d)` centres, in the states' own units."""
        return np.array(self._require_model().options().centers, order="C")


def export(
    model: native.Predictor, columns: list[str] | None, path: str | os.PathLike[str]
) -> None:
    Predictor._around(model, {}, {"columns": columns}).save(path)
