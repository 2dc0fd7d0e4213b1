"""Simulate rows with a published table's margins and the study's correlations.

"Simulated treatment comparison" in the methods has the steps.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from sktransport._messages import InputError
from sktransport._typing import Floats
from sktransport.samples.derived import FEW_VALUES, ROUNDING, Derived
from sktransport.samples.encoding import ColumnEncoding
from sktransport.samples.matching import balance
from sktransport.samples.sample import Sample
from sktransport.samples.sites import Category
from sktransport.samples.summary import Moment, TargetSummary
from sktransport.samples.table import Table
from sktransport.samples.units import weighted_median

# A number with few values, or this much at either end, keeps its values; only their shares change.
_HEAP, _ROWS_OF_A_HEAP = 0.05, 3
_POWERS = 0.05, 20
_LARGEST_CORRELATION = 0.999
_TINY = 1e-9

Margin = tuple[Floats, Floats, bool]
"""A covariate's values and their shares, and whether it is continuous."""


def simulate(
    study: Sample, summary: TargetSummary, derived: Derived, size: int, rng: np.random.Generator
) -> Sample:
    """Join the margins by a Gaussian copula, and then compute the derived covariates."""
    table, share = study.covariates, study.survey / study.survey.sum()
    if table.gaps:
        name = table.encoding.names[next(iter(table.gaps))]
        raise InputError(
            f"Column {name!r} has gaps; a TargetSummary needs missing_covariates='impute'."
        )
    margins, merged = _margins(table, share, summary), table
    for category in derived.indicators:
        merged = _as_one_column(merged, category)
        margins[category.columns[0]] = _margin_of_levels(table, category, summary, margins)
    ordered = _in_order(merged, share)
    variances, directions = np.linalg.eigh(_latent_correlations(ordered, share))
    root = directions * np.sqrt(variances.clip(0)) @ directions.T
    latent = root @ rng.standard_normal((len(root), size))
    values = np.empty_like(latent)
    for j, (x, shares, smooth) in enumerate(margins):
        rows = np.argsort(ordered[:, j], kind="stable")
        values[j, np.argsort(latent[j])] = _quantiles(x[rows], shares[rows], size, smooth)
    for category in derived.indicators:
        values[list(category.columns)] = _indicators(table, category, values[category.columns[0]]).T
    for formula in derived.formulas:
        values[formula.column] = formula.compute(Table(values.T, table.encoding))
    simulated = Table(values.T.copy(), table.encoding)
    return Sample(_with_figures_restored(simulated, summary, derived), n_given=size)


def _with_figures_restored(rows: Table, summary: TargetSummary, derived: Derived) -> Table:
    """Resample the rows, if a formula has moved a column off its published figure."""
    computed = {rows.encoding.names[formula.column] for formula in derived.formulas}
    moments = summary.moments(rows) if computed else []
    missed = [
        own
        for own in moments
        if own.column in computed
        and abs(own.values.mean() - own.target) > ROUNDING * own.values.std()
    ]
    if not missed:
        return rows
    kept = [own for own in moments if own.column not in computed]
    shares = balance(kept + missed, np.ones(len(rows)) / len(rows))[2]
    return rows.take(
        _quantiles(np.arange(float(len(rows))), shares, len(rows), False).astype(np.intp)
    )


def _margins(table: Table, share: Floats, summary: TargetSummary) -> list[Margin]:
    names, values = table.encoding.names, table.values.copy()
    figures = _by_column(summary, table)
    smooth = [
        j in table.encoding.numeric_columns
        and _can_move(x)
        and all(moment.statistic != "share" for moment in figures.get(j, ()))
        for j, x in enumerate(values.T)
    ]
    shares = [share] * len(names)
    for j, own in figures.items():
        if smooth[j]:
            values[:, j] = _to_figures(values[:, j], share, own)
    for j, own in _by_column(summary, Table(values, table.encoding)).items():
        shares[j] = balance(own, share)[2]

    # The rest get the means or shares that their regressions on those predict.
    sources, before = np.array(table.encoding.sources()), table.matrix()
    published = np.flatnonzero(np.isin(sources, list(figures)))
    after = Table(values, table.encoding).matrix()
    goal = np.array([shares[sources[k]] @ after[:, k] for k in published])
    weights = _regression_weights(before[:, published], share, goal)
    for j in set(range(len(names))) - figures.keys():
        if smooth[j]:
            values[:, j] = _moved(values[:, j], share, float(weights @ values[:, j]), None)
        else:
            level = np.unique(values[:, j], return_inverse=True)[1]
            shares[j] = (np.bincount(level, weights).clip(0) / np.bincount(level))[level]
    return list(zip(values.T, shares, smooth, strict=True))


def _as_one_column(table: Table, category: Category) -> Table:
    """Put a category's codes in the first of its indicators, and blank the others."""
    values, columns, first = table.values.copy(), list(table.encoding.columns), category.columns[0]
    values[:, list(category.columns)] = 0
    values[:, first] = category.codes(table)
    columns[first] = replace(columns[first], levels=tuple(range(category.n_levels - 1)))
    return Table(values, ColumnEncoding(tuple(columns)))


def _indicators(table: Table, category: Category, codes: Floats) -> Floats:
    """Turn a category's codes back into its columns."""
    own = table.values[:, list(category.columns)]
    on = codes[:, None] == np.arange(1, own.shape[1] + 1)
    return np.asarray(np.where(on, own.max(axis=0), own.min(axis=0)))


