"""Curves of how a model learns: with more data, or with less penalty."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
lazy from matplotlib.axes import Axes

from .._base.arrays import Floats
from .._data.logs import require_transitions, signal_count
from .._data.numbers import as_numbers
from .._data.transitions import Transitions
from .._estimators.kernel import KernelLSTD
from .._estimators.online import OnlineEstimator
from .._estimators.oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from .._estimators.sparse import SparseLSTD
from ._checks import at_least, require_kind, require_signal
from ._drawing import add_to_legend, axes, require_matplotlib
from ._slices import column_labels


def learning_curve(
    model: OnlineEstimator[Any],
    data: Transitions,
    test: Transitions | ArrayLike,
    values: ArrayLike | None = None,
    *,
    points: int = 12,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how good a fresh copy of `model` is as it learns `data` in order, by `partial_fit`.

    Args:
        model: An estimator, whose parameters alone are used.
        data: The log to learn.
        test: Held-out `Transitions`, for a curve of `score`; or states, for one of the RMSE
            against `values`.
        values: The true values of the `test` states.
        points: How many times to measure, at geometrically spaced counts of transitions.
        label: The curve's name in the legend, to compare models on one `ax`.
        ax: Where to draw.
    """
    require_matplotlib()
    require_kind(model, OnlineEstimator, "an estimator with partial_fit")
    require_transitions(data)
    if values is None and not isinstance(test, Transitions):
        raise ValueError("test must be held-out Transitions, or else states with their values=")

    def measure(learner: Any) -> float:
        if values is None:
            return float(learner.score(test))
        return _rmse(
            learner.predict(test.states if isinstance(test, Transitions) else test), values
        )

    first = min(100, max(1, len(data) // 10))
    counts = np.geomspace(first, len(data), at_least("points", points, 2))
    curve = _replay(model, data, counts, measure)
    ax = axes(ax, "transitions", "held-out R²" if values is None else "RMSE")
    ax.set_xscale("log")
    _draw_progress(ax, curve, label, marker="o", markersize=4)
    if values is not None:
        _include_zero(ax)
    elif curve[:, 1].min() < -2:
        ax.set_yscale("symlog", linthresh=1, linscale=2)  # an early blunder would flatten the rest
        ax.autoscale_view()
    return ax


def dictionary_curve(
    model: KernelLSTD | OSKRLSTDL2 | OSKRLSTDL1,
    data: Transitions,
    *,
    points: int = 200,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the number of centres of a fresh copy of `model` as it learns `data` in order.

    Args:
        model: A `KernelLSTD`, `OSKRLSTDL2` or `OSKRLSTDL1`, whose parameters alone are used.
        data: The log to learn.
        points: How many times to count, at evenly spaced counts of transitions.
        label: The curve's name in the legend, to compare models on one `ax`.
        ax: Where to draw.
    """
    require_matplotlib()
    require_kind(
        model, KernelLSTD | OSKRLSTDL2 | OSKRLSTDL1, "a KernelLSTD, OSKRLSTDL2 or OSKRLSTDL1"
    )
    require_transitions(data)
    counts = np.linspace(1, len(data), at_least("points", points, 2))
    curve = _replay(model, data, counts, lambda learner: learner.n_centers_)
    ax = axes(ax, "transitions", "centres")
    _draw_progress(ax, curve, label, drawstyle="steps-post")
    if ax.get_yscale() == "linear":
        ax.locator_params(axis="y", integer=True)
    _include_zero(ax)
    return ax


def l1_path(
    model: SparseLSTD,
    data: Transitions,
    *,
    l1: ArrayLike | None = None,
    signal: int = 0,
    named: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Draw each feature's weight along `SparseLSTD.path`, and mark a fitted model's `l1_`.

    Solutions that did not converge are left as gaps.

    Args:
        model: The estimator, fitted or not.
        data: The log.
        l1: The penalties, as for `SparseLSTD.path`.
        signal: Which of several reward signals to show.
        named: How many features to colour and name: the first to enter as the penalty falls.
        ax: Where to draw.
    """
    require_matplotlib()
    require_kind(model, SparseLSTD, "a SparseLSTD")
    require_transitions(data)
    require_signal(signal, signal_count(data))
    named = at_least("named", named, 0)
    path = model.path(data, l1)
    weights = path.coef.reshape(len(path.l1), signal_count(data), -1)[:, signal]
    converged = path.converged.reshape(len(path.l1), -1)[:, signal]
    weights = np.where(converged[:, None], weights, np.nan)
    sizes = np.nan_to_num(np.abs(weights))
    used = np.flatnonzero(sizes.any(axis=0))
    entry = (sizes[:, used] > 0).argmax(axis=0)
    order = used[np.lexsort((-sizes[entry, used], entry))]

    ax = axes(ax, "l1", "weight")
    if path.l1[-1] > 0:
        ax.set_xscale("log")
    elif path.l1[0] > 0:
        ax.set_xscale("symlog", linthresh=path.l1[path.l1 > 0][-1])
    ax.axhline(0, color="0.3", linewidth=0.6)
    names = column_labels(data.columns, data.shape[1])
    entries = [(ax.plot(path.l1, weights[:, c], zorder=3)[0], names[c]) for c in order[:named]]
    if len(others := order[named:]):
        lines = ax.plot(path.l1, weights[:, others], color="0.75", linewidth=0.7)
        entries.append((lines[0], f"{len(others)} more"))
    if model._model is not None and signal < model._model.signals:
        chosen = np.atleast_1d(model.l1_)[signal]
        line = ax.axvline(chosen, color="0.2", linestyle="--", linewidth=1)
        entries.append((line, f"l1_ = {chosen:.3g}"))
    add_to_legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _replay(
    model: OnlineEstimator[Any], data: Transitions, counts: Floats, measure: Callable[[Any], float]
) -> Floats:
    """Rows of a count of transitions, and `measure` of a copy that has learned that many."""
    learner, done, curve = clone(model), 0, []
    for count in np.unique(np.rint(counts).astype(int)):
        learner.partial_fit(data[done:count])
        curve.append((count, measure(learner)))
        done = count
    return np.array(curve)


def _draw_progress(ax: Any, curve: Floats, label: str | None, **style: Any) -> None:
    (line,) = ax.plot(*curve.T, **style)
    ax.grid(True, color="0.92")
    add_to_legend(ax, [] if label is None else [(line, str(label))])


def _include_zero(ax: Any) -> None:
    """Unlike `set_ylim`, this leaves the axis free to grow for a later curve."""
    ax.update_datalim([(1, 0)], updatex=False)
    ax.lines[-1].sticky_edges.y.append(0)
    ax.autoscale_view()


def _rmse(predicted: Floats, values: ArrayLike) -> float:
    truth = as_numbers(values, "values")
    if truth.shape not in (predicted.shape, (*predicted.shape, 1)):
        raise ValueError(f"values has shape {truth.shape}; expected {predicted.shape}")
    if not np.isfinite(truth).all():
        raise ValueError("values must be finite")
    return float(np.sqrt(np.mean((predicted - truth.reshape(predicted.shape)) ** 2)))
