"""The bounded part of a long log that a search looks at."""

from collections.abc import Iterator

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .transitions import Transitions

#: Runs are long enough to hold returns, and many enough to span the log.
SAMPLE_ROWS, RUN_ROWS = 24_576, 512
#: Each column's range is cut into this many bins, and one with fewer sampled rows is rare.
BINS, FEWEST_ROWS = 12, 64
#: At most this many rare rows are added, each with the steps before and after it.
RARE_ROWS, STEPS_BEFORE, STEPS_AFTER = 64, 32, 32
CHUNK_CELLS = 2**20


def sample_rows(data: Transitions, count: int = SAMPLE_ROWS) -> Integers:
    """All rows of a short log. Of a long one, about `count` in random runs of consecutive steps,
    among them the extremes of each column and whatever the runs alone would hardly show.
    """
    if len(data) <= count:
        return np.arange(len(data))
    room = RARE_ROWS * (STEPS_BEFORE + STEPS_AFTER)
    rows = native.sample_rows(data, max(count - room, count * 5 // 6, 1), RUN_ROWS)
    extremes, rare = _rare_rows(data, rows)
    return np.unique(np.concatenate([rows, extremes, _surroundings(data, rare)]))


def sample(data: Transitions, forgetting: float = 1.0, count: int = SAMPLE_ROWS) -> Transitions:
    """Those rows. Under forgetting, they come from the last four memory lengths."""
    if forgetting < 1:
        data = data[-max(1024, int(4 / (1 - forgetting))) :]
    return data if len(data) <= count else data[sample_rows(data, count)]


def _rare_rows(data: Transitions, sampled: Integers) -> tuple[Integers, Integers]:
    """The rows of each column's extremes; and rows from the bins that `sampled` is short of."""
    usual = np.median(data.rewards[sampled], axis=0)

    def table(rows: slice | Integers) -> Floats:
        # Rewards count only as usual or not. Seeking out the largest would skew the sample.
        columns = data.states[rows], data.rewards[rows] != usual, data.terminated[rows]
        return np.ascontiguousarray(np.column_stack(columns).T)

    def chunks() -> Iterator[tuple[int, Floats]]:
        length = 1 + CHUNK_CELLS // data.shape[1]
        return (
            (first, table(slice(first, first + length))) for first in range(0, len(data), length)
        )

    # For each chunk and column, the rows of its least and greatest cell, and those cells.
    places, found_ends = [], []
    for first, cells in chunks():
        own = np.column_stack([cells.argmin(axis=1), cells.argmax(axis=1)])
        places.append(first + own)
        found_ends.append(np.take_along_axis(cells, own, axis=1))
    candidates, ends = np.hstack(places), np.hstack(found_ends)
    low, width = ends.min(axis=1, keepdims=True), np.ptp(ends, axis=1, keepdims=True)
    offsets = BINS * np.arange(len(ends))[:, None]

    def bins(cells: Floats) -> Integers:
        return offsets + ((cells - low) * ((BINS - 1e-6) / (width + 1e-300))).astype(np.int64)

    counts = np.bincount(bins(table(sampled)).ravel(), minlength=BINS * len(ends))
    rng, found = np.random.default_rng(0), []
    for first, cells in chunks():
        labels = bins(cells)
        columns, rows = np.nonzero((counts < FEWEST_ROWS)[labels])
        found.append(_few_of_each(np.array([labels[columns, rows], first + rows]), counts, rng))
    chosen = np.column_stack([ends.argmin(axis=1), ends.argmax(axis=1)])
    extremes = np.take_along_axis(candidates, chosen, axis=1).ravel()
    return extremes, _few_of_each(np.hstack(found), counts, rng)[1]


def _few_of_each(pairs: Integers, counts: Integers, rng: np.random.Generator) -> Integers:
    """Of (bin, row) columns, a random one from each bin in turn, starting with the emptiest."""
    pairs = pairs[:, np.lexsort((rng.random(pairs.shape[1]), pairs[0]))]
    turns = np.arange(pairs.shape[1]) - np.searchsorted(pairs[0], pairs[0])
    return pairs[:, np.lexsort((counts[pairs[0]], turns))[:RARE_ROWS]]


def _surroundings(data: Transitions, rows: Integers) -> Integers:
    """`rows` with their neighbours in their own streams."""
    steps = np.arange(-STEPS_BEFORE, STEPS_AFTER)
    if data.stream is None:
        return np.clip(rows[:, None] + steps, 0, len(data) - 1).ravel()
    found = [rows]
    for row in rows:
        first = max(0, row - CHUNK_CELLS // 4)
        own = first + np.flatnonzero(
            data.stream[first : row + CHUNK_CELLS // 4] == data.stream[row]
        )
        found.append(own.take(np.searchsorted(own, row) + steps, mode="clip"))
    return np.concatenate(found)
