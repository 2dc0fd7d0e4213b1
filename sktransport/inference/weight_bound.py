"""Bound and normalise the weights: "The weight bound" in ``docs/methods.md``."""

from dataclasses import replace
from typing import Literal, NamedTuple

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

MaxWeight = float | Literal["auto"] | None


class Bounds(NamedTuple):
    """Each column's bound, and the one up to which the variance expects weights that it lacks."""

    used: Floats
    expected: Floats

    def repeated(self, times: int) -> "Bounds":
        """Give those of so many outcomes under the same weights."""
        return Bounds(np.tile(self.used, times), np.tile(self.expected, times))


def choose_bounds(
    term: Term, study: Study, rule: Rule, max_weight: MaxWeight, guarded: bool
) -> Bounds:
    """Follow ``max_weight``; only the guards need the automatic bound beside another."""
    is_number = rule.uses_weights and max_weight not in ("auto", None)
    given = np.full(len(term.columns), max_weight if is_number else np.inf, dtype=float)
    if not (rule.uses_weights and (guarded or max_weight == "auto")):
        return Bounds(given, given)
    automatic = _automatic_bounds(term, study, rule)
    return Bounds(automatic if max_weight == "auto" else given, np.minimum(given, automatic))


def censoring_bounds(study: Study, max_weight: MaxWeight) -> Floats:
    """Give how many times its arm's weight for censoring a row's may be; at most the arm's rows."""
    rows = study.count_distinct(study.seen).astype(float)
    if max_weight == "auto":
        return np.asarray(np.maximum(_LOOSE * np.sqrt(rows) * np.log(rows), _TIMES_THE_MEAN))
    return rows if max_weight is None else np.minimum(rows, max_weight)


def _automatic_bounds(term: Term, study: Study, rule: Rule) -> Floats:
    """Give bounds that grow with the sample, for double robustness.

    Being relative, they cut neither a rare arm nor a small corner of the study for being so.
    """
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
