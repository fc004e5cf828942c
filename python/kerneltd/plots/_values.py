"""The picture of a value function: a curve or a map."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes
lazy from matplotlib.patches import Patch

from .._base.arrays import Floats
from .._estimators.kernel import KernelLSTD
from .._estimators.online import OnlineEstimator
from .._estimators.predictor import Predictor
from ._checks import at_least, require_kind, require_signal
from ._drawing import LITERAL, add_to_legend, axes, require_matplotlib
from ._slices import Slice, choose_slice, keeps_sample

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
    require_kind(model, OnlineEstimator | Predictor, "an estimator of state values")
    require_signal(signal, model._require_model().signals)
    view = choose_slice(model, columns, at, limits, states, at_least("resolution", resolution, 2))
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
