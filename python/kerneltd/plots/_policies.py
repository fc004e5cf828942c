"""Pictures of policies: side by side, and as one is learned."""

from collections.abc import Hashable

import numpy as np
lazy from matplotlib.axes import Axes

from .._estimators.comparison import Comparison
from .._estimators.control import KernelLSPI
from ._drawing import LITERAL, add_to_legend, axes, require_matplotlib


def comparison(result: Comparison, against: Hashable = None, *, ax: Axes | None = None) -> Axes:
    """Draw each policy's value and interval, best at the top.

    Args:
        result: What `compare` returned.
        against: A policy's name, to draw the others' paired differences from it instead.
        ax: Where to draw.
    """
    require_matplotlib()
    if not isinstance(result, Comparison):
        raise TypeError(f"result must be what compare returns, not a {type(result).__name__}")
    names = list(result)[::-1]
    values, lows, highs = np.transpose(
        [result[name] if against is None else result.difference(name, against) for name in names]
    )
    quantity = "value" if against is None else f"value less that of {against}"
    ax = axes(ax, f"{quantity}, with {100 * result.confidence:g}% intervals", "")
    places = np.arange(len(names))
    ax.errorbar(values, places, xerr=[values - lows, highs - values], fmt="o", capsize=3)
    labels = [f"{name}\n{result.support[name]:.0%} support" for name in names]
    ax.set_yticks(places, labels, **LITERAL)
    ax.set_ylim(-0.5, len(names) - 0.5)
    if against is not None:
        ax.axvline(0, color="0.3", linewidth=0.8)
    return ax


def returns_curve(model: KernelLSPI, *, ax: Axes | None = None) -> Axes:
    """Draw the total reward of each episode of `KernelLSPI.learn` against the steps so far."""
    require_matplotlib()
    if not isinstance(model, KernelLSPI):
        raise TypeError(f"model must be a KernelLSPI, not a {type(model).__name__}")
    steps, totals, is_trial = model.learning_curve_.T
    ax, entries = axes(ax, "steps", "total reward of an episode"), []
    for kind, label, color in ((0, "exploring", "0.7"), (1, "trying a policy", "C0")):
        (dots,) = ax.plot(steps[is_trial == kind], totals[is_trial == kind], ".", color=color)
        entries.append((dots, label))
    add_to_legend(ax, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0)
    return ax
