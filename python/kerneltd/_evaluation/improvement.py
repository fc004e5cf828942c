"""Finding a better policy from a log, leaving the behaviour only where the evidence supports it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._base.arrays import Flags, Floats
from .._base.native import native
from .._data.weights import weights_of
from .._lstd.action_log import ActionLog
from .._lstd.action_problem import action_basis
from .._lstd.action_system import ActionSystem
from .._lstd.action_table import ActionTable
from .._lstd.policy_iteration import (
    MOST_ROUNDS,
    NEAR_TIES,
    Round,
    WhenWild,
    greedy,
    greedy_gain,
    iterate,
)
from .._lstd.retrace import Behaviour
from .._search.evidence import likeliest_prior
from .._search.fixed import FixedSettings
from .._search.kernel import action_settings, untested_settings
from .._search.options import FOR_CONTROL
from .._search.record import Settings
from .caution import kernel_handicaps, table_handicaps
from .doubly_robust import amplification

#: The most rounds for a policy that need not settle.
ROUGH_ROUNDS = 12
#: The ridge grows by this factor, up to so many times, until the amplification is below the last.
RIDGE_GROWTH, RETRIES, MOST_AMPLIFICATION = 4, 3, 1.5

#: From states to a flag for each action.
Allowed = Callable[[Floats], Flags]


@dataclass(frozen=True)
class Improvement:
    #: Those of a `Predictor` that acts.
    options: native.PredictorOptions
    settings: Settings
    rounds: int
    converged: bool


class Improver:
    def __init__(
        self,
        log: ActionLog,
        fixed: FixedSettings,
        allowed: Allowed,
        is_tabular: bool,
        holds: bool = True,
    ) -> None:
        """Unless it `holds` wild values, they may grow without limit."""
        self._when_wild: WhenWild = "hold" if holds and fixed.safeguard else "ignore"
        self._log, self._fixed, self._is_tabular = log, fixed, is_tabular
        self._data = log.inner(log.taken)[0]
        self._is_shown = np.bincount(log.indices, minlength=len(log.labels)) > 0
        self._allowed = allowed
        self._barred = self._bars(log.data.next_states)

    def search(self) -> Settings:
        """Settings should suit a good policy's values, so a rough model finds one first."""
        fixed, data = self._fixed, self._data
        settings = untested_settings(data, fixed)
        if fixed.is_complete:
            return settings
        system, rough, _ = self._iterate(settings, ROUGH_ROUNDS)
        values = np.sum(
            system.bounds.clamp(system.next_values(rough.weights)) * rough.policy, axis=1
        )
        targets = data.rewards + native.discounts(data, fixed.gamma) * values
        settings = action_settings(
            data, replace(fixed, kernel=fixed.kernel or "matern32"), rough.policy, FOR_CONTROL
        )
        return likeliest_prior(data, targets, len(self._log.labels), settings, fixed)

    def improve(self, settings: Settings, most_rounds: int = MOST_ROUNDS) -> Improvement:
        system, found, handicaps = self._iterate(settings, most_rounds)
        geometry, labels = settings.geometry, self._log.labels
        coefficients = system.basis.by_action(found.weights[:, 0])
        options = native.PredictorOptions(
            kernel=geometry.kernel,
            centers=geometry.centers,
            coefficients=coefficients,
            actions=labels.tolist(),
            excluded=labels[~self._is_shown].tolist(),
        )
        if self._fixed.safeguard:
            options.bounds, options.preferences = system.bounds, coefficients - handicaps
        rounds, converged = found.rounds, found.converged
        if self._is_tabular:
            rounds, converged = self._iterate_table(settings, options)
        return Improvement(options, replace(settings, l2=system.l2), rounds, converged)

    def _bars(self, states: Floats) -> Floats:
        """Infinite for an action that is not allowed, and next to that for one never logged."""
        return np.where(self._allowed(states), np.where(self._is_shown, 0, 1e50), np.inf)

    def _iterate(self, settings: Settings, most_rounds: int) -> tuple[ActionSystem, Round, Floats]:
        """It starts from the behaviour. Also gives the coefficients of the handicaps."""
        geometry, states = settings.geometry, self._data.next_states
        behaviour = Behaviour(self._log, geometry)
        policy = (behaviour.chances(states) + 1e-6) * (
            self._barred == self._barred.min(axis=1)[:, None]
        )
        policy /= policy.sum(axis=1, keepdims=True)
        basis = action_basis(geometry, len(self._log.labels), settings.sharing)
        system = ActionSystem(self._data, self._fixed.gamma, basis, self._fixed.n_jobs, True)
        system.start(policy, settings.l2)
        handicaps = np.zeros((geometry.basis.size, policy.shape[1]))
        if self._fixed.safeguard:
            system.close_ends()
            handicaps = kernel_handicaps(system, geometry, self._data, behaviour)
        total = self._barred + geometry.basis.predict(handicaps, states)
        if self._fixed.l2 is not None:
            return system, iterate(system, total, most_rounds, self._when_wild), handicaps
        return system, self._steadied(system, total, most_rounds), handicaps

    def _steadied(self, system: ActionSystem, handicaps: Floats, most_rounds: int) -> Round:
        """Greedy steps seek out extrapolation, so the ridge is raised until they find little."""
        tried = []
        for retry in range(1 + RETRIES):
            attempt = system.with_ridge(system.l2 * RIDGE_GROWTH**retry)
            found = iterate(
                attempt, handicaps, most_rounds, "stop" if retry < RETRIES else self._when_wild
            )
            tried.append((self._amplification(attempt, found), attempt.l2, found))
            if tried[-1][0] < MOST_AMPLIFICATION:
                break
        _, system.l2, found = min(reversed(tried), key=lambda entry: entry[0])
        return found

    def _amplification(self, system: ActionSystem, found: Round) -> float:
        """That of the policy's mean value over the log's next states."""
        if found.is_wild:
            return np.inf
        rows = slice(None, None, 1 + len(found.policy) // 1024)
        system.set_policy(found.policy)
        visits = system.visits(np.hstack([self._data.next_states[rows], found.policy[rows]]))
        return amplification(visits, weights_of(self._data))

    def _iterate_table(
        self, settings: Settings, options: native.PredictorOptions
    ) -> tuple[int, bool]:
        """Adds exact states to `options`, with the kernel's values as their prior."""
        table = ActionTable(self._data, self._fixed.gamma, len(self._log.labels))
        prior = options.bounds.clamp(
            settings.geometry.basis.predict(options.coefficients, table.states)
        )
        bars = self._bars(table.states)
        policy = (table.counts + 1e-9) / (table.counts + 1e-9).sum(axis=1, keepdims=True)
        values, kappas = table.evaluate(prior, policy)
        handicaps = np.zeros(prior.shape)
        if self._fixed.safeguard:
            doubts = settings.geometry.basis.predict(
                options.coefficients - options.preferences, table.states
            )
            handicaps = table_handicaps(table, (values * policy).sum(axis=1), kappas, doubts)
        seen: set[bytes] = set()
        while len(seen) < MOST_ROUNDS:
            scores = values - handicaps - np.minimum(bars, 1e100)
            residual = greedy_gain(values[table.now], scores[table.now], policy[table.now])
            if (choices := scores.argmax(axis=1).tobytes()) in seen:
                break
            seen.add(choices)
            policy = greedy(scores)
            values = table.fit(prior, table.values(prior, policy, kappas), kappas)
        options.exact = native.ExactValues(table.states, values)
        if self._fixed.safeguard:
            options.exact_preferences = native.ExactValues(table.states, values - handicaps)
        return len(seen), residual <= NEAR_TIES
