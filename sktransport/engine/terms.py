"""Read one split's models on the study and the population, as terms with raw weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sktransport._typing import Data, Floats, Ints
from sktransport.engine.outcomes import outcomes_of
from sktransport.engine.regimes import predict_from_baseline
from sktransport.engine.sequential import CohortFit
from sktransport.engine.settings import Settings
from sktransport.inference.sites import SiteAdjustment, balance_sites
from sktransport.inference.terms import SampleValues, Term
from sktransport.nuisance.density_ratio import TargetClassifier, fold_labels, population_ratios
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population


@dataclass(frozen=True, eq=False)
class Reading:
    """One split, read on the whole population."""

    fit: StudyFit
    terms: list[Term]
    labels: list[Ints]
    """The folds of the study's rows, and of any target's."""
    sites: SiteAdjustment | None
    from_baseline: Floats | None
    """For a cohort with a target, each regime's predictions from the baseline alone."""


def read_terms(
    fit: StudyFit, population: Population, classifier: TargetClassifier | None, settings: Settings
) -> Reading:
    """Give a term for each kind of outcome; a raw weight is r over the chance of being seen."""
    study, models = fit.study, [fit.held_out]
    labels = fold_labels(fit, population) if classifier is None else classifier.folds
    corrected = settings.rule.doubly_robust and not settings.randomised
    population = population.given(study, fit.held_out.propensity, corrected)
    if population.target is not None:
        models.append(fit.at(population.target.covariates, labels[1]))
    ratios = population_ratios(study, population, fit.held_out.propensity, classifier)
    shares = _stack([weights for _, weights in population.parts(study)])
    own, terms = slice(0 if population.includes_study else 1, None), []
    sites = _place_at_sites(fit, population, labels, own, settings)

    for outcome in outcomes_of(fit):
        predictions = [outcome.predictions(at) for at in models]
        weights = [
            np.divide(ratio[:, None], outcome.probability_seen(at), order="F")
            for ratio, at in zip(ratios, models, strict=True)
        ]
        term = Term(
            outcome.columns,
            SampleValues(study.survey / study.survey.sum(), predictions[0], weights[0]),
            SampleValues(shares / shares.sum(), _stack(predictions[own]), _stack(weights[own])),
            outcome.values - predictions[0],
            outcome.seen,
            outcome.binary,
            match=population.match,
        )
        if sites is not None:
            places = sites if len(term.columns) > 1 else replace(sites, allocation=None)
            if places.raked:
                term = balance_sites(term, study, population, places.codes, places.allocation)
            by_fold = (outcome.predictions(fit.in_fold(fold)) for fold in range(places.n_folds))
            term = places.adjust(term, by_fold)
        terms.append(term)
    from_baseline = None
    if isinstance(fit, CohortFit) and population.target is not None:
        from_baseline = predict_from_baseline(fit, population, labels, settings)
    return Reading(fit, terms, labels, sites, from_baseline)


def site_adjustment(fit: StudyFit, population: Population, settings: Settings) -> str:
    """Say how small sites are adjusted for: weights "raked", effects "restored", or not at all."""
    if population.complete_sites is None:
        return ""
    return "raked" if settings.rule.uses_weights else "" if "effect" in fit.models else "restored"


def _place_at_sites(
    fit: StudyFit, population: Population, labels: list[Ints], own: slice, settings: Settings
) -> SiteAdjustment | None:
    if (
        not (kind := site_adjustment(fit, population, settings))
        or (sites := fit.study.sites) is None
    ):
        return None
    codes = [sites.codes(sample.covariates) for sample in population.samples(fit.study)]
    return SiteAdjustment(
        kind == "raked",
        (codes[0], _stack(codes[own])),
        sites.n_levels,
        (labels[0], _stack(labels[own])),
        len(fit.folds) if kind == "raked" and len(fit.folds) > 1 else 0,
        None if settings.compares_arms else fit.allocation,
    )


def _stack(arrays: Sequence[Data]) -> Data:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
