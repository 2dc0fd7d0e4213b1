"""Estimate the two scales of omitted-variable bias from the nuisances."""

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.record import Exposure
from sktransport.inference.rules import Values
from sktransport.inference.variance import Contributions, gather, sandwich
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


def measure_exposure(
    study: Study,
    population: Population,
    values: Values,
    of_means: list[Contributions],
    to_arms: Floats,
) -> Exposure:
    """Give the residual variance and each arm's second moment of weights, with their covariance."""
    arms = slice(len(study.arms))
    squared_residuals = (values.residuals[:, arms] ** 2 * study.seen).sum(axis=1)
    squared_weights = values.weights[:, arms] ** 2
    # Twice the population's mean weight less the plain second moment: errors in the weights then
    # matter only in second order. Where that is not positive, only the plain moment is left.
    plain = values.study.mean(squared_weights)
    population_mean = values.population.mean(values.population.weights[:, arms])
    debiased = 2 * population_mean - plain > 0
    leverage = np.where(debiased, 2 * population_mean - plain, plain)
    noise = float(values.study.mean(squared_residuals))

    of_study = np.vstack(
        [squared_residuals - noise, ((squared_weights - plain) * np.where(debiased, -1, 1)).T]
    ).T
    of_study *= values.study.share[:, None]
    of_population = np.zeros((len(values.population.share), len(plain) + 1), order="F")
    np.subtract(values.population.weights[:, arms], population_mean, out=of_population[:, 1:])
    of_population *= values.population.share[:, None]
    of_population[:, 1:] *= 2 * debiased
    covariance = 0
    for means, scales in zip(
        of_means, gather(study, population, of_study, of_population), strict=True
    ):
        first, second = means.by_unit(), scales.by_unit()
        cross = to_arms @ (first.T @ second)
        own = to_arms @ sandwich([means]).covariance @ to_arms.T
        covariance = covariance + np.block([[own, cross], [cross.T, second.T @ second]])
    return Exposure(noise, leverage, np.asarray(covariance))
