"""Additive penalised splines, with each term's smoothness chosen by REML.

On nested folds they are 21 times as fast as pygam, which does not choose the smoothness.
"""

from dataclasses import dataclass, replace

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.learners.models._base import (
    BaseClassifier,
    BaseLearner,
    BaseRegressor,
    Batch,
    Function,
)
from sktransport.learners.models._numerics.likelihood import Likelihood, Normal, likelihood_of
from sktransport.learners.models._numerics.linalg import (
    TINY,
    check_design_size,
    combine,
    inner,
    row_chunks,
    working_entries,
)
from sktransport.learners.models._numerics.scaling import Scaling, many_valued
from sktransport.learners.models._numerics.solver import fit_by_reml
from sktransport.learners.models.ridge import RidgeTerms
from sktransport.learners.models.splines.curves import Curves, learn_curves

CURVE_ENTRIES = 100_000_000
"""Very long data get fewer curves a column, to keep the design near this size."""
CURVES_SCALE, CURVES_POWER, CURVES_RANGE = 1.5, 0.22, (3, 16)  # a basis need grow only as n^(2/9)
TERMS_A_ROOT_ROW, TERMS_RANGE = 4, (50, 800)  # all of a fit's curves, which set the cost of a solve
ALWAYS_CURVED, LEAST_EVIDENCE = 8, 5.0  # further curves need what one in 13 has by chance
SCREEN_WEIGHTS = np.array([1, 0.6, 0.4])  # of the smoothest curves: a true bend loads on the first


@dataclass(frozen=True)
class _Additive:
    line: Function
    scaling: Scaling
    curves: list[Curves]

    def __call__(self, X: Floats) -> Floats:
        scores = self.line(X)
        for curve, values in zip(self.curves, self.scaling(X), strict=True):
            scores += curve(values)
        return scores


@dataclass(frozen=True)
class _Basis:
    lines: RidgeTerms
    scaling: Scaling
    """Of the columns that have curves."""
    curves: list[Curves]
    design: Floats
    """The linear terms, then each column's curves."""
    groups: Ints
    """0 for the intercept, 1 for the linear terms, then one label for each column's curves."""
    n_curved: int
    """How many columns one fit may bend."""

    @property
    def entries_per_fit(self) -> int:
        if not self.screened:
            return working_entries(self.design)
        n_terms = len(self.lines.design) + self.n_curved * int(np.bincount(self.groups)[2:].max())
        return n_terms * (len(self.design.T) + 2 * n_terms)

    @property
    def screened(self) -> bool:
        return len(self.curves) > min(self.n_curved, ALWAYS_CURVED)


class _Splines(BaseLearner):
    _screens = True

    def _learn_basis(self, X: Floats, weight: Floats) -> _Basis:
        lines = RidgeTerms.learn(X, weight)
        size = weight.sum()
        wanted = CURVES_SCALE * size**CURVES_POWER + 0.5
        n_curves = int(np.clip(min(wanted, CURVE_ENTRIES / X.size), *CURVES_RANGE))
        tried = many_valued(lines.columns)
        learnt = [learn_curves(lines.columns[column], weight, n_curves) for column in tried]
        curved = tried.compress([curves is not None for curves in learnt])
        curves = [curves for curves in learnt if curves is not None]
        widths = [1, len(lines.design) - 1, *(c.pieces.shape[1] for c in curves)]
        groups = np.repeat(np.arange(len(widths)), widths)
        check_design_size(len(groups), len(X))
        design = np.empty((len(groups), len(X)))
        design[groups < 2] = lines.design
        for group, (column, curve) in enumerate(zip(curved, curves, strict=True), start=2):
            design[groups == group] = curve(lines.columns[column])
        n_curved = int(np.clip(TERMS_A_ROOT_ROW * np.sqrt(size), *TERMS_RANGE)) // n_curves
        return _Basis(lines, lines.scaling.take(curved), curves, design, groups, n_curved)

    def _fit_batch(self, basis: _Basis, targets: Floats, weights: Floats) -> Batch:
        likelihood = likelihood_of(basis.design, targets, weights, self._binary)
        coef = np.zeros((len(weights), len(basis.design)))
        if basis.screened or not isinstance(likelihood, Normal):
            coef[:, : len(basis.lines.design)] = basis.lines.fit(targets, weights, self._binary)
        if basis.screened:
            coef = _fit_kept(likelihood, basis, _screen(likelihood, basis, coef), coef)
        else:
            coef = fit_by_reml(likelihood, basis.groups, coef)
        return Batch(_functions(basis, coef), combine(coef, basis.design)[:, None])


