"""Values of their own for pairs of a recurring state and a discrete action."""

from collections.abc import Callable

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.transitions import Transitions
from .._data.weights import observation_weight, weights_of

#: Each row becomes one for each next action, so they are counted this many at a time.
CHUNK_ROWS = 16_384


def exact_action_values(
    data: Transitions, gamma: float, policy: Floats, kernel_values: Callable[[Floats], Floats]
) -> native.ExactValues | None:
    """A `StateTable` whose states are the pairs, or None if it cannot improve on the kernel.

    `data.actions` count from 0, and `policy` holds the probabilities at each next state.
    """
    assert data.actions is not None
    both, count, weights = (
        np.vstack([data.states, data.next_states]),
        policy.shape[1],
        weights_of(data),
    )
    first_rows, labels = distinct_rows(both)
    now, after = np.split(count * labels, 2)
    table = native.StateTable(1, 1, gamma, observation_weight(data))
    for first in range(0, len(data), CHUNK_ROWS):
        rows, next_actions = np.nonzero(policy[first : first + CHUNK_ROWS])
        rows += first
        moves = Transitions(
            now[rows] + data.actions[rows],
            data.rewards[rows],
            after[rows] + next_actions,
            terminated=data.terminated[rows],
            duration=None if data.duration is None else data.duration[rows],
            weight=weights[rows] * policy[rows, next_actions],
        )
        table.count(moves)
    values, pairs = kernel_values(both[first_rows]), table.states().astype(np.int64)
    values.flat[pairs] = table.solve(values.ravel()[pairs])
    return native.ExactValues(both[first_rows], values) if table.in_use else None
