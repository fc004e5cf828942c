"""Logging mistakes that show in the transitions themselves."""

import numpy as np

from .._data.transitions import Transitions

#: A logger's mistake is systematic, so the log's first rows show it as well as all of them.
CHECKED_ROWS, LEAST_ROWS, LEAST_EPISODES = 4096, 20, 5
#: A reset moves the state this many times as far as all but a tenth of real steps do.
RESET_JUMP = 3


def logging_mistake(data: Transitions, gamma: float) -> str | None:
    if gamma == 0 or len(data) < LEAST_ROWS:
        return None
    return _copied_states(data) or _resets_as_next_states(data)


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


def _resets_as_next_states(data: Transitions) -> str | None:
    if np.count_nonzero(data.truncated[:CHECKED_ROWS]) < LEAST_EPISODES:
        return None
    data = data[:CHECKED_ROWS]
    order = np.arange(len(data)) if data.stream is None else np.argsort(data.stream, kind="stable")
    is_cut = (data.truncated & ~data.terminated)[order[:-1]]
    cuts, following = order[:-1][is_cut], order[1:][is_cut]
    is_real = ~(data.truncated | data.terminated)
    if len(cuts) < LEAST_EPISODES or not is_real.any():
        return None
    is_joined = (data.next_states[cuts] == data.states[following]).all(axis=1)
    if is_joined.mean() < 0.9:
        return None
    # A long run that was cut into pieces is joined too, but by ordinary steps.
    moves = np.abs(data.next_states - data.states)
    jumps, usual = np.median(moves[cuts], axis=0), np.quantile(moves[is_real], 0.9, axis=0)
    if not ((jumps > RESET_JUMP * usual) & (usual > 0)).any():
        return None
    return (
        f"the next state of truncated rows, such as row {cuts[is_joined][0]}, seems to be the one "
        "after a reset. Log the episode's final observation there (Gymnasium: info['final_obs'])"
    )
