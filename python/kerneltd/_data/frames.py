"""Assembling transitions from a data frame with one row a step."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.parameters import is_auto
from .cells import Kinds, categorical_positions, stack_states, typed_categorical
from .inputs import as_flags, as_streams, as_weights
from .numbers import is_missing, stack_columns
from .pairing import as_span, as_times, pair_rows, skipped_steps
from .tables import as_table, cells_of, is_frame, match_names

_FLAG_WORDS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def assemble_frame(
    frame: Any,
    *,
    state: str | Sequence[str],
    reward: str | Sequence[str],
    terminated: str | bool,
    episode: str | None,
    time: str | None,
    action: str | Sequence[str] | None,
    next_state: str | Sequence[str] | None,
    truncated: str | bool | None,
    stream: str | None,
    time_unit: Any,
    weight: str | None,
    categorical: str | Sequence[str] | None,
    probability: str | None,
) -> dict[str, Any]:
    """The arguments of `Transitions` for a frame; see `Transitions.from_frame`."""
    log = _Log(frame, _as_names(state))
    kinds = log.kinds(_as_names(state), categorical)
    states = log.states(state, "state", kinds)
    is_terminated = log.flags(terminated, "terminated")
    is_truncated = log.flags(False if truncated is None else truncated, "truncated")
    streams = None if stream is None else as_streams(*log.labels(stream), log.n_rows)

    groups = [log.group_ranks(column) for column in (stream, episode) if column is not None]
    times = None if time is None else as_times(*log.column(time))
    order, ends_group = _order_rows(log, groups, times, time)
    is_terminated, is_truncated = is_terminated[order], is_truncated[order]

    has_unit = time_unit is not None and not is_auto(time_unit)
    if has_unit and (time is None or next_state is not None):
        raise ValueError(
            "time_unit measures the time from a row to the following one, so it needs time= and no "
            "next_state=. If you know each step's length, pass duration= to Transitions"
        )
    duration = None
    if next_state is None:
        if episode is not None:
            _check_flag_is_final("terminated", is_terminated & ~ends_group, order, episode)
            _check_flag_is_final("truncated", is_truncated & ~ends_group, order, episode)
        is_last = ends_group | is_truncated
        if times is not None and time_unit is not None:
            paired = np.flatnonzero(~(is_last | is_terminated))
            gaps = times[order[paired + 1]] - times[order[paired]]
            if has_unit:
                duration = np.ones(log.n_rows)
                duration[order[paired]] = gaps / as_span(time_unit, "time_unit", times)
            else:
                is_last[paired] = skipped_steps(gaps, f"frame column {time!r}")
        pairs = pair_rows(is_last, is_terminated)
        rows, next_states = order[pairs.rows], states[order[pairs.next_rows]]
        is_terminated = is_terminated[pairs.rows]
        is_truncated = is_truncated[pairs.rows] | pairs.truncated
        if episode is not None:
            _warn_of_lone_rows(ends_group, pairs.rows, order)
    else:
        _check_next_state_names(_as_names(state), _as_names(next_state))
        unused = np.bincount(order[is_terminated], minlength=log.n_rows) > 0
        rows, next_states = order, log.states(next_state, "next_state", kinds, unused)[order]
        if episode is not None:
            is_truncated = is_truncated | (ends_group & ~is_terminated)

    is_dropped = np.bincount(rows, minlength=log.n_rows) == 0
    actions = None if action is None else log.actions(action, is_dropped)
    return {
        "states": states[rows],
        "rewards": log.numbers(reward, "reward", is_dropped)[rows],
        "next_states": next_states,
        "terminated": is_terminated,
        "truncated": is_truncated,
        "actions": None if actions is None else actions[rows],
        "stream": None if streams is None else streams[rows],
        "duration": None if duration is None else duration[rows],
        "weight": None if weight is None else log.weights(weight, is_dropped)[rows],
        "probability": None
        if probability is None
        else log.numbers(probability, "probability", is_dropped)[rows],
        "columns": _as_names(state),
        "categorical": tuple(kinds.categorical),
    }


class _Log:
    """A frame's columns as checked arrays, in the frame's own row order."""

    def __init__(self, frame: Any, state_columns: list[Any]) -> None:
        self._table = as_table(frame, "frame")
        if not is_frame(self._table):
            raise TypeError(
                f"frame must be a pandas or polars data frame, not a {type(frame).__name__}"
            )
        self.n_rows = len(self._table)
        if self.n_rows == 0:
            raise ValueError("frame is empty; a log needs at least one transition")
        # A misread header often comes with blank rows, and is the better thing to report.
        match_names(self._table.columns, state_columns, "frame")
        self._check_no_blank_rows()

    def column(self, column: str) -> tuple[NDArray[Any], str]:
        """A column's cells, and what to call it in errors."""
        if not np.isscalar(column):
            raise TypeError(f"expected the name of one column, not a {type(column).__name__}")
        (label,) = match_names(self._table.columns, [column], "frame")
        return cells_of(self._table.get_column(label)), f"frame column {label!r}"

    def numbers(
        self, columns: str | Sequence[str], argument: str, unused: NDArray[np.bool_] | None = None
    ) -> NDArray[Any]:
        return stack_columns(self._table, self._labels(columns, argument), "frame", unused)

    def states(
        self,
        columns: str | Sequence[str],
        argument: str,
        kinds: Kinds,
        unused: NDArray[np.bool_] | None = None,
    ) -> NDArray[np.float64]:
        return stack_states(self._table, self._labels(columns, argument), "frame", kinds, unused)

    def kinds(self, state: list[Any], categorical: Any) -> Kinds:
        names = [] if categorical is None else list(map(str, _as_names(categorical)))
        given = categorical_positions(names, state, len(state), "state")
        typed = typed_categorical(self._table, self._labels(state, "state"))
        return Kinds(given | typed, range(len(state)))

    def flags(self, column: str | bool, argument: str) -> NDArray[np.bool_]:
        if column is False:
            return np.zeros(self.n_rows, dtype=np.bool_)
        if column is None or column is True:
            raise ValueError(f"{argument} must name a column, or be False if it never happens")
        cells, name = self.column(column)
        if cells.dtype.kind in "OUT":
            return _flags_from_words(cells.tolist(), name)
        return as_flags(cells, name, self.n_rows)

    def actions(self, columns: str | Sequence[str], unused: NDArray[np.bool_]) -> NDArray[Any]:
        actions = self.numbers(columns, "action", unused)
        if not np.isscalar(columns):
            return actions.astype(np.float64)
        # One blank cell is enough for pandas to read a column of integers as floats.
        if actions.dtype.kind == "f" and (actions == np.round(actions)).all():
            raise ValueError(
                f"frame column {columns!r} holds whole numbers stored as floats, so its actions "
                f"could be discrete or continuous. Cast it to integers for discrete actions, or "
                f"pass action=[{columns!r}] for continuous ones"
            )
        return actions

    def weights(self, column: str, unused: NDArray[np.bool_]) -> NDArray[np.float64]:
        cells = self.numbers(column, "weight", unused)
        return as_weights(cells, self.n_rows, f"frame column {column!r}")

    def labels(self, column: str) -> tuple[NDArray[Any], str]:
        """Like `column`, without the padding that would make one label two."""
        cells, name = self.column(column)
        if cells.dtype.kind in "OUT":
            stripped = (cell.strip() if isinstance(cell, str) else cell for cell in cells.tolist())
            cells = np.fromiter(stripped, dtype=object, count=self.n_rows)
        return cells, name

    def group_ranks(self, column: str) -> NDArray[Any]:
        """A sort key for labels: numbers and dates by value, others by first appearance."""
        labels, name = self.labels(column)
        ids = as_streams(labels, name, self.n_rows)
        if labels.dtype != object:
            return labels
        _, first_rows, inverse = np.unique(ids, return_index=True, return_inverse=True)
        return first_rows[inverse]

    def _labels(self, columns: str | Sequence[str], argument: str) -> list[Any]:
        if not (names := _as_names(columns)):
            raise ValueError(f"{argument} must name at least one column")
        return match_names(self._table.columns, names, "frame")

    def _check_no_blank_rows(self) -> None:
        is_blank = np.ones(self.n_rows, dtype=np.bool_)
        for label in self._table.columns:
            is_blank &= self._table.get_column(label).is_null().to_numpy()
            if not is_blank.any():
                return
        raise ValueError(
            f"frame row {is_blank.argmax()} is blank, which could mean a lost step, a new episode "
            "or nothing. If it means nothing, drop such rows (pandas: dropna(how='all'))"
        )


