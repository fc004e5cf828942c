"""The fitted attributes of every estimator whose kernel and centres are searched for."""

from typing import Any

import numpy as np

from .._base.arrays import Floats
from .._lstd.bandwidth import bandwidth_of
from .fitted import Fitted


class KernelAttributes(Fitted[Any]):
    @property
    def centers_(self) -> Floats:
        """The centres in the states' own units, a row each, with any continuous actions last."""
        return np.array(self._require_model().options().centers, order="C")

    @property
    def kernel_(self) -> str:
        """The kernel in use."""
        return str(self._require_model().options().kernel.family)

    @property
    def bandwidth_(self) -> float | Floats:
        """The bandwidth in use, in a form that can be passed back as `bandwidth`."""
        return bandwidth_of(self._require_model().options().kernel)
