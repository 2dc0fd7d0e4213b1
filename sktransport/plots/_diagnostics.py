"""Plots of overlap, weights, followers, balance and the super learners' risks."""

from collections.abc import Mapping

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sktransport._numbers import format_number
from sktransport._tables import Listing
from sktransport._typing import Floats, Learner
from sktransport.diagnostics.balance import BALANCED
from sktransport.plots._canvas import (
    Axes,
    NothingToPlotError,
    add_legend,
    axes,
    check_result,
    draws_on_axes,
    log_axis,
    set_xlabel,
    write_beside,
)
from sktransport.results.result import Result

_BINS = 40
_MARKERS = "os^Dv"


@draws_on_axes
def plot_overlap(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draw the density ratio in the study and the target, or the propensity in each arm.

    Overlap is poor where one group has mass and another has none. With more than two arms the
    propensity is that of the last arm.

    Parameters
    ----------
    result : Result
        From an estimator with a density-ratio or a propensity model.
    """
    diagnostics = check_result(result).diagnostics
    scores = diagnostics.scores
    if not scores:
        raise NothingToPlotError(
            "plot_overlap needs a density-ratio or a propensity model fitted to rows, and this "
            f"result has neither ({result.title}). plot_balance compares the groups' covariates."
        )
    ax = _histograms(ax, scores, log=(ratios := bool(result._findings.ratios)))
    propensity = f"Propensity for arm {result.arms[-1]}"
    set_xlabel(ax, "Density ratio, target over study" if ratios else propensity)
    return ax


@draws_on_axes
def plot_weights(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of each arm's weights, with its effective sample size.

    Parameters
    ----------
    result : Result
        From an estimator that uses weights.
    """
    diagnostics = check_result(result).diagnostics
    if not (by_arm := diagnostics.relative_weights):
        raise NothingToPlotError(
            f"plot_weights needs an estimator that uses weights, and this one uses none "
            f"({result.title}). Try a doubly robust or a weighting estimator."
        )
    sizes, groups = diagnostics.effective_sample_size, {}
    for arm, weights in by_arm.items():
        size = f"effective size {sizes[arm]:,.0f} of {len(weights):,}"
        groups[size if arm is None else f"{arm}: {size}"] = weights, np.ones(len(weights))
    ax = _histograms(ax, groups, log=False)
    # The few largest weights matter most, and would be invisible on a linear scale.
    log_axis(ax, "y")
    set_xlabel(ax, "Weight, as a multiple of the arm's mean weight")
    return ax


@draws_on_axes
def plot_followers(result: Result, *, ax: Axes | None = None) -> Axes:
    """Draw how many still follow each regime in each period, and their effective sample size.

    Parameters
    ----------
    result : Result or SurvivalResult
        From a longitudinal estimator.
    """
    if not len(table := check_result(result).diagnostics.periods):
        raise NothingToPlotError(
            f"plot_followers needs treatments over time, and this result has none ({result.title})."
        )
    ax, key = axes(ax), []
    for k, regime in enumerate(dict.fromkeys(table["regime"])):
        own = Listing.of(row for row in table if row["regime"] == regime)
        (line,) = ax.plot(own["period"], own["followers"], "o-", color=f"C{k % 10}", markersize=4)
        ax.plot(
            own["period"],
            own["effective_size"],
            "o--",
            color=f"C{k % 10}",
            markersize=4,
            fillstyle="none",
        )
        key.append((line, regime))
    key.append((ax.plot([], [], "--", color="0.4")[0], "Effective size"))
    log_axis(ax, "y")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Period", ylabel="Followers")
    add_legend(ax, key, beside=True)
    return ax


@draws_on_axes
def plot_balance(result: Result, *, max_rows: int = 50, ax: Axes | None = None) -> Axes:
    """Draw standardised mean differences before and after weighting (a Love plot).

    The dotted lines are at 0.1, the usual limit of good balance. A ratio of variances that is left
    outside 0.5 to 2 is written beside its row.

    Parameters
    ----------
    result : Result
        An estimator without weights has only the differences before.
    max_rows : int, default=50
        Show at most this many covariates, those with the largest differences.
    """
    if max_rows < 1:
        raise ValueError(f"max_rows must be at least 1; got {max_rows!r}.")
    balance = check_result(result).diagnostics.balance
    if not len(balance):
        raise NothingToPlotError("plot_balance needs baseline covariates, and there are none.")
    comparisons = list(dict.fromkeys(balance["comparison"]))
    names = balance["covariate"][: len(balance) // len(comparisons)]
    differences = np.reshape(
        [balance["smd_before"], balance["smd_after"]], (2, len(comparisons), len(names))
    )
    sizes = np.nan_to_num(np.abs(differences)).max(axis=1)
    shown = np.argsort(-sizes.max(axis=0), kind="stable")[:max_rows]
    # Two constants that differ are infinitely far apart; they are drawn at the edge.
    edge = 1.1 * np.abs(differences[np.isfinite(differences)]).max(initial=1.5 * BALANCED)
    differences = np.clip(differences[:, :, shown], -edge, edge)

    ax, key = axes(ax, [names[j] for j in shown]), []
    for stage, fill, values in zip(("before", "after"), ("none", "full"), differences, strict=True):
        for k, comparison in enumerate(comparisons):
            if not np.isnan(values[k]).all():
                rows = np.arange(len(shown)) + 0.3 * ((k + 0.5) / len(comparisons) - 0.5)
                style = f"C{k % 10}{_MARKERS[k % len(_MARKERS)]}"
                (points,) = ax.plot(values[k], rows, style, markersize=5, fillstyle=fill)
                key.append((points, f"{comparison}, {stage} weighting"))
    for position, style in ((0, "-"), (-BALANCED, ":"), (BALANCED, ":")):
        ax.axvline(position, color="0.45", linestyle=style, linewidth=0.8, zorder=1)
    spreads = [""] * len(names)
    for place, row in enumerate(balance):
        if "variance" in row["poor_balance"]:
            ratios = row["variance_ratio_after"], row["variance_ratio_before"]
            spreads[place % len(names)] = f"variance ratio {ratios[int(np.isnan(ratios[0]))]:.2f}"
    if any(spreads[j] for j in shown):
        write_beside(ax, (spreads[j] for j in shown))
    part = f" ({len(shown)} largest of {len(names):,})" if len(shown) < len(names) else ""
    set_xlabel(ax, f"Standardised mean difference{part}")
    add_legend(ax, key)
    return ax


@draws_on_axes
def plot_risks(source: Result | Learner, *, ax: Axes | None = None) -> Axes:
    """Draw the cross-validated risk of each super learner's members, with their weights.

    Risks are relative to the best member of the same model, so that all models share one axis.

    Parameters
    ----------
    source : Result or fitted super learner
        A result's risks and weights are averages over its folds.
    """
    if hasattr(source, "risk_table"):
        learner: Learner = source
        check_is_fitted(learner)
        names, risks, weights = learner.learner_names_, learner.cv_risks_, learner.weights_
        models = [""] * len(names)
    else:
        members = check_result(source, " or a fitted super learner").diagnostics.learners
        if not len(members):
            raise NothingToPlotError(
                f"plot_risks needs a super learner, and this result has none ({source.title}). "
                "Use a library such as 'auto'; result.diagnostics.nuisances has each model's risk."
            )
        models, risks, weights = members["model"], members["cv_risk"], members["weight"]
        names = [f"{row['model']}: {row['learner']}" for row in members]
    risks = np.where(np.isfinite(risks), risks, np.nan)
    ax = axes(ax, names)
    for k, model in enumerate(dict.fromkeys(models)):
        rows = np.flatnonzero([other == model for other in models])
        best = np.fmin.reduce(risks[rows])
        with np.errstate(divide="ignore", invalid="ignore"):
            relative = np.where(risks[rows] == best, 1, risks[rows] / best)
        ax.plot(relative, rows, "o", color=f"C{k}")
    ax.axvline(1, color="0.45", linewidth=0.8, zorder=1)
    log_axis(ax, "x")
    texts = (
        "failed" if np.isnan(risk) else f"risk {format_number(risk)}, weight {weight:.2f}"
        for risk, weight in zip(risks, weights, strict=True)
    )
    write_beside(ax, texts)
    set_xlabel(ax, "Cross-validated risk over the best member's")
    return ax


def _histograms(ax: Axes | None, groups: Mapping[str, tuple[Floats, Floats]], log: bool) -> Axes:
    """Draw each group's weighted distribution over shared bins; no single row is drawn."""
    pooled = np.concatenate([values[weights > 0] for values, weights in groups.values()])
    low, high = pooled.min(), pooled.max()
    if log:
        low = max(low, min(high, 1) * 1e-4)
    if np.isclose(low, high):
        low, high = 0.9 * low, 1.1 * high
    edges = (np.geomspace if log else np.linspace)(low, high, _BINS + 1)
    ax, key = axes(ax), []
    for k, (name, (values, weights)) in enumerate(groups.items()):
        totals, _ = np.histogram(np.clip(values, low, high), edges, weights=weights)
        percent = 100 * totals / totals.sum()
        steps = ax.stairs(
            percent, edges, fill=True, facecolor=(f"C{k}", 0.25), edgecolor=f"C{k}", linewidth=1.2
        )
        key.append((steps, name))
    if log:
        log_axis(ax, "x")
    ax.set_ylabel("Percentage of the group")
    add_legend(ax, key)
    return ax
