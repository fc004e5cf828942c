"""Policy iteration on a stand-in system."""

import numpy as np

from kerneltd._lstd.policy_iteration import iterate


def test_lspi_stops_at_a_cycle_and_keeps_the_policy_nearest_to_greedy():
    class Seesaw:
        """Each action looks better under the other's policy: by 1 under action 0, by 3 under 1."""

        def evaluate(self, policy, inertia, old):
            return np.array([[0.0, 1.0]] if policy[0, 0] else [[3.0, 0.0]])

        def next_values(self, coefficients):
            return coefficients + np.array([[0.0], [100.0]])

    result = iterate(Seesaw(), np.eye(2)[[0, 0]], np.ones(2, bool))
    assert (result.converged, result.coefficients.tolist()) == (False, [[0, 1]])
    assert result.rounds < 15
