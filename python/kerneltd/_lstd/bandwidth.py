"""A bandwidth that carries the warp of its columns with it."""

from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native


class WarpedBandwidth(np.ndarray):
    """An array like any `bandwidth`, so that passing it back restores the warp as well.

    Attributes:
        warp: A centre and a scale for each column. With a positive scale, the column becomes
            `scale * asinh((x - centre) / scale)`. With a negative one, it has only held `centre`,
            and is ignored until a learner sees it vary.
    """

    warp: Floats | None

    def __array_finalize__(self, source: Any) -> None:
        # A multiple of a bandwidth keeps its warp, and a part of one does not.
        is_whole = getattr(source, "shape", None) == self.shape
        self.warp = getattr(source, "warp", None) if is_whole else None

    def __reduce__(self) -> Any:
        return warped, (np.asarray(self), self.warp)


def warped(bandwidth: Any, warp: Floats | None) -> Any:
    """`bandwidth` with `warp`, or as it is if that changes no column."""
    if warp is None or not warp[:, 1].any():
        return bandwidth
    array = np.array(bandwidth, dtype=float, ndmin=1).view(WarpedBandwidth)
    array.warp = warp
    return array


def bandwidth_of(kernel: native.Kernel) -> float | Floats:
    return warped(kernel.bandwidth, kernel.warp)
