"""How well each nuisance model predicts rows that it has not seen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.pipeline import Pipeline

from sktransport._typing import Floats, Ints, Learner
from sktransport.learners._fitting.parts import final_step
from sktransport.nuisance.density_ratio import TargetClassifier
from sktransport.nuisance.hazard_learners import HazardLearner
from sktransport.nuisance.hazards import Hazard, HazardFit, with_baseline
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY, StudyFit
from sktransport.samples.population import Population

# A model is worse than a constant if its risk is higher by this share, and 2 / sqrt(rows) more.
_EXCESS_RISK = 0.1
# A rare class's log loss is so small that a large share of it can be nothing.
_EXCESS_LOG_LOSS = 0.02


@dataclass(frozen=True, eq=False)
class NuisanceFit:
    """How well one nuisance model predicts, beside a constant, on one split."""

    name: str
    loss: str
    risk: float
    null_risk: float
    rows: int
    members: tuple[tuple[str, str, float, float, str], ...] = ()
    """A super learner's members in each fold: name, loss, weight, risk and any failure."""
    shared_as: str = ""
    """The name of the one model that serves this arm and the others."""
    chosen: tuple[tuple[str, int, str, Any], ...] = ()
    """What any searches chose: a super learner's member, the fold, the parameter and its value."""

    def of_models(self, models: Sequence[Learner], n_folds: int = 0) -> Self:
        """Add what the fitted models show of themselves: one a fold, or each arm's in turn."""
        chosen = (
            (
                member,
                place % (n_folds or len(models)) + 1,
                name,
                value if isinstance(value, str | Real) else repr(value),
            )
            for place, model in enumerate(models)
            for member, search in _searches(model, "")
            for name, value in search.best_params_.items()
        )
        return replace(self, members=_members(models), chosen=tuple(chosen))


def mean_risks(fits: Sequence[NuisanceFit]) -> dict[tuple[str, str, int], Floats]:
    """Average each model's risk and a constant's over the repeats, by name, loss and rows."""
    repeats = defaultdict(list)
    for fit in fits:
        repeats[fit.name, fit.loss, fit.rows].append((fit.risk, fit.null_risk))
    return {model: np.mean(pairs, axis=0) for model, pairs in repeats.items()}


def poor_models(fits: Sequence[NuisanceFit]) -> list[str]:
    """Describe the models that predict clearly worse than a constant, over the repeats."""
    cautions = []
    for (name, loss, rows), (risk, null) in mean_risks(fits).items():
        allowed = null * (_EXCESS_RISK + 2 / np.sqrt(rows))
        if null and risk - null > max(allowed, _EXCESS_LOG_LOSS * (loss == "log loss")):
            cautions.append(
                f"the {name} model predicts worse than a constant ({loss} {risk:.3g} "
                f"against {null:.3g}), so choose a simpler learner or fewer covariates"
            )
    return cautions


def assess(
    fit: StudyFit, population: Population, classifier: TargetClassifier | None
) -> Iterator[NuisanceFit]:
    """Score each nuisance of one split, beside the best constant."""
    study, own = fit.study, fit.held_out
    yield from fit.assessed
    given, survey = (np.arange(len(study)), study.arm), study.survey
    if own.predictions is not None:
        parts, predicted = fit.models["outcome"].parts, own.predictions[given]
        # Always arm by arm, so that scores compare however the arms were fitted.
        for arm, (label, seen) in enumerate(zip(study.arms, study.seen.T, strict=True)):
            name = "outcome" if label is None else f"outcome ({label})"
            models = parts[arm] if arm < len(parts) else ()
            scored = _regression(name, study.outcome[seen], predicted[seen], survey[seen], models)
            yield replace(scored, shared_as="outcome") if len(parts) == 1 else scored
    if fit.censoring is not None:
        names = ["censoring", *(f"outcome ({cause})" for cause in study.causes)]
        names = names if len(names) > 2 else ["censoring", "outcome"]
        for name, model, hazard in zip(
            names, (fit.censoring, *fit.events), fit.held_out_hazards, strict=False
        ):
            if any(model.fits):
                yield _hazard(
                    name, fit, model, hazard if name == "censoring" else hazard.under(study.arm)
                )
    if own.effect is not None:
        models = fit.models["effect"].parts[0]
        yield _regression("effect", fit.pseudo_effects(own), own.effect[:, 0], survey, models)
    if "propensity" in fit.models:
        yield _classification(fit, "propensity", study.arm, own.propensity[given])
    if own.observation is not None:
        likelihood = np.where(study.observed, own.observation[given], 1 - own.observation[given])
        yield _classification(fit, "missingness", study.observed.astype(np.intp), likelihood)
    if classifier is not None and (target := population.target) is not None:
        # As a classifier between two samples of equal size.
        in_study = np.average(np.log1p(classifier.ratios[0]), weights=study.survey)
        in_target = np.average(np.log1p(1 / classifier.ratios[1]), weights=target.survey)
        risk, size = (in_study + in_target) / 2, min(len(study), len(target))
        scored = NuisanceFit("density ratio", "log loss", risk, np.log(2), size)
        yield scored.of_models(classifier.model.parts[0])


