"""Plots of a result and of the evidence for it. They need the ``plots`` extra.

Each function draws on ``ax``, or on a new figure sized to suit, and returns the axes.
"""

from sktransport.plots._diagnostics import (
    plot_balance,
    plot_followers,
    plot_overlap,
    plot_risks,
    plot_weights,
)
from sktransport.plots._forest import plot_forest
from sktransport.plots._sensitivity import plot_sensitivity
from sktransport.plots._survival import plot_survival

__all__ = [
    "plot_balance",
    "plot_followers",
    "plot_forest",
    "plot_overlap",
    "plot_risks",
    "plot_sensitivity",
    "plot_survival",
    "plot_weights",
]
