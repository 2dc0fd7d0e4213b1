"""Designs in which the effect changes among the people whom the study rarely holds.

The last three of `THIN` played no part in choosing the weight bound or the variance's guards.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.designs.population import Population, Sample, binary, correlated, design


def _shifted_trial(rng, n, n_target, shift, effect, truth):
    X, X_target = rng.standard_normal((n, 3)), rng.standard_normal((n_target, 3))
    X_target[:, 0] += shift
    treatment = rng.integers(2, size=n)
    y = X[:, 0] + X[:, 1] + treatment * effect(X[:, 0]) + rng.standard_normal(n)
    return Sample(X, y, treatment, truth, X_target)


def hinge(rng):
    """Trial of 500, target of 2,000; the effect rises among the top 7% of the trial."""
    excess = np.exp(-(0.3**2) / 2) / np.sqrt(2 * np.pi) - 0.3 * ndtr(-0.3)
    return _shifted_trial(
        rng, 500, 2000, 1.2, lambda x: 1 + 1.5 * np.maximum(x - 1.5, 0), 1 + 1.5 * excess
    )


def step(rng):
    """Trial of 1,000, target of 1,000; the effect triples among the top 2% of the trial."""
    return _shifted_trial(rng, 1000, 1000, 1, lambda x: 1 + 2 * (x > 2), 1 + 2 * ndtr(-1))


@design(latent=4, n=700, n_target=1500)
def frail_corner(z):
    """Trial of 700, target of 1,500; the benefit vanishes in those both old and frail."""
    age, frailty, female = 68 + 9 * z[0], correlated(z[1], z[0], 0.3), 1.0 * (z[2] > 0)
    untreated = 50 - 0.3 * (age - 68) - 3 * frailty + 2 * z[3]
    return Population(
        {"age": age, "frailty": frailty, "female": female, "fitness": z[3]},
        untreated,
        untreated + 5 - 6 * (age > 75) * (frailty > 0.7),
        selection=0.08 * (age - 68) + 0.7 * frailty + 0.3 * female,
        spread=6,
    )


@design(latent=3, n=1200, n_target=1200, outcome=binary)
def failing_kidneys(z):
    """Trial of 1,200, target of 1,200; binary outcome, harm that grows as the kidneys fail."""
    kidney, age, diabetes = 65 * np.exp(0.35 * z[0]), 64 + 10 * z[1], 1.0 * (z[2] > 0.5)
    risk = -1 - 0.3 * z[0] + 0.02 * (age - 64) + 0.4 * diabetes
    return Population(
        {"kidney": kidney, "age": age, "diabetes": diabetes},
        expit(risk),
        expit(risk - 0.6 + 0.13 * np.maximum(50 - kidney, 0)),
        selection=-1.3 * z[0] + 0.02 * (age - 64),
    )


@design(latent=4, n=1000)
def rarely_untreated(z):
    """Cohort of 1,000; the severe are nearly all treated, and do ever worse if they are not."""
    severity, age = z[0], 55 + 12 * correlated(z[1], z[0], 0.2)
    treated = 0.6 * severity + 0.02 * age + 0.4 * z[2]
    return Population(
        {"severity": severity, "age": age, "history": z[2], "smoker": 1.0 * (z[3] > 0.6)},
        treated + 0.5 + 0.9 * np.maximum(severity - 0.8, 0) ** 2,
        treated,
        propensity=expit(0.3 + 1.5 * severity + 0.3 * z[2]),
    )


@design(latent=4, n=1000)
def kang_schafer(z):
    """Kang and Schafer's cohort of 1,000; the analyst sees distorted covariates."""
    outcome = 210 + 27.4 * z[0] + 13.7 * (z[1] + z[2] + z[3])
    seen = {
        "x1": np.exp(z[0] / 2),
        "x2": z[1] / (1 + np.exp(z[0])) + 10,
        "x3": (z[0] * z[2] / 25 + 0.6) ** 3,
        "x4": (z[1] + z[3] + 20) ** 2,
    }
    return Population(
        seen, outcome, outcome, propensity=expit(-z[0] + 0.5 * z[1] - 0.25 * z[2] - 0.1 * z[3])
    )


@design(latent=3, n=1000)
def _u_shaped(z):
    dose = correlated(z[0], z[1], 0.4)
    untreated = dose**2 + z[1] + 0.5 * z[2]
    return Population(
        {"dose": dose, "age": z[1], "other": z[2]},
        untreated,
        untreated + 1,
        propensity=expit(0.6 * (dose**2 - 1) + 0.3 * z[1]),
    )


def u_shaped_gaps(rng):
    """Cohort of 1,000; a U-shaped confounder lacks a quarter of its values, more in the old."""
    sample = _u_shaped(rng)
    gaps = rng.random(len(sample.y)) < expit(0.5 * sample.X.age - 1.15)
    return replace(sample, X=sample.X.assign(dose=sample.X.dose.mask(gaps)))


THIN = (hinge, step, frail_corner, failing_kidneys, rarely_untreated)
DESIGNS = {draw.__name__: draw for draw in (*THIN, kang_schafer, u_shaped_gaps)}
