"""How much of a state's future comes after it has left the range of the log's states."""

from dataclasses import replace

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions
from .._lstd.geometry import Geometry


def range_of(states: Floats) -> native.Extent:
    seen, present = native.Extent(0), np.ma.masked_equal(states, native.EMPTY)
    seen.low, seen.high = present.min(axis=0).filled(0), present.max(axis=0).filled(0)
    return seen


def leaves(data: Transitions, seen: native.Extent) -> Floats:
    """1 for each row whose next state is outside what was `seen`, and is not terminal."""
    return 1.0 * (seen.clamp(data.next_states) != data.next_states).any(axis=1) * ~data.terminated


def beyond_weights(model: native.KernelLstd, data: Transitions) -> Floats:
    """Coefficients for the value of a task that ends, and pays 1, on leaving the range."""
    options = model.options()
    exits = leaves(data, model.range() if options.safeguard else range_of(data.states))
    basis = coefficient_geometry(options).basis
    if not exits.any():
        return np.zeros(basis.size)
    rewards = exits * native.discounts(data, options.endless_gamma)
    task = replaced(data, rewards=rewards, terminated=data.terminated | (exits > 0))
    matrix, rhs = np.hsplit(basis.sums(task, options.endless_gamma, options.trace_decay), [-1])
    return basis.solve(matrix, basis.penalty(), options.l2, rhs)[:, 0]


def coefficient_geometry(options: native.KernelOptions) -> Geometry:
    """That of a model's coefficients, which always have a row for the intercept."""
    return replace(Geometry.of(options), fit_intercept=True)
