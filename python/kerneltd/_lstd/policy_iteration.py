"""Policy iteration on an LSTD-Q system, damped so that a bad early policy cannot derail it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._base.arrays import Floats
from .action_system import ActionSystem

MOST_ROUNDS = 30
#: Settled: acting greedily gains under this share of the values' spread, on average.
TOLERANCE = 1e-6
#: A cycle that gains less than this is among near ties, and counts as settled too.
NEAR_TIES = 1e-4
#: LSTD can give a policy that loops for ever a large value of the wrong sign, which then attracts
#: the greedy step. So rounds look only 5 steps ahead at first, and 100 in the end (λ-policy
#: iteration), and the exact evaluation waits until the policy has settled.
FIRST_INERTIA, LAST_INERTIA, COOLING = 0.2, 0.01, 0.6
#: Values are wild once one lies this share of their range outside what the rewards allow.
WILD_EXCESS = 0.3

#: What to do about wild values. To "hold" one is to bootstrap from the nearest that is not wild, so
#: that it cannot feed on itself.
WhenWild = Literal["stop", "hold", "ignore"]


@dataclass(frozen=True)
class Round:
    weights: Floats
    #: Greedy for the weights' values less the handicaps.
    policy: Floats
    #: What greedy actions gain over the evaluated ones, as a share of the values' spread.
    residual: float
    #: For each next state whose value is wild, the nearest that is not. NaN for the others.
    held: Floats
    rounds: int = 0
    converged: bool = False

    @property
    def is_wild(self) -> bool:
        return not np.isnan(self.held).all()


def greedy(scores: Floats) -> Floats:
    return np.eye(scores.shape[1])[scores.argmax(axis=1)]


def iterate(
    system: ActionSystem, handicaps: Floats, most_rounds: int, when_wild: WhenWild
) -> Round:
    """From the system's policy, until one is greedy for its own values, a cycle, or the cap.

    An action is ranked by its value less its handicap at that next state, which may be infinite.
    """
    inertia, old, best, seen = FIRST_INERTIA, None, None, set()
    holds = when_wild == "hold"
    for rounds in range(1, most_rounds + 1):
        old = system.evaluate(inertia, old)
        latest = _improve(system, old, handicaps, holds)
        if latest.is_wild and when_wild == "stop":
            return replace(latest, rounds=rounds)
        is_settled = latest.residual <= TOLERANCE
        if inertia == 0 and is_settled:
            return replace(latest, rounds=rounds, converged=True)
        if inertia <= LAST_INERTIA:  # shorter-sighted rounds do not compare
            if best is None or latest.residual < best.residual:
                best = latest
            visit = inertia, hash(latest.policy.argmax(axis=1).tobytes())
            if visit in seen and not is_settled:
                break
            seen.add(visit)
        is_cool = inertia <= LAST_INERTIA
        inertia = 0 if is_settled and is_cool else max(LAST_INERTIA, COOLING * inertia)
        system.set_policy(latest.policy, latest.held if holds else None)
    converged = best is not None and best.residual <= NEAR_TIES and (holds or not best.is_wild)
    return replace(best or latest, rounds=rounds, converged=converged)


def greedy_gain(values: Floats, scores: Floats, policy: Floats) -> float:
    """What greedy actions gain over `policy` in the mean row, as a share of the values' spread."""
    gain = scores.max(axis=1) - (scores * policy).sum(axis=1)
    return float(gain.mean()) / _spread(values)


def _improve(system: ActionSystem, weights: Floats, handicaps: Floats, holds: bool) -> Round:
    values = system.next_values(weights)
    scores = values - np.minimum(handicaps, 1e100)
    policy = greedy(scores)
    chosen, clamped = np.sum(values * policy, axis=1), system.bounds.clamp(values)
    allowed, slack = np.sum(clamped * policy, axis=1), WILD_EXCESS * np.ptp(clamped)
    tame = np.clip(chosen, allowed - slack, allowed + slack)
    held = np.where((tame != chosen) & system.bootstraps, tame, np.nan)
    residual = greedy_gain(values, scores, system.policy)
    if holds:  # nor have values settled that bootstrapped from others than they now call for
        used = np.where(np.isnan(system.held), chosen, system.held)
        residual += np.mean(np.abs(used - tame) * system.bootstraps) / _spread(clamped)
    return Round(weights, policy, residual, held)


def _spread(values: Floats) -> float:
    return float(values.std() + 1e-6 * np.abs(values).max() + 1e-300)
