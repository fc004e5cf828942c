"""Policy iteration on a stand-in system."""

import numpy as np

from kerneltd._base.native import native
from kerneltd._lstd.policy_iteration import iterate


class Seesaw:
    """Each action looks better under the other's policy: by 1 under action 0, by 3 under 1."""

    policy, bounds, bootstraps = np.eye(2)[[0, 0]], native.Extent(0), np.ones(2, bool)

    held = np.full(2, np.nan)

    def set_policy(self, policy, held):
        self.policy = policy

    def evaluate(self, inertia, old):
        return np.array([[0.0, 1.0]] if self.policy[0, 0] else [[3.0, 0.0]])

    def next_values(self, weights):
        return weights + np.array([[0.0], [100.0]])


def test_lspi_stops_at_a_cycle_and_keeps_the_policy_nearest_to_greedy():
    result = iterate(Seesaw(), np.zeros((2, 2)), 30, "stop")
    assert (result.converged, result.weights.tolist()) == (False, [[0, 1]])
    assert result.rounds < 15


def test_a_cycle_among_near_ties_counts_as_settled():
    system = Seesaw()
    system.next_values = lambda weights: weights + np.array([[0.0], [1e5]])
    assert iterate(system, np.zeros((2, 2)), 30, "stop").converged


def test_a_handicap_larger_than_the_gain_settles_it():
    result = iterate(Seesaw(), np.array([[0, 2.0]] * 2), 30, "stop")
    assert result.converged
    assert result.policy.tolist() == [[1, 0]] * 2
