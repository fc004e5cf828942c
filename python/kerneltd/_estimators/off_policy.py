"""Evaluating a policy other than the one that made the log."""

from __future__ import annotations

import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.distinct import distinct_rows
from .._data.inputs import as_actions
from .._data.logs import replaced
from .._data.sampling import sample
from .._data.transitions import Transitions
from .._data.weights import as_observations, weights_of
from .._evaluation import doubts
from .._evaluation.intervals import Interval, cluster_sums, interval, require_starts
from .._evaluation.mistakes import logging_mistake
from .._evaluation.support import Support
from .._lstd.action_problem import action_inputs
from .._lstd.action_table import exact_action_values
from .._lstd.bandwidth import Preparation
from .._lstd.geometry import Geometry
from .._lstd.policies import Policy, action_labels, ask, continuous_actions, probabilities
from .._lstd.returns import Trajectories
from .._search.exact import states_recur
from .._search.fixed import FixedSettings
from .._search.kernel import action_settings
from .._search.options import DEFAULT
from .._search.ridge import steadiest_l2
from .action import ActionEstimator

if TYPE_CHECKING:
    from typing_extensions import Self

#: Next states at which the fit checks that the log shows the policy's actions.
CHECKED_STATES = 1000
#: States at which the policy is remembered, and how many a file keeps even if they are no centres.
PROBES, FEW_PROBES = 256, 4
#: An interval is unbounded once a trajectory can expect this many (discounted) unsupported actions.
MOST_UNSUPPORTED = 0.1


class UnsupportedActionWarning(UserWarning):
    """The policy takes actions that the log never or hardly shows in those states."""


