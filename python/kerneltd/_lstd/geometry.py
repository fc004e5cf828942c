"""A kernel with its centres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .._data.transitions import Transitions
from .bandwidth import bandwidth_of


def feature_sum(basis: native.Basis, inputs: Floats, factors: Floats) -> Floats:
    return basis.sum_by_group(inputs, factors, np.zeros(len(inputs), np.int64), 1)[:, 0]


def mean_features(basis: native.Basis, inputs: Floats) -> Floats:
    return feature_sum(basis, inputs, np.full(len(inputs), 1 / len(inputs)))


def regression(basis: native.Basis, states: Floats, targets: Floats, l2: float = 1e-3) -> Floats:
    """The weights of a ridge regression."""
    task = Transitions(states, targets, states, terminated=True)
    matrix, rhs = np.hsplit(basis.sums(task, 0.0, 0.0), [basis.size])
    return basis.solve(matrix, basis.penalty(), l2, rhs)


@dataclass(frozen=True)
class Geometry:
    family: str
    bandwidth: float | Floats  # a number, (d,) or (d, d)
    centers: Floats
    ridge: str = "rkhs"
    fit_intercept: bool = True
    #: The bandwidth as a multiple of the one that the search learned, for its record.
    width: float = 1.0

    @classmethod
    def of(cls, options: native.KernelOptions) -> Geometry:
        kernel, centers = options.kernel, np.array(options.centers)
        return cls(
            kernel.family, bandwidth_of(kernel), centers, options.ridge.name, options.fit_intercept
        )

    @cached_property
    def kernel(self) -> native.Kernel:
        return native.Kernel(self.family, self.bandwidth)

    @cached_property
    def basis(self) -> native.KernelBasis:
        ridge = getattr(native.RidgeNorm, self.ridge)
        return native.KernelBasis(self.kernel, self.centers, self.fit_intercept, ridge)

    def nearest(self, states: Floats) -> tuple[Integers, Floats]:
        """Each state's nearest centre, and the distance to it in bandwidths."""
        return native.nearest_centers(self.kernel, self.centers, states)

    def distances(self, states: Floats) -> Floats:
        return self.nearest(states)[1]
