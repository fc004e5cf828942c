"""The errors of a policy's value: as weights on a kernel, or as entries in a table of states."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.weights import as_observations, weights_of
from .._lstd.action_table import ActionTable, Kappas, find_states
from .._lstd.geometry import mean_features
from .intervals import clusters_of, scatter, scatters
from .support import unshown

#: For a policy's value a table is hardly shrunk: summed over many states, bias outweighs noise.
VALUE_KAPPA = 0.25
#: The variance of the approximation over the mean square of `moves`. A jackknife of eight groups
#: would make it 7, but the correction removes about a third of the error.
MOVE_FACTOR = 3


@dataclass(frozen=True)
class ActionErrors:
    """Each field has a row for each weight of an `ActionBasis`, or for each of `states`."""

    #: `(rows, clusters)`: how far each cluster pulls the value.
    influences: Floats
    #: `(rows, actions)`: the discounted number of choices to come that the log does not show.
    exposures: Floats
    #: `(rows, 1)`: likewise, the sum of the `excursions` out of the log's range.
    exits: Floats
    #: `(rows, 1)`: the doubly robust estimate of the value.
    values: Floats
    states: Floats | None = None
    #: With `states`: the variance of each action's value, and last that of a state never seen.
    variances: Floats | None = None
    #: `(rows, groups)`: how the value moves if each group of centres is left out.
    moves: Floats | None = None
    #: The variance that extrapolation adds on a long log, as a multiple of the clusters'.
    lasting: float = 0.0

    @classmethod
    def of_table(
        cls, table: ActionTable, values: Floats, kappas: Kappas, policy: Floats
    ) -> ActionErrors:
        """`values` are the shrunk action values, which here are the prior."""
        loose = Kappas(*np.minimum(kappas, VALUE_KAPPA))
        own, shares = table.values(values, policy, loose), table.shares(policy, loose)
        errors = table.targets(own) - table.fit(values, own, loose).flat[table.pairs]
        # Each row's error is as if it had been left out of its pair.
        errors /= 1 - 1 / np.maximum(table.counts.flat[table.pairs] + loose.pair, 1.1)
        observed, rows = as_observations(table.data)
        clusters = clusters_of(observed, len(own))
        parts = weights_of(observed) / weights_of(table.data)[rows]
        pulls = np.zeros((len(own), clusters.max() + 1))
        np.add.at(pulls, (table.now[rows], clusters), parts * (shares * errors)[rows])

        noise, visits = table.noise(own), table.counts.sum(axis=1)
        guessed = policy * loose.pair / (table.counts + loose.pair)
        guesses = (guessed**2).sum(axis=1) * noise / kappas.pair
        guesses += (visits == 0) * noise / kappas.state
        guesses = np.minimum(guesses, noise + own.var())
        draws = np.random.default_rng(0).standard_normal(pulls.shape)
        pulls += np.sqrt(guesses / pulls.shape[1])[:, None] * draws
        lacking = unshown(table.counts, policy)
        influences, exposures = np.hsplit(
            table.ahead(shares, np.hstack([pulls, lacking])), [pulls.shape[1]]
        )
        pairs = np.minimum(noise / (table.counts + kappas.pair), noise + own.var())
        variances = np.vstack(
            [scatter(influences, 1)[:, None] + pairs, np.full(policy.shape[1], own.var())]
        )
        return cls(
            influences, exposures, np.zeros((len(own), 1)), own[:, None], table.states, variances
        )

    def mean(self, basis: native.ActionBasis, inputs: Floats) -> tuple[Any, float]:
        """A function for a field's mean over `inputs`; and the variance that the clusters miss."""
        if self.states is None or self.variances is None:
            mean = mean_features(basis, inputs).__matmul__
            moved = 0 if self.moves is None else MOVE_FACTOR * np.mean(mean(self.moves) ** 2)
            # Moves are partly noise. What they have beyond that does not shrink as a log grows.
            noise = scatter(mean(self.influences), 0)
            return mean, float(max(self.lasting * noise, moved - noise))
        rows = find_states(self.states, inputs[:, : self.states.shape[1]])
        new = inputs[rows < 0]
        repeats = np.unique(new, axis=0, return_counts=True)[1] / len(inputs)
        shares = np.bincount(rows[rows >= 0], minlength=len(self.states)) / len(inputs)
        shares += repeats.sum() / len(shares)
        return shares.__matmul__, float(np.sum(repeats**2) * self.variances[-1, 0])

    def variances_at(self, basis: native.ActionBasis, inputs: Floats) -> tuple[Floats, Floats]:
        """For each input, the variance of its value, and its future's share that is not shown."""
        gaps = self.exposures.sum(axis=1, keepdims=True) + self.exits
        if self.states is None or self.variances is None:
            return scatters(basis, self.influences, inputs), basis.predict(gaps, inputs)[:, 0]
        states, chances = np.hsplit(inputs, [self.states.shape[1]])
        rows = find_states(self.states, states)
        return np.sum(self.variances[rows] * chances, axis=1), gaps[rows, 0] * (rows >= 0)
