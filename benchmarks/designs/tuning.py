"""The half of the broad suite on which defaults are chosen."""

import numpy as np
from scipy.special import expit, ndtr

from benchmarks.designs.population import (
    Population,
    binary,
    by_level,
    category,
    correlated,
    design,
    gamma,
    heavy_tailed,
)


@design(latent=4, n=100, n_target=1000)
def small_trial(z):
    """Trial of 100, target of 1,000; nearly linear."""
    age, female, pressure = 58 + 9 * z[0], 1.0 * (z[1] > 0), 150 + 14 * correlated(z[2], z[0], 0.3)
    bmi = 27 * np.exp(0.15 * z[3])
    untreated = 30 + 0.7 * pressure + 0.15 * age - 2 * female + 0.2 * bmi
    return Population(
        {"age": age, "female": female, "pressure": pressure, "bmi": bmi},
        untreated,
        untreated - 6 - 0.2 * np.maximum(pressure - 140, 0) + 0.15 * (age - 58),
        selection=0.06 * (age - 58) + 0.5 * female - 0.015 * (pressure - 150),
        spread=9,
    )


@design(latent=5, n=2000, n_target=200, outcome=binary)
def staged_disease(z):
    """Trial of 2,000, target of 200; binary outcome, text columns, thresholds that interact."""
    age, marker = np.round(64 + 10 * z[0]), np.exp(0.7 * correlated(z[1], z[2], 0.4))
    stage = category(z[2], {"I": 0.3, "II": 0.35, "III": 0.25, "IV": 0.1})
    site = category(z[3], {"colon": 0.5, "lung": 0.3, "ovary": 0.15, "other": 0.05})
    smoker, old, raised = 1.0 * (z[4] > 0.6), age >= 70, marker > 1.5
    risk = -1.8 + by_level(stage, II=0.4, III=1.1, IV=2) + 0.6 * old + 1.1 * old * raised
    risk += (site == "lung") * (0.4 + 0.8 * smoker)
    return Population(
        {"age": age, "marker": marker, "stage": stage, "site": site, "smoker": smoker},
        expit(risk),
        expit(risk - 0.2 - 1.1 * raised + 0.8 * old),
        selection=-0.6 + 1.2 * old + 0.6 * raised + by_level(stage, III=0.3, IV=0.9),
    )


@design(latent=5, n=1000, outcome=gamma)
def skewed_costs(z):
    """Cohort of 1,000; skewed costs that multiply, skewed covariates."""
    age, prior_cost = 20 + 65 * ndtr(z[0]), 2000 * np.exp(correlated(z[1], z[0], 0.3))
    conditions = np.floor(np.exp(0.3 + 0.6 * correlated(z[2], z[1], 0.4)))
    insurer, male = category(z[3], {"public": 0.5, "private": 0.4, "none": 0.1}), 1.0 * (z[4] > 0)
    history = np.log(prior_cost / 2000)
    cost = 3000 * np.exp(0.4 * history + 0.01 * (age - 50) + 0.3 * np.sqrt(conditions) - 0.1 * male)
    logit = -0.8 + 0.6 * history + 0.2 * conditions + by_level(insurer, private=0.4, none=-0.7)
    return Population(
        {"age": age, "prior": prior_cost, "ills": conditions, "insurer": insurer, "male": male},
        cost,
        500 + 0.7 * cost,
        propensity=expit(logit),
        spread=1.1,
    )


@design(latent=5, n=500, irrelevant=195)
def wide_cohort(z):
    """Cohort of 500; 200 covariates, of which 5 matter."""
    x1, x2, x3, x4, x5 = z[0], correlated(z[1], z[0], 0.5), z[2], 1.0 * (z[3] > 0.3), z[4]
    untreated = x1 + 0.5 * x2 + 0.6 * np.abs(x3) + 0.8 * x4
    return Population(
        {"x1": x1, "x2": x2, "x3": x3, "x4": x4, "x5": x5},
        untreated,
        untreated + 1 + 0.4 * x1,
        propensity=expit(-0.3 + 0.5 * x1 + 0.3 * x3 + 0.6 * x4 - 0.4 * x5),
    )


