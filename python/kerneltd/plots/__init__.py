"""Pictures of a value function and of how it was learned. Needs Matplotlib.

Each function draws on `ax`, or else on a new figure, and returns the Axes. None changes the model.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._base.arrays import Floats
from .._base.parameters import integer
from .._data.logs import require_transitions, signal_count
from .._data.numbers import as_numbers
from .._data.transitions import Transitions
from .._estimators.kernel import KernelLSTD
from .._estimators.online import OnlineEstimator
from .._estimators.oskrlstd import OSKRLSTDL1, OSKRLSTDL2
from .._estimators.predictor import Predictor
from .._estimators.sparse import SparseLSTD
from ._drawing import LITERAL, add_to_legend, axes, require_matplotlib
from ._policies import comparison, returns_curve
from ._slices import Slice, choose_slice, column_labels, keeps_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = [
    "comparison",
    "dictionary_curve",
    "l1_path",
    "learning_curve",
    "returns_curve",
    "value_function",
]

#: Below this coverage a model is extrapolating.
_COVERED = 0.5
_UNCOVERED_LABEL = "far from the data"


def value_function(
    model: OnlineEstimator[Any] | Predictor,
    columns: str | int | Sequence[str | int] | None = None,
    *,
    at: Mapping[Any, float] | ArrayLike | None = None,
    limits: ArrayLike | None = None,
    states: ArrayLike | None = None,
    signal: int = 0,
    centers: bool = True,
    coverage: bool = True,
    std: bool = False,
    resolution: int = 120,
    ax: Axes | None = None,
) -> Axes:
    """Draw the value against one column as a curve, or against two as a map.

    Args:
        model: A fitted estimator of state values, or a `Predictor`.
        columns: One or two columns, by name or position. By default the first two, or for a
            `KernelLSTD` the two of greatest `relevance_`.
        at: Where the other columns are held: a whole state, or a dict for some of them. By
            default, at their medians.
        limits: `(low, high)` for each column shown. By default, the range of `states`.
        states: States that give the ranges and medians. By default the sample that the model
            keeps, or else its centres. `LinearLSTD` and `SparseLSTD` have neither.
        signal: Which of several reward signals to show.
        centers: Whether to mark a kernel model's centres. A slice shows their projections.
        coverage: Whether to veil where a `KernelLSTD` has a `coverage` below 0.5.
        std: For a `KernelLSTD`, adds a band of two standard errors to a curve, and makes a map show
            the standard error. That is the error of the mean, and not the spread of outcomes.
        resolution: The number of points along each axis.
        ax: Where to draw.
    """
    require_matplotlib()
    _require_kind(model, OnlineEstimator | Predictor, "an estimator of state values")
    _require_signal(signal, model._require_model().signals)
    view = choose_slice(model, columns, at, limits, states, _at_least("resolution", resolution, 2))
    grid = view.states()
    shape = [len(ticks) for ticks in view.ticks]
    if std and not isinstance(model, KernelLSTD):
        raise TypeError(f"std needs a KernelLSTD, not a {type(model).__name__}")
    found = (
        model.predict(grid, return_std=True)
        if std and isinstance(model, KernelLSTD)
        else [model.predict(grid)]
    )
    values, *errors = (part.reshape(len(grid), -1)[:, signal].reshape(shape) for part in found)
    covered = np.ones(shape)
    if coverage and keeps_sample(model):
        covered = model.coverage(grid).reshape(shape)
    marks = model.centers_[:, view.shown] if centers and hasattr(model, "centers_") else grid[:0]

    name = "value" if model._require_model().signals == 1 else f"value of signal {signal}"
    draw = _draw_curve if len(view.shown) == 1 else _draw_map
    if errors and len(view.shown) == 2:
        values, name = errors.pop(), f"standard error of the {name}"
    ax, veil, dots = draw(ax, view, values, covered, marks, name)
    band = _draw_band(ax, view.ticks[0], values, errors[0], covered) if errors else None
    caption = view.caption()
    entries = [(dots, "centres (projected)" if caption else "centres"), (veil, _UNCOVERED_LABEL)]
    entries.append((band, "± 2 standard errors"))
    entries = [entry for entry in entries if entry[0] is not None]
    add_to_legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0)
    if caption:
        ax.set_title(caption, loc="left", fontsize="medium", pad=22 if entries else 6, **LITERAL)
    ax.set_xlim(view.ticks[0][0], view.ticks[0][-1])
    return ax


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
    _require_kind(model, OnlineEstimator, "an estimator with partial_fit")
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
    counts = np.geomspace(first, len(data), _at_least("points", points, 2))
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
    _require_kind(
        model, KernelLSTD | OSKRLSTDL2 | OSKRLSTDL1, "a KernelLSTD, OSKRLSTDL2 or OSKRLSTDL1"
    )
    require_transitions(data)
    counts = np.linspace(1, len(data), _at_least("points", points, 2))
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
    _require_kind(model, SparseLSTD, "a SparseLSTD")
    require_transitions(data)
    _require_signal(signal, signal_count(data))
    named = _at_least("named", named, 0)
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


def _draw_curve(
    ax: Any, view: Slice, values: Floats, covered: Floats, marks: Floats, name: str
) -> tuple[Any, Any, Any]:
    """The axes, and the legend's artists for the veil and the centres, if they were drawn."""
    ax = axes(ax, view.names[view.shown[0]], name)
    (x,), veil, dots = view.ticks, None, None
    ax.plot(x, values, linewidth=2)
    along_x = ax.get_xaxis_transform()
    if (far := covered < _COVERED).any():
        veil = ax.fill_between(x, 0, 1, where=far, color="0.88", linewidth=0, transform=along_x)
    if len(marks):
        heights = np.full(len(marks), 0.02)
        (dots,) = ax.plot(marks[:, 0], heights, "|", color="0.2", transform=along_x)
    return ax, veil, dots


