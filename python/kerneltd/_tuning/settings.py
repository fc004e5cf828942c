"""What a user fixes, and what the search returns."""

from dataclasses import dataclass
from typing import Any

from .geometry import Geometry
from .scaling import Floats


@dataclass(frozen=True)
class Given:
    """None leaves a setting to the search."""

    gamma: float
    family: str | None = None
    bandwidth: Any = None
    l2: float | None = None
    trace_decay: float | None = None
    novelty: float | None = None
    centers: Floats | None = None
    max_centers: int = 1024
    ridge: str = "rkhs"
    fit_intercept: bool = True
    threads: int = 1
    #: Keep to the wide kernel, and take the largest `l2` that validates nearly as well.
    cautious: bool = False

    @property
    def is_complete(self) -> bool:
        dictionary = self.novelty if self.centers is None else self.centers
        settings = self.family, self.bandwidth, self.l2, self.trace_decay, dictionary
        return all(setting is not None for setting in settings)


@dataclass(frozen=True)
class Settings:
    geometry: Geometry
    l2: float
    trace_decay: float
    #: The prior correlation between the values of two discrete actions.
    sharing: float
    #: In bandwidths, how far a later state must be from every centre to become one.
    spacing: float
    #: Whether `l2` was chosen for a smaller model, as this one costs too much to validate.
    l2_is_inherited: bool = False
