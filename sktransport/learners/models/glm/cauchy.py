"""The approximate EM algorithm of Gelman, Jakulin, Pittau and Su (2008) for Cauchy priors."""

import numpy as np

from sktransport._typing import Floats
from sktransport.learners.models._numerics.likelihood import Likelihood, Normal
from sktransport.learners.models._numerics.linalg import (
    TINY,
    apply,
    diagonal,
    diagonal_matrices,
    inner,
)
from sktransport.learners.models._numerics.scaling import Scaling
from sktransport.learners.models._numerics.solver import CLOSE, maximise

SLOPE_SCALE, INTERCEPT_SCALE = 2.5, 10.0  # the paper's
MAX_STEPS, CONVERGED = 200, 1e-15  # EM is slow, so only a change at rounding level is the end
LEAST_UNEXPLAINED = 1e-3  # keeps an exact fit's dispersion, and so its priors, from vanishing
LEAST_SPREAD = 1e-5  # keeps the prior of a term that is all but constant finite


def fit_under_cauchy_priors(likelihood: Likelihood, scaling: Scaling) -> Floats:
    """Alternate a step under normal priors with an update of those priors' variances."""
    means, spreads = _describe_terms(likelihood)
    coef = np.zeros_like(means)
    problem = likelihood.quadratic(coef)
    scales = np.column_stack([np.full(len(coef), INTERCEPT_SCALE), SLOPE_SCALE / spreads[:, 1:]])
    dispersion = np.ones(len(coef))
    if problem.total is not None:
        dispersion = problem.total / np.maximum(likelihood.size - 1, likelihood.size / 2) + TINY
        scales *= 2 * np.sqrt(dispersion)[:, None]
    # As in arm, the intercept's prior is on the prediction at the means, but its variance is
    # updated from the intercept at the columns' own zeros.
    at_zero = np.concatenate([[1], -scaling.centre * scaling.multiplier])
    at_means = means[:, :, None] * means[:, None] * (not isinstance(likelihood, Normal))
    variances, moving = scales**2, np.ones(len(coef), dtype=bool)
    for _ in range(MAX_STEPS):
        precisions = dispersion[:, None] / variances
        prior = diagonal_matrices(precisions)
        prior[:, 0, 0] = 0
        prior += at_means * precisions[:, :1, None]
        inverse = np.asarray(np.linalg.inv(problem.gram + prior), dtype=float)
        change = apply(inverse, problem.moment) - coef
        far = inner(change, apply(problem.gram, change)) > 1
        if problem.total is None and far.any():  # a whole Newton step can overshoot
            mode = maximise(likelihood.take(far), prior[far], coef[far], problem.gram[far], CLOSE)
            change[far] = mode - coef[far]
        coef[moving] += change[moving]
        moving &= inner(change, apply(problem.gram + prior, change)) > CONVERGED * dispersion
        if not moving.any():
            break
        squares = coef**2 + diagonal(inverse) * dispersion[:, None]
        squares[:, 0] = (coef @ at_zero) ** 2 + inverse @ at_zero @ at_zero * dispersion
        variances = (squares + scales**2) / 2
        if problem.total is None:
            problem = likelihood.quadratic(coef)
        else:
            unexplained = problem.total - inner(
                coef, 2 * problem.moment - apply(problem.gram, coef)
            )
            uncertainty = (inverse * problem.gram).sum(axis=(1, 2)) * dispersion
            dispersion = np.maximum(
                unexplained + uncertainty, LEAST_UNEXPLAINED * problem.total + TINY
            )
            dispersion /= np.maximum(likelihood.size, uncertainty / dispersion)
    return likelihood.restore(coef)


def _describe_terms(likelihood: Likelihood) -> tuple[Floats, Floats]:
    """Give each term's mean in each subset, and its range if two-valued or else twice its SD."""
    means, spreads = np.empty((2, len(likelihood.weights), len(likelihood.design)))
    for fit, (weight, size) in enumerate(zip(likelihood.weights, likelihood.size, strict=True)):
        terms, weight = likelihood.design[:, weight > 0], weight[weight > 0]
        low, high = terms.min(axis=1), terms.max(axis=1)
        two_valued = ((terms == low[:, None]) | (terms == high[:, None])).all(axis=1)
        means[fit] = terms @ weight / size
        variance = (terms - means[fit, :, None]) ** 2 @ weight / max(size - 1, size / 2)
        spread = np.where(two_valued, high - low, 2 * np.sqrt(variance))
        spreads[fit] = np.where(high > low, np.maximum(spread, LEAST_SPREAD), 1)
    return means, spreads
