"""Opening a model file as the estimator that wrote it."""

import os
from typing import Any

from .._base.native import native
from . import annotations as _annotations
from .control import KernelLSPI
from .kernel import KernelLSTD
from .linear import LinearLSTD
from .off_policy import KernelLSTDQ
from .oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from .predictor import Predictor
from .sparse import SparseLSTD

Loaded = (
    KernelLSTD
    | LinearLSTD
    | SparseLSTD
    | OSKRLSTDL1
    | OSKRLSTDL2
    | KernelLSTDQ
    | KernelLSPI
    | Predictor
)

#: For each C++ class, the estimators built on it. Files written from C++ open as the first.
_ESTIMATORS: dict[str, list[type[Loaded]]] = {
    "KernelLstd": [KernelLSTD],
    "LinearLstd": [LinearLSTD],
    "OskrlstdL1": [OSKRLSTDL1],
    "OskrlstdL2": [OSKRLSTDL2],
    "Predictor": [Predictor, KernelLSTDQ, KernelLSPI],
    "SparseLstd": [SparseLSTD],
}


def load(path: str | os.PathLike[str]) -> Loaded:
    """Read a model written by `save` or `export`, in Python or C++. Nothing in it is executed.

    Raises:
        ValueError: If the file is damaged, is not a model, or comes from a later release.
        OSError: If it cannot be read.
    """
    model: Any = native.load(path)
    estimators = _ESTIMATORS[type(model).__name__]
    try:
        fields = _annotations.decode(model.annotations())
        name = fields.get("class", estimators[0].__name__)
        estimator = {estimator.__name__: estimator for estimator in estimators}[name]
        return estimator._around(model, fields.get("parameters"), dict(fields.get("notes", {})))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"the model file's annotations are invalid: {error!r}") from error