class KernelLSTDQ(ActionEstimator):
    """The action values of a policy, from a log made by any behaviour.

    Integer actions are discrete, and each has its own weights on shared centres. Floating-point
    actions are continuous, and are further columns of the kernel's input.

    Args:
        gamma: The discount, in [0, 1].
        kernel: As for `KernelLSTD`.
        bandwidth: As for `KernelLSTD`. With continuous actions, it covers their columns too.
        l2: As for `KernelLSTD`.
        centers: Fixed centres. With continuous actions, each is a state followed by an action.
        max_centers: The most centres that the search may place. It places fewer with many
            actions, to keep to 4,096 weights.
        sharing: The prior correlation between the values of two discrete actions, from 0 to 0.999.
            The higher it is, the more a rare action borrows from the others.
        safeguard: As for `KernelLSTD`.
        n_jobs: Threads: None is 1 unless joblib says more; -1 is all.
    """

    def fit(self, data: Transitions, policy: Policy) -> Self:
        """Learn the action values of `policy`.

        Args:
            data: A log with `actions`.
            policy: Maps `(n, d)` states to one action a row, or for discrete actions to a row of
                probabilities. Probabilities give a less noisy fit than sampled actions.

        Warns:
            UnsupportedActionWarning: If the log lacks the policy's action at over 5% of its states.
        """
        given, (data, logged) = data, self._checked(data)
        answer = ask(policy, data.next_states)
        if logged.ndim == 1:
            labels = action_labels(logged, answer)
            choices = chances = probabilities(answer, labels)
            inputs = replaced(data, actions=np.searchsorted(labels, logged))
        else:
            labels = np.empty(0, dtype=np.int64)
            choices = continuous_actions(answer, logged.shape[1], "the policy's output")
            chances = np.ones((len(data), 1))
            inputs = replaced(
                data,
                states=np.hstack([data.states, logged]),
                next_states=np.hstack([data.next_states, choices]),
                actions=np.zeros(len(data), dtype=np.int64),
                columns=None,
            )
        fixed = self._fixed(inputs)
        settings = action_settings(inputs, fixed, chances)
        system = self._system(inputs, fixed, settings, chances.shape[1], reused=False)

        def choose_l2() -> None:
            if fixed.l2 is None and not settings.l2_is_own:
                values, unit = partial(system.values_at, policy=chances), weights_of(data).mean()
                system.l2 = steadiest_l2(values, [unit * l2 for l2 in DEFAULT.steady_l2s])

        choose_l2()
        if fixed.safeguard and system.close_ends(inputs, fixed.gamma, chances):
            choose_l2()
        coefficients = system.evaluate(chances)

        if len(labels):
            support = Support.of(
                data.states, inputs.actions, settings.geometry.bandwidth, len(labels)
            )
        else:
            support = Support.of(data.states, logged, _standard_bandwidth(data, fixed), None)
        lacking = _lacking(support, data, choices)
        basis, paths = system.basis, Trajectories(data, fixed.gamma)
        now, after = action_inputs(inputs, chances)
        errors = paths.td_errors(
            *(basis.predict(coefficients.T.reshape(-1, 1), x) for x in (now, after))
        )
        observed, rows = as_observations(data)
        errors = weights_of(observed)[:, None] * errors[rows]
        pulls = cluster_sums(basis, now[rows], errors, observed)[0]
        rows, actions = np.nonzero(lacking)
        amounts = (paths.weights * paths.discounts)[rows] * lacking[rows, actions]
        exposures = basis.sum_by_group(now[rows], amounts, actions, lacking.shape[1])
        influences, exposures = np.hsplit(
            system.solve(np.hstack([pulls, exposures])), [pulls.shape[1]]
        )
        probes = _states_at_centers(inputs, settings.geometry)[:, : data.shape[1]]
        notes = {
            "columns": data.columns,
            "state_columns": data.shape[1],
            # Weights whose mean over start states is each cluster's influence on the policy's
            # value, and likewise the discounted number of unsupported choices of each action.
            "influences": influences,
            "exposures": exposures,
            "support": vars(support),
            "lacking": choices[lacking.any(axis=1)][:3],
            "probes": [probes, _read_choices(ask(policy, probes), labels, choices.shape[1])],
        }
        exact = None
        if len(labels) and fixed.is_free and states_recur(data.states):
            inner = settings.geometry.basis
            exact = exact_action_values(
                inputs,
                fixed.gamma,
                chances,
                lambda s: system.bounds.clamp(inner.predict(coefficients, s)),
            )
        self._adopt_values(system, settings, coefficients, labels, notes, exact=exact)
        if (shares := lacking.mean(axis=0)).sum() > 0.05:
            self._warn(shares, choices[lacking.any(axis=1)], "so their values are guesses")
        doubts.warn(logging_mistake(given, self.gamma) or doubts.deciding_rows(given))
        return self

    def predict(self, states: ArrayLike, actions: ArrayLike | None = None) -> NDArray[np.float64]:
        """Action values: a column for each of `actions_`, or with `actions` one value a row."""
        if self._is_discrete:
            return super().predict(states, actions)
        if actions is None:
            raise ValueError("the actions are continuous, so predict needs actions as well")
        states = self._as_states(states)
        actions = self._as_continuous(as_actions(actions, "actions", len(states)), "actions")
        return self._require_model().predict(np.hstack([states, actions]), self._threads)[:, 0]

    def policy_value(
        self, start_states: ArrayLike, policy: Policy, confidence: float = 0.95
    ) -> Interval:
        """The mean value of following `policy` from `start_states`, as `(value, low, high)`.

        The interval covers the sampling noise of the log, allowing for dependence within episodes.
        It leaves out the bias of the approximation and any noise in `start_states` themselves.

        Args:
            start_states: `(n, d)` states.
            policy: The policy that was passed to `fit`.
            confidence: The chance that the interval should have of holding the value.

        Warns:
            UnsupportedActionWarning: If from these states the policy comes to take actions that the
                log never or hardly shows there. The interval is then `(-inf, inf)`.
        """
        states = self._as_states(start_states, "start_states")
        require_starts(states)
        choices = self._choices(policy, states)
        if self._is_random(policy):  # one draw at each of a few states would be a noisy mean
            states = np.tile(states, (1 + 4096 // len(states), 1))
            choices = self._choices(policy, states)
        options = self._require_model().options()
        inner = Geometry(self.kernel_, self.bandwidth_, self.centers_).basis
        basis = native.ActionBasis(inner, options.coefficients.shape[1], 0.0)
        # Continuous actions are columns of the inner basis, which then has one certain action.
        inputs = np.hstack([states, choices, np.ones((len(states), int(not self._is_discrete)))])
        shares, one_group = np.full(len(states), 1 / len(states)), np.zeros(len(states), np.int64)
        mean_features = basis.sum_by_group(inputs, shares, one_group, 1)[:, 0]

        own, chances = np.hsplit(inputs, [self._require_model().columns])
        value = np.mean(np.sum(self._require_model().predict(own, self._threads) * chances, axis=1))
        influences = mean_features @ self._notes["influences"]
        result = interval(np.array([value]), influences[:, None], confidence)
        checked = slice(None, None, 1 + len(states) // CHECKED_STATES)
        lacking = Support(**self._notes["support"]).lacks(states[checked], choices[checked])
        exposure = lacking.mean(axis=0) + np.abs(mean_features @ self._notes["exposures"])
        if exposure.sum() <= MOST_UNSUPPORTED:
            return result
        examples = np.vstack([choices[checked][lacking.any(axis=1)], self._notes["lacking"]])
        self._warn(exposure, examples, "so the interval is unbounded")
        return Interval(result.value, -np.inf, np.inf)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a state."""
        self._require_model()
        return int(self._notes["state_columns"])

    def _notes_without_data(self) -> dict[str, Any]:
        support = Support(**self._notes["support"]).at_centers(self.centers_)
        notes = self._notes | {"support": vars(support)}
        states, choices = notes["probes"]
        centers = self.centers_[:, : self.n_features_in_]
        kept = distinct_rows(np.vstack([centers, states]))[1]
        kept = (kept[len(centers) :] <= kept[: len(centers)].max()) | (
            np.arange(len(states)) < FEW_PROBES
        )
        return notes | {"probes": [states[kept], choices[kept]]}

    def _as_continuous(self, actions: NDArray[Any], name: str) -> Floats:
        return continuous_actions(
            actions, self._require_model().columns - self.n_features_in_, name
        )

    def _choices(self, policy: Policy, states: Floats) -> Floats:
        """Probabilities of discrete actions, or else the continuous actions."""
        width = self._require_model().columns - self.n_features_in_
        return _read_choices(ask(policy, states), self._labels, width)

    def _is_random(self, policy: Policy) -> bool:
        """Whether `policy` samples its actions. One that does not must be the one fitted."""
        states, fitted = self._notes["probes"]
        choices = self._choices(policy, states)
        if not np.allclose(choices, self._choices(policy, states)):
            return True
        if (~np.isclose(choices, fitted, rtol=1e-3, atol=1e-6)).any(axis=1).mean() > 0.05:
            raise ValueError(
                "policy is not the one that was passed to fit; fit again to evaluate it"
            )
        return False

    def _warn(self, amounts: Floats, examples: Floats, consequence: str) -> None:
        if self._is_discrete:
            named = self.actions_[amounts > 0.05 * amounts.sum() / len(amounts)].tolist()
            actions = f"action{'s' * (len(named) > 1)} {', '.join(map(str, named))}"
        else:
            some = examples[:: 1 + len(examples) // 3]
            actions = "actions such as " + ", ".join(np.array2string(a, precision=3) for a in some)
        warnings.warn(
            f"the policy takes {actions} where the log never or hardly shows that, {consequence}",
            UnsupportedActionWarning,
            stacklevel=3,
        )


def _read_choices(answer: NDArray[Any], labels: Integers, width: int) -> Floats:
    if len(labels):
        return probabilities(answer, labels)
    return continuous_actions(answer, width, "the policy's output")


def _standard_bandwidth(data: Transitions, fixed: FixedSettings) -> Floats:
    encoded = Preparation(fixed.encoding)
    return encoded.carried_by(encoded.apply(data.states).std(axis=0) + 1e-99)


def _states_at_centers(data: Transitions, geometry: Geometry) -> Floats:
    """States at which to recognise the policy: those that are centres, or else near to them."""
    states = sample(data).states
    states = states[distinct_rows(states)[0]]
    return states[np.argsort(geometry.distances(states), kind="stable")[:PROBES]]


def _lacking(support: Support, data: Transitions, choices: Floats) -> Floats:
    """`Support.lacks` at each next state, or an unbiased sample of that."""
    first_rows, labels = distinct_rows(np.hstack([data.next_states, choices]))
    checked = np.random.default_rng(0).permutation(len(first_rows))[:CHECKED_STATES]
    found = support.lacks(data.next_states[first_rows[checked]], choices[first_rows[checked]])
    lacking = np.zeros((len(first_rows), found.shape[1]))
    lacking[checked] = found * len(first_rows) / len(checked)
    return lacking[labels] * ~data.terminated[:, None]