def _margin_of_levels(
    table: Table, category: Category, summary: TargetSummary, margins: list[Margin]
) -> Margin:
    """Join the indicators' margins. If they do not add up, the published ones are kept."""
    codes, values = category.codes(table), table.values.copy()
    on = [margins[j][1] @ (codes == code) for code, j in enumerate(category.columns, 1)]
    shares = (np.r_[1 - sum(on), on].clip(_TINY))[codes] / np.bincount(codes)[codes]
    shares /= shares.sum()
    values[:, list(category.columns)] = _indicators(table, category, codes.astype(float))
    figures = _by_column(summary, Table(values, table.encoding))
    if own := [moment for j in category.columns for moment in figures.get(j, ())]:
        shares = balance(own, shares)[2]
    return codes.astype(float), shares, False


def _can_move(x: Floats) -> bool:
    """Whether a number has many values, and no heap at a floor or a ceiling, such as zero."""
    counts = np.unique(x, return_counts=True)[1]
    heap = counts[[0, -1]].max() >= max(_HEAP * len(x), _ROWS_OF_A_HEAP)
    return len(counts) > FEW_VALUES and not heap


def _by_column(summary: TargetSummary, table: Table) -> dict[int, list[Moment]]:
    figures: dict[int, list[Moment]] = {}
    for moment in summary.moments(table):
        figures.setdefault(table.encoding.names.index(moment.column), []).append(moment)
    return figures


def _to_figures(x: Floats, share: Floats, moments: list[Moment]) -> Floats:
    """Move the values to the published mean and SD or, with no mean, to the median."""
    goals = {moment.statistic: moment.target for moment in moments}
    if "mean" in goals:
        return _moved(x, share, goals["mean"], goals.get("variance"))
    own, median = weighted_median(x, share), moments[0].median
    shifted = (x - own) + median
    return np.asarray(
        x / own * median if shifted.min() <= 0 <= x.min() and min(own, median) > 0 else shifted
    )


def _moved(x: Floats, share: Floats, mean: float, variance: float | None) -> Floats:
    """Shift and stretch. Where that would make an amount negative, take a power and scale it."""
    own = share @ (x - share @ x) ** 2
    linear = mean + (x - share @ x) * np.sqrt((variance or own) / own)
    if x.min() < 0 or linear.min() > 0 or mean <= 0:
        return np.asarray(linear)

    def power(exponent: float) -> Floats:
        raised = (x / x.max()) ** exponent
        return np.asarray(raised * mean / (share @ raised))

    def excess(exponent: float) -> float:
        return float(share @ (power(exponent) - mean) ** 2 - (variance or 0))

    solvable = variance is not None and excess(_POWERS[0]) < 0 < excess(_POWERS[1])
    return power(brentq(excess, *_POWERS) if solvable else 1)


def _regression_weights(X: Floats, share: Floats, goal: Floats) -> Floats:
    """Give the weights whose mean of any column is its regression on ``X``, read at ``goal``."""
    centred = X - share @ X
    scale = np.where(np.ptp(X, axis=0) > 0, centred.std(axis=0), np.inf)
    centred, shift = centred / scale, (goal - share @ X) / scale
    slopes = np.linalg.lstsq(centred.T @ (centred * share[:, None]), shift, rcond=1e-9)[0]
    return np.asarray(share * (1 + centred @ slopes))


def _in_order(table: Table, share: Floats) -> Floats:
    """Put each category's levels in the order that best follows the other covariates."""
    values, sources = table.values.copy(), np.array(table.encoding.sources(every_level=True))
    for j, column in enumerate(table.encoding.columns):
        if len(column.levels or ()) > 2 and len(table.encoding.columns) > 1:
            matrix = table.matrix(every_level=True)
            own, others = matrix[:, sources == j] * share[:, None], matrix[:, sources != j]
            others = (others - share @ others) / np.maximum(others.std(axis=0), 1e-12)
            root = np.sqrt(own.sum(axis=0)).clip(1e-12)
            scores = np.linalg.svd(own.T @ others / root[:, None], full_matrices=False)[0][:, 0]
            scores = (scores / root)[values[:, j].astype(np.intp)]
            values[:, j] = scores * np.sign(scores[0] or 1) + 1e-9 * values[:, j]
    return values


def _latent_correlations(values: Floats, share: Floats) -> Floats:
    """Correlate the normal scores, and undo to first order what ties take from that."""
    scores = np.empty_like(values)
    for own, x in zip(scores.T, values.T, strict=True):
        level = np.unique(x, return_inverse=True)[1]
        shares = np.bincount(level, share)
        density = np.exp(-(ndtri(np.r_[0, np.cumsum(shares)[:-1].clip(max=1), 1]) ** 2) / 2)
        own[:] = (-np.diff(density) / np.sqrt(2 * np.pi) / shares)[level]
    covariance = scores.T @ (scores * share[:, None])
    kept = covariance.diagonal().clip(1e-12)
    latent = (covariance / np.outer(kept, kept)).clip(-_LARGEST_CORRELATION, _LARGEST_CORRELATION)
    np.fill_diagonal(latent, 1)
    return np.asarray(latent)


def _quantiles(x: Floats, shares: Floats, size: int, smooth: bool) -> Floats:
    """Cut values, in order, into equally likely cells, and give each one's mean or middle."""
    shares = shares / shares.sum()
    ends, cuts = np.r_[0, np.cumsum(shares)], np.linspace(0, 1, size + 1)
    if not smooth:
        return x[np.searchsorted(ends, (cuts[1:] + cuts[:-1]) / 2) - 1]
    means = x[0] + size * np.diff(np.interp(cuts, ends, np.r_[0, np.cumsum(shares * (x - x[0]))]))
    return np.asarray(means.clip(x[0], x[-1]))
