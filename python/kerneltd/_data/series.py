"""Assembling transitions from one continuous recording."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import as_rewards, as_states, column_names
from .numbers import as_floats
from .pairing import as_span, as_times, pair_rows


def assemble_series(readings: Any, rewards: Any, time: Any, max_gap: Any) -> dict[str, Any]:
    """The arguments of `Transitions` for a sensor log; see `Transitions.from_series`."""
    states = as_states(readings, "readings")
    n_readings = len(states)
    if n_readings < 2:
        raise ValueError(f"a transition needs two readings, but readings has {n_readings}")
    rewards = as_floats(rewards, "rewards")
    if rewards.ndim == 0 or len(rewards) not in (n_readings, n_readings - 1):
        raise ValueError(
            f"rewards has shape {rewards.shape}; expected {n_readings} rows, one for each "
            f"reading, or {n_readings - 1}, one for each step between readings"
        )
    if (time is None) != (max_gap is None):
        raise ValueError("time and max_gap go together: they say where the recording has gaps")

    is_last = np.arange(n_readings) == n_readings - 1
    if time is not None:
        is_last[:-1] = _find_gaps(as_times(time, "time"), max_gap, n_readings)
    pairs = pair_rows(is_last, terminated=np.zeros(n_readings, dtype=np.bool_))
    return {
        "states": states[pairs.rows],
        "rewards": as_rewards(rewards, "rewards", len(rewards))[pairs.rows],
        "next_states": states[pairs.next_rows],
        "terminated": False,
        "truncated": pairs.truncated,
        "columns": column_names(readings),
    }


def _find_gaps(times: NDArray[Any], max_gap: Any, n_readings: int) -> NDArray[np.bool_]:
    if len(times) != n_readings:
        raise ValueError(f"time has {len(times)} rows; expected {n_readings}, one for each reading")
    is_out_of_order = times[1:] <= times[:-1]
    if is_out_of_order.any():
        row = int(is_out_of_order.argmax()) + 1
        raise ValueError(
            f"time must increase, but has {times[row]} in row {row} after {times[row - 1]}"
        )
    is_step = np.diff(times) <= as_span(max_gap, "max_gap", times)
    if not is_step.any():
        raise ValueError(f"no two readings are within max_gap={max_gap} of each other")
    return ~is_step
