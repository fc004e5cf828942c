"""Value functions from transitions by kernel least-squares TD."""

from pathlib import Path

from . import core, distributed, plots
from ._loading import load
from ._native import native
from .collection import collect
from .control import KernelLSPI
from .kernel import KernelLSTD
from .linear import LinearLSTD
from .model_selection import EpisodeKFold
from .off_policy import KernelLSTDQ, UnsupportedActionWarning
from .oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from .predictor import Predictor
from .sparse import SparseLSTD
from .transitions import Transitions

__version__: str = native.VERSION


def get_include() -> str:
    """The directory to put on a C++ include path for `<kerneltd/kerneltd.hpp>`."""
    return str(Path(native.__file__).parent / "include")


__all__ = [
    "OSKRLSTDL1",
    "OSKRLSTDL2",
    "EpisodeKFold",
    "KernelLSPI",
    "KernelLSTD",
    "KernelLSTDQ",
    "LinearLSTD",
    "Predictor",
    "SparseLSTD",
    "Transitions",
    "UnsupportedActionWarning",
    "collect",
    "core",
    "distributed",
    "get_include",
    "load",
    "plots",
]
