"""Curves over time, with their bands and the numbers at risk."""

from typing import Any

import numpy as np

from sktransport._messages import check_one_of
from sktransport._tables import Listing
from sktransport._typing import Data, Floats
from sktransport.plots._canvas import (
    PLAIN,
    Axes,
    add_legend,
    axes,
    draws_on_axes,
    set_xlabel,
    shorten,
)
from sktransport.results.curve_tables import count_at_risk
from sktransport.results.curves import SurvivalCurves
from sktransport.results.subgroup_curves import SubgroupCurves
from sktransport.results.survival import SurvivalResult

_LIMITS = {"simultaneous": "band", "pointwise": "ci", None: None}
_FIRST_ROW, _ROW = 40, 12  # points below the axis


@draws_on_axes
def plot_survival(
    curves: SurvivalCurves[Any],
    *,
    measure: str | None = None,
    cause: Any = None,
    times: Data = None,
    limits: str | None = "simultaneous",
    unadjusted: bool = True,
    at_risk: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw each arm's curve with its band, the unadjusted curves and the numbers at risk.

    Parameters
    ----------
    curves : SurvivalResult or SurvivalCurves
        What ``estimate`` or ``kaplan_meier`` returned.
    measure : {"survival", "risk", "difference"}, optional
        As in :meth:`SurvivalResult.table`: by default survival, or with competing causes a risk.
    cause : label, optional
        Whose risk to draw; by default the first cause's.
    times : array-like, optional
        Draw lines through these times, in place of every step up to ``max_horizon``.
    limits : {"simultaneous", "pointwise", None}, default="simultaneous"
        What to shade.
    unadjusted : bool, default=True
        Whether to add the study's own curves, dashed.
    at_risk : bool, default=True
        Whether to write the study's numbers at risk below the axis.
    """
    if isinstance(curves, SubgroupCurves):
        raise TypeError(f"This plot shows one subgroup: pass results[level], of {list(curves)}.")
    if not isinstance(curves, SurvivalCurves):
        raise TypeError(f"plot_survival needs a fit with event=; got {type(curves).__name__}.")
    check_one_of("limits", limits, _LIMITS)
    if cause is None and len(curves.causes) > 1 and measure != "survival":
        cause = curves.causes[0]
    table, step = curves.table(measure, cause=cause, times=times), "post" if times is None else None
    style = {"drawstyle": f"steps-{step}" if step else "default"}
    ax, key = axes(ax), []
    for arm, own in _by_arm(table).items():
        colour = f"C{curves.arms.index(arm) % 10}"
        (line,) = ax.plot(own["time"], own["estimate"], color=colour, linewidth=1.6, **style)
        versus = f" vs {curves.arms[0]}" * (measure == "difference")
        key.append((line, "Estimate" if arm is None else f"{arm}{versus}"))
        if prefix := _LIMITS[limits]:
            ends = own["time"], own[f"{prefix}_low"], own[f"{prefix}_high"]
            ax.fill_between(*ends, step=step, color=colour, alpha=0.15, linewidth=0)
    if limits:
        shade = ax.fill_between([], [], color="0.4", alpha=0.25, linewidth=0)
        key.append((shade, f"{100 * curves.level:g}% {limits} limits"))
    if unadjusted and isinstance(curves, SurvivalResult):
        for arm, own in _by_arm(curves.unadjusted.table(measure, cause=cause, times=times)).items():
            colour = f"C{curves.arms.index(arm) % 10}"
            ax.plot(own["time"], own["estimate"], "--", color=colour, linewidth=0.9, **style)
        key.append((ax.plot([], [], "--", color="0.4", linewidth=0.9)[0], "Unadjusted"))
    if measure == "difference":
        ax.axhline(0, color="0.45", linewidth=0.8, zorder=1)
    else:
        ax.set_ylim(0, min(ax.get_ylim()[1], 1.02))
    ax.set_xlim(0, max(table["time"]) or 1)
    ax.set_ylabel(shorten(table["quantity"][0][0].upper() + table["quantity"][0][1:]), **PLAIN)
    set_xlabel(ax, curves._curves.study.outcome_name or "Time")
    add_legend(ax, key, beside=True)
    if at_risk:
        _write_at_risk(ax, curves)
    return ax


def _by_arm(table: Listing) -> dict[Any, dict[str, Floats]]:
    columns = {name: np.array(table[name]) for name in table.columns[2:]}
    arms = table["arm"]
    return {
        arm: {name: values[[own == arm for own in arms]] for name, values in columns.items()}
        for arm in dict.fromkeys(arms)
    }


def _write_at_risk(ax: Axes, curves: SurvivalCurves[Any]) -> None:
    ticks = np.array([tick for tick in ax.get_xticks() if 0 <= tick <= ax.get_xlim()[1]])
    style = {"textcoords": "offset points", "va": "top", "fontsize": "small", **PLAIN}
    counts = count_at_risk(curves._curves.study, ticks).T
    for row, (arm, own) in enumerate(zip(curves.arms, counts, strict=True)):
        below, colour = -_FIRST_ROW - _ROW * row, f"C{row % 10}"
        name = "At risk" if arm is None else f"At risk, {shorten(arm, 20, 1)}"
        ax.annotate(name, (1, 0), (22, below), xycoords="axes fraction", color=colour, **style)
        for tick, count in zip(ticks, own, strict=True):
            place = {"xycoords": ax.get_xaxis_transform(), "ha": "center", "annotation_clip": False}
            ax.annotate(f"{count:,}", (tick, 0), (0, below), color=colour, **place, **style)
