"""The bounded part of a long log that a search looks at."""

from .._base.arrays import Integers
from .._base.native import native
from .transitions import Transitions

#: Runs are long enough to hold returns, and many enough to span the log.
SAMPLE_ROWS, RUN_ROWS = 24_576, 512


def sample_rows(data: Transitions, count: int = SAMPLE_ROWS) -> Integers:
    """All rows of a short log, or up to `count` in random runs of a stream's consecutive steps."""
    return native.sample_rows(data, count, RUN_ROWS)


def sample(data: Transitions, forgetting: float = 1.0) -> Transitions:
    """Those rows. Under forgetting, they come from the last four memory lengths."""
    if forgetting < 1:
        data = data[-max(1024, int(4 / (1 - forgetting))) :]
    return data if len(data) <= SAMPLE_ROWS else data[sample_rows(data)]
