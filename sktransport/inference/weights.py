"""Bound and normalise the weights."""

from dataclasses import replace

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.inference.rules import Rows, Values

# An automatic bound is one of these times √n log n, times the arm's mean weight.
_LOOSE, _TIGHT = 1 / 5, 1 / 25
# It is at least this many times the arm's mean weight, and the population's median weight.
_TIMES_THE_MEAN, _TIMES_THE_MEDIAN = 3, 2
# The tight bound gives way as the weights' correction goes from one z-score to the other.
_DOUBT = (1.25, 2.25)
_FEWEST_ROWS = 5
_ROWS_FOR_A_MEDIAN = 20_000


def loose_bounds(values: Values, rows: Ints) -> Floats:
    """Give bounds that only stop a few rows from deciding the answer."""
    return _growing_bounds(values, rows, _LOOSE)


def tight_bounds(values: Values, rows: Ints) -> Floats:
    """Give the bounds that suit a doubly robust rule whose outcome model is right."""
    return _growing_bounds(values, rows, _TIGHT)


def adaptive_bounds(values: Values, rows: Ints, clusters: Ints | None) -> Floats:
    """Give tight bounds, or looser ones for an arm whose outcome model needs its weights.

    Under a doubly robust rule, a bound hands the rows that it cuts to the outcome model. That
    lowers the variance, and adds bias only if the model is wrong in the direction of the weights.
    In that case weighting moves the mean of its residuals.
    """
    tight, weights = tight_bounds(values, rows), values.weights
    if not (weights > tight).any():
        return tight
    plain = values.study.share[:, None] * values.seen
    weighted = plain * np.minimum(weights, tight)
    plain, weighted = plain / plain.sum(axis=0), weighted / weighted.sum(axis=0)
    residuals = values.residuals
    moves = (weighted - plain) * (residuals - (plain * residuals).sum(axis=0))
    if clusters is not None:
        moves = np.column_stack([np.bincount(clusters, column) for column in moves.T])
    error = np.linalg.norm(moves, axis=0)
    z = np.abs(moves.sum(axis=0)) / np.where(error > 0, error, np.inf)
    return np.asarray(tight + (loose_bounds(values, rows) - tight) * np.interp(z, _DOUBT, (0, 1)))


def settle_weights(values: Values, bounds: Floats) -> Values:
    """Apply the bounds and then, if asked, make each arm's weights average one over the study."""
    bounded = np.minimum(values.study.weights, bounds)
    scale = values.study.mean(bounded * values.seen) if values.normalized else 1.0
    study = replace(values.study, weights=bounded / scale)
    if values.population is values.study:
        return replace(values, study=study, population=study)
    weights = np.minimum(values.population.weights, bounds)
    weights /= scale
    return replace(values, study=study, population=replace(values.population, weights=weights))


def _growing_bounds(values: Values, rows: Ints, scale: float) -> Floats:
    # Growth keeps double robustness. Being relative to the arm's mean weight, the bound does not
    # cut a rare arm for being rare.
    multiple = np.maximum(scale * np.sqrt(rows) * np.log(rows), _TIMES_THE_MEAN)
    mean = 1 / (values.study.share @ values.seen)
    bounds = multiple * mean
    if (_TIMES_THE_MEDIAN * values.population.weights.max(axis=0) <= bounds).all():
        return np.asarray(bounds)
    # Nor is a weight extreme if it is usual in the population, as in a small corner of the study.
    # But a few rows must remain to share it, whatever a classifier says.
    usual = np.minimum(
        _TIMES_THE_MEDIAN * _median_weight(values.population), rows / _FEWEST_ROWS * mean
    )
    return np.asarray(np.maximum(bounds, usual))


def _median_weight(population: Rows) -> Floats:
    rows = np.flatnonzero(population.share)
    if len(rows) > _ROWS_FOR_A_MEDIAN:
        rows = np.random.default_rng(0).choice(rows, _ROWS_FOR_A_MEDIAN, replace=False)
    medians = []
    for weights in population.weights[rows].T:
        order = np.argsort(weights)
        cumulative = np.cumsum(population.share[rows][order])
        # Just short of a half, so that rounding cannot choose between two middle rows.
        medians.append(weights[order[np.searchsorted(cumulative, cumulative[-1] * (0.5 - 1e-9))]])
    return np.array(medians)
