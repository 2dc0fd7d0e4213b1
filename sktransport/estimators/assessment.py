"""How well each nuisance model predicts rows that it has not seen."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from sktransport._typing import Floats, Ints, Learner
from sktransport.estimators.reading import Reading
from sktransport.inference.record import NuisanceFit
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY


def assess(reading: Reading) -> Iterator[NuisanceFit]:
    """Score each nuisance of one split, beside the best constant."""
    fit, study, own = reading.fit, reading.fit.study, reading.fit.held_out
    rows = np.arange(len(study))
    if own.predictions is not None:
        parts = fit.models["outcome"].parts
        predicted = own.predictions[rows, study.arm]
        # Always arm by arm, so that scores compare however the arms were fitted.
        for arm, (label, seen) in enumerate(zip(study.arms, study.seen.T, strict=True)):
            name = "outcome" if label is None else f"outcome ({label})"
            models = parts[arm] if arm < len(parts) else ()
            scored = _regression(
                name, study.outcome[seen], predicted[seen], study.survey[seen], models
            )
            yield replace(scored, shared_as="outcome") if len(parts) == 1 else scored
    if own.effect is not None:
        models = fit.models["effect"].parts[0]
        yield _regression("effect", fit.pseudo_effects(own), own.effect[:, 0], study.survey, models)
    if "propensity" in fit.models:
        models = fit.models["propensity"].parts[0]
        yield _classification(
            "propensity", study.arm, own.propensity[rows, study.arm], study.survey, models
        )
    if own.observation is not None:
        chance = own.observation[rows, study.arm]
        likelihood = np.where(study.observed, chance, 1 - chance)
        models = fit.models["missingness"].parts[0]
        yield _classification(
            "missingness", study.observed.astype(np.intp), likelihood, study.survey, models
        )
    if reading.density_ratio is not None and reading.population.target is not None:
        # As a classifier between two samples of equal size.
        in_study = np.average(np.log1p(reading.ratios[0]), weights=study.survey)
        in_target = np.average(
            np.log1p(1 / reading.ratios[1]), weights=reading.population.target.survey
        )
        members = _members(reading.density_ratio.classifier.parts[0])
        yield NuisanceFit(
            "density ratio",
            "log loss",
            (in_study + in_target) / 2,
            np.log(2),
            min(len(study), len(reading.population.target)),
            members,
        )


def _regression(
    name: str, response: Floats, predicted: Floats, weights: Floats, models: Sequence[Learner]
) -> NuisanceFit:
    share = weights / weights.sum()
    risk, null = (float(share @ (response - guess) ** 2) for guess in (predicted, share @ response))
    return NuisanceFit(name, "squared error", risk, null, len(weights), _members(models))


def _classification(
    name: str, classes: Ints, likelihood: Floats, weights: Floats, models: Sequence[Learner]
) -> NuisanceFit:
    share = weights / weights.sum()
    prior = np.bincount(classes, share)
    risk, null = (
        -float(mass @ np.log(np.maximum(probability, SMALLEST_PROBABILITY)))
        for mass, probability in ((share, likelihood), (prior, prior))
    )
    return NuisanceFit(name, "log loss", risk, null, len(weights), _members(models))


def _members(models: Sequence[Learner]) -> tuple[tuple[str, str, float, float, str], ...]:
    members = []
    for model in models:
        while hasattr(model, "best_estimator_") or hasattr(model, "steps"):
            model = model.best_estimator_ if hasattr(model, "best_estimator_") else model[-1]
        if hasattr(model, "learner_names_"):
            loss = getattr(model, "loss", "squared_error").replace("_", " ")
            figures = zip(model.learner_names_, model.weights_, model.cv_risks_, strict=True)
            members += [
                (name, loss, weight, risk, model.failures_.get(name, ""))
                for name, weight, risk in figures
            ]
    return tuple(members)
