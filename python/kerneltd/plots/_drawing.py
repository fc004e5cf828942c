"""Matplotlib's axes, labels and legends, with users' text shown as it was written."""

from typing import Any

from .._base.optional import require

#: Text properties under which `$` and `\` mean nothing.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def require_matplotlib() -> None:
    require("matplotlib", "plot")


def axes(ax: Any, x_label: str, y_label: str) -> Any:
    if ax is None:
        ax = require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]
    ax.set_xlabel(x_label, **LITERAL)
    ax.set_ylabel(y_label, **LITERAL)
    return ax


def add_to_legend(ax: Any, entries: list[tuple[Any, str]], **placement: Any) -> None:
    """Extend the legend with `(artist, text)` entries."""
    if not entries:
        return
    for artist, text in entries:
        artist.set_label(text.replace("$", r"\$"))  # for a legend that the user makes later
    if (old := ax.get_legend()) is not None:
        texts = [text.get_text() for text in old.get_texts()]
        kept = list(zip(old.legend_handles, texts, strict=True))
        entries = kept + entries
    # Texts are set afterwards, since Matplotlib may drop one that begins with an underscore.
    artists = [artist for artist, _ in entries]
    legend = ax.legend(artists, ["-"] * len(entries), frameon=False, fontsize="small", **placement)
    for shown, (_, text) in zip(legend.get_texts(), entries, strict=True):
        shown.set(text=text, **LITERAL)
