"""The rules for each column's mean, and the rows' contributions to its error.

``docs/methods.md`` has the formulas, under "Rules" and "Variance".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.terms import Term

Refit = Callable[[Floats], Floats] | None
"""Gives the outcome model's predictions under these weights; None if it was fitted under them."""

# How far inside the outcome's range a prediction is kept, so that its logit is finite.
_MARGIN = 1e-6
_ROUNDING, _TINY = 1e-12, 1e-300
_SETTLED, _MAX_STEPS = 1e-12, 200


@dataclass(frozen=True)
class Rule:
    """Turns a term into means. On its own, it is the form that all the rules share."""

    uses_weights: ClassVar[bool] = True
    uses_predictions: ClassVar[bool] = True
    doubly_robust: ClassVar[bool] = False
    """Whether the contributions below are its influence values. If not, it is bootstrapped."""

    def update(self, term: Term, refit: Refit) -> Term:
        """Improve the predictions, once the weights are settled."""
        return term

    def means(self, term: Term) -> Floats:
        """Give the population mean of the predictions, plus the weighted mean of the residuals."""
        return _mean_prediction(term) + term.study.mean(term.weights * term.residuals)

    def contributions(self, term: Term) -> tuple[Floats, Floats]:
        """Give each study row's and each population row's contribution to the error."""
        weighted = term.weights * term.residuals
        centred = weighted - term.study.mean(weighted) * (term.weights if term.normalized else 1)
        of_population = term.population.predictions - _mean_prediction(term)
        of_population *= term.population.share[:, None]
        return term.study.share[:, None] * centred, of_population


class Weighting(Rule):
    """There are no predictions, so the residuals are the outcomes."""

    uses_predictions = False


class OneStep(Rule):
    """The form as it stands."""

    doubly_robust = True


class Imputation(Rule):
    """The predictions alone."""

    uses_weights = False

    def means(self, term: Term) -> Floats:
        """Average the predictions over the population."""
        return _mean_prediction(term)


class WeightedRegression(Imputation):
    """Imputation, with the outcome model fitted under the weights."""

    uses_weights = True

    def update(self, term: Term, refit: Refit) -> Term:
        """Refit the outcome model."""
        if refit is None:
            return term
        predictions = refit(term.weights.sum(axis=1) * term.study.share)
        return term.with_predictions(predictions, predictions)


@dataclass(frozen=True)
class Targeted(Imputation):
    """Imputation, with predictions that leave the weighted residuals nothing to correct."""

    fluctuation: str = "weighted"
    uses_weights: ClassVar[bool] = True
    doubly_robust: ClassVar[bool] = True

    def update(self, term: Term, refit: Refit) -> Term:
        """Shift the predictions on the logit scale: all alike, or in proportion to the weight."""
        outcome = term.study.predictions + term.residuals
        shown = (0, 1) if term.binary else term.limits or outcome[term.seen]
        low, high = np.min(shown), np.max(shown)
        span, samples = (high - low) or 1.0, (term.study, term.population)
        odds = [1 / ((s.predictions - low) / span).clip(_MARGIN, 1 - _MARGIN) - 1 for s in samples]
        slopes = [np.ones(1)] * 2
        if self.fluctuation == "covariate":
            slopes = [
                np.maximum(s.weights / term.weights.max(axis=0, initial=1), _ROUNDING)
                for s in samples
            ]
        weights = term.weights * term.study.share[:, None]
        weights /= np.maximum(weights.sum(axis=0), _TINY)
        goal = np.vecdot(weights.T, outcome.T - low) / span
        shift = _solve_for_shift(goal, odds[0], slopes[0], weights)
        shifted = (_shifted(part, shift * slope) for part, slope in zip(odds, slopes, strict=True))
        return term.with_predictions(*(low + span * part for part in shifted))


def _mean_prediction(term: Term) -> Floats:
    return term.population.mean(term.population.predictions)


def _shifted(odds_against: Floats, shift: Floats) -> Floats:
    """Give expit(logit m + shift), with no logarithm of each m."""
    with np.errstate(over="ignore"):
        return 1 / (1 + odds_against * np.exp(-shift))


def _solve_for_shift(goal: Floats, odds_against: Floats, slope: Floats, weights: Floats) -> Floats:
    """Bring each column's weighted mean to its goal, by Newton's method within a bracket."""
    # With no events, or nothing else, no finite shift is enough.
    ends = np.select(
        [(goal <= _ROUNDING) & weights.any(axis=0), goal >= 1 - _ROUNDING], [-np.inf, np.inf]
    )
    shift, (lower, upper) = np.zeros(len(goal)), np.full((2, len(goal)), [[-np.inf], [np.inf]])
    for _ in range(_MAX_STEPS):
        means = _shifted(odds_against, shift * slope)
        score = np.where(ends, 0, goal - np.vecdot(weights.T, means.T))
        if (settled := np.abs(score) <= _SETTLED * np.abs(goal)).all():
            break
        lower, upper = np.where(score > 0, shift, lower), np.where(score < 0, shift, upper)
        rate, reach = np.vecdot(weights.T, (means * (1 - means) * slope).T), 2 + np.abs(shift)
        step = np.where(settled, 0, score / np.maximum(rate, np.abs(score) / reach + _TINY))
        outside = ~settled & ((shift + step <= lower) | (shift + step >= upper))
        shift += step
        shift[outside] = (lower[outside] + upper[outside]) / 2
    return np.asarray(shift + ends)
