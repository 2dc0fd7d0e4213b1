"""Bound and normalise the weights."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.inference.rules import Rows, Values

MaxWeight = float | Literal["auto"] | None

_BOUND_SCALE = 1 / 5
_TIMES_THE_MEDIAN = 3
_ROWS_FOR_A_MEDIAN = 20_000


def weight_bounds(values: Values, units: Ints, max_weight: MaxWeight) -> Floats:
    """Give each arm's bound; ``units`` counts the independent units that show its outcome."""
    if max_weight != "auto":
        return np.full(len(units), np.inf if max_weight is None else max_weight)
    # It grows with the sample, which keeps double robustness, and is relative to the arm's mean
    # weight, so that a rare arm is not bounded for being rare.
    growing = _BOUND_SCALE * np.sqrt(units) * np.log(units) / (values.study.share @ values.seen)
    # Nor is a weight extreme if it is usual in the population, as in a small corner of the study.
    return np.maximum(growing, _TIMES_THE_MEDIAN * _median_weight(values.population))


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


def effective_size(weights: Floats) -> Floats:
    """Give Kish's effective sample size of each column of weights."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))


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
