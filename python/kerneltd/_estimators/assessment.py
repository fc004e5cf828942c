"""The value of a learned policy, free of the optimism of having chosen it on the same rows."""

from dataclasses import replace
from typing import NamedTuple, cast

from .._base.arrays import Flags, Floats
from .._base.native import native
from .._data.weights import as_observations
from .._evaluation.improvement import Allowed, Improver
from .._evaluation.intervals import Interval, clusters_of
from .._evaluation.policy_evaluation import PolicyEvaluator
from .._lstd.action_log import ActionLog
from .._search.exact import for_table
from .._search.fixed import FixedSettings
from .._search.record import Settings
from .off_policy import KernelLSTDQ

#: A policy and its evaluation, each as a model file.
Trial = tuple[bytes, bytes]


class Assessment(NamedTuple):
    """What a policy was learned from."""

    log: ActionLog
    fixed: FixedSettings
    settings: Settings
    allowed: Allowed


def assess(source: Assessment, policy: native.Predictor) -> list[Trial]:
    """The `policy` on the whole log, and then a policy from each half on the other half."""
    log, fixed, settings, allowed = source
    is_tabular = for_table(fixed, log)[1]

    def trial(policy: native.Predictor, log: ActionLog) -> Trial:
        def choices(states: Floats) -> Floats:
            return _choices(policy, states, allowed(states))

        evaluator = PolicyEvaluator(log, [choices], fixed, settings, is_tabular)
        model = KernelLSTDQ(fixed.gamma)
        model._adopt_evaluation(evaluator, 0, choices)
        return native.Predictor(policy.options()).to_bytes(), model._annotated(False).to_bytes()

    trials, data = [trial(policy, log)], as_observations(log.data)[0]
    is_odd = clusters_of(data) % 2 == 1
    if is_odd.any():
        halves = [replace(log, data=data[rows]) for rows in (is_odd, ~is_odd)]
        for learned, judged in (halves, halves[::-1]):
            found = Improver(learned, fixed, allowed, is_tabular).improve(settings)
            trials.append(trial(native.Predictor(found.options), judged))
    return trials


def assessed_value(trials: list[Trial], states: Floats, mask: Flags, confidence: float) -> Interval:
    found = []
    for policy, evaluation in trials:
        model = KernelLSTDQ.__new__(KernelLSTDQ)
        model.__setstate__({"_file": evaluation})
        choices = _choices(cast(native.Predictor, native.from_bytes(policy)), states, mask)
        found.append(model._estimate_of(states, choices).estimate)
    own = found[0].interval(confidence)
    if len(found) == 1:
        return own
    value, low, high = found[1].averaged(found[2]).interval(confidence)
    return Interval(value, min(low, own.low), max(high, own.high))


def _choices(policy: native.Predictor, states: Floats, mask: Flags) -> Floats:
    return 1.0 * (policy.act(states, mask, 1)[:, None] == policy.options().actions)