@design(latent=4, n=2000, outcome=heavy_tailed)
def rare_exposure(z):
    """Cohort of 2,000; 4% treated, heavy-tailed noise."""
    age, parity = 29 + 5 * z[0], np.floor(np.exp(0.6 * correlated(z[1], z[0], 0.4)))
    deprivation, diabetes = ndtr(z[2]), 1.0 * (z[3] > 1)
    weight = 3400 - 2.5 * (age - 30) ** 2 + 110 * (parity > 0) - 260 * deprivation + 170 * diabetes
    return Population(
        {"age": age, "parity": parity, "deprivation": deprivation, "diabetes": diabetes},
        weight,
        weight - 120 - 160 * deprivation,
        propensity=expit(-4.2 + 1.5 * deprivation - 0.05 * (age - 29) + 0.5 * diabetes),
        spread=340,
    )


@design(latent=7, n=800, n_target=800, cluster_size=40, shared=3)
def school_trial(z):
    """Trial randomised in about 40 schools, clustered target; a fifth drop out."""
    poverty, school_effect, coin = ndtr(z[0]), z[1], z[2]
    pretest, girl, age = correlated(z[3], z[0], -0.3), 1.0 * (z[4] > 0), 9 + ndtr(z[5])
    second_language = 1.0 * (correlated(z[6], z[0], 0.3) > 0.8)
    score = 50 + 11 * np.tanh(0.7 * pretest) - 4 * poverty + girl + 2 * age + 2 * school_effect
    stays = 1.3 + 0.7 * pretest - 0.5 * second_language
    return Population(
        {"poverty": poverty, "pretest": pretest, "girl": girl, "age": age, "esl": second_language},
        score,
        score + 2 + 3 * (pretest < -0.5) + 2 * poverty * second_language,
        propensity=1.0 * (coin > 0),
        selection=-0.6 + poverty - 0.4 * pretest + 0.5 * second_language,
        response=(expit(stays - 0.3), expit(stays + 0.4 - 0.4 * pretest)),
        spread=6,
    )


@design(latent=5, n=1000, n_target=1500)
def distant_survey(z):
    """Single arm of 1,000 and a target, both with survey weights; poor overlap, uneven noise."""
    age, frailty = 18 + 70 * ndtr(z[0]), correlated(z[1], z[0], 0.5)
    income, rural, unrecorded = 30 * np.exp(0.6 * z[2]), 1.0 * (z[3] > 0.5), z[4]
    health = 70 - 4 * frailty - 0.3 * np.maximum(age - 60, 0) + 4 * np.log(income / 30)
    return Population(
        {"age": age, "frailty": frailty, "income": income, "rural": rural},
        health - 3 * rural * frailty + 4 * unrecorded,
        selection=-0.3 + 0.035 * (age - 53) + 0.9 * frailty - 0.6 * z[2] + 0.7 * rural,
        inclusion=0.2 + 0.4 * rural + 0.3 * (unrecorded > 0),
        spread=5 + 5 * ndtr(frailty),
    )


@design(latent=4, n=20_000, outcome=binary)
def rare_event(z):
    """Cohort of 20,000; 2% have the outcome, prescribing follows thresholds."""
    age, kidney = np.round(66 + 11 * z[0]), 75 + 20 * correlated(z[1], z[0], -0.5)
    prior_bleed, aspirin = 1.0 * (z[2] > 1.3), 1.0 * (z[3] > 0.4)
    risk = -4.7 + 0.03 * (age - 66) + 0.035 * np.maximum(60 - kidney, 0) + prior_bleed
    return Population(
        {"age": age, "kidney": kidney, "prior_bleed": prior_bleed, "aspirin": aspirin},
        expit(risk + 0.3 * aspirin),
        expit(risk + 0.3 + 0.8 * aspirin),
        propensity=expit(
            -0.8 + (age >= 65) + 0.5 * (age >= 75) - 1.4 * (kidney < 45) - prior_bleed
        ),
    )


@design(latent=4, n=800)
def tangled_outcome(z):
    """Cohort of 800; a logistic propensity, but an outcome that no additive model fits."""
    x1, x2, x3, x4 = 2 * ndtr(z[:4]) - 1
    untreated = 2 * np.sin(np.pi * (x1 + x2) / 1.5) + 3 * x1 * x3 + 2 * (x2 > 0) * (x4 > 0)
    return Population(
        {"x1": x1, "x2": x2, "x3": x3, "x4": x4},
        untreated,
        untreated + 1 + 2 * x1 * x2,
        propensity=expit(-0.4 + x1 + 0.8 * x2 + 0.8 * x3 - 0.5 * x4),
    )


DESIGNS = {
    draw.__name__: draw
    for draw in (
        small_trial,
        staged_disease,
        skewed_costs,
        wide_cohort,
        rare_exposure,
        school_trial,
        distant_survey,
        rare_event,
        tangled_outcome,
    )
}
