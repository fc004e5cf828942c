"""A log with actions, and a policy's choices, in the form that an `ActionBasis` takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Integers
from .._data.logs import replaced
from .._data.transitions import Transitions
from .policies import continuous_actions, probabilities


def read_choices(answer: NDArray[Any], labels: Integers, width: int) -> Floats:
    """A policy's output as probabilities of the `labels`, or with none as continuous actions."""
    if len(labels):
        return probabilities(answer, labels)
    return continuous_actions(answer, width, "the policy's output")


def basis_inputs(states: Floats, choices: Floats, is_discrete: bool) -> Floats:
    """Continuous actions are columns of the inner basis, which then has one certain action."""
    return np.hstack([states, choices, np.ones((len(states), int(not is_discrete)))])


@dataclass(frozen=True)
class ActionLog:
    data: Transitions
    #: The discrete actions, or none.
    labels: Integers

    @property
    def is_discrete(self) -> bool:
        return len(self.labels) > 0

    @property
    def indices(self) -> Integers:
        """Each row's action, counting from 0."""
        if not self.is_discrete:
            return np.zeros(len(self.data), dtype=np.int64)
        return np.searchsorted(self.labels, np.asarray(self.data.actions))

    @property
    def taken(self) -> Floats:
        """The logged actions as choices."""
        actions = np.asarray(self.data.actions)
        return np.eye(len(self.labels))[self.indices] if self.is_discrete else actions

    def read(self, answer: NDArray[Any]) -> Floats:
        return read_choices(answer, self.labels, np.asarray(self.data.actions).shape[-1])

    def inner(self, choices: Floats) -> tuple[Transitions, Floats]:
        """The log on the inner basis, and the probabilities, given each next state's `choices`."""
        if self.is_discrete:
            return replaced(self.data, actions=self.indices), choices
        log = replaced(
            self.data,
            states=np.hstack([self.data.states, self.taken]),
            next_states=np.hstack([self.data.next_states, choices]),
            actions=self.indices,
            probability=None,
            columns=None,
        )
        return log, np.ones((len(log), 1))
