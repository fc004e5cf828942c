"""Learning a trend: small networks, whose mean is one more feature for each signal."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._lstd.bandwidth import Preparation
from .._lstd.geometry import Geometry
from .trial import Map, Trial

#: A network's size and training are set for this many rows, and grow as powers of their number.
USUAL_ROWS = 20_000
LAYERS, WIDTH, STEPS, BATCH = 4, 32, 4400, 128
#: Training is in rounds, each on fresh λ-returns. In the first few, a network leaves out its fold.
ROUNDS, HELD_OUT_ROUNDS = 9, 4
#: Each network has its own λ, so that their errors differ more and their mean's are smaller.
TRACE_DECAYS = 0.9, 0.85, 0.75, 0.6
RATE, WEIGHT_DECAY = 0.007, 0.005
#: The share of the steps over which the weights are averaged.
AVERAGED = 1 / 40
#: The scale of a trend that the ridge is to leave alone, against its spread.
FREE_SCALE = 100.0


@dataclass
class _Member:
    trainer: native.NetworkTrainer
    rng: np.random.Generator
    fold: slice
    trace_decay: float
    #: Its latest values of each row's state and next state.
    values: tuple[Floats, Floats]


class Networks:
    """One network for each fold of a problem, which starts from the kernel's fit to the others."""

    def __init__(self, geometry: Geometry, trial: Trial, l2: float, map_: Map) -> None:
        problem = self._problem = trial.problem
        self._geometry, self._map = geometry, map_
        # They see the states in the learned metric, centred and of unit size.
        columns = problem.inputs.shape[1]
        turn = geometry.kernel.scale(np.eye(columns)).T
        some = problem.inputs[:: 1 + len(problem.inputs) // USUAL_ROWS] @ turn.T
        self._first = np.column_stack([turn, -some.mean(axis=0)]) / np.sqrt(some.var(axis=0).mean())
        self._ends = np.flatnonzero(problem.successors < 0)
        self._inputs, self._end_inputs = map(
            self._read, (problem.inputs, problem.next_inputs[self._ends])
        )

        work = len(problem.inputs) / USUAL_ROWS
        width = max(WIDTH, 16 * round(WIDTH * work**0.17 / 16))
        steps, self._batch = int(STEPS * work**0.4), int(BATCH * max(1, work**0.3))
        times = np.arange(steps)
        rates = RATE * np.minimum(np.minimum(1, (times + 1) / 30), 1.52 - 1.5 * times / steps)
        self._rates = np.array_split(rates, ROUNDS)

        starts = problem.values_and_next(
            trial.basis, np.hstack(trial.fold_weights(l2)), slice(None)
        )
        now, after = (np.hsplit(values, len(problem.folds)) for values in starts)
        self._unit = np.exp2(_rounded(np.log2(np.mean(np.std(now, axis=1), axis=0) + 1e-9), 1 / 16))
        now, after = ([_rounded(own, self._unit / 256) for own in side] for side in (now, after))
        self._level = _rounded(now[0].mean(axis=0), self._unit / 256)
        sizes = [columns, *[width] * LAYERS, problem.rewards.shape[1]]
        self._members = []
        for index, fold in enumerate(problem.folds):
            rng = np.random.default_rng(index)
            trainer = native.NetworkTrainer(
                _first_weights(sizes, rng), WEIGHT_DECAY, 1 / (AVERAGED * steps)
            )
            self._members.append(
                _Member(trainer, rng, fold, TRACE_DECAYS[index], (now[index], after[index]))
            )

    def held_out(self) -> tuple[Floats, Floats]:
        """Trains part of the way, and gives each fold's values by the network that left it out."""
        list(self._map(lambda member: self._train(member, range(HELD_OUT_ROUNDS)), self._members))
        now, after = (np.vstack([m.values[side][m.fold] for m in self._members]) for side in (0, 1))
        return now, after

    def finish(self, l2: float, trace_decay: float, share: float) -> Geometry:
        """Trains the rest of the way on all rows, and gives the geometry with the trend.

        LSTD would multiply the trend by more than 1, as it has seen these rows' noise. So the trend
        is scaled for the ridge to leave it a factor of `share`.
        """
        list(
            self._map(
                lambda member: self._train(member, range(HELD_OUT_ROUNDS, ROUNDS)), self._members
            )
        )
        problem, scales = self._problem, np.full(len(self._unit), FREE_SCALE * np.sqrt(l2))
        basis = self._with_trend(scales).basis
        matrix, rhs = np.hsplit(basis.sums(problem.data, problem.gamma, trace_decay), [basis.size])
        own = np.arange(basis.intercepts, basis.head)
        solved = basis.solve(
            matrix, basis.penalty(), l2, np.hstack([rhs, np.eye(basis.size)[:, own]])
        )
        weights, inverse = (np.diag(part) for part in np.hsplit(solved[own], 2))
        # A further ridge p on one weight divides it by 1 + p times its entry of the inverse.
        excess = np.maximum(0, weights * scales / self._unit / share - 1)
        return self._with_trend(scales / np.sqrt(1 + excess / (l2 * np.abs(inverse))))

    def _read(self, states: Floats) -> NDArray[np.float32]:
        parts = np.array_split(states, 1 + len(states) // USUAL_ROWS)
        inputs = (part @ self._first[:, :-1].T + self._first[:, -1] for part in parts)
        return np.vstack(
            [_rounded(np.clip(part, -1e3, 1e3), 2.0**-13).astype(np.float32) for part in inputs]
        )

    def _train(self, member: _Member, rounds: range) -> None:
        problem = self._problem
        for index in rounds:
            now, after = member.values
            returns = now + problem.advantages(now, after, member.trace_decay)
            targets = ((returns - self._level) / self._unit).astype(np.float32)
            chances = problem.weights.copy()
            if index < HELD_OUT_ROUNDS:
                chances[member.fold] = 0
            rows = _draw(chances, len(self._rates[index]) * self._batch, member.rng)
            member.trainer.train(self._inputs, targets, rows, self._rates[index])
            if index > 0:  # until then the kernel's values are the better
                member.values = self._values(member.trainer)

    def _values(self, trainer: native.NetworkTrainer) -> tuple[Floats, Floats]:
        now = trainer.predict(self._inputs) * self._unit + self._level
        after = now[self._problem.successors]
        after[self._ends] = trainer.predict(self._end_inputs) * self._unit + self._level
        return now, after

    def _with_trend(self, scales: Floats) -> Geometry:
        """The trend is the members' mean output times `scales`."""
        networks = []
        for member in self._members:
            first, *middle, last = member.trainer.network()
            first = first @ np.vstack([self._first, np.eye(first.shape[1])[-1]])
            networks.append([first, *middle, last * scales[:, None] / len(self._members)])
        outputs = (np.mean([m.values[0] for m in self._members], axis=0) - self._level) / self._unit
        low, high = outputs.min(axis=0), outputs.max(axis=0)
        limits = np.column_stack([low - (high - low) / 10, high + (high - low) / 10])
        trend = Preparation(trend=(networks, limits * scales[:, None]))
        return replace(self._geometry, bandwidth=trend.carried_by(self._geometry.bandwidth))


def _rounded(values: Floats, step: Floats | float) -> Floats:
    """Training magnifies any difference, so those that a change of units leaves are rounded off."""
    return np.round(values / step) * step


def _first_weights(sizes: list[int], rng: np.random.Generator) -> list[Floats]:
    layers = [rng.standard_normal((b, a + 1)) * np.sqrt(2 / a) for a, b in pairwise(sizes)]
    layers[0] /= np.sqrt(2)  # no ramp has halved its inputs
    layers[0][:, -1] = 0.5 * rng.standard_normal(sizes[1])  # the ramps bend all over the states
    layers[-1][:] = 0
    return layers


def _draw(chances: Floats, count: int, rng: np.random.Generator) -> Integers:
    """`count` rows in random order, each as nearly as possible in proportion to its chance."""
    totals = np.cumsum(chances)
    copies = np.diff((totals * (count / totals[-1]) + rng.random()).astype(np.int64), prepend=0)
    return rng.permutation(np.resize(np.repeat(np.arange(len(chances)), copies), count))
