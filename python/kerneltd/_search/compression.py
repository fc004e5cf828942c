"""Picking the few centres that best keep a model's values."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from .._base.arrays import Floats
from .._base.native import native
from .._data.logs import replaced
from .._data.sampling import sample
from .._data.transitions import Transitions
from .._lstd.geometry import Geometry


def compressed_centers(model: native.KernelLstd, data: Transitions, count: int) -> Floats:
    """The Lasso shortlists twice `count` centres, and the least missed then go one by one.

    The loss is the error in the model's own values over `data`. That is the nested problem with
    those values for rewards and no discount, and it picks better than the Bellman error does.
    """
    if count < 1:
        raise ValueError(f"max_centers is {count}, but must be at least 1")
    options, data = model.options(), sample(data)
    geometry = replace(Geometry.of(options), fit_intercept=True)
    if len(geometry.centers) <= count:
        return geometry.centers
    values = model.predict(data.states, 1)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    sums = geometry.basis.sums(replaced(data, rewards=values), 0, 0)
    gram, linear = np.hsplit(sums, [len(sums)])
    gram = (gram + gram.T) / 2 + max(options.l2, 1e-6) * geometry.basis.penalty()

    kept, head = np.arange(len(gram)), geometry.basis.head
    if 2 * count < len(geometry.centers):
        shortlist = np.unique(
            np.concatenate([kept[:head], *(_support(gram, q, 2 * count) for q in linear.T)])
        )
        kept = shortlist if len(shortlist) >= head + count else kept
    inverse = native.RecursiveInverse(gram[np.ix_(kept, kept)], linear[kept])
    while len(kept) > head + count:
        rises = (inverse.solution**2).sum(axis=1) / np.abs(inverse.diagonal)
        weakest = head + int(rises[head:].argmin())
        inverse.remove(weakest)
        kept = np.delete(kept, weakest)
    return geometry.centers[kept[head:] - head]


def _support(gram: Floats, linear: Floats, size: int) -> NDArray[np.intp]:
    """The intercept and the features at the first point of the Lasso path with `size` of them."""
    solver = native.CoordinateDescent(gram, linear, intercept=True)
    is_used = np.zeros(len(gram), dtype=bool)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # a rough support serves
        for l1 in solver.largest_l1 * np.geomspace(1, 1e-10, 100):
            is_used = solver.solve(l1, tol=1e-3) != 0
            if is_used.sum() > size:
                break
    is_used[0] = True
    return np.flatnonzero(is_used)
