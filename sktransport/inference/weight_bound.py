"""Bound and normalise the weights: "The weight bound" in ``docs/methods.md``."""

from dataclasses import replace
from typing import Literal

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.rules import Rule
from sktransport.inference.terms import SampleValues, Term
from sktransport.samples.sample import Study
from sktransport.samples.units import totals

# An automatic bound is one of these times √n log n, times the mean weight.
LOOSE, TIGHT = 1 / 5, 1 / 25
# It is at least this many times the mean weight, and the population's median weight.
_TIMES_THE_MEAN, _TIMES_THE_MEDIAN = 3, 2
# Whatever a classifier says, this many rows must remain to share the weight.
_FEWEST_ROWS = 5
# The tight bound gives way as the weights' correction goes from one z-score to the other.
_DOUBT = (1.25, 2.25)
_ROWS_FOR_A_MEDIAN = 20_000


def choose_bounds(
    term: Term, study: Study, rule: Rule, max_weight: float | Literal["auto"] | None
) -> Floats:
    """Give each column's bound.

    Under a doubly robust rule, a bound hands the rows that it cuts to the outcome model. That
    lowers the variance, and adds bias only if the model is wrong in the direction of the weights.
    In that case weighting moves the mean of its residuals, and the bound is loosened.
    """
    if max_weight != "auto":
        return np.full(len(term.columns), np.inf if max_weight is None else max_weight)
    if not rule.doubly_robust:
        return growing_bounds(term, study, LOOSE)
    tight = growing_bounds(term, study, TIGHT)
    if not (cut := (term.weights > tight).any(axis=0)).any():
        return tight
    plain = term.study.share[:, None] * term.seen
    weighted = plain * np.minimum(term.weights, tight)
    plain, weighted = plain / plain.sum(axis=0), weighted / weighted.sum(axis=0)
    moves = (weighted - plain) * (term.residuals - (plain * term.residuals).sum(axis=0))
    error = np.linalg.norm(totals(moves, study.units), axis=0)
    z = cut * np.abs(moves.sum(axis=0)) / np.where(error > 0, error, np.inf)
    loose = growing_bounds(term, study, LOOSE)
    return np.asarray(tight + (loose - tight) * np.interp(z, _DOUBT, (0, 1)))


def growing_bounds(term: Term, study: Study, scale: float) -> Floats:
    """Give bounds that grow with the sample, which keeps double robustness.

    Being relative, they cut neither a rare arm nor a small corner of the study for being so.
    """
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
