"""Bound and normalise the weights: "The weight bound" in ``docs/methods.md``."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.rules import Rule
from sktransport.inference.terms import SampleValues, Term
from sktransport.samples.sample import Study

# An automatic bound is one of these times √n log n, times the mean weight.
_LOOSE, _TIGHT = 1 / 5, 1 / 15
# It is at least this many times the mean weight, and the population's median weight.
_TIMES_THE_MEAN, _TIMES_THE_MEDIAN = 3, 2
# Whatever a classifier says, this many rows must remain to share the weight.
_FEWEST_ROWS = 5
_ROWS_FOR_A_MEDIAN = 20_000


def choose_bounds(
    term: Term, study: Study, rule: Rule, max_weight: float | Literal["auto"] | None
) -> Floats:
    """Give each column's bound; an automatic one grows with the sample, for double robustness.

    Being relative, it cuts neither a rare arm nor a small corner of the study for being so.
    """
    if max_weight != "auto":
        return np.full(len(term.columns), np.inf if max_weight is None else max_weight)
    scale = _TIGHT if rule.doubly_robust else _LOOSE
    rows, mean = study.count_distinct(term.seen), 1 / term.study.mean(term.seen)
    bounds = np.maximum(scale * np.sqrt(rows) * np.log(rows), _TIMES_THE_MEAN) * mean
    if (_TIMES_THE_MEDIAN * term.population.weights.max(axis=0) <= bounds).all():
        return np.asarray(bounds)
    usual = _TIMES_THE_MEDIAN * _median_weight(term.population)
    return np.asarray(np.maximum(bounds, np.minimum(usual, rows / _FEWEST_ROWS * mean)))


def bound_weights(term: Term, bounds: Floats, normalize: bool) -> Term:
    """Apply the bounds and then, if asked, make each column's weights average one in the study."""
    of_study, of_population = (np.minimum(s.weights, bounds) for s in (term.study, term.population))
    if normalize:
        scale = term.study.mean(of_study * term.seen)
        of_study /= scale
        of_population /= scale
    return replace(term.with_weights(of_study, of_population), normalized=normalize)


def _median_weight(population: SampleValues) -> Floats:
    rows = np.flatnonzero(population.share)
    if len(rows) > _ROWS_FOR_A_MEDIAN:
        rows = np.random.default_rng(0).choice(rows, _ROWS_FOR_A_MEDIAN, replace=False)
    # Just short of a half, so that rounding cannot choose between two middle rows.
    shares, half = population.share[rows], 0.5 - 1e-9
    return np.quantile(population.weights[rows], half, 0, weights=shares, method="inverted_cdf")
