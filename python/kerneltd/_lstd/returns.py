"""Discounted sums along a log's trajectories."""

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.transitions import Transitions
from .._data.weights import weights_of


class Trajectories:
    """Values and results are `(rows, signals)`."""

    def __init__(self, data: Transitions, gamma: float) -> None:
        self.data, self.gamma = data, gamma
        self.rewards = data.rewards.reshape(len(data), -1)
        self.discounts = native.discounts(data, gamma)
        self.weights = weights_of(data)
        self.successors = data.successors()
        #: The chance that the evaluated policy acts as each row's successor did.
        self.agreement = np.ones(len(data))

    def constant_value(self) -> Floats:
        """The one value under which the TD errors sum to 0, or 0 if any would do."""
        decay = self.weights @ (1 - self.discounts)
        return self.weights @ self.rewards / (decay or np.inf)

    def td_errors(self, values: Floats, next_values: Floats) -> Floats:
        return self.rewards + self.discounts[:, None] * next_values - values

    def sum_ahead(self, terms: Floats, trace_decay: float = 1.0) -> Floats:
        """Each row's term plus those of the rest of its trajectory, discounted by γλ a step."""
        return native.sum_ahead(
            terms, self.successors, trace_decay * self.agreement * self.discounts
        )

    def horizon_returns(self, model: native.Predictor | None, horizon: int) -> Floats:
        """The sum of the next `horizon` rewards. `model` completes those that are cut short."""
        ends = np.flatnonzero((self.successors < 0) & (self.discounts > 0))
        end_states, returns = self.data.next_states[ends], self.rewards
        for steps in range(1, horizon):
            following = returns[self.successors]
            following[ends] = model.at_horizon(steps).predict(end_states, 1) if model else 0
            returns = self.rewards + self.discounts[:, None] * following
        return returns

    def advantages(self, values: Floats, next_values: Floats, trace_decay: float) -> Floats:
        """Each row's λ-return less its value."""
        return self.sum_ahead(self.td_errors(values, next_values), trace_decay)

    def pulls(self, values: Floats, next_values: Floats, trace_decay: float) -> Floats:
        """Each row's factor in `b - A w`: its advantage, in which each TD error has its weight."""
        errors = self.weights[:, None] * self.td_errors(values, next_values)
        return self.sum_ahead(errors, trace_decay)


def pieces(data: Transitions, longest: int) -> Integers:
    """A label for each row's trajectory, with long trajectories cut up."""
    episodes = data.episodes()
    order = np.argsort(episodes, kind="stable")
    ages = np.arange(len(data)) - np.searchsorted(episodes[order], episodes[order])
    labels = np.empty(len(data), dtype=np.int64)
    labels[order] = np.cumsum(ages % max(1, longest) == 0) - 1
    return labels
