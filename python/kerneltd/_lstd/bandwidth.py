"""A bandwidth that carries with it all else that was learned about the states."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Preparation:
    """What a kernel does with a state before it takes distances, in this order.

    Attributes:
        encoding: The rules for categories and empty cells, which add columns after the state's own.
        kept: The columns that go on from there, if not all.
        warp: A centre and a scale for each of those. With a positive scale, the column becomes
            `scale * asinh((x - centre) / scale)`. With a negative one, it has only held `centre`,
            and is ignored until a learner sees it vary.
        trend: The layers of networks that read the result, and the range of their sum.
    """

    encoding: Sequence[Rule] = ()
    kept: Sequence[int] = ()
    warp: Floats | None = None
    trend: tuple[list[list[Floats]], Floats] | None = None

    @classmethod
    def of(cls, source: Any) -> Preparation:
        """That of a bandwidth or a kernel, or of anything else with these attributes."""
        if not hasattr(source, "warp"):
            return cls()
        warp = source.warp if source.warp is not None and source.warp[:, 1].any() else None
        return cls([Rule(*rule) for rule in source.encoding], source.kept, warp, source.trend)

    def __bool__(self) -> bool:
        return bool(self.encoding or self.kept or self.trend or self.warp is not None)

    def width(self, columns: int) -> int:
        return len(self.kept) or columns + sum(rule.codes.shape[1] for rule in self.encoding)

    def apply(self, states: Floats) -> Floats:
        unit = self.carried_by(np.ones(self.width(states.shape[1])))
        return native.Kernel(bandwidth=unit).scale(states) if hasattr(unit, "warp") else states

    def carried_by(self, bandwidth: Any) -> Any:
        """`bandwidth` with this preparation, or as it is if there is none."""
        if not (own := Preparation.of(self)):
            return bandwidth
        array = np.array(bandwidth, dtype=float, ndmin=1).view(PreparedBandwidth)
        vars(array).update(vars(own))
        return array


class PreparedBandwidth(np.ndarray):
    """An array like any `bandwidth`, with the attributes of a `Preparation` for when it is passed
    back.
    """

    def __array_finalize__(self, source: Any) -> None:
        # A multiple of a bandwidth keeps them, and a part of one does not.
        is_whole = getattr(source, "shape", None) == self.shape
        vars(self).update(vars(Preparation.of(source if is_whole else None)))

    def __reduce__(self) -> Any:
        return Preparation.of(self).carried_by, (np.asarray(self),)


def bandwidth_of(kernel: native.Kernel) -> float | Floats:
    return Preparation.of(kernel).carried_by(kernel.bandwidth)


def kinds_of(encoding: Sequence[Sequence[Any]]) -> Kinds:
    """The cells that a kernel with this encoding can take."""
    return Kinds(
        tuple(rule[0] for rule in encoding if rule[1]), tuple(rule[0] for rule in encoding)
    )
