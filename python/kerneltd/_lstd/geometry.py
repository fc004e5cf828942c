"""A kernel with its centres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._base.arrays import Floats, Integers
from .._base.native import native
from .bandwidth import bandwidth_of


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
    def of(cls, options: native.KernelOptions) -> "Geometry":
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

    def interpolate(self, other: "Geometry", coefficients: Floats) -> Floats:
        """The coefficients that agree at these centres with `coefficients` on the other's."""
        constant = np.diag(np.arange(self.basis.size) == 0).astype(float)
        head, rest = np.vsplit(coefficients, [self.basis.head])
        rhs = np.vstack([head, other.basis.predict(np.vstack([0 * head, rest]), self.centers)])
        return self.basis.solve(constant, self.basis.penalty(), 1, rhs)

    def nearest(self, states: Floats) -> tuple[Integers, Floats]:
        """Each state's nearest centre, and the distance to it in bandwidths."""
        return native.nearest_centers(self.kernel, self.centers, states)

    def distances(self, states: Floats) -> Floats:
        return self.nearest(states)[1]
