"""Comparing policies on one log."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._data.transitions import Transitions
from .._evaluation import doubts
from .._evaluation.intervals import Estimate, Interval, require_confidence
from .._evaluation.mistakes import logging_mistake
from .._evaluation.policy_evaluation import PolicyEvaluator
from .._lstd.policies import Policy
from .action import counted_with_actions
from .off_policy import KernelLSTDQ


class Comparison(Mapping[Any, Interval]):
    """What `compare` found: each policy's `Interval` by its name, best first. It prints as a table.

    Attributes:
        support: For each name, the share of the policy's future that the log shows.
        confidence: That of the intervals.
    """

    def __init__(
        self, estimates: dict[Any, Estimate], support: dict[Any, float], confidence: float
    ) -> None:
        self._estimates = dict(sorted(estimates.items(), key=lambda item: -item[1].value[0]))
        self.support, self.confidence = support, confidence

    def __getitem__(self, name: Hashable) -> Interval:
        return self._estimate(name).interval(self.confidence)

    def difference(self, first: Hashable, second: Hashable) -> Interval:
        """The first's value less the second's. Noise that they share cancels, so this is narrower
        than their own intervals suggest.
        """
        if self._estimate(first) is self._estimate(second):
            return Interval(0.0, 0.0, 0.0)
        return (self._estimate(first) - self._estimate(second)).interval(self.confidence)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._estimates)

    def __len__(self) -> int:
        return len(self._estimates)

    def __repr__(self) -> str:
        best = next(iter(self))
        lines = [
            [
                "policy",
                "value",
                f"{100 * self.confidence:g}% interval",
                "behind the first",
                "support",
            ]
        ]
        for name, (value, low, high) in self.items():
            behind = (
                "" if name == best else "{1:.3g} to {2:.3g}".format(*self.difference(best, name))
            )
            span = f"{low:.4g} to {high:.4g}"
            lines.append([str(name), f"{value:.4g}", span, behind, f"{self.support[name]:.0%}"])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (map(str.ljust, line, widths, strict=True) for line in lines)
        return "\n".join("  ".join(cells).rstrip() for cells in padded)

    def _estimate(self, name: Hashable) -> Estimate:
        if name not in self._estimates:
            raise KeyError(f"there is no policy {name!r}; the names are {list(self)}")
        return self._estimates[name]


def compare(
    data: Transitions,
    policies: Mapping[Any, Policy],
    gamma: float,
    start_states: ArrayLike | None = None,
    *,
    confidence: float = 0.95,
    **settings: Any,
) -> Comparison:
    """Evaluate several policies from one log, with one search for settings.

    Args:
        data: A log with `actions`, made by any behaviour.
        policies: For each name, a policy as `KernelLSTDQ.fit` takes it.
        gamma: The discount, in [0, 1].
        start_states: Where the policies start. By default, `data.start_states`.
        confidence: The chance that each interval should have of holding its value.
        settings: Any other parameters of `KernelLSTDQ`.
    """
    if not isinstance(policies, Mapping):
        raise TypeError(f"policies must be a dict from names to policies, not {policies!r}")
    if not policies:
        raise ValueError("policies is empty")
    require_confidence(confidence)
    log, model = counted_with_actions(data, gamma), KernelLSTDQ(gamma, **settings)
    starts = log.start_states if start_states is None else start_states
    evaluator = PolicyEvaluator.searching(log, list(policies.values()), model._parameters())
    estimates, support = {}, {}
    for index, (name, policy) in enumerate(policies.items()):
        model._adopt_evaluation(evaluator, index, policy)
        estimates[name], support[name], *_ = model._estimate(starts, policy)
    doubts.warn(logging_mistake(data, gamma) or doubts.deciding_rows(data))
    return Comparison(estimates, support, confidence)
