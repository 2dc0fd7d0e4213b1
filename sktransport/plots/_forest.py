"""The forest plot."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sktransport._messages import check_one_of
from sktransport._tables import format_interval, format_number
from sktransport.inference.estimate import Estimate
from sktransport.plots._canvas import Axes, axes, draws_on_axes, log_axis, set_xlabel, write_beside
from sktransport.results.arm_means import MEASURES, ArmMeans, Quantity
from sktransport.results.comparison import Comparison
from sktransport.results.result import Result
from sktransport.results.subgroup_curves import AnyResult, SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult


@draws_on_axes
def plot_forest(
    estimates: Comparison | AnyResult | Mapping[Any, Result | Estimate],
    *,
    measure: str | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates with their confidence intervals. Ratios get a logarithmic axis.

    Parameters
    ----------
    estimates : Comparison, Result, SubgroupResults or mapping
        A single result is shown beside its unadjusted estimate. A mapping goes from a name to a
        Result or an Estimate. Curves are shown by the risk at their ``horizon``.
    measure : {"mean", "difference", "ratio", "odds_ratio"}, optional
        What to take from each result: by default the mean of a single arm, and otherwise each
        arm's difference from the control. A Comparison already has its measure.
    level : float, default=0.95
        The intervals' coverage.
    """
    entries = list(_rows(estimates, measure))
    order = list(dict.fromkeys(quantity for _, quantity, _ in entries))
    if len(entries) > len({name for name, _, _ in entries}):  # many arms: keep each one together
        entries.sort(key=lambda entry: order.index(entry[1]))
    names, quantities, values = zip(*entries, strict=True)
    if len({value.scale for value in values}) > 1:
        raise ValueError(
            "Ratios (scale='log') cannot share an axis with means or differences. Choose a "
            "measure that suits every Estimate."
        )
    limits = [value.conf_int(level) for value in values]
    known = list(filter(None, order))
    quantity = str(known[0]) if known else "Estimate"
    if len(known) > 1:
        quantity = " or ".join(dict.fromkeys(own.heading for own in known))
        arms = (own.arms if own else "" for own in quantities)
        names = tuple(name + arm for name, arm in zip(names, arms, strict=True))

    ax, rows, ratios = axes(ax, names), range(len(values)), values[0].scale == "log"
    ax.hlines(rows, *np.transpose(limits), color="C0", linewidth=1.5)
    ax.plot([value.estimate for value in values], rows, "s", color="C0")
    if not known or known[0].measure != "mean":
        ax.axvline(1 if ratios else 0, color="0.45", linewidth=0.8, zorder=1)
    if ratios:
        log_axis(ax, "x")
    estimated = [format_number(value.estimate) for value in values]
    write_beside(ax, map("{} ({})".format, estimated, map(format_interval, limits)))
    set_xlabel(ax, f"{quantity}, {100 * level:g}% CI")
    return ax


def _rows(source: Any, measure: str | None) -> Iterator[tuple[str, Quantity | None, Estimate]]:
    """Give each row's name, its quantity where that is known, and its estimate."""
    if measure is not None:
        check_one_of("measure", measure, MEASURES)
    if isinstance(source, Comparison):
        if measure is not None:
            raise ValueError(f"A Comparison has its measure: pass measure={measure!r} to compare.")
        yield from ((name, source._quantity, value) for name, value in source.estimates.items())
        return
    if isinstance(source, SurvivalResult | SubgroupCurves):
        source = source._at_horizon
    if isinstance(source, Result):
        source = {"Unadjusted": source.unadjusted, "Adjusted": source}
    elif isinstance(source, SubgroupResults):
        source = source._by_name()
    if not isinstance(source, Mapping) or not source:
        raise TypeError(
            "plot_forest needs a Comparison, a Result, subgroup results, or a mapping from names "
            f"to at least one Result or Estimate; got {type(source).__name__}."
        )
    for name, entry in source.items():
        if isinstance(entry, Estimate):
            yield str(name), None, entry
        elif isinstance(entry, ArmMeans):
            yield from ((str(name), *pair) for pair in _quantities(entry, measure))
        else:
            raise TypeError(
                f"{name!r} must be a Result or an Estimate; got {type(entry).__name__}."
            )


def _quantities(result: ArmMeans, measure: str | None) -> Iterator[tuple[Quantity, Estimate]]:
    control, *treated = result.arms
    measure = measure or ("difference" if treated else "mean")
    if measure == "mean":
        for arm in result.arms:
            yield result._quantity("mean", arm), result.mean(arm)
        return
    # With no arm to compare, the result itself says why not.
    for arm in treated or [None]:
        yield result._quantity(measure, arm, control), getattr(result, measure)(arm)
