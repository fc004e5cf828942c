"""How much to take off each action's value, so that actions are ranked by a lower bound."""

import numpy as np

from .._base.arrays import Floats
from .._data.transitions import Transitions
from .._lstd.action_system import ActionSystem, normal_draws
from .._lstd.action_table import ActionTable, Kappas
from .._lstd.geometry import Geometry, regression
from .._lstd.retrace import Behaviour
from .support import Support

#: The standard errors by which an action must beat the behaviour.
CAUTION = 2.0
#: The states at which the doubt is worked out, and the fewest draws that it is from.
STATES, DRAWS = 1024, 32
NOVELTY_RIDGE = 0.1


def doubt(system: ActionSystem, geometry: Geometry, states: Floats, behaviour: Floats) -> Floats:
    """`(states, actions)`: the standard error of each action's advantage over the `behaviour`,
    were the standard deviation of a TD error 1.
    """
    squares = np.zeros(behaviour.shape)
    count = DRAWS * (4 if behaviour.shape[1] <= 32 else 1)
    tables = np.hstack([system.basis.by_action(own) for own in system.posterior_draws(count).T])
    for block in np.array_split(np.arange(len(states)), 1 + behaviour.size * count // 2**22):
        values = geometry.basis.predict(tables, states[block]).reshape(len(block), count, -1)
        values -= np.einsum("sda,sa->sd", values, behaviour[block])[..., None]
        squares[block] = np.mean(values**2, axis=1)
    return np.sqrt(squares)


def kernel_handicaps(
    system: ActionSystem, geometry: Geometry, data: Transitions, behaviour: Behaviour
) -> Floats:
    """As coefficients, a column for each action, for the values of the system's policy."""
    weights = system.evaluate()
    states = data.states[:: 1 + len(data) // STATES]
    noise, spread = system.residuals(weights)
    handicaps = CAUTION * noise * doubt(system, geometry, states, behaviour.chances(states))
    actions = handicaps.shape[1]
    support = Support.of(data.states, data.actions, geometry.bandwidth, actions)
    # An action that is not shown nearby loses to any that is.
    handicaps += spread * (support.counts_near(states) == 0)
    return regression(geometry.basis, states, handicaps)


def novelty(geometry: Geometry, data: Transitions) -> Floats:
    """For each row, the standard error at its next state of a regression on the log's states."""
    basis, states = geometry.basis, data.next_states
    matrix = basis.sums(Transitions(states, data.rewards, states, terminated=True), 0.0, 0.0)
    draws = normal_draws(matrix[:, :-1] + NOVELTY_RIDGE * basis.penalty(), DRAWS)
    return np.sqrt(np.mean(basis.predict(draws, states) ** 2, axis=1))


def table_handicaps(table: ActionTable, values: Floats, kappas: Kappas, prior: Floats) -> Floats:
    """`(states, actions)`, given the states' `values` and the handicaps of the table's `prior`."""
    evidence = table.counts + kappas.pair
    handicaps = CAUTION * np.sqrt(table.noise(values) / evidence) + prior * kappas.pair / evidence
    # An action that was never taken in a state may not be on offer there.
    spread = np.ptp(table.targets(values)) + np.abs(values).max() + np.ptp(prior) + 1
    unseen = (table.counts == 0) & table.counts.any(axis=1, keepdims=True)
    return np.where(unseen, 1e3 * spread, handicaps)
