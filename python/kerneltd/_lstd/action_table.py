"""Values of their own for pairs of a recurring state and a discrete action."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.transitions import Transitions
from .._data.weights import observation_weight, weights_of

#: The least keeps a loop under γ = 1 solvable, and at the most a table leaves the prior as it is.
LEAST_KAPPA, MOST_KAPPA = 1e-9, 1e12
#: In finding κ, a group of more rows than this counts by its rows and not by their square.
EVEN_COUNT = 20


class Kappas(NamedTuple):
    """How many observations the prior is worth for what a state's actions share, and for a pair."""

    state: float
    pair: float


class ActionTable:
    """`Q(s, a) = K(s, a) + u(s) + v(s, a)`, where `K` is a prior, such as a kernel's values.

    With `d = r + γ V(s') - K(s, a)`, `u` is the sum of a state's `d` over `n + κ`, and `v` likewise
    of what that leaves in each pair. Tables are `(states, actions)`; `data.actions` count from 0.
    """

    def __init__(self, data: Transitions, gamma: float, actions: int) -> None:
        self.data = data
        both = np.vstack([data.states, data.next_states])
        first_rows, labels = distinct_rows(both)
        self.states, (self.now, self.after) = both[first_rows], np.split(labels, 2)
        self.pairs, self._shape = (
            self.now * actions + np.asarray(data.actions),
            (len(first_rows), actions),
        )
        self.weights = weights_of(data) / observation_weight(data)
        self.discounts, self._rewards = native.discounts(data, gamma), data.rewards
        self.counts = self.sums(np.ones(len(data)))

    def sums(self, terms: Floats) -> Floats:
        size = len(self.states) * self._shape[1]
        return (
            np.bincount(self.pairs, self.weights * terms, size).astype(float).reshape(self._shape)
        )

    def targets(self, values: Floats) -> Floats:
        """Each row's `r + γ V(s')`."""
        return self._rewards + self.discounts * values[self.after]

    def fit(self, prior: Floats, values: Floats, kappas: Kappas) -> Floats:
        """Q, given the next states' `values`."""
        gaps = self.sums(self.targets(values)) - self.counts * prior
        shared = (gaps.sum(axis=1) / (self.counts.sum(axis=1) + kappas.state))[:, None]
        return prior + shared + (gaps - self.counts * shared) / (self.counts + kappas.pair)

    def shares(self, policy: Floats, kappas: Kappas) -> Floats:
        """Each row's factor in `V(s) = Σ π(a) K(s, a) + Σ factor d`."""
        own = policy / (self.counts + kappas.pair)
        shared = kappas.pair * own.sum(axis=1) / (self.counts.sum(axis=1) + kappas.state)
        return self.weights * (own.flat[self.pairs] + shared[self.now])

    def ahead(self, shares: Floats, terms: Floats) -> Floats:
        """For each state, the discounted sum over its future of each column of `terms`."""
        return native.solve_chain(self.now, self.after, shares * self.discounts, terms)

    def values(self, prior: Floats, policy: Floats, kappas: Kappas) -> Floats:
        """V"""
        shares, guess = self.shares(policy, kappas), (prior * policy).sum(axis=1)
        errors = shares * (self.targets(guess) - prior.flat[self.pairs])
        totals = np.bincount(self.now, errors, len(guess)).astype(float)
        return guess + self.ahead(shares, totals[:, None])[:, 0]

    def noise(self, values: Floats) -> float:
        """The variance of one target about its pair's mean."""
        targets = self.targets(values)
        means = self.sums(targets) / (self.counts + 1e-300)
        freedom = np.maximum(0, self.counts - 1).sum()
        if freedom == 0:
            return float(targets.var())
        return float(self.weights @ (targets - means.flat[self.pairs]) ** 2 / freedom)

    def kappas(self, prior: Floats, values: Floats) -> Kappas:
        """The noise over the variance of the prior's true errors (empirical Bayes)."""
        noise, visits = self.noise(values), self.counts.sum(axis=1)
        gaps = self.sums(self.targets(values)) - self.counts * prior
        errors = self.targets(values) - prior.flat[self.pairs]
        shared = gaps.sum(axis=1) / (visits + 1e-300)
        own = errors - shared[self.now]
        # Two rows of a group have the group's effect in common, and none of their noise.
        between = gaps.sum(axis=1) ** 2 - self.sums(errors**2).sum(axis=1)
        within = self.sums(own) ** 2 - self.sums(own**2)
        # Taking out a state's mean makes its rows differ, and hides a part of each action's effect.
        spreads = self.sums(own**2).sum(axis=1) / np.maximum(visits - 1, 1e-300)
        twins = self.counts * np.maximum(0, self.counts - 1)
        within += twins * (spreads * (visits > 1) / (visits + 1e-300))[:, None]
        usage = self.counts / (visits[:, None] + 1e-300)
        shown = 1 - 2 * usage + np.sum(usage**2, axis=1, keepdims=True)

        def kappa(products: Floats, counts: Floats, shown: Floats | float) -> float:
            factors, twins = shown / (counts + EVEN_COUNT), counts * np.maximum(0, counts - 1)
            excess = np.sum(factors * products) - noise * np.sqrt(2 * np.sum(factors**2 * twins))
            ratio = noise * np.sum(factors * twins * shown) / excess if excess > 0 else MOST_KAPPA
            return float(np.clip(ratio, LEAST_KAPPA, MOST_KAPPA))

        return Kappas(kappa(between, visits, 1.0), kappa(within, self.counts, shown))

    def evaluate(self, prior: Floats, policy: Floats) -> tuple[Floats, Kappas]:
        """Q, shrunk as far as the counts call for. The noise depends on V, hence two rounds."""
        values = (prior * policy).sum(axis=1)
        for _ in range(2):
            kappas = self.kappas(prior, values)
            values = self.values(prior, policy, kappas)
        return self.fit(prior, values, kappas), kappas


def find_states(table: Floats, states: Floats) -> Integers:
    """Each state's row in `table`, or -1."""
    rows = native.ExactValues(table, np.arange(len(table), dtype=float)[:, None])
    return rows.apply(states, np.full((len(states), 1), -1.0))[:, 0].astype(np.int64)
