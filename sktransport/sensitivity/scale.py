"""The scale of omitted-variable bias: the root of σ² ν² in ``docs/methods.md``."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.analysis import Analysis
from sktransport.inference.terms import sum_by_arm
from sktransport.inference.variance import independent_samples
from sktransport.samples.units import totals


@dataclass(frozen=True)
class BiasScale:
    """The bias bound of a contrast per unit of strength, and how it varies with the estimate."""

    value: float
    variance: float = 0.0
    covariance: float = 0.0

    @classmethod
    def of(cls, analysis: Analysis, contrast: Floats) -> Self:
        """Estimate it from a doubly robust analysis's own residuals and weights."""
        study, solution, arms = analysis.study, analysis.solution, analysis.arms
        share, of_all = study.survey / study.survey.sum(), analysis.population_shares
        squared_residuals = (solution.residuals[:, arms] ** 2 * study.seen).sum(axis=1)
        squared_weights = solution.weights[:, arms] ** 2
        weights = solution.population_weights[:, arms]
        # Twice the population's mean weight less the plain second moment: errors in the weights
        # then matter only in second order. Where that is not positive, the plain moment is left.
        plain, mean_weight = share @ squared_weights, of_all @ weights
        debiased = 2 * mean_weight > plain
        sigma2 = share @ squared_residuals
        nu2 = contrast**2 @ np.where(debiased, 2 * mean_weight - plain, plain)
        if not (value := math.sqrt(sigma2 * nu2)):
            return cls(0.0)

        # Each row's contribution to the estimate, and by the delta method to the scale.
        of_study = nu2 * (squared_residuals - sigma2)
        of_study += sigma2 * (squared_weights - plain) @ (np.where(debiased, -1, 1) * contrast**2)
        of_population = sigma2 * (weights - mean_weight) @ (2 * debiased * contrast**2)
        gradient = contrast @ sum_by_arm(analysis.columns, study.arms)
        of_study = np.column_stack([solution.of_study @ gradient, share * of_study / (2 * value)])
        of_scale = of_all * of_population / (2 * value)
        of_population = np.column_stack([solution.of_population @ gradient, of_scale])
        samples = independent_samples(analysis, of_study, of_population)
        sums = np.vstack([totals(sample.rows, sample.units) for sample in samples.values()])
        covariance, variance = sums[:, 1] @ sums
        return cls(value, float(variance), float(covariance))
