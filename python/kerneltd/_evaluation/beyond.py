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


def excursions(data: Transitions) -> Floats:
    """How far each next state lies outside the range of the states, as a share of that, up to 1."""
    seen = range_of(data.states)
    gaps = np.abs(seen.clamp(data.next_states) - data.next_states)
    return np.minimum(1, (gaps / (seen.high - seen.low + 1e-100)).max(axis=1)) * ~data.terminated


def beyond_weights(model: native.KernelLstd, data: Transitions) -> Floats:
    """Coefficients for the value of a task that ends, and pays 1, on leaving the range."""
    options = model.options()
    seen = model.range() if options.safeguard else range_of(data.states)
    exits = (seen.clamp(data.next_states) != data.next_states).any(axis=1) & ~data.terminated
    basis = coefficient_geometry(options).basis
    if not exits.any():
        return np.zeros(basis.size)
    rewards = exits * native.discounts(data, options.endless_gamma)
    task = replaced(data, rewards=rewards, terminated=data.terminated | exits)
    matrix, rhs = np.hsplit(basis.sums(task, options.endless_gamma, options.trace_decay), [-1])
    return basis.solve(matrix, basis.penalty(), options.l2, rhs)[:, 0]


def coefficient_geometry(options: native.KernelOptions) -> Geometry:
    """That of a model's coefficients, which always have a row for the intercept."""
    return replace(Geometry.of(options), fit_intercept=True)
