"""The scale of omitted-variable bias: the root of σ² ν² in ``docs/methods.md``."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.analysis import Analysis
from sktransport.inference.terms import sum_by_arm
from sktransport.inference.variance import independent_samples


@dataclass(frozen=True)
class BiasScale:
    """The bias bound of a contrast per unit of strength, and how it varies with the estimate."""

    value: float
    variance: float = 0.0
    covariance: float = 0.0

    @classmethod
    def of(cls, analysis: Analysis, contrast: Floats) -> Self:
        """Estimate it from a doubly robust analysis's own residuals and weights."""
        study, solution, n_arms = analysis.study, analysis.solution, len(contrast)
        # Over several periods, the bias is at most the sum of the bounds on each one's.
        starts = range(0, len(analysis.columns) - n_arms + 1, n_arms)
        scales = [_of_term(analysis, slice(start, start + n_arms), contrast) for start in starts]
        value, of_study, of_population = (sum(part) for part in zip(*scales, strict=True))
        if not value:
            return cls(0.0)
        gradient = contrast @ sum_by_arm(analysis.columns, study.arms)
        samples = independent_samples(
            analysis,
            np.column_stack([solution.of_study @ gradient, of_study]),
            np.column_stack([solution.of_population @ gradient, of_population]),
        )
        sums = np.vstack([sample.totals() for sample in samples.values()])
        covariance, variance = sums[:, 1] @ sums
        return cls(float(value), float(variance), float(covariance))


def _of_term(analysis: Analysis, arms: slice, contrast: Floats) -> tuple[float, Floats, Floats]:
    """Give one term's scale, and by the delta method the rows' contributions to it."""
    study, solution = analysis.study, analysis.solution
    share, of_all = study.survey / study.survey.sum(), analysis.population_shares
    squared_residuals = (solution.residuals[:, arms] ** 2 * analysis.seen[:, arms]).sum(axis=1)
    squared_weights = solution.weights[:, arms] ** 2
    weights = solution.population_weights[:, arms]
    # Twice the population's mean weight less the plain second moment: errors in the weights then
    # matter only in second order. Where that is not positive, the plain moment is left.
    plain, mean_weight = share @ squared_weights, of_all @ weights
    debiased = 2 * mean_weight > plain
    sigma2 = share @ squared_residuals
    nu2 = contrast**2 @ np.where(debiased, 2 * mean_weight - plain, plain)
    value = math.sqrt(sigma2 * nu2)

    of_study = nu2 * (squared_residuals - sigma2)
    of_study += sigma2 * (squared_weights - plain) @ (np.where(debiased, -1, 1) * contrast**2)
    of_population = sigma2 * (weights - mean_weight) @ (2 * debiased * contrast**2)
    slope = 1 / (2 * value) if value else 0
    return value, slope * share * of_study, slope * of_all * of_population
