"""The log of transitions that every estimator learns from."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.native import native
from .._base.parameters import number
from .buffers import assemble_buffer, is_buffer
from .cells import Kinds, categorical_positions, typed_categorical
from .episodes import assemble_episodes
from .frames import assemble_frame
from .inputs import (
    as_actions,
    as_chances,
    as_durations,
    as_flags,
    as_next_states,
    as_rewards,
    as_states,
    as_streams,
    as_weights,
    column_names,
)
from .numbers import as_array
from .series import assemble_series
from .tables import as_table, is_frame, match_names

_ROW_FIELDS = (
    "states",
    "rewards",
    "next_states",
    "terminated",
    "truncated",
    "actions",
    "stream",
    "duration",
    "weight",
    "probability",
)


class Transitions:
    """A checked, read-only log: row `t` went from a state to a next state and earned a reward.

    Select rows with `data[rows]`, where `rows` is a slice, indices or a mask. Arrays that already
    have the right type and layout are shared, not copied, so do not change them afterwards.

    A rollout buffer, with `terminated` shaped `(steps, environments)` and the other arrays to
    match, becomes one stream for each environment.

    Args:
        states: `(n, d)` array or data frame. A 1-D input is `n` states of one column. A frame may
            have empty cells.
        rewards: `(n,)`, or `(n, k)` to learn `k` value functions at once.
        next_states: Like `states`. A frame that has all the states' column names is matched by
            name, and anything else by position. A terminated row's may be NaN, as it is never used.
        terminated: Whether the task ended at the next state, whose value is then zero. One flag a
            row, or `False` for a continuing task.
        truncated: Whether the recording stopped at the next state, as at a time limit. The next
            state's value still counts.
        actions: One integer or bool a row for discrete actions. Floats, and rows of several
            numbers, are continuous actions.
        stream: A label a row that tells interleaved trajectories apart. Whole numbers are kept;
            other labels are hashed, to the same id in every log.
        duration: How long each step took: one positive number, or one a row. The reward is paid at
            the start, and the next state's value is discounted by `gamma ** duration`.
        weight: How many times each row counts: one number, or one a row. It need not be whole, and
            a row of weight 0 is left out.
        probability: The chance with which the behaviour took each row's action, or for continuous
            actions its density. It sharpens the values of other policies.
        columns: Names for the states' columns. By default, those of a `states` frame.
        categorical: The names or positions of columns whose values are labels, not amounts. A
            frame's columns of a categorical type need no mention.

    Attributes:
        states: `(n, d)` float64. An empty cell is `core.EMPTY`, and text is its `core.label`.
        rewards: `(n,)` float64, or `(n, k)` for `k > 1`.
        next_states: `(n, d)` float64.
        terminated: `(n,)` bool.
        truncated: `(n,)` bool.
        actions: None, `(n,)` int64 if discrete, or `(n, a)` float64 if continuous.
        stream: None or `(n,)` int64.
        duration: None, which is 1 a row, or `(n,)` float64.
        weight: Likewise.
        probability: None or `(n,)` float64.
        columns: None or a tuple of `d` names.
        categorical: The positions of the columns of labels.

    Raises:
        ValueError: If the log is empty, lengths differ, or a cell is NaN, infinite, above
            1e50 in magnitude or not a number. The message names the argument and the row.
    """

    states: NDArray[np.float64]
    rewards: NDArray[np.float64]
    next_states: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    actions: NDArray[Any] | None
    stream: NDArray[np.int64] | None
    duration: NDArray[np.float64] | None
    weight: NDArray[np.float64] | None
    probability: NDArray[np.float64] | None
    columns: tuple[str, ...] | None
    categorical: tuple[int, ...]

    def __init__(
        self,
        states: ArrayLike,
        rewards: ArrayLike,
        next_states: ArrayLike,
        *,
        terminated: ArrayLike,
        truncated: ArrayLike = False,
        actions: ArrayLike | None = None,
        stream: ArrayLike | None = None,
        duration: ArrayLike | None = None,
        weight: ArrayLike | None = None,
        probability: ArrayLike | None = None,
        columns: Sequence[str] | None = None,
        categorical: Sequence[str | int] | str | int | None = None,
    ) -> None:
        if is_buffer(states, terminated):
            fields = (
                states,
                rewards,
                next_states,
                terminated,
                truncated,
                actions,
                stream,
                duration,
                weight,
                probability,
            )
            rows = assemble_buffer(**dict(zip(_ROW_FIELDS, fields, strict=True)))
            self.__setstate__(vars(Transitions(**rows, columns=columns, categorical=categorical)))
            return
        names = column_names(states) if columns is None else _checked_names(columns)
        kinds = _kinds(states, names, categorical)
        states = as_states(states, "states", columns=names, kinds=kinds)
        n_rows = len(states)
        _check_not_empty(n_rows)
        is_matched_by_name = names is not None and set(names) <= set(
            column_names(next_states) or ()
        )
        terminated = as_flags(terminated, "terminated", n_rows)
        next_states = as_next_states(
            next_states, states, terminated, names if is_matched_by_name else None, kinds
        )
        actions = None if actions is None else as_actions(actions, "actions", n_rows)
        self.__setstate__(
            {
                "states": states,
                "rewards": as_rewards(rewards, "rewards", n_rows),
                "next_states": next_states,
                "terminated": terminated,
                "truncated": as_flags(truncated, "truncated", n_rows),
                "actions": actions,
                "stream": None if stream is None else as_streams(stream, "stream", n_rows),
                "duration": None if duration is None else as_durations(duration, n_rows),
                "weight": None if weight is None else as_weights(weight, n_rows),
                "probability": None if probability is None else as_chances(probability, actions),
                "columns": names,
                "categorical": tuple(sorted(kinds.categorical)),
            }
        )

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        state: str | Sequence[str],
        reward: str | Sequence[str],
        terminated: str | bool,
        episode: str | None = None,
        time: str | None = None,
        action: str | Sequence[str] | None = None,
        next_state: str | Sequence[str] | None = None,
        truncated: str | bool | None = None,
        stream: str | None = None,
        time_unit: Any = "auto",
        weight: str | None = None,
        categorical: str | Sequence[str] | None = None,
        probability: str | None = None,
    ) -> Transitions:
        """Build a log from a pandas or polars frame with one row a step.

        A row holds a state, the action taken there, and what *that step* gave: its reward, and
        whether it ended the episode. Without `next_state`, a row's next state is the state of the
        following row of its episode. An episode's last row has none. If it terminated it is kept,
        with its own state as a placeholder. Otherwise it is dropped and the row before it is
        marked truncated, and its reward may be empty.

        Args:
            frame: The log. Columns that are not named here are ignored.
            state: The state's column or columns, whose names are remembered. Cells may be empty.
            reward: The reward's column, or several for several value functions.
            terminated: The column that flags the step that ended the task, or `False` for a
                continuing task. Flags are bools, 0 and 1, or true and false as text in any case.
            episode: The column that labels episodes, which may then be interleaved. Without it,
                only flags end episodes.
            time: A numeric or datetime column that orders each episode's rows. Without it, they
                are in the frame's order.
            action: A column of integers for discrete actions; a column of floats or a list of
                columns for continuous ones.
            next_state: The next state's columns, in the order of `state`. Every row is then kept.
            truncated: The column that flags a step after which the recording stopped.
            stream: The column that labels sources, such as machines or workers, each of which
                runs one episode after another.
            time_unit: How `time` is read when rows are paired. With `"auto"`, times must lie on a
                regular grid, give or take a quarter of a step, and rows are not paired across a
                gap. A number or timedelta makes each step's `duration` the time to the next row, in
                that unit. With None each row is one step, whatever its time.
            weight: The column that says how many times each step counts.
            categorical: The state columns whose values are labels, not amounts. Those of a
                categorical type need no mention.
            probability: The column with the behaviour's chance, or density, of each action.

        Returns:
            The transitions, grouped by stream and episode: numeric labels in ascending order and
            text in order of appearance.

        Raises:
            ValueError: If a column is absent, a cell is not a number or is needed and empty, or the
                order of the rows is ambiguous. Rows in messages are the frame's, counted from 0.
        """
        arguments = assemble_frame(
            frame,
            state=state,
            reward=reward,
            terminated=terminated,
            episode=episode,
            time=time,
            action=action,
            next_state=next_state,
            truncated=truncated,
            stream=stream,
            time_unit=time_unit,
            weight=weight,
            categorical=categorical,
            probability=probability,
        )
        return cls(**arguments)

    @classmethod
    def from_episodes(
        cls, episodes: Iterable[Any], *, observation_space: Any = None, action_space: Any = None
    ) -> Transitions:
        """Build a log from a Minari data set, or from episodes stored the same way.

        An episode that stops without terminating is marked truncated.

        Args:
            episodes: A `MinariDataset`, or objects or dicts that each have `n + 1` `observations`,
                `n` `rewards` and `terminations`, and optionally `n` `truncations` and `actions`.
            observation_space: The Gymnasium space by which observations are flattened, as in
                `collect`. By default, the data set's own. Loose episodes need it unless their
                observations are plain arrays.
            action_space: Likewise, for `Dict` and `Tuple` actions.

        Raises:
            ValueError: If an episode is malformed. The message gives its position.
        """
        parts = assemble_episodes(episodes, observation_space, action_space)
        return cls.concatenate(cls(**arguments) for arguments in parts)

    @classmethod
    def from_series(
        cls,
        readings: ArrayLike,
        rewards: ArrayLike,
        *,
        time: ArrayLike | None = None,
        max_gap: Any = None,
    ) -> Transitions:
        """Build a log from a sensor's readings, each of which is the next state of the one before.

        Nothing terminates. The last transition before a gap, and of the log, is truncated.

        Args:
            readings: `(n, d)` array or data frame, oldest first.
            rewards: `n` or `n - 1` rows; row `t` is earned on the step from reading `t` to `t + 1`.
                So with `signal` a value is `signal[t] + gamma * signal[t + 1] + ...`, and with
                `signal[1:]` it starts from `signal[t + 1]`.
            time: Increasing numbers or datetimes, one a reading. Goes with `max_gap`.
            max_gap: Readings further apart than this number or timedelta are not paired.

        Raises:
            ValueError: If a cell is missing or not a number, lengths differ, or time runs back.
        """
        return cls(**assemble_series(readings, rewards, time, max_gap))

    @classmethod
    def concatenate(cls, parts: Iterable[Transitions]) -> Transitions:
        """Join logs end to end.

        Named columns are aligned with the first part that has names. A part without `stream` is
        stream 0, and one without `duration` or `weight` has 1 for those. The result has
        `probability` only if every part has.

        Raises:
            ValueError: If there are no parts, or their states, rewards or actions differ in kind.
        """
        parts = list(parts)
        if not parts:
            raise ValueError("parts is empty; there is nothing to concatenate")
        for index, part in enumerate(parts):
            if not isinstance(part, Transitions):
                raise TypeError(f"parts[{index}] is a {type(part).__name__}, not Transitions")
            if part._layout() != parts[0]._layout():
                raise ValueError(
                    f"parts[{index}] has {part._layout()}, but parts[0] has {parts[0]._layout()}"
                )
        names = next((part.columns for part in parts if part.columns is not None), None)
        fields = [part._fields_with_columns(names) for part in parts]
        for field, usual in (("stream", 0), ("duration", 1.0), ("weight", 1.0)):
            lacking = [part for part in fields if part[field] is None]
            for part_fields in lacking if len(lacking) < len(fields) else ():
                part_fields[field] = np.full(len(part_fields["states"]), usual)
        joined = {
            field: np.concatenate([part_fields[field] for part_fields in fields])
            for field in _ROW_FIELDS
            if all(part[field] is not None for part in fields)
        }
        categorical = tuple(sorted(set().union(*(part["categorical"] for part in fields))))
        return cls._from_checked({**joined, "columns": names, "categorical": categorical})

    @property
    def shape(self) -> tuple[int, int]:
        """The number of transitions and the number of state columns."""
        return self.states.shape[0], self.states.shape[1]

    def successors(self) -> NDArray[np.int64]:
        """For each row, the index of the row that continues its trajectory, or -1.

        A row is continued by the next row of its stream, provided that it is neither terminated
        nor truncated and that row's state equals its next state exactly.
        """
        order, is_continued = self._links()
        successors = np.full(len(self), -1, dtype=np.int64)
        successors[order[:-1][is_continued]] = order[1:][is_continued]
        return successors

    def episodes(self) -> NDArray[np.int64]:
        """For each row, the number of its trajectory, counting from 0 in order of first appearance.

        A trajectory is a chain of rows linked by `successors`.
        """
        order, is_continued = self._links()
        is_first = np.concatenate([[True], ~is_continued])
        rank_of_first_row = np.argsort(np.argsort(order[is_first]))
        labels = np.empty(len(self), dtype=np.int64)
        labels[order] = rank_of_first_row[np.cumsum(is_first) - 1]
        return labels

    @property
    def start_states(self) -> NDArray[np.float64]:
        """The first state of each trajectory, in the order of `episodes`."""
        order, is_continued = self._links()
        return self.states[np.sort(order[np.concatenate([[True], ~is_continued])])]

    def returns(self, gamma: float) -> NDArray[np.float64]:
        """For each row, the discounted sum of the rewards from there to its trajectory's end.

        It has the shape of `rewards`. Nothing is added for what would have followed a trajectory
        that stops without terminating; a model's `advantages` does that.
        """
        if not 0 <= number("gamma", gamma) <= 1:
            raise ValueError(f"gamma must be from 0 to 1, not {gamma}")
        rewards, discounts = self.rewards.reshape(len(self), -1), native.discounts(self, gamma)
        return native.sum_ahead(rewards, self.successors(), discounts).reshape(self.rewards.shape)

    def __len__(self) -> int:
        return len(self.states)

    def __sizeof__(self) -> int:
        # Dask reads this to decide what to move between workers and what to spill.
        arrays = (vars(self)[field] for field in _ROW_FIELDS)
        return super().__sizeof__() + sum(array.nbytes for array in arrays if array is not None)

    def __getitem__(self, rows: Any) -> Transitions:
        if isinstance(rows, tuple) and len(rows) == 2 and rows[1] is Ellipsis:
            rows = rows[0]
        if isinstance(rows, (tuple, str)):
            raise IndexError("Transitions selects rows only; take columns from its .states")
        if not isinstance(rows, slice):
            rows = np.atleast_1d(rows)
            _check_not_empty(rows.size)
            if rows.ndim != 1:
                raise IndexError(f"rows must be 1-D, but has shape {rows.shape}")
        fields = vars(self)
        chosen = {field: fields[field][rows] for field in _ROW_FIELDS if fields[field] is not None}
        _check_not_empty(len(chosen["states"]))
        return self._from_checked(
            {**chosen, "columns": self.columns, "categorical": self.categorical}
        )

    def __repr__(self) -> str:
        facts = [f"{len(self):,} rows", self._layout()]
        facts.append(f"{np.count_nonzero(self.terminated):,} terminated")
        facts.append(f"{np.count_nonzero(self.truncated):,} truncated")
        if self.stream is not None:
            facts.append(f"streams: {len(np.unique(self.stream)):,}")
        if self.columns is not None:
            facts.append(f"columns: {self.columns}")
        return f"<Transitions: {', '.join(facts)}>"

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        # Without this NumPy would descend through data[0][0][0]... in search of numbers.
        raise TypeError("Transitions is not an array; did you mean its .states?")

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"Transitions is read-only; build a new one to change {name}")

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(columns=fields["columns"], categorical=fields.get("categorical", ()))
        for field in _ROW_FIELDS:
            array = fields.get(field)
            if array is not None:
                # The flag goes on a view, so that the caller's own array stays writable.
                array = np.ascontiguousarray(array).view()
                array.flags.writeable = False
            vars(self)[field] = array

    @classmethod
    def _from_checked(cls, fields: dict[str, Any]) -> Transitions:
        data = cls.__new__(cls)
        data.__setstate__(fields)
        return data

    def _layout(self) -> str:
        """What must be equal for two logs to be joined."""
        layout = f"{self.shape[1]}-column states"
        if self.rewards.ndim == 2:
            layout += f", {self.rewards.shape[1]} rewards"
        if self.actions is None:
            return f"{layout}, no actions"
        if self.actions.ndim == 1:
            return f"{layout}, discrete actions"
        return f"{layout}, {self.actions.shape[1]}-column continuous actions"

    def _fields_with_columns(self, names: tuple[str, ...] | None) -> dict[str, Any]:
        fields = dict(vars(self))
        if names is not None and self.columns is not None and self.columns != names:
            if set(self.columns) != set(names):
                raise ValueError(f"parts have different columns: {names} and {self.columns}")
            fields = vars(self._with_columns(names)).copy()
        return fields

    def _with_columns(self, names: Sequence[str]) -> Transitions:
        assert self.columns is not None
        order = [self.columns.index(name) for name in names]
        return self._from_checked(
            vars(self)
            | {
                "states": self.states[:, order],
                "next_states": self.next_states[:, order],
                "columns": tuple(names),
                "categorical": tuple(i for i, old in enumerate(order) if old in self.categorical),
            }
        )

    def _links(self) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """The rows ordered by stream, and whether each is continued by the next in that order."""
        earlier: Any = slice(None, -1)
        later: Any = slice(1, None)
        if self.stream is None:
            order = np.arange(len(self))
        else:
            order = np.argsort(self.stream, kind="stable")
            earlier, later = order[earlier], order[later]
        is_continued = ~(self.terminated | self.truncated)[earlier]
        if self.stream is not None:
            is_continued &= self.stream[earlier] == self.stream[later]
        is_continued &= (self.next_states[earlier] == self.states[later]).all(axis=1)
        return order, is_continued


def _kinds(states: Any, names: tuple[str, ...] | None, categorical: Any) -> Kinds:
    table = as_table(states, "states")
    if is_frame(table):
        labels = match_names(table.columns, names or (), "states")
        given = categorical_positions(categorical, names, len(labels))
        return Kinds(given | typed_categorical(table, labels), range(len(labels)))
    if categorical is None or (isinstance(categorical, tuple) and not categorical):
        return Kinds()
    count = (*as_array(states, "states").shape, 1, 1)[1]
    return Kinds(categorical_positions(categorical, names, count))


def _checked_names(columns: Sequence[str]) -> tuple[str, ...]:
    names = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
    if len(set(names)) != len(names):
        raise ValueError(f"columns has repeated names: {names}")
    return names


def _check_not_empty(n_rows: int) -> None:
    if n_rows == 0:
        raise ValueError("states is empty; a log needs at least one transition")
