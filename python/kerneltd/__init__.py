"""Value functions from transitions by kernel least-squares TD."""

from pathlib import Path

from . import core
from ._loading import load
from ._native import native
from .collection import collect
from .kernel import KernelLSTD
from .linear import LinearLSTD
from .model_selection import EpisodeKFold
from .oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from .predictor import Predictor
from .transitions import Transitions

__version__: str = native.VERSION


def get_include() -> str:
    """The directory to put on a C++ include path for `<kerneltd/kerneltd.hpp>`."""
    return str(Path(native.__file__).parent / "include")


__all__ = [
    "OSKRLSTDL1",
    "OSKRLSTDL2",
    "EpisodeKFold",
    "KernelLSTD",
    "LinearLSTD",
    "Predictor",
    "Transitions",
    "collect",
    "core",
    "get_include",
    "load",
]
