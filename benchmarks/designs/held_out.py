"""The half of the broad suite that plays no part in choosing defaults.

Each design poses the difficulty of the one in its place in the tuning half, but in the other
family: transport for observational, and the reverse.
"""

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.designs.population import (
    Population,
    binary,
    by_level,
    category,
    correlated,
    design,
    heavy_tailed,
    overdispersed_count,
)


@design(latent=4, n=120)
def small_cohort(z):
    """Cohort of 120; nearly linear."""
    pain, age = np.clip(np.round(6 + 1.8 * z[0]), 0, 10), 50 + 12 * z[1]
    months, manual_job = 8 * np.exp(0.7 * correlated(z[2], z[1], 0.3)), 1.0 * (z[3] > 0.4)
    disability = 8 + 3.5 * pain + 0.12 * age + 3 * np.log(months) + 4 * manual_job
    return Population(
        {"pain": pain, "age": age, "months": months, "manual_job": manual_job},
        disability,
        disability - 1.2 * pain,
        propensity=expit(0.3 * (pain - 6) - 0.025 * (age - 50) + 0.5 * manual_job - 0.3),
        spread=8,
    )


@design(latent=5, n=1500, outcome=binary)
def triage_rules(z):
    """Cohort of 1,500; binary outcome, text columns, thresholds that interact."""
    lactate, pressure = 2 * np.exp(0.6 * z[0]), 105 + 20 * correlated(z[1], z[0], -0.4)
    source = category(z[2], {"chest": 0.45, "urine": 0.25, "gut": 0.2, "skin": 0.06, "none": 0.04})
    ward = category(z[3], {"medical": 0.5, "surgical": 0.3, "emergency": 0.2})
    age, shock = np.round(67 + 13 * z[4]), (lactate > 2) & (pressure < 95)
    risk = -1.7 + 1.3 * shock + 0.7 * (lactate > 4) + 0.03 * (age - 67)
    risk += by_level(source, urine=-0.7, gut=0.4, none=0.6)
    logit = -0.9 + 1.4 * shock - 0.8 * (age > 80) + by_level(ward, surgical=0.3, emergency=0.9)
    return Population(
        {"lactate": lactate, "pressure": pressure, "source": source, "ward": ward, "age": age},
        expit(risk),
        expit(risk - 0.1 - 0.8 * shock),
        propensity=expit(logit),
    )


@design(latent=5, n=400, n_target=4000, outcome=overdispersed_count)
def skewed_counts(z):
    """Trial of 400, target of 4,000; skewed counts that multiply, skewed covariates."""
    attacks, cells = np.floor(np.exp(0.7 + 0.6 * z[0])), 250 * np.exp(0.8 * z[1])
    lung, smoker = 65 + 14 * correlated(z[2], z[0], -0.4), 1.0 * (z[3] > 0.7)
    age = 18 + 60 * ndtr(z[4])
    rate = 0.9 * (1 + attacks) ** 0.7 * np.exp(-0.012 * (lung - 65) + 0.3 * smoker + 0.15 * z[1])
    return Population(
        {"attacks": attacks, "cells": cells, "lung": lung, "smoker": smoker, "age": age},
        rate,
        rate * (0.95 - 0.5 * expit(2 * z[1])),
        selection=-0.4 * np.log1p(attacks) - 0.5 * z[1] + 0.9 * smoker + 0.015 * (age - 30),
        spread=0.8,
    )


@design(latent=5, n=400, n_target=400, irrelevant=195)
def wide_trial(z):
    """Trial of 400, target of 400; 200 covariates, of which 5 matter."""
    x1, x2, x3, x4, x5 = z[0], np.exp(0.5 * z[1]), correlated(z[2], z[0], 0.3), z[3], z[4]
    untreated = 0.9 * x1 + x2 - 0.6 * x3 + 0.8 * (x4 > 0)
    return Population(
        {"x1": x1, "x2": x2, "x3": x3, "x4": x4, "x5": x5},
        untreated,
        untreated + 0.5 + 0.6 * x1 + 0.5 * (x4 > 0),
        selection=0.6 * x1 + 0.4 * x4 - 0.4 * x5,
    )


