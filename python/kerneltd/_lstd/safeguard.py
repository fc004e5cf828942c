"""The core's safeguard, for systems that are summed and solved from Python."""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.transitions import Transitions


class Safeguard:
    """`inputs` and `next_inputs` are what the basis takes for the states of `data`."""

    def __init__(
        self,
        data: Transitions,
        inputs: Floats,
        next_inputs: Floats,
        gamma: float,
        trace_decay: float,
    ) -> None:
        log = replaced(data, states=inputs, next_states=next_inputs, columns=None)
        self.closure = native.Closure(log, gamma, trace_decay, data.shape[1])
        self.bounds = self.closure.bounds

    def review(
        self, basis: native.Basis, matrix: Floats, penalty: Floats, l2: float
    ) -> tuple[native.Reliance, Callable[[], Floats]]:
        """What the fit whose `A` is `matrix` relies on, and a function that gives its prior."""
        mean = self.closure.mean_features(basis)[:, None]
        adjoint = basis.solve(np.asfortranarray(matrix.T), penalty, l2, mean)[:, 0]
        reliance = self.closure.reliance(basis, adjoint)
        return reliance, partial(self.closure.prior, basis, adjoint, reliance, l2)
