"""Value functions from transitions by kernel least-squares TD."""

import sys
from pathlib import Path

from . import core, distributed, plots
from ._base.native import native
from ._data.model_selection import EpisodeKFold
from ._data.transitions import Transitions
from ._envs.collection import collect
from ._estimators.comparison import Comparison, compare
from ._estimators.control import KernelLSPI
from ._estimators.kernel import KernelLSTD
from ._estimators.linear import LinearLSTD
from ._estimators.loading import load
from ._estimators.off_policy import KernelLSTDQ, UnsupportedActionWarning
from ._estimators.oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from ._estimators.predictor import Predictor
from ._estimators.sparse import RegularizationPath, SparseLSTD
from ._evaluation.diagnostics import Summary
from ._evaluation.doubts import FitWarning
from ._evaluation.intervals import Interval
from ._search.record import Attempt

__version__: str = native.VERSION

# Modules that pickles of format 1, and imports written for that release, name.
_MOVED = "control kernel linear model_selection off_policy oskrlstd predictor sparse transitions"
for _name in _MOVED.split():
    globals()[_name] = sys.modules[f"{__name__}.{_name}"] = sys.modules[__name__]


def get_include() -> str:
    """The directory to put on a C++ include path for `<kerneltd/kerneltd.hpp>`."""
    return str(Path(native.__file__).parent / "include")


__all__ = [
    "OSKRLSTDL1",
    "OSKRLSTDL2",
    "Attempt",
    "Comparison",
    "EpisodeKFold",
    "FitWarning",
    "Interval",
    "KernelLSPI",
    "KernelLSTD",
    "KernelLSTDQ",
    "LinearLSTD",
    "Predictor",
    "RegularizationPath",
    "SparseLSTD",
    "Summary",
    "Transitions",
    "UnsupportedActionWarning",
    "collect",
    "compare",
    "core",
    "distributed",
    "get_include",
    "load",
    "plots",
]