def _screen(likelihood: Likelihood, basis: _Basis, coef: Floats) -> Bools:
    """Mark each fit's terms: the lines, and the curves that best match the lines' residuals."""
    residuals, weights = likelihood.residuals(combine(coef, basis.design))
    rank = np.arange(len(basis.groups)) - np.searchsorted(basis.groups, basis.groups)
    tried = (basis.groups >= 2) & (rank < len(SCREEN_WEIGHTS))
    sums, variances = np.zeros((2, len(coef), np.count_nonzero(tried)))
    for rows in row_chunks(*basis.design.T.shape):
        smoothest = basis.design[tried, rows].T
        sums += residuals[:, rows] @ smoothest
        variances += weights[:, rows] @ smoothest**2
    noise = inner(residuals, residuals / (weights + TINY)) / likelihood.size
    scores = sums**2 / (variances * noise[:, None] + TINY) * SCREEN_WEIGHTS[rank[tried]]
    evidence = np.add.reduceat(scores, np.flatnonzero(rank[tried] == 0), axis=1)
    places = np.argsort(np.argsort(-evidence, axis=1, kind="stable"), axis=1)
    bent = (places < basis.n_curved) & ((places < ALWAYS_CURVED) | (evidence > LEAST_EVIDENCE))
    return np.hstack([np.ones((len(coef), 2), dtype=bool), bent])[:, basis.groups]


def _fit_kept(likelihood: Likelihood, basis: _Basis, kept: Bools, start: Floats) -> Floats:
    """Fit each model on its own terms, padded with zeros to one length."""
    terms = np.argsort(~kept, axis=1, kind="stable")[:, : kept.sum(axis=1).max()]
    places = np.arange(len(kept))[:, None], terms
    design, real = basis.design[terms], kept[places]
    design[~real] = 0
    groups, coef = np.where(real, basis.groups[terms], 1), np.zeros_like(start)
    coef[places] = fit_by_reml(replace(likelihood, design=design), groups, start[places]) * real
    return coef


def _functions(basis: _Basis, coef: Floats) -> list[Function]:
    lines = basis.lines.functions(coef[:, basis.groups < 2])
    blocks = [coef[:, basis.groups == 2 + column] for column in range(len(basis.curves))]
    fitted = [curves.combine(block) for curves, block in zip(basis.curves, blocks, strict=True)]
    bent = np.array([block.any(axis=1) for block in blocks]).reshape(-1, len(coef)).T
    functions: list[Function] = []
    for fit, line in enumerate(lines):
        columns = np.flatnonzero(bent[fit])
        curves = [Curves(fitted[j].knots, fitted[j].pieces[:, fit : fit + 1]) for j in columns]
        functions.append(_Additive(line, basis.scaling.take(columns), curves))
    return functions


class SplineRegressor(_Splines, BaseRegressor):
    """An additive model of penalised cubic splines, smoothed automatically.

    Each column has a slope and, unless it has just two values, a curve that continues in a
    straight line beyond the data. Restricted maximum likelihood (REML) chooses each curve's
    smoothness, and one ridge penalty for the standardised slopes, which matters only where rows
    are few. Beyond the eight columns with the most evidence of curvature, a column gets a
    curve only if its evidence is clear, up to about 4 √n terms in all.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.linspace(-2, 2, 200)
    >>> SplineRegressor().fit(x[:, None], x**2).predict([[1.0]]).round(1)
    array([1.])
    """


class SplineClassifier(_Splines, BaseClassifier):
    """An additive logistic model of penalised cubic splines, smoothed automatically.

    The terms and their smoothing are those of `SplineRegressor`, on the log odds. With more than
    two classes, each is fitted against the rest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """
