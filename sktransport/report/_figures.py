"""Plots as images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from sktransport._extras import require
from sktransport.plots._canvas import NothingToPlotError, figure_size

# Text is left to the browser, whose fonts cover every script. The salt makes reruns identical.
_STYLE = ["default", {"svg.fonttype": "none", "svg.hashsalt": "sktransport"}]


def image(plot: Callable[..., Any], source: Any) -> str | None:
    """Give a plot as a data URI, or None if it does not apply. pyplot is never involved."""
    with require("matplotlib.style", "report").context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = require("matplotlib.figure", "report").Figure(figure_size(), layout="constrained")
        try:
            ax = plot(source, ax=figure.subplots())
        except NothingToPlotError:
            return None
        if ax.yaxis_inverted():
            figure.set_size_inches(figure_size([row.get_text() for row in ax.get_yticklabels()]))
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
