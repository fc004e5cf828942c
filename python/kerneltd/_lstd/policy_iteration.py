"""Policy iteration on an LSTD-Q system, damped so that a bad early policy cannot derail it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats
from .action_system import ActionSystem

MOST_ROUNDS = 30
#: Settled: acting greedily gains under this share of the values' spread, on average.
TOLERANCE = 1e-6
#: LSTD can give a policy that loops for ever a large value of the wrong sign, which then attracts
#: the greedy step. So rounds look only 5 steps ahead at first, and 100 in the end (λ-policy
#: iteration), and the exact evaluation waits until the policy has settled.
FIRST_INERTIA, LAST_INERTIA, COOLING = 0.2, 0.01, 0.6


@dataclass(frozen=True)
class Round:
    coefficients: Floats
    #: Greedy for the coefficients.
    policy: Floats
    #: What greedy actions gain over the evaluated ones, as a share of the values' spread.
    residual: float
    rounds: int = 0
    converged: bool = False


def iterate(system: ActionSystem, policy: Floats, is_shown: NDArray[np.bool_]) -> Round:
    """Stops at a policy that is greedy for its own values, at a cycle, or at the cap."""
    inertia, old, best, seen = FIRST_INERTIA, None, None, set()
    for rounds in range(1, MOST_ROUNDS + 1):
        old = system.evaluate(policy, inertia, old)
        latest = _improve(system, old, policy, is_shown)
        is_settled, policy = latest.residual <= TOLERANCE, latest.policy
        if inertia == 0 and is_settled:
            return replace(latest, rounds=rounds, converged=True)
        if inertia <= LAST_INERTIA:  # shorter-sighted rounds do not compare
            if best is None or latest.residual < best.residual:
                best = latest
            visit = inertia, hash(policy.argmax(axis=1).tobytes())
            if visit in seen and not is_settled:
                break
            seen.add(visit)
        is_cool = inertia <= LAST_INERTIA
        inertia = 0 if is_settled and is_cool else max(LAST_INERTIA, COOLING * inertia)
    assert best is not None
    return replace(best, rounds=rounds)


def _improve(
    system: ActionSystem, coefficients: Floats, policy: Floats, is_shown: NDArray[np.bool_]
) -> Round:
    values = system.next_values(coefficients)
    gain = values[:, is_shown].max(axis=1) - (values * policy).sum(axis=1)
    spread = values[:, is_shown].std() + 1e-6 * np.abs(values[:, is_shown]).max() + 1e-300
    greedy = np.where(is_shown, values, -np.inf).argmax(axis=1)
    return Round(coefficients, np.eye(len(is_shown))[greedy], float(gain.mean() / spread))
