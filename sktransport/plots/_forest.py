"""The forest plot."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sktransport._messages import InputError, check_one_of
from sktransport._numbers import format_interval, format_number, state_p
from sktransport.estimates.estimate import Estimate, shared_decimals
from sktransport.estimates.indirect import IndirectComparison
from sktransport.estimates.listing import Quantity
from sktransport.plots._canvas import Axes, axes, draws_on_axes, log_axis, set_xlabel, write_beside
from sktransport.results.arm_means import MEASURES, ArmMeans
from sktransport.results.comparison import Comparison
from sktransport.results.result import Result
from sktransport.results.subgroup_curves import AnyResult, SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult


@draws_on_axes
def plot_forest(
    estimates: Comparison | IndirectComparison | AnyResult | Mapping[Any, Result | Estimate],
    *,
    measure: str | None = None,
    level: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw estimates with their confidence intervals. Ratios get a logarithmic axis.

    Parameters
    ----------
    estimates : Comparison, IndirectComparison, Result, SubgroupResults or mapping
        A single result is shown beside its unadjusted estimate, and subgroups with their sizes and
        the test of interaction. A mapping goes from a name to a Result or an Estimate. Curves are
        shown by the risk at their ``horizon``.
    measure : {"mean", "difference", "ratio", "odds_ratio"}, optional
        What to take from each result: by default the mean of a single arm, and otherwise each
        arm's difference from the control. A comparison already has its measure.
    level : float, optional
        The intervals' coverage; by default that of the estimates.
    """
    if isinstance(estimates, SurvivalResult | SubgroupCurves):
        estimates = estimates._at_horizon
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
    level = values[0].level if level is None else level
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
    texts = (
        f"{format_number(value.estimate, decimals)} ({format_interval(ends, decimals)})"
        for value, ends, decimals in zip(values, limits, shared_decimals(values), strict=True)
    )
    write_beside(ax, texts)
    if isinstance(estimates, SubgroupResults) and len(estimates) > 1:
        test = estimates.heterogeneity(measure if measure and ratios else "difference")
        kind = "interaction" if len(estimates._description.study.arms) > 1 else "no difference"
        ax.set_title(f"Test of {kind}: {state_p(test.p_value)}", loc="left", size="small")
    set_xlabel(ax, f"{quantity}, {100 * level:g}% CI")
    return ax


def _rows(source: Any, measure: str | None) -> Iterator[tuple[str, Quantity | None, Estimate]]:
    """Give each row's name, its quantity where that is known, and its estimate."""
    if measure is not None:
        check_one_of("measure", measure, MEASURES)
        if isinstance(source, Comparison | IndirectComparison):
            raise InputError(
                f"A comparison has its measure: pass measure={measure!r} to compare or versus."
            )
    if isinstance(source, Comparison):
        yield from ((name, source._quantity, value) for name, value in source.estimates.items())
        return
    if isinstance(source, IndirectComparison):
        quantity = Quantity(source.measure or "estimate", outcome=source._outcome)
        # Two means are in other units than their contrast.
        for name, own in source._rows()[0 if source.anchored else -1 :]:
            yield name + (own.label and f": {own.label}"), quantity, own
        return
    if isinstance(source, Result):
        source = {"Unadjusted": source.unadjusted, "Adjusted": source}
    elif isinstance(source, SubgroupResults):
        parts = source._by_name().items()
        source = {f"{name} (n = {len(own._analysis.study):,})": own for name, own in parts}
    if not isinstance(source, Mapping) or not source:
        raise TypeError(
            "plot_forest needs a comparison, a Result, subgroup results, or a mapping from names "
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
