"""A bandwidth that carries the encoding and warp of its columns with it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.cells import Kinds


class Rule(NamedTuple):
    """How one column is encoded; see `kerneltd::Encoding`."""

    column: int
    categorical: bool
    fill: float
    levels: Floats
    codes: Floats


class WarpedBandwidth(np.ndarray):
    """An array like any `bandwidth`, so that passing it back restores these as well.

    Attributes:
        warp: A centre and a scale for each column. With a positive scale, the column becomes
            `scale * asinh((x - centre) / scale)`. With a negative one, it has only held `centre`,
            and is ignored until a learner sees it vary.
        encoding: The rules for categories and empty cells, as `core.Kernel.encoding` gives them.
            They add columns after the state's own, which the bandwidth and the warp cover too.
    """

    warp: Floats | None
    encoding: Sequence[Rule]

    def __array_finalize__(self, source: Any) -> None:
        # A multiple of a bandwidth keeps its warp, and a part of one does not.
        is_whole = getattr(source, "shape", None) == self.shape
        self.warp = getattr(source, "warp", None) if is_whole else None
        self.encoding = getattr(source, "encoding", ()) if is_whole else ()

    def __reduce__(self) -> Any:
        return warped, (np.asarray(self), self.warp, self.encoding)


def warped(bandwidth: Any, warp: Floats | None, encoding: Sequence[Sequence[Any]] = ()) -> Any:
    """`bandwidth` with `warp` and `encoding`, or as it is if they change no column."""
    warp = warp if warp is not None and warp[:, 1].any() else None
    if warp is None and not encoding:
        return bandwidth
    array = np.array(bandwidth, dtype=float, ndmin=1).view(WarpedBandwidth)
    array.warp, array.encoding = warp, [Rule(*rule) for rule in encoding]
    return array


def bandwidth_of(kernel: native.Kernel) -> float | Floats:
    return warped(kernel.bandwidth, kernel.warp, kernel.encoding)


def added_columns(encoding: Sequence[Rule]) -> int:
    return sum(rule.codes.shape[1] for rule in encoding)


def prepared(states: Floats, warp: Floats | None, encoding: Sequence[Rule]) -> Floats:
    """`states`, encoded and then warped."""
    unit = warped(np.ones(states.shape[1] + added_columns(encoding)), warp, encoding)
    return native.Kernel(bandwidth=unit).scale(states) if hasattr(unit, "warp") else states


def kinds_of(encoding: Sequence[Sequence[Any]]) -> Kinds:
    """The cells that a kernel with this encoding can take."""
    return Kinds(
        tuple(rule[0] for rule in encoding if rule[1]), tuple(rule[0] for rule in encoding)
    )