def _as_names(columns: Any) -> list[Any]:
    return [columns] if np.isscalar(columns) or columns is None else list(columns)


def _flags_from_words(cells: list[Any], name: str) -> NDArray[np.bool_]:
    flags = [_FLAG_WORDS.get(str(cell).strip().lower()) for cell in cells]
    if None in flags:
        row = flags.index(None)
        found = "a missing value" if is_missing(cells[row]) else repr(cells[row])
        raise ValueError(f"{name} has {found} in row {row}; a flag is true, false, 0 or 1")
    return np.array(flags, dtype=np.bool_)


def _order_rows(
    log: _Log, groups: list[NDArray[Any]], times: NDArray[Any] | None, time: str | None
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The rows by group and then time, and which of them, in that order, end their group."""
    keys = groups if times is None else [*groups, times]
    order = np.lexsort(keys[::-1]) if keys else np.arange(log.n_rows)
    ends_group = np.arange(log.n_rows) == log.n_rows - 1
    for group in groups:
        ends_group[:-1] |= group[order[:-1]] != group[order[1:]]
    if times is not None:
        is_tied = (times[order[:-1]] == times[order[1:]]) & ~ends_group[:-1]
        if is_tied.any():
            tie = int(is_tied.argmax())
            advice = "" if groups else ". If they are in different episodes, pass episode="
            raise ValueError(
                f"frame column {time!r} has {times[order[tie]]} in both row {order[tie]} and row "
                f"{order[tie + 1]}, so their order is unknown{advice}"
            )
    return order, ends_group


def _warn_of_lone_rows(
    ends_group: NDArray[np.bool_], kept: NDArray[np.intp], order: NDArray[np.intp]
) -> None:
    is_lone = ends_group & np.concatenate([[True], ends_group[:-1]])
    is_lone[kept] = False
    if (count := np.count_nonzero(is_lone)) > max(10, ends_group.sum() / 10):
        warnings.warn(
            f"{count:,} of {ends_group.sum():,} episodes have one row and no next state, so they "
            f"are left out, starting with frame row {order[is_lone.argmax()]}. If they ended "
            "there, flag them in `terminated`; otherwise the values are of longer episodes alone",
            stacklevel=4,
        )


def _check_flag_is_final(
    flag: str, ends_early: NDArray[np.bool_], order: NDArray[np.intp], episode: str
) -> None:
    if ends_early.any():
        position = int(ends_early.argmax())
        raise ValueError(
            f"frame row {order[position]} is {flag}, but row {order[position + 1]} follows it "
            f"with the same {episode!r}. Flag only an episode's last row; pass time= if rows are "
            f"out of order; or pass stream={episode!r} if one label covers many episodes"
        )


def _check_next_state_names(state: list[Any], next_state: list[Any]) -> None:
    if len(next_state) != len(state):
        raise ValueError(f"next_state names {len(next_state)} columns, but state {len(state)}")
