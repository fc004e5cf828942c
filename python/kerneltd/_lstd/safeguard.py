"""The core's safeguard, for systems that are summed and solved from Python."""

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

    def adjoint(self, basis: native.Basis, matrix: Floats, penalty: Floats, l2: float) -> Floats:
        """`(A + ridge)^-T` times the mean features, where `A` is `matrix`."""
        mean = self.closure.mean_features(basis)[:, None]
        return basis.solve(np.asfortranarray(matrix.T), penalty, l2, mean)[:, 0]