def _draw_band(ax: Any, x: Floats, values: Floats, errors: Floats, covered: Floats) -> Any:
    low, high = values - 2 * errors, values + 2 * errors
    band = ax.fill_between(x, low, high, color=ax.lines[0].get_color(), alpha=0.25, linewidth=0)
    # Far from the data the band would dwarf the curve.
    if (near := covered >= _COVERED).any():
        ends = min(low[near].min(), values.min()), max(high[near].max(), values.max())
        ax.set_ylim(np.add(ends, 0.05 * np.ptp(ends) * np.array([-1, 1]) + [-1e-12, 1e-12]))
    return band


def _draw_map(
    ax: Any, view: Slice, values: Floats, covered: Floats, marks: Floats, name: str
) -> tuple[Any, Any, Any]:
    """As `_draw_curve`."""
    from matplotlib.patches import Patch

    ax = axes(ax, *(view.names[column] for column in view.shown))
    (x, y), veil, dots = view.ticks, None, None
    far = covered < _COVERED
    # Wild extrapolations must not use up the colours.
    trusted = values if far.all() else values[~far]
    mesh = ax.pcolormesh(
        x, y, values, shading="gouraud", vmin=trusted.min(), vmax=trusted.max(), rasterized=True
    )
    ax.figure.colorbar(mesh, ax=ax, label=name)
    if far.any():
        ax.contourf(x, y, covered, levels=[-1, _COVERED], colors=["0.88"], alpha=0.9)
        veil = Patch(facecolor="0.85")
    if len(marks):
        style = {"color": "white", "markeredgecolor": "0.15", "markeredgewidth": 0.5}
        (dots,) = ax.plot(*marks.T, "o", markersize=3.5 if len(marks) < 200 else 2.5, **style)
    ax.set_ylim(y[0], y[-1])
    return ax, veil, dots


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


def _require_kind(model: Any, kind: type | UnionType, description: str) -> None:
    if not isinstance(model, kind):
        raise TypeError(f"model must be {description}, not a {type(model).__name__}")


def _require_signal(signal: int, signals: int) -> None:
    if not 0 <= integer("signal", signal) < signals:
        raise ValueError(f"signal is {signal}, but must be from 0 to {signals - 1}")


def _at_least(name: str, value: int, least: int) -> int:
    if integer(name, value) < least:
        raise ValueError(f"{name} is {value}, but must be at least {least}")
    return int(value)
