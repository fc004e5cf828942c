"""A kernel with its centres."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import native
from .scaling import Floats


@dataclass(frozen=True)
class Geometry:
    family: str
    bandwidth: Any  # a number, (d,) or (d, d)
    centers: Floats

    @property
    def kernel(self) -> Any:
        return native.Kernel(self.family, self.bandwidth)

    def values(self, coefficients: Floats, states: Floats) -> Floats:
        """`coefficients` has a row for the intercept and then one a centre."""
        return native.Predictor(self.kernel, self.centers, coefficients, []).predict(states, 1)

    def feature_sums(self, states: Floats, factors: Floats) -> Floats:
        """`(1 + centres, k)`: the features `[1; k(s)]` summed with each column of `factors`."""
        kernel, sums = self.kernel, np.zeros((1 + len(self.centers), factors.shape[1]))
        sums[0] = factors.sum(axis=0)
        for first in range(0, len(states), 512):
            rows = slice(first, first + 512)
            sums[1:] += kernel(states[rows], self.centers).T @ factors[rows]
        return sums

    def distances(self, states: Floats) -> Floats:
        """From each state to its nearest centre, in bandwidths."""
        return native.nearest_distances(self.kernel, self.centers, states)

    def penalty(self, ridge: str) -> Floats:
        """The matrix that `l2` multiplies, with zeros for the intercept."""
        inner = np.eye(len(self.centers))
        if ridge == "rkhs":
            inner = self.kernel(self.centers, self.centers) + native.GRAM_JITTER * inner
        return np.pad(inner, (1, 0))
