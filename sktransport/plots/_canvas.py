"""Axes, row labels and legends on which users' labels stay plain text."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from sktransport._docstrings import ends_with
from sktransport._extras import require
from sktransport.results.result import Result
from sktransport.results.subgroup_curves import SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult

Axes: TypeAlias = Any
"""A matplotlib Axes."""

PLAIN = {"parse_math": False, "usetex": False}
"""Text properties under which dollar signs and backslashes are only characters."""

draws_on_axes = ends_with("""ax : matplotlib.axes.Axes, optional
    Where to draw.

Returns
-------
matplotlib.axes.Axes""")

_LINE_INCHES = 0.15
_FEW_ROWS = 20


class NothingToPlotError(ValueError):
    """The estimator has no model of the kind that a plot shows."""


def check_result(result: Any, alternative: str = "") -> Result:
    """Refuse anything but one result. Curves stand for the risk at their horizon."""
    if isinstance(result, SurvivalResult):
        return result._at_horizon
    if isinstance(result, SubgroupResults | SubgroupCurves):
        raise TypeError(f"This plot shows one subgroup: pass results[level], of {list(result)}.")
    if not isinstance(result, Result):
        raise TypeError(
            f"This plot needs the Result that estimate() returns{alternative}; "
            f"got {type(result).__name__}."
        )
    return result


def shorten(label: Any, width: int = 40, lines: int = 2) -> str:
    """Fit a label on a line or two, keeping its end, which is where similar names differ."""
    text = "".join(c if c.isprintable() else " " for c in str(label))
    if len(text) > (room := lines * width):
        text = f"{text[: room // 2 - 1]}…{text[-room // 2 :]}"
    wrapped = textwrap.wrap(text, width)
    return "\n".join(wrapped if len(wrapped) <= lines else [text[:width], text[width:]])


def figure_size(rows: Sequence[str] = ()) -> tuple[float, float]:
    """Give the inches for a plot with these row labels, or for one without rows."""
    if not rows:
        return 7.5, 3.8
    lines = max(row.count("\n") + 1 for row in rows)
    return 7.5, 1.2 + max(len(rows) * (0.04 + _LINE_INCHES * lines), min(len(rows) * 0.35, 2.5))


def axes(ax: Axes | None, rows: Sequence[Any] = ()) -> Axes:
    """Prepare the user's axes or new ones, with a row for each label from the top down."""
    labels = [shorten(row) if len(rows) <= _FEW_ROWS else shorten(row, 50, 1) for row in rows]
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plots")
        _, ax = pyplot.subplots(figsize=figure_size(labels), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    if labels:
        ax.set_yticks(range(len(labels)), labels, fontsize="small", **PLAIN)
        ax.set_ylim(len(labels) - 0.4, -0.6)
        ax.tick_params(axis="y", length=0)
        ax.grid(axis="y", color="0.92")
        ax.set_axisbelow(True)
        ax.locator_params(axis="x", nbins=6)
    return ax


def set_xlabel(ax: Axes, label: str) -> None:
    """Name the horizontal axis, and write any large numbers on it in full. Call it last."""
    low, high = sorted(ax.get_xlim())
    if ax.get_xscale() == "linear" and 1e4 <= max(-low, high) < 1e15:
        ax.xaxis.set_major_formatter("{x:,.15g}")
        ax.locator_params(axis="x", nbins=6 if max(-low, high) < 1e6 else 3)
    ax.set_xlabel(shorten(label, 50), **PLAIN)


def log_axis(ax: Axes, which: str) -> None:
    """Make an axis logarithmic, with ticks written as plain numbers. Call it after drawing."""
    ticker, axis = require("matplotlib.ticker", "plots"), getattr(ax, f"{which}axis")
    ax.set(**{f"{which}scale": "log"})
    low, high = axis.get_view_interval()
    if high / low < 8:
        axis.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_major_formatter("{x:,.8g}")
    axis.set_minor_locator(ticker.NullLocator())


def write_beside(ax: Axes, texts: Iterable[str]) -> None:
    """Write a column of figures to the right of the rows."""
    place = {"xycoords": ax.get_yaxis_transform(), "xytext": (8, 0), "textcoords": "offset points"}
    for row, text in enumerate(texts):
        ax.annotate(text, (1, row), va="center", fontsize="small", **place, **PLAIN)


def add_legend(ax: Axes, entries: Sequence[tuple[Any, str]], *, beside: bool = False) -> None:
    """Put a key to these artists above the axes or beside them, clear of the data."""
    place = {"loc": "upper left"} if beside else {"loc": "lower right", "ncols": 2}
    style = {"bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}
    # The labels go in afterwards, since matplotlib drops those that begin with an underscore.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["-"] * len(entries), **place, **style)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=shorten(label), **PLAIN)
