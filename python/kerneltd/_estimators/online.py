"""The methods that every online estimator shares."""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.native import native
from .._base.parameters import number
from .._base.progress import Progress
from .._data.cells import PLAIN
from .._data.inputs import as_durations, as_flag, as_reward, as_stream, as_weights
from .._data.logs import (
    aligned,
    require_finite_horizon,
    require_kinds,
    require_transitions,
    unexpected_cells,
)
from .._data.transitions import Transitions
from .._data.weights import counted
from .._evaluation import doubts
from .._evaluation.mistakes import logging_mistake
from .._evaluation.scoring import score
from .._lstd.returns import Trajectories
from .fitted import Fitted, decline


class OnlineEstimator[L: native.Learner](Fitted[L]):
    """A subclass supplies `_start`, and `_parameters_of` for files written from C++.

    One whose settings are searched for as data arrives sets its model's `next_search` to a step,
    and supplies `_search_again`.
    """

    gamma: float
    _quick_update: Callable[..., Any] = staticmethod(decline)
    _TRANSIENT = (*Fitted._TRANSIENT, "_quick_update", "_lock")

    def fit(self, data: Transitions, y: None = None) -> Self:
        """Learn from `data` alone, forgetting anything earlier.

        If it fails or is interrupted, the estimator stays as it was.

        Args:
            data: The log.
            y: Unused; scikit-learn's tools pass it.

        Warns:
            FitWarning: If the log shows a logging mistake. `KernelLSTD` also warns if a few rewards
                decide the result, or if it is no better than a constant although some column
                predicts the returns.
        """
        require_transitions(data, y)
        log = counted(data)
        if self._horizon is None:
            require_finite_horizon(self.gamma, log)
        model, notes = self._trained(log, final=True)
        with self._locked():
            self._adopt(model, notes)
        doubts.warn(logging_mistake(data, self.gamma) or self._doubt(data))
        return self

    @property
    def _horizon(self) -> int | None:
        return getattr(self, "horizon", None)

    def _require_no_horizon(self, action: str) -> None:
        if self._horizon is not None:
            raise ValueError(
                f"a model with a horizon cannot {action}, as it is fitted to one whole log; call "
                "fit with all the rows, or discount with gamma in place of the horizon"
            )

    def _doubt(self, data: Transitions) -> str | None:
        """Any reason not to take the fit to `data` at face value."""
        return None

    def partial_fit(self, data: Transitions, y: None = None) -> Self:
        """Learn from `data` as well, as `update` would from each row in turn.

        If it is interrupted, the model has learned the first `n_transitions_` rows of all its data.
        """
        require_transitions(data, y)
        self._require_no_horizon("learn step by step")
        if data.weight is not None and not data.weight.any():
            return self
        data = counted(data)
        with self._locked():
            if self._model is None:
                self._adopt(*self._trained(data, final=False))
                return self
            self._require_same_parameters()
            data = aligned(data, self._model, self._columns)
            # A cold stream searches again when it meets a column's first labels or empty cells.
            is_new = self._model.next_search and unexpected_cells(data, self._kinds)
            if is_new:
                self._require_readable(data)
            else:
                self._require_kinds(data)
            if is_new or self._search_is_due(len(data)):
                self._adopt(*self._search_again(data))
            else:
                self._feed(self._model, data)
        return self

    def update(
        self,
        state: ArrayLike,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: bool,
        truncated: bool = False,
        stream: Any = 0,
        duration: float = 1.0,
        weight: float = 1.0,
    ) -> None:
        """Learn from one transition.

        Args:
            state: Where the step began.
            reward: What it earned: a number, or `(k,)` for `k` signals.
            next_state: Where it ended, even at an episode's end: never the state after a reset.
            terminated: Whether the task ended there, so that no more reward follows.
            truncated: Whether only the recording ended there, as at a time limit.
            stream: A label that tells interleaved trajectories apart.
            duration: How long the step took. The next state is discounted by `gamma ** duration`.
            weight: How many times the step counts.
        """
        if not self._quick_update(
            state, reward, next_state, terminated, truncated, stream, duration, weight
        ):
            self._checked_update(
                state, reward, next_state, terminated, truncated, stream, duration, weight
            )

    def score(self, data: Transitions, y: None = None, sample_weight: None = None) -> float:
        """R² of the values against the discounted returns of held-out `data`. Higher is better.

        Returns that the log cuts short are completed by separate models fitted to `data`, so the
        targets are the same for every model with this `gamma`. Returns are noisy, so even the
        true value function scores below 1. `y` and `sample_weight` must be None, as scikit-learn's
        tools pass them.
        """
        if sample_weight is not None:
            raise ValueError("sample_weight must be None; give the Transitions a weight instead")
        require_transitions(data, y)
        data = aligned(counted(data), self._require_model(), self._columns)
        self._require_kinds(data)
        return score(self.predict(data.states), data, self.gamma, self._horizon)

    def advantages(self, data: Transitions, trace_decay: float) -> NDArray[np.float64]:
        """Each row's λ-return less its state's value: the generalised advantage estimate.

        It has the shape of `data.rewards`. A `trace_decay` of 0 gives TD errors, and 1 gives whole
        returns less values, where the model completes any trajectory that is cut short.
        """
        require_transitions(data)
        if self._horizon is not None:
            raise ValueError("advantages are those of endless sums, so they need horizon=None")
        if not 0 <= number("trace_decay", trace_decay) <= 1:
            raise ValueError(f"trace_decay must be from 0 to 1, not {trace_decay}")
        self._require_same_parameters()
        data = aligned(data, self._require_model(), self._columns)
        self._require_kinds(data)
        now, after = (
            self.predict(s).reshape(len(data), -1) for s in (data.states, data.next_states)
        )
        gains = Trajectories(data, self.gamma).advantages(now, after, trace_decay)
        return gains.reshape(data.rewards.shape)

    def freeze(self) -> Self:
        """End a cold stream's search: keep the present settings, and never pause again."""
        with self._locked():
            self._require_model().next_search = 0
            self._choose_update_path()
        return self

    def reserve(self, streams: int = 1) -> Self:
        """Allocate and factor now, so that no later `update` or `value` has to."""
        self._require_model().reserve(streams)
        return self

    @property
    def n_transitions_(self) -> int:
        """How many transitions have been learned."""
        return int(self._require_model().steps)

    def __setattr__(self, name: str, value: Any) -> None:
        # The model keeps the settings that it was built with, so it must not go on under new ones.
        is_live = self._model is not None and name[0] != "_" and name != "n_jobs"
        if is_live and name in self._get_param_names():
            built_with = self._notes.setdefault("built_with", {})
            if np.array_equal(built_with.setdefault(name, getattr(self, name)), value):
                del built_with[name]
            self._choose_update_path()
        object.__setattr__(self, name, value)

    def _start(self, data: Transitions, final: bool) -> tuple[L, dict[str, Any]]:
        """A model that has learned nothing yet, with settings that suit `data`, and its notes.

        Unless `final`, more data is to come, and the settings may be provisional.
        """
        raise NotImplementedError

    def _search_again(self, data: Transitions) -> tuple[L, dict[str, Any]]:
        """A model with fresh settings that has learned the past and `data`, and its notes."""
        raise NotImplementedError

    def _trained(self, data: Transitions, final: bool) -> tuple[L, dict[str, Any]]:
        self._require_readable(data)
        model, notes = self._start(data, final)
        self._feed(model, data)
        model.coefficients()  # solves now, so that the first prediction does not
        return model, notes | {"columns": data.columns}

    def _feed(self, model: L, data: Transitions) -> None:
        with Progress("Learning", len(data)) as progress:
            model.partial_fit(data, self._threads, progress)

    def _checked_update(
        self,
        state: Any,
        reward: Any,
        next_state: Any,
        terminated: Any,
        truncated: Any,
        stream: Any,
        duration: Any,
        weight: Any,
    ) -> None:
        self._require_no_horizon("learn step by step")
        with self._locked():
            now, after = self._as_state(state), self._as_state(next_state, "next_state")
            rewards, stream = as_reward(reward), as_stream(stream)
            (duration,), (weight,) = as_durations(duration, 1), as_weights(weight, 1)
            ended, cut = as_flag(terminated, "terminated"), as_flag(truncated, "truncated")
            if self._model is not None and not self._search_is_due(1):
                self._require_same_parameters()
                self._model.update(now, rewards, after, ended, cut, stream, duration, weight)
                return
            if len(after) != len(now):
                raise ValueError(f"next_state has {len(after)} columns; expected {len(now)}")
            row = Transitions(
                now[None],
                rewards[None],
                after[None],
                terminated=ended,
                truncated=cut,
                stream=stream,
                duration=duration,
                weight=weight,
            )
            self.partial_fit(row)

    def _mergeable(self, other: OnlineEstimator[L]) -> L:
        """The model of `other`, once it has passed the checks that the core cannot make."""
        ours = self._require_model()
        if not isinstance(other, Fitted) or type(other._require_model()) is not type(ours):
            raise TypeError(f"cannot merge a {type(other).__name__} into a {type(self).__name__}")
        if self._columns and other._columns and list(self._columns) != list(other._columns):
            raise ValueError(
                f"cannot merge: the columns are {self._columns} here and {other._columns} there"
            )
        if ours.next_search or other._require_model().next_search:
            raise ValueError("cannot merge a cold stream; call freeze() to end its search")
        return other._require_model()

    def _require_readable(self, data: Transitions) -> None:
        """Refuses a log that no model of this class can take."""
        require_kinds(data, PLAIN, f"but {type(self).__name__} takes only numbers; use KernelLSTD")

    def _require_kinds(self, data: Transitions) -> None:
        if fault := unexpected_cells(data, self._kinds):
            self._require_readable(data)
            raise ValueError(f"{fault}, unlike in the log that this model was first fitted to")

    def _search_is_due(self, rows: int) -> bool:
        model = self._require_model()
        return 0 < model.next_search <= model.steps + rows

    def _require_same_parameters(self) -> None:
        if changed := self._notes.get("built_with"):
            raise ValueError(
                f"{', '.join(changed)} changed after this model began learning; "
                "call fit to start again, or set the old value back"
            )

    def _adopt(self, model: L, notes: dict[str, Any]) -> None:
        model.next_search = model.next_search  # setting it tells the core that we run the search
        super()._adopt(model, notes)
        self._choose_update_path()

    def _choose_update_path(self) -> None:
        model = self._require_model()
        needs_checks = model.next_search or self._notes.get("built_with")
        self._quick_update = decline if needs_checks else native.quick_update(model)

    def _locked(self) -> threading.RLock:
        """Guards the replacement of the model, which guards its own insides."""
        return self.__dict__.setdefault("_lock", threading.RLock())
