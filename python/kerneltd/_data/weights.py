"""Logs whose rows count more or less than once."""

import numpy as np

from .._base.arrays import Floats, Integers
from .distinct import distinct_rows
from .logs import replaced
from .transitions import Transitions

#: A table of counts is split into about this many rows at most.
SPLIT_ROWS = 16_384


def weights_of(data: Transitions) -> Floats:
    return np.ones(len(data)) if data.weight is None else data.weight


def counted(data: Transitions) -> Transitions:
    """`data` without its rows of weight 0."""
    if data.weight is None or data.weight.all():
        return data
    if not data.weight.any():
        raise ValueError("weight is 0 in every row, so there is nothing to learn from")
    return data[data.weight > 0]


def normalised(data: Transitions) -> Transitions:
    """`data` with a mean weight of 1."""
    return data if data.weight is None else replaced(data, weight=data.weight / data.weight.mean())


def observation_weight(data: Transitions) -> float:
    """The weight of one observation. A table of chances is exact, as if from very many."""
    if data.weight is None or not _is_table(data):
        return float(weights_of(data).mean())
    return 1.0 if (data.weight % 1 == 0).all() else 1e-9 * float(data.weight.mean())


def as_observations(data: Transitions) -> tuple[Transitions, Integers]:
    """The same sums in rows that can be held out, and the row of `data` for each.

    A table's rows are split and shuffled, as holding one out would hide a move that was seen many
    times. Any other row is one observation, whatever its weight.
    """
    rows = np.arange(len(data))
    if data.weight is None or not _is_table(data):
        return data, rows
    share = min(1 / observation_weight(data), SPLIT_ROWS / data.weight.sum())
    copies = np.ceil(share * data.weight).astype(np.int64)
    rows = np.random.default_rng(0).permutation(np.repeat(rows, copies))
    return replaced(data[rows], weight=(data.weight / copies)[rows], truncated=True), rows


def _is_table(data: Transitions) -> bool:
    """In a table of counts or chances, states recur but each move is listed once."""
    if len(distinct_rows(data.states)[0]) > 0.75 * len(data):
        return False
    fields = data.states, data.next_states, data.terminated, data.actions, data.duration
    moves = np.column_stack([field for field in fields if field is not None])
    return len(distinct_rows(np.asarray(moves, np.float64))[0]) == len(data)