def _regression(
    name: str, response: Floats, predicted: Floats, weights: Floats, models: Sequence[Learner]
) -> NuisanceFit:
    share = weights / weights.sum()
    risk, null = (float(share @ (response - guess) ** 2) for guess in (predicted, share @ response))
    return NuisanceFit(name, "squared error", risk, null, len(weights)).of_models(models)


def _classification(fit: StudyFit, role: str, classes: Ints, likelihood: Floats) -> NuisanceFit:
    share = fit.study.survey / fit.study.survey.sum()
    prior = np.bincount(classes, share)
    risk, null = (
        -float(mass @ np.log(np.maximum(probability, SMALLEST_PROBABILITY)))
        for mass, probability in ((share, likelihood), (prior, prior))
    )
    return NuisanceFit(role, "log loss", risk, null, len(share)).of_models(
        fit.models[role].parts[0]
    )


def _hazard(name: str, fit: StudyFit, model: HazardFit, hazard: Hazard) -> NuisanceFit:
    """Score by the likelihood of a constant rate in each interval, beside Kaplan-Meier's curves."""
    study, exposure = fit.study, model.exposure
    plain = with_baseline(HazardLearner(exposure), (None,), fit.folds)
    ends = np.r_[exposure.starts, len(exposure.interval)]
    interval = exposure.interval[exposure.steps - 1]

    def risk(own: Hazard) -> float:
        # A training set may have no event in an interval, which is not to say that there are none.
        rates = own.cumulative(ends[interval + 1]) - own.cumulative(ends[interval]) + 1 / len(study)
        losses = own.cumulative(exposure.steps) - exposure.event * np.log(rates)
        return float(np.average(losses, weights=study.survey))

    null = risk(plain.at(study.covariates, fit.folds.label, study.arm))
    models = [learner for own in model.fits if own for learner in own.parts[0]]
    return NuisanceFit(name, "log loss", risk(hazard), null, len(study)).of_models(
        models, len(fit.folds)
    )


def _searches(model: Learner, member: str) -> Iterator[tuple[str, Learner]]:
    """Find the fitted searches in a model, each with the name of the member that it is in."""
    if hasattr(model, "best_params_"):
        yield member, model
    inner = [(member, getattr(model, "best_estimator_", None))]
    inner += [(member, step) for _, step in model.steps] if isinstance(model, Pipeline) else []
    inner += getattr(model, "named_estimators_", {}).items()
    for name, part in inner:
        yield from () if part is None else _searches(part, name)


def _members(models: Sequence[Learner]) -> tuple[tuple[str, str, float, float, str], ...]:
    members = []
    for model in map(final_step, models):
        if hasattr(model, "learner_names_"):
            loss = getattr(model, "loss", "squared_error").replace("_", " ")
            figures = zip(model.learner_names_, model.weights_, model.cv_risks_, strict=True)
            members += [
                (name, loss, weight, risk, model.failures_.get(name, ""))
                for name, weight, risk in figures
            ]
    return tuple(members)
