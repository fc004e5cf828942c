"""Logging mistakes that show in the transitions themselves."""

import numpy as np

from .._base.arrays import Floats
from .._data.transitions import Transitions

#: A logger's mistake is systematic, so the log's first rows show it as well as all of them.
CHECKED_ROWS, LEAST_ROWS, LEAST_EPISODES = 4096, 20, 5
#: A reset moves the state this many times as far as all but a tenth of real steps do.
RESET_JUMP = 3


def logging_mistake(data: Transitions, gamma: float) -> str | None:
    if gamma == 0 or len(data) < LEAST_ROWS:
        return None
    return _copied_states(data) or _misplaced_resets(data)


def _copied_states(data: Transitions) -> str | None:
    rows = np.flatnonzero(~data.terminated[:CHECKED_ROWS])
    if len(rows) < LEAST_ROWS or (data.states[rows[0]] != data.next_states[rows[0]]).any():
        return None
    if (data.states != data.next_states)[~data.terminated].any():
        return None
    # States that truly stay put are continued by the following row.
    data = data[:CHECKED_ROWS]
    jumps = (data.successors() < 0) & ~(data.terminated | data.truncated)
    if jumps.mean() < 0.5:
        return None
    return (
        f"every next state equals its state, although that changes after row {jumps.argmax()}. "
        "Pass the state after each step as next_states, copied if the environment reuses its array"
    )


def _misplaced_resets(data: Transitions) -> str | None:
    """Looks for the jump of a reset at, after and before the rows that end an episode."""
    ends = data.terminated[:CHECKED_ROWS] | data.truncated[:CHECKED_ROWS]
    if np.count_nonzero(ends) < LEAST_EPISODES or ends.all():
        return None
    data = data[:CHECKED_ROWS]
    streams = np.zeros(len(data)) if data.stream is None else data.stream
    order = np.argsort(streams, kind="stable")
    before, rows, after = order[:-2], order[1:-1], order[2:]
    is_seen = ends[rows] & ~ends[before] & ~ends[after] & (streams[before] == streams[after])
    before, rows, after = before[is_seen], rows[is_seen], after[is_seen]
    if len(rows) < LEAST_EPISODES:
        return None
    states, next_states = data.states, data.next_states
    usual = np.quantile(np.abs(next_states - states)[~ends], 0.9, axis=0)

    def jumps(origins: Floats, goals: Floats, size: float = RESET_JUMP) -> bool:
        moves = np.median(np.abs(goals - origins), axis=0)
        return bool(((moves > size * usual) & (usual > 0)).any())

    # A long run that was cut into pieces is joined too, but by ordinary steps.
    is_joined = (next_states[rows] == states[after]).all(axis=1)
    is_cut = ~data.terminated[rows]
    cuts = rows[is_cut]
    if (
        len(cuts) >= LEAST_EPISODES
        and is_joined[is_cut].mean() >= 0.9
        and jumps(states[cuts], next_states[cuts])
    ):
        return (
            f"the next state of truncated rows, such as row {rows[is_cut & is_joined][0]}, seems "
            "to be the one after a reset. Log the episode's final observation there (Gymnasium: "
            "info['final_obs'])"
        )
    is_unpaid = (data.rewards.reshape(len(data), -1) == 0).all(axis=1)
    # Where other rows are seldom unpaid, that is evidence too, and a smaller jump will do.
    size = 1 if np.delete(is_unpaid, after).mean() < 0.1 else RESET_JUMP
    if (
        is_joined.mean() >= 0.9
        and is_unpaid[after].all()
        and jumps(states[after], next_states[after], size)
        and not jumps(states[rows], next_states[rows])
    ):
        return (
            f"rows that follow an episode's end, such as row {after[is_joined][0]}, seem to be "
            "autoresets: they earn 0 and jump from the final state to a first one. Drop them, or "
            "gather the log with collect"
        )
    if jumps(states[before], states[rows]) and not jumps(states[rows], states[after], 1):
        return (
            f"the flags seem to be on each episode's first row, such as row {rows[0]}, as the "
            "state jumps just before it. Move terminated and truncated back to the last row of "
            "the episode before"
        )
    return None
