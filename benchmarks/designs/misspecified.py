"""Designs in which a main-terms GLM is wrong for the outcome, for the weights, or for both."""

import numpy as np
from scipy.special import expit

from benchmarks.designs.population import Population, design

FAMILIES = ("transport", "observational")
WRONG = ("outcome", "weights", "both")
SIZES = (500, 4000, 32_000)


def misspecified(family, wrong, n):
    """Bend the outcome or the log odds of a design whose weights are large enough to be bounded."""

    @design(latent=3, n=n, n_target=n if family == "transport" else None)
    def describe(z):
        x1, x2, x3 = z
        covariates = {"x1": x1, "x2": x2, "x3": x3}
        mean = x1 + x3 + (wrong != "weights") * np.maximum(x1, 0) ** 2
        logit = x1 - x2 + x3 + (wrong != "outcome") * (0.8 - np.abs(x1))
        if family == "transport":
            return Population(covariates, mean, selection=logit)
        return Population(covariates, mean, 1 + 1.5 * mean, propensity=expit(logit))

    return describe


DESIGNS = {
    f"{family}-wrong-{wrong}-{n}": misspecified(family, wrong, n)
    for family in FAMILIES
    for wrong in WRONG
    for n in SIZES
}
