"""The rules for each arm's mean, and their influence values. ``docs/methods.md`` has the formulas.

Arrays have a row for each person and a column for each arm.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from sktransport._typing import Bools, Floats

# How far inside the outcome's range a prediction is kept, so that its logit is finite.
_MARGIN = 1e-6


@dataclass(frozen=True, eq=False)
class Rows:
    """The nuisance values on a set of rows."""

    share: Floats
    """Survey weights that add to one."""
    predictions: Floats
    weights: Floats
    """The weight that the row would have if it showed the arm's outcome."""
    averaged: Floats | float = 1.0
    """Zero for a column whose predictions only correct another's, and are not averaged."""

    def mean(self, values: Floats) -> Floats:
        """Average over the rows."""
        return np.asarray(self.share @ values)


@dataclass(frozen=True, eq=False)
class Values:
    """Everything that a rule reads."""

    study: Rows
    population: Rows
    outcome: Floats
    seen: Bools
    """Whether the row is in the arm and has an outcome; elsewhere ``outcome`` is zero."""
    normalized: bool

    @property
    def weights(self) -> Floats:
        """Each study row's weight for each arm."""
        return self.study.weights * self.seen

    @property
    def residuals(self) -> Floats:
        """The outcome minus each arm's prediction."""
        return self.outcome - self.study.predictions


def imputation(values: Values) -> Floats:
    """Average the predictions over the population."""
    return values.population.mean(values.population.predictions) * values.population.averaged


def weighting(values: Values) -> Floats:
    """Average the weighted outcomes over the study."""
    return values.study.mean(values.weights * values.outcome)


def one_step(values: Values) -> Floats:
    """Correct the imputation by the weighted residuals."""
    return imputation(values) + values.study.mean(values.weights * values.residuals)


def study_influence(values: Values) -> Floats:
    """Give each study row's contribution to the error of a doubly robust rule."""
    weights = values.weights
    weighted = weights * values.residuals
    correction = values.study.mean(weighted)
    centred = weighted - correction * (weights if values.normalized else 1)
    return values.study.share[:, None] * centred


def population_influence(population: Rows) -> Floats:
    """Give each population row's contribution."""
    centred = population.predictions - population.mean(population.predictions)
    centred *= population.share[:, None]
    centred *= population.averaged
    return centred


def target(values: Values, bounds: tuple[float, float], covariate: bool) -> Values:
    """Shift each arm's predictions on the logit scale until the weighted residuals average zero.

    Imputation with the shifted predictions is the targeted rule. With ``covariate`` the shift is
    proportional to the weight; otherwise it is the same for every row.
    """
    low, span = bounds[0], (bounds[1] - bounds[0]) or 1.0
    parts = (
        [values.study] if values.population is values.study else [values.study, values.population]
    )
    logits = [logit(np.clip((p.predictions - low) / span, _MARGIN, 1 - _MARGIN)) for p in parts]
    for arm, seen in enumerate(values.seen.T):
        weights = values.study.weights[seen, arm]
        slopes = [p.weights[:, arm] / weights.max() if covariate else np.ones(1) for p in parts]
        shift = _fluctuation(
            (values.outcome[seen, 0] - low) / span,
            logits[0][seen, arm],
            slopes[0][seen] if covariate else slopes[0],
            weights * values.study.share[seen],
        )
        for part, slope in zip(logits, slopes, strict=True):
            part[:, arm] += shift * slope
    parts = [
        replace(p, predictions=low + span * expit(z)) for p, z in zip(parts, logits, strict=True)
    ]
    return replace(values, study=parts[0], population=parts[-1])


def _fluctuation(outcome: Floats, offset: Floats, slope: Floats, weights: Floats) -> float:
    counted = outcome[weights > 0]
    if counted.max() <= 0 or counted.min() >= 1:  # no events, or nothing else
        return -np.inf if counted.max() <= 0 else np.inf

    def score(shift: float) -> float:
        return float(weights @ (outcome - expit(offset + shift * slope)))

    reach = 1.0
    while score(reach) > 0 or score(-reach) < 0:
        reach *= 8
    return float(brentq(score, -reach, reach, xtol=1e-14, maxiter=500))
