"""Evaluating a policy other than the one that made the log."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.arrays import Floats
from .._base.native import native
from .._base.parameters import boolean
from .._data.distinct import distinct_rows
from .._data.inputs import as_actions
from .._data.sampling import sample
from .._data.transitions import Transitions
from .._evaluation import doubts
from .._evaluation.action_errors import ActionErrors
from .._evaluation.diagnostics import Summary
from .._evaluation.intervals import (
    Estimate,
    Interval,
    limits_of,
    require_starts,
    scatter,
    unknown_range,
)
from .._evaluation.mistakes import logging_mistake
from .._evaluation.policy_evaluation import CHECKED_STATES, PolicyEvaluator
from .._evaluation.scoring import explained
from .._evaluation.support import Support
from .._lstd.action_log import basis_inputs, read_choices
from .._lstd.action_problem import action_basis
from .._lstd.geometry import Geometry
from .._lstd.policies import Policy, action_indices, ask, continuous_actions
from .._search.record import Attempt, Attempts
from .action import ActionEstimator, counted_with_actions

#: States at which the policy is remembered, and how many a file keeps even if they are no centres.
PROBES, FEW_PROBES = 256, 4
#: A policy's value draws a warning once it can expect this many (discounted) unsupported actions.
MOST_UNSUPPORTED = 0.1


class Finding(NamedTuple):
    estimate: Estimate
    #: The share of the policy's future that the log shows.
    support: float
    #: Each action's discounted count of choices that it does not show, and some of those.
    exposure: Floats
    examples: Floats


class UnsupportedActionWarning(UserWarning):
    """The policy takes actions that the log never or hardly shows in those states."""


class KernelLSTDQ(ActionEstimator):
    """The action values of a policy, from a log made by any behaviour.

    Integer actions are discrete, and each has its own weights on shared centres. Floating-point
    actions are continuous, and are further columns of the kernel's input.

    Args:
        gamma: The discount, in [0, 1].
        kernel: As for `KernelLSTD`, but `"auto"` chooses between the Matérn kernels.
        bandwidth: As for `KernelLSTD`. With continuous actions, it covers their columns too.
        l2: As for `KernelLSTD`.
        centers: Fixed centres. With continuous actions, each is a state followed by an action.
        max_centers: The most centres that the search may place.
        sharing: The prior correlation between the values of two discrete actions, up to 0.99999.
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
        log = counted_with_actions(data, self.gamma)
        self._adopt_evaluation(
            PolicyEvaluator.searching(log, [policy], self._parameters()), 0, policy
        )
        if (shares := self._notes["lacking_shares"]).sum() > 0.05:
            self._warn(shares, self._notes["lacking"], "so their values are guesses")
        doubts.warn(logging_mistake(data, self.gamma) or doubts.deciding_rows(data))
        return self

    def _adopt_evaluation(self, evaluator: PolicyEvaluator, index: int, policy: Policy) -> None:
        found, log, geometry = evaluator.evaluate(index), evaluator.log, evaluator.settings.geometry
        probes = _states_at_centers(log.inner(log.taken)[0], geometry)[:, : log.data.shape[1]]
        notes: dict[str, Any] = {
            "columns": log.data.columns,
            "state_columns": log.data.shape[1],
            "l2": found.l2,
            "errors": vars(found.errors),
            "unknown": found.unknown,
            "support": vars(evaluator.support),
            "lacking": found.examples,
            "lacking_shares": found.lacking,
            "probes": [probes, log.read(ask(policy, probes))],
            "safeguarded": found.is_closed,
            "transitions": len(log.data),
            "exact_states": len(evaluator.table.states) if found.exact and evaluator.table else 0,
            "search": evaluator.settings.attempts,
        }
        if validation := evaluator.settings.validation:
            notes["validated"] = validation.errors()
        options = native.PredictorOptions(
            kernel=geometry.kernel,
            centers=geometry.centers,
            coefficients=found.coefficients,
            actions=log.labels.tolist(),
            bounds=found.bounds,
        )
        if found.exact is not None:
            options.exact = found.exact
        self._adopt(native.Predictor(options), notes)
        starts = log.data.start_states
        notes["beyond"] = 1 - self._estimate(starts[:: 1 + len(starts) // 256], policy).support

    def predict(
        self, states: ArrayLike, actions: ArrayLike | None = None, return_std: bool = False
    ) -> Any:
        """Action values: a column for each of `actions_`, or with `actions` one value a row.

        With `return_std`, also each value's standard error. A value is a mean, so this is the error
        of that mean, and not the spread of single outcomes around it.
        """
        if self._is_discrete:
            values = super().predict(states, actions)
        else:
            (inputs,) = self._inputs(states, actions)
            values = self._require_model().predict(inputs[:, :-1], self._threads)[:, 0]
        if not boolean("return_std", return_std):
            return values
        errors, basis, found = self._errors, self._basis, []
        for inputs, own in zip(self._inputs(states, actions), np.atleast_2d(values.T), strict=True):
            variances, shares = errors.variances_at(basis, inputs)
            if errors.states is None:
                variances += (basis.predict(errors.values, inputs)[:, 0] - own) ** 2
            shares = np.minimum(1, np.abs(shares) + self._lacks(inputs).sum(axis=1))
            found.append(np.sqrt(variances + (shares * np.ptp(self._notes["unknown"]) / 4) ** 2))
        return values, np.transpose(found).reshape(values.shape)

    def policy_value(
        self, start_states: ArrayLike, policy: Policy, confidence: float = 0.95
    ) -> Interval:
        """The mean value of following `policy` from `start_states`, as `(value, low, high)`.

        It is a doubly robust estimate, so it differs a little from the mean of `predict`. The
        interval allows for the log's noise and the model's approximation. It widens with the share
        of the future that the log does not show, up to what the rewards allow. It leaves out the
        noise of `start_states` themselves.

        Args:
            start_states: `(n, d)` states.
            policy: The policy that was passed to `fit`.
            confidence: The chance that the interval should have of holding the value.

        Warns:
            UnsupportedActionWarning: If from these states the policy comes to take actions that the
                log never or hardly shows there.
        """
        found = self._estimate(start_states, policy)
        result = found.estimate.interval(confidence)
        if found.exposure.sum() > MOST_UNSUPPORTED:
            self._warn(found.exposure, found.examples, "which widens the interval")
        return result

    def summary(self) -> Summary:
        """How good the fit is, by the search's cross-validation."""
        model, notes = self._require_model(), self._notes
        held_out_error, constant_error = notes.get("validated", (np.nan, np.nan))
        return Summary(
            transitions=notes.get("transitions", 0),
            held_out_error=held_out_error,
            constant_error=constant_error,
            beyond=notes.get("beyond", np.nan),
            safeguarded=notes.get("safeguarded", False),
            condition=np.nan,
            centers=model.size,
            budget_reached=self.centers is None and model.size >= self.max_centers,
            searching=False,
            has_trend=False,
            exact_states=notes.get("exact_states", 0),
            kernel=self.kernel_,
            l2=self.l2_,
            trace_decay=0.0,
            search=Attempts(map(Attempt._make, notes.get("search", ()))),
        )

    def score(self, data: Transitions, policy: Policy) -> float:
        """R² of the logged actions' values against the policy's returns in held-out `data`.

        A return follows the log while it acts as the policy would. A separate model of `data`
        completes it, so the targets are the same for every model with this `gamma`.
        """
        data = counted_with_actions(data, self.gamma)
        self._is_random(policy)
        if self._columns and data.columns:
            data = data._with_columns(self._columns)
        values = self.predict(data.states, data.actions)
        parameters = KernelLSTDQ(self.gamma, n_jobs=self.n_jobs)._parameters()
        return explained(
            values, PolicyEvaluator.searching(data, [policy], parameters).evaluate(0).returns, data
        )

    def coverage(self, states: ArrayLike, actions: ArrayLike | None = None) -> Floats:
        """From 1 where the log shows an action near a state, to 0 where it does not.

        Its shape is that of `predict`. Below 0.5 the model is extrapolating.
        """
        near = Support(**self._notes["support"]).coverage(self._as_states(states))
        shown = [near * (1 - self._lacks(own).sum(axis=1)) for own in self._inputs(states, actions)]
        return np.transpose(shown) if actions is None else shown[0]

    def _inputs(self, states: ArrayLike, actions: ArrayLike | None) -> Iterator[Floats]:
        """Those of the basis for `actions`, or else for each discrete action in turn."""
        states, labels = self._as_states(states), self._labels
        if actions is None and not self._is_discrete:
            raise ValueError("the actions are continuous, so this needs actions as well")
        for given in (
            [actions] if actions is not None else [np.full(len(states), a) for a in labels]
        ):
            chosen = as_actions(given, "actions", len(states))
            if self._is_discrete:
                choices = np.eye(len(labels))[action_indices(chosen, labels, "actions")]
            else:
                choices = self._as_continuous(chosen, "actions")
            yield basis_inputs(states, choices, self._is_discrete)

    def _lacks(self, inputs: Floats) -> Floats:
        states, choices = np.hsplit(inputs, [self.n_features_in_])
        support = Support(**self._notes["support"])
        return support.lacks(states, choices if self._is_discrete else choices[:, :-1])

    def _estimate(self, start_states: ArrayLike, policy: Policy) -> Finding:
        states = self._as_states(start_states, "start_states")
        require_starts(states)
        if self._is_random(policy):  # one draw at each of a few states would be a noisy mean
            states = np.tile(states, (1 + 4096 // len(states), 1))
        return self._estimate_of(states, self._choices(policy, states))

    def _estimate_of(self, states: Floats, choices: Floats) -> Finding:
        require_starts(states)
        model, errors = self._require_model(), self._errors
        inputs = basis_inputs(states, choices, self._is_discrete)
        mean, variance = errors.mean(self._basis, inputs)
        limits = limits_of(model.options().bounds, 1)
        value, influences, gap = (
            np.clip(mean(errors.values), *limits),
            mean(errors.influences)[:, None],
            0.0,
        )
        exposure, examples = np.abs(mean(errors.exposures)), self._notes["lacking"]
        if errors.states is None:
            checked = slice(None, None, 1 + len(states) // CHECKED_STATES)
            lacking = self._lacks(inputs[checked])
            exposure += lacking.mean(axis=0)
            examples = np.vstack([choices[checked][lacking.any(axis=1)], examples])
            # How far the correction moved the value shows how much the approximation matters.
            own, chances = np.hsplit(inputs, [model.columns])
            plain = np.mean(np.sum(model.predict(own, self._threads) * chances, axis=1))
            gap = value[0] - plain
            variance += gap**2 / 4
            # A correction counts as far as it exceeds its noise, and the interval covers the rest.
            gap *= min(gap**2, scatter(influences, 0)[0]) / (gap**2 + 1e-300)
            value -= gap
        share = min(1.0, exposure.sum() + np.abs(mean(errors.exits)).sum())
        below, above = share * np.abs(self._notes["unknown"] - value) + np.maximum(
            0, [[-gap], [gap]]
        )
        estimate = Estimate(value, influences, np.array([variance]), below, above, *limits)
        return Finding(estimate, 1 - share, exposure, examples)

    @property
    def _errors(self) -> ActionErrors:
        return ActionErrors(**self._notes["errors"])

    def _adopt(self, model: native.Predictor, notes: dict[str, Any]) -> None:
        super()._adopt(model, _from_format_1(model, notes) if "influences" in notes else notes)

    @property
    def _basis(self) -> native.ActionBasis:
        geometry = Geometry(self.kernel_, self.bandwidth_, self.centers_)
        actions = self._require_model().signals
        if "own" in self._notes:
            return native.ActionBasis(geometry.basis, actions, 0.0, self._notes["own"])
        return action_basis(geometry, actions, 0.0)

    @property
    def n_features_in_(self) -> int:
        """The number of columns of a state."""
        self._require_model()
        return int(self._notes["state_columns"])

    def _saved_notes(self, keep_data: bool) -> dict[str, Any]:
        if keep_data:
            return self._notes
        support = Support(**self._notes["support"]).at_centers(self.centers_)
        notes: dict[str, Any] = self._notes | {"support": vars(support)}
        states, choices = notes["probes"]
        centers = self.centers_[:, : self.n_features_in_]
        labels = distinct_rows(np.vstack([centers, states]))[1]
        is_center = labels[len(centers) :] <= labels[: len(centers)].max()
        kept = is_center | (np.arange(len(states)) < FEW_PROBES)
        return notes | {"probes": [states[kept], choices[kept]]}

    def _as_continuous(self, actions: NDArray[Any], name: str) -> Floats:
        return continuous_actions(
            actions, self._require_model().columns - self.n_features_in_, name
        )

    def _choices(self, policy: Policy, states: Floats) -> Floats:
        """Probabilities of discrete actions, or else the continuous actions."""
        width = self._require_model().columns - self.n_features_in_
        return read_choices(ask(policy, states), self._labels, width)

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


def _from_format_1(model: native.Predictor, notes: dict[str, Any]) -> dict[str, Any]:
    """Its weights were a whole block for each action in turn, and it knew of no bounds."""
    coefficients = model.coefficients()
    order = np.arange(coefficients.size).reshape(coefficients.shape[::-1]).T.ravel()
    influences, exposures = (notes.pop(name)[order] for name in ("influences", "exposures"))
    values = coefficients.reshape(-1, 1)
    errors = ActionErrors(influences, exposures, 0 * values, values)
    unknown = unknown_range(
        limits_of(native.Extent(0), 1), model.predict(model.options().centers, 1).reshape(-1, 1)
    )
    return notes | {"errors": vars(errors), "unknown": unknown, "own": len(coefficients)}


def _states_at_centers(data: Transitions, geometry: Geometry) -> Floats:
    """States at which to recognise the policy: those that are centres, or else near to them."""
    states = sample(data).states
    states = states[distinct_rows(states)[0]]
    return states[np.argsort(geometry.distances(states), kind="stable")[:PROBES]]
