"""Evaluating one policy or several from a log, with one search and one set of sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.sampling import sample
from .._data.transitions import Transitions
from .._data.weights import weights_of
from .._lstd.action_log import ActionLog, basis_inputs
from .._lstd.action_problem import action_basis
from .._lstd.action_system import ActionSystem
from .._lstd.action_table import MOST_KAPPA, ActionTable
from .._lstd.bandwidth import Preparation
from .._lstd.geometry import Geometry
from .._lstd.policies import Policy, action_labels, ask
from .._lstd.retrace import Behaviour
from .._search.exact import for_table
from .._search.fixed import FixedSettings
from .._search.kernel import action_settings
from .._search.options import DEFAULT
from .._search.record import Settings
from .._search.ridge import steadiest_l2
from .action_errors import ActionErrors
from .doubly_robust import Choices, kernel_errors
from .intervals import limits_of, unknown_range
from .support import Support, unshown

#: Next states at which the fit checks that the log shows the policy's actions.
CHECKED_STATES = 1000
#: A policy that samples its actions is asked so many times for the correction.
DRAWS = 8
STARTS = 2048
#: More would shrink the actions' effects, which add up in a policy's value.
MOST_SHARING = 0.9


@dataclass(frozen=True)
class Evaluation:
    #: A column for each action.
    coefficients: Floats
    l2: float
    bounds: native.Extent
    exact: native.ExactValues | None
    errors: ActionErrors
    #: What a future that the log does not show may be worth.
    unknown: Floats
    #: The share of next states at which each action is chosen but not shown, and some such choices.
    lacking: Floats
    examples: Floats
    is_closed: bool
    #: For each row, an estimate of its action's value that leans on the model as little as it can.
    returns: Floats


class PolicyEvaluator:
    def __init__(
        self,
        log: ActionLog,
        policies: Sequence[Policy],
        fixed: FixedSettings,
        settings: Settings,
        is_tabular: bool,
    ) -> None:
        self.log, self._policies, self.fixed, self.settings = log, policies, fixed, settings
        self._geometry, actions = settings.geometry, max(1, len(log.labels))
        self.basis = action_basis(
            self._geometry,
            actions,
            settings.sharing if fixed.sharing else min(settings.sharing, MOST_SHARING),
        )
        self._system: ActionSystem | None = None
        self.table = None
        if is_tabular:
            self.table = ActionTable(log.inner(log.taken)[0], fixed.gamma, actions)

    @classmethod
    def searching(
        cls, data: Transitions, policies: Sequence[Policy], parameters: dict[str, Any]
    ) -> PolicyEvaluator:
        """The settings are chosen for a blend, in which the policies take the rows in turn."""
        count, labels = len(policies), np.empty(0, dtype=np.int64)
        answers = [ask(policy, data.next_states) for policy in policies]
        if np.asarray(data.actions).ndim == 1:
            labels = action_labels(np.asarray(data.actions), answers)
        log = ActionLog(data, labels)
        blend = log.read(answers[0]).copy()
        for index, answer in enumerate(answers):
            blend[index::count] = log.read(answer)[index::count]
        inner, chances = log.inner(blend)
        fixed = FixedSettings.for_actions(parameters, inner, chances.shape[1])
        fixed, is_tabular = for_table(fixed, log)
        return cls(log, policies, fixed, action_settings(inner, fixed, chances), is_tabular)

    @cached_property
    def support(self) -> Support:
        data = self.log.data
        if self.log.is_discrete:
            count = len(self.log.labels)
            return Support.of(data.states, self.log.indices, self._geometry.bandwidth, count)
        return Support.of(data.states, data.actions, self._state_geometry.bandwidth, None)

    def evaluate(self, index: int) -> Evaluation:
        fixed, policy = self.fixed, self._policies[index]
        draws = self._draws(policy)
        choices = draws[0]
        inner, chances = self.log.inner(choices)
        # Continuous actions are part of the next states, so each policy has sums of its own.
        if self._system is None or not self.log.is_discrete:
            self._system = ActionSystem(inner, fixed.gamma, self.basis, fixed.n_jobs, False)
        system = self._system
        system.start(chances, self.settings.l2)
        self._choose_l2(system)
        if fixed.safeguard and system.close_ends():
            self._choose_l2(system)
        weights, l2 = system.evaluate(), system.l2
        coefficients, exact = self.basis.by_action(weights[:, 0]), None
        bounds = system.bounds if fixed.safeguard else native.Extent(0)

        if self.table is None:
            lacking = self._lacking(choices)
            asked = Choices(
                draws, self._starts(policy), self._behaviour.agreement(choices), lacking
            )
            some = sample(inner).states
            approximates = bool(self._geometry.distances(some).max() > 1e-6)
            errors, returns = kernel_errors(system, self.log, asked, approximates)
            values = self._geometry.basis.predict(coefficients, some).reshape(-1, 1)
        else:
            prior = bounds.clamp(self._geometry.basis.predict(coefficients, self.table.states))
            chosen = self._tabulated(policy, draws)
            table, kappas = self.table.evaluate(prior, chosen)
            table = bounds.clamp(table)
            if min(kappas) < MOST_KAPPA:
                exact = native.ExactValues(self.table.states, table)
            errors = ActionErrors.of_table(self.table, table, kappas, chosen)
            values = errors.values
            returns = self.table.targets(values[:, 0])
            lacking = unshown(self.table.counts, chosen)[self.table.after]
            lacking *= ~self.log.data.terminated[:, None]
        unknown = unknown_range(limits_of(system.bounds, 1), values)
        examples = choices[lacking.any(axis=1)][:3]
        return Evaluation(
            coefficients,
            l2,
            bounds,
            exact,
            errors,
            unknown,
            lacking.mean(axis=0),
            examples,
            system.is_closed,
            returns,
        )

    def _choose_l2(self, system: ActionSystem) -> None:
        if self.fixed.l2 is None and not self.settings.l2_is_own and self.table is None:
            unit = weights_of(self.log.data).mean()
            l2s = [unit * l2 for l2 in DEFAULT.steady_l2s]
            system.l2 = steadiest_l2(system.values_along(l2s), l2s)

    def _starts(self, policy: Policy) -> Floats:
        """The log's own start states with the policy's choices, as inputs."""
        starts = self.log.data.start_states
        starts = np.resize(starts[:: 1 + len(starts) // STARTS], (STARTS, starts.shape[1]))
        choices = self.log.read(ask(policy, starts))
        return basis_inputs(starts, choices, self.log.is_discrete)

    def _draws(self, policy: Policy) -> list[Floats]:
        """The policy's choices at the next states, several times over if they vary."""
        states = self.log.data.next_states
        first = self.log.read(ask(policy, states))
        if np.allclose(self.log.read(ask(policy, states[:256])), first[:256]):
            return [first]
        draws = [first, *(self.log.read(ask(policy, states)) for _ in range(DRAWS - 1))]
        return [first, np.mean(draws, axis=0)] if self.log.is_discrete else draws

    def _tabulated(self, policy: Policy, draws: list[Floats]) -> Floats:
        """The policy in each state of the table. One that samples is averaged over its visits."""
        assert self.table is not None
        chosen = self.log.read(ask(policy, self.table.states))
        if len(draws) > 1:
            np.add.at(chosen, self.table.after, draws[-1] * DRAWS)
        return chosen / chosen.sum(axis=1, keepdims=True)

    @cached_property
    def _state_geometry(self) -> Geometry:
        if self.log.is_discrete:
            return self._geometry
        states, encoded = sample(self.log.data).states, Preparation(self.fixed.encoding)
        spreads = encoded.apply(states).std(axis=0) + 1e-99
        bandwidth = encoded.carried_by(spreads * np.sqrt(len(spreads)))
        return Geometry("matern52", bandwidth, self._geometry.centers[:, : states.shape[1]])

    @cached_property
    def _behaviour(self) -> Behaviour:
        return Behaviour(self.log, self._state_geometry)

    def _lacking(self, choices: Floats) -> Floats:
        """`Support.lacks` at each next state, or an unbiased sample of that."""
        data = self.log.data
        first_rows, labels = distinct_rows(data.next_states)
        checked = np.random.default_rng(0).permutation(len(first_rows))[:CHECKED_STATES]
        found = self.support.lacks(
            data.next_states[first_rows[checked]], choices[first_rows[checked]]
        )
        lacking = np.zeros((len(first_rows), found.shape[1]))
        lacking[checked] = found * len(first_rows) / len(checked)
        return lacking[labels] * ~data.terminated[:, None]