@design(latent=4, n=1200, n_target=1200, outcome=heavy_tailed)
def few_controls(z):
    """Trial of 1,200, target of 1,200; 6% are controls, heavy-tailed noise."""
    glucose, years = 7 + 1.5 * np.exp(0.5 * z[0]), np.floor(20 * ndtr(z[1]) ** 2)
    weight, insulin = 88 + 16 * z[2], 1.0 * (correlated(z[3], z[1], 0.6) > 0.6)
    change = -0.3 * (glucose - 8.5) + 0.12 * np.sqrt(years) + 0.005 * (weight - 88)
    return Population(
        {"glucose": glucose, "years": years, "weight": weight, "insulin": insulin},
        change,
        change - 0.7 - 0.25 * (glucose - 8.5) * (1 - insulin) + 0.2 * insulin,
        propensity=0.94,
        selection=-0.5 * z[0] + 0.05 * (years - 6) + 0.5 * insulin,
        spread=0.6,
    )


@design(latent=7, n=1200, outcome=binary, cluster_size=30, shared=3)
def hospital_cohort(z):
    """Cohort in 40 hospitals that differ in habit and result; a fifth drop out."""
    volume, quality, habit = 200 * np.exp(0.5 * z[0]), z[1], z[2]
    age, severity = 70 + 10 * z[3], np.round(9 * np.exp(0.5 * correlated(z[4], z[3], 0.2)))
    lives_alone, female = 1.0 * (correlated(z[5], z[3], 0.3) > 0.5), 1.0 * (z[6] > 0)
    recovery = 1.3 - 0.13 * np.minimum(severity, 20) - 0.04 * (age - 70) + 0.2 * z[0]
    stays = 1.9 - 0.05 * severity - 0.7 * lives_alone
    return Population(
        {"volume": volume, "age": age, "severity": severity, "alone": lives_alone, "sex": female},
        expit(recovery + 0.3 * quality),
        expit(recovery + 0.6 * quality + 0.3 + 0.5 * (severity > 10)),
        propensity=expit(-0.3 + 0.4 * z[0] + 0.6 * habit + np.log(severity / 9) - 0.3 * z[3]),
        response=(expit(stays - 0.2), expit(stays + 0.3)),
    )


@design(latent=5, n=1500)
def polarised_survey(z):
    """Survey of 1,500 with weights; poor overlap, uneven noise."""
    schooling, age = np.round(13 + 2.5 * z[0]), 25 + 40 * ndtr(z[1])
    skill, city, unrecorded = correlated(z[2], z[0], 0.5), 1.0 * (z[3] > -0.2), z[4]
    wage = 20 + 1.2 * (schooling - 13) + 2 * skill - 0.012 * (age - 50) ** 2 + 3 * (schooling >= 16)
    return Population(
        {"schooling": schooling, "age": age, "skill": skill, "city": city},
        wage + 2 * unrecorded,
        wage + 3 * unrecorded + 2 + 1.5 * city * skill,
        propensity=expit(-0.7 + 0.35 * (schooling - 13) + 0.9 * skill - 0.04 * (age - 45) + city),
        inclusion=0.6 - 0.35 * city + 0.3 * (unrecorded < 0),
        spread=3 + 4 * ndtr(skill),
    )


@design(latent=4, n=20_000, n_target=2000, outcome=binary)
def vaccine_trial(z):
    """Trial of 20,000, target of 2,000; 2% have the outcome, enrolment follows thresholds."""
    age, bmi = np.round(18 + 72 * ndtr(z[0])), 27 * np.exp(0.18 * z[1])
    immune_deficit, exposed_job = 1.0 * (z[2] > 1.3), 1.0 * ((z[3] > 0.5) & (age < 65))
    risk = -4.3 + 0.045 * np.maximum(age - 55, 0) + 0.6 * (bmi > 32) + 0.8 * exposed_job
    return Population(
        {"age": age, "bmi": bmi, "immune_deficit": immune_deficit, "exposed_job": exposed_job},
        expit(risk + 0.7 * immune_deficit),
        expit(risk - 1.2 + 1.4 * immune_deficit + 0.5 * (age > 75)),
        selection=-0.5 + 1.2 * (age > 75) + 1.3 * immune_deficit - 0.6 * exposed_job,
    )


@design(latent=4, n=800, n_target=800)
def tangled_selection(z):
    """Single arm of 800; a linear outcome, but a selection that no additive model fits."""
    x1, x2, x3, x4 = z[:4]
    return Population(
        {"x1": x1, "x2": x2, "x3": x3, "x4": x4},
        x1 + 0.8 * x2 - 0.5 * x3 + 0.3 * x4,
        selection=1.3 * np.tanh(x1 * x2) + np.sin(1.5 * (x1 - x3)) + (x2 > 0) * (x4 > 0) - 0.3,
    )


DESIGNS = {
    draw.__name__: draw
    for draw in (
        small_cohort,
        triage_rules,
        skewed_counts,
        wide_trial,
        few_controls,
        hospital_cohort,
        polarised_survey,
        vaccine_trial,
        tangled_selection,
    )
}
