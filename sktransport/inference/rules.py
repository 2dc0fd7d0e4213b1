"""The rules for each column's mean, and the rows' contributions to its error.

``docs/methods.md`` has the formulas, under "Rules" and "Variance".
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from sktransport._typing import Floats
from sktransport.inference.terms import Term

Refit = Callable[[Floats], Floats]
"""Gives the outcome model's predictions when it is fitted under these weights of the rows."""

# How far inside the outcome's range a prediction is kept, so that its logit is finite.
_MARGIN = 1e-6
_ROUNDING = 1e-12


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
        low, high = (0, 1) if term.binary else (outcome[term.seen].min(), outcome[term.seen].max())
        span, samples = (high - low) or 1.0, (term.study, term.population)
        logits = [logit(((s.predictions - low) / span).clip(_MARGIN, 1 - _MARGIN)) for s in samples]
        for j, seen in enumerate(term.seen.T):
            weights = term.study.weights[seen, j]
            slopes = [
                s.weights[:, j] / weights.max() if self.fluctuation == "covariate" else np.ones(1)
                for s in samples
            ]
            shift = _solve_for_shift(
                (outcome[seen, j] - low) / span,
                logits[0][seen, j],
                np.broadcast_to(slopes[0], len(seen))[seen],
                weights * term.study.share[seen],
            )
            for part, slope in zip(logits, slopes, strict=True):
                part[:, j] += shift * np.maximum(slope, _ROUNDING)
        return term.with_predictions(*(low + span * expit(part) for part in logits))


def _mean_prediction(term: Term) -> Floats:
    return term.population.mean(term.population.predictions)


def _solve_for_shift(outcome: Floats, offset: Floats, slope: Floats, weights: Floats) -> float:
    counted = outcome[weights > 0]
    if counted.max() <= _ROUNDING or counted.min() >= 1 - _ROUNDING:  # no events, or nothing else
        return -np.inf if counted.max() <= _ROUNDING else np.inf

    def score(shift: float) -> float:
        return float(weights @ (outcome - expit(offset + shift * slope)))

    reach = 1.0
    while score(reach) > 0 or score(-reach) < 0:
        reach *= 8
    return float(brentq(score, -reach, reach, xtol=1e-14, maxiter=500))
