"""What the diagnostics keep of a model's sample, in a file that holds no log."""

from dataclasses import dataclass

from .._base.arrays import Floats


@dataclass(frozen=True)
class Digest:
    """Sums over the sample, and sums by nearest centre."""

    #: The transitions that the model had learned.
    steps: int
    centers: Floats
    #: For each centre, the transitions whose state was nearest to it, and how far those reached.
    counts: Floats
    reaches: Floats
    #: The distance at which coverage falls to a half.
    radius: float
    #: The held-out error, a constant's, and the share beyond the log; see `Summary`.
    errors: tuple[float, float, float]
    relevance: Floats
