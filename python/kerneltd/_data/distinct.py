"""Finding the rows of an array that are equal."""

import numpy as np
from numpy.typing import NDArray

from .._base.arrays import Floats


def distinct_rows(states: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row where each distinct state first appears, and each row's index into those."""
    as_bytes = np.ascontiguousarray(states + 0.0).view(f"V{8 * states.shape[1]}")[:, 0]
    _, first_rows, labels = np.unique(as_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return first_rows[order], np.argsort(order)[labels]
