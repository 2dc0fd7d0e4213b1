"""The contour plot of omitted-variable bias."""

import numpy as np

from sktransport.plots._canvas import (
    PLAIN,
    Axes,
    add_legend,
    axes,
    check_result,
    draws_on_axes,
    shorten,
)
from sktransport.results.result import Result
from sktransport.sensitivity.bounds import Sensitivity

_MARKERS = "D^svP*"


@draws_on_axes
def plot_sensitivity(source: Result | Sensitivity, *, ax: Axes | None = None) -> Axes:
    """Draw how far towards the null an omitted variable of each strength could move the estimate.

    The contours are the bound nearer to the null. The heavy one is where it reaches the null, and
    the points are omitted variables as strong as measured covariates.

    Parameters
    ----------
    source : Result or Sensitivity
        Pass ``result.sensitivity(...)`` to choose the benchmarks, the null or the arms.
    """
    if not isinstance(source, Sensitivity):
        result = check_result(source, " or its sensitivity()")
        if len(result.arms) > 2:
            raise ValueError(
                f"With {len(result.arms)} arms, choose a difference: pass "
                f"result.sensitivity(arm=...), with arm in {list(result.arms[1:])}."
            )
        source = result.sensitivity()
    benchmarks, robustness = list(source.benchmarks), source.robustness_value
    width, height = (
        min(max(0.05, 2 * robustness, *(1.2 * row[strength] for row in benchmarks)), most)
        for strength, most in (("c_d", 0.99), ("c_y", 1))
    )
    # The bias grows as a square root, so the grid is finest near the axes.
    steps = np.linspace(0, 1, 80) ** 2
    c_d, c_y = np.meshgrid(width * steps, height * steps)
    estimate = source.estimate.estimate
    bound = estimate + np.copysign(source.bias(c_y, c_d), source.tipping_point)

    ax, key = axes(ax), []
    # Levels evenly spaced along the diagonal; evenly spaced values would crowd into a corner.
    diagonal = np.diagonal(bound)[np.searchsorted(steps, np.linspace(0.1, 0.9, 6))]
    if gap := np.abs(np.diff(diagonal)).min():
        levels = np.round(diagonal, 1 - int(np.floor(np.log10(3 * gap))))
        levels = np.unique(levels[np.abs(levels - source.null) > gap / 2])
        contours = ax.contour(c_d, c_y, bound, levels, colors="0.6", linewidths=0.8, linestyles="-")
        ax.clabel(contours, fmt="{:,.10g}".format, fontsize="small", colors="0.3")
    if bound.min() < source.null < bound.max():
        null = ax.contour(c_d, c_y, bound, [source.null], colors="C3", linewidths=2, linestyles="-")
        key.append((null.legend_elements()[0][0], f"Bound reaches {source.null:g}"))
    for k, row in enumerate(benchmarks):
        marker = _MARKERS[k % len(_MARKERS)]
        (point,) = ax.plot(row["c_d"], row["c_y"], marker, color="C0", clip_on=False, zorder=3)
        key.append((point, f"As strong as {row['as_strong_as']}"))
    ax.set(
        xlim=(0, width),
        ylim=(0, height),
        xlabel="Share of the weights' second moment (c_d)",
        ylabel="Share of residual variance (c_y)",
    )
    ax.set_title(shorten(f"Bound on: {source.quantity}", 50), loc="left", size="medium", **PLAIN)
    add_legend(ax, key, beside=True)
    return ax
