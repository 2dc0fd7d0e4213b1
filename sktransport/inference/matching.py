"""The error of an estimate in a published table's population: see the methods' section on it."""

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.terms import Term
from sktransport.samples.population import Match

_MAX_LEVERAGE = 0.9


def matched_contributions(term: Term, match: Match, known_weights: Floats) -> tuple[Floats, Floats]:
    """Count the estimation of the weights, and the table's own sampling error.

    The table fixes the part of the estimate that is linear in its figures. What the predictions
    hold besides comes from the study's rows, and errs as they do.
    """
    features, shares = match.features[0], (term.study.share * match.ratios[0])[:, None]
    inverse = _inverse(features, shares)
    of_residuals = inverse @ features.T @ known_weights
    leverage = term.weights * term.study.share[:, None]
    leverage += shares * np.vecdot(features @ inverse, features)[:, None]
    of_study = known_weights - shares * (features @ of_residuals)
    of_study /= 1 - np.minimum(leverage, _MAX_LEVERAGE)

    theirs = match.features[-1] - term.population.mean(match.features[-1])
    share = term.population.share[:, None]
    of_predictions = _inverse(theirs, share) @ (theirs * share).T @ term.population.predictions
    rest = term.study.predictions - features @ of_predictions
    of_study += shares * (rest - shares.T @ rest)
    return of_study, np.sqrt(share / match.n) * (theirs @ (of_residuals + of_predictions))


def _inverse(features: Floats, shares: Floats) -> Floats:
    return np.asarray(np.linalg.pinv(features.T @ (features * shares), rcond=1e-6, hermitian=True))
