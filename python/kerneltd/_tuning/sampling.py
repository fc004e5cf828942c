"""The bounded part of a long log that the search looks at."""

from typing import Any

import numpy as np

from .._logs import replaced
from ..transitions import Transitions

RUNS, RUN_ROWS = 24, 1024
#: Interleaved streams are untangled within windows of this many rows.
WINDOW_ROWS = 2**18


def search_sample(data: Transitions, forgetting: float = 1.0) -> Transitions:
    """All of a short log, or runs of consecutive steps from all along a long one."""
    if forgetting < 1:
        data = data[-max(RUN_ROWS, int(4 / (1 - forgetting))) :]
    return take_runs(data)[0]


def take_runs(data: Transitions, runs: int = RUNS) -> tuple[Transitions, Any]:
    """The sample, and the rows of `data` that it holds."""
    if len(data) <= runs * RUN_ROWS:
        return data, slice(None)
    rng = np.random.default_rng(0)
    chosen = []
    for run in range(runs):
        first, last = len(data) * run // runs, len(data) * (run + 1) // runs
        length = min(last - first, WINDOW_ROWS)
        rows = np.arange(length) + rng.integers(first, last - length + 1)
        if data.stream is not None:
            rows = rows[np.argsort(data.stream[rows], kind="stable")]
        chosen.append(rows[rng.integers(length - RUN_ROWS + 1) :][:RUN_ROWS])
    rows = np.concatenate(chosen)
    sample = data[rows]
    is_run_end = np.arange(1, len(sample) + 1) % RUN_ROWS == 0
    return replaced(sample, truncated=sample.truncated | is_run_end), rows
