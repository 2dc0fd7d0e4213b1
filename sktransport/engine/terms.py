"""Read one split's models on the study and the population, as terms with raw weights."""

from collections.abc import Iterator, Sequence

import numpy as np

from sktransport._typing import Data, Floats, Ints
from sktransport.engine.outcomes import Outcome, outcomes_of
from sktransport.engine.settings import Settings
from sktransport.inference.sites import align_site_effects, balance_sites, restore_site_effects
from sktransport.inference.terms import SampleValues, Term
from sktransport.nuisance.density_ratio import TargetClassifier, fold_labels, population_ratios
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population
from sktransport.samples.units import totals


def read_terms(
    fit: StudyFit, population: Population, classifier: TargetClassifier | None, settings: Settings
) -> Iterator[Term]:
    """Give a term for each kind of outcome; a raw weight is r over the chance of being seen."""
    study, models = fit.study, [fit.held_out]
    labels = fold_labels(fit, population) if classifier is None else classifier.folds
    if population.target is not None:
        models.append(fit.at(population.target.covariates, labels[1]))
    ratios = population_ratios(study, population, fit.held_out.propensity, classifier)
    shares = _stack([weights for _, weights in population.parts(study)])
    own = slice(0 if population.includes_study else 1, None)
    if (adjustment := site_adjustment(fit, population, settings)) and study.sites:
        codes = [study.sites.codes(sample.covariates) for sample in population.samples(study)]
        at_site, n_sites = (codes[0], _stack(codes[own])), study.sites.n_levels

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
        )
        if adjustment == "restored":
            term = restore_site_effects(term, at_site, n_sites)
        elif adjustment == "raked":
            together = len(term.columns) > 1 and not settings.compares_arms
            allocation = fit.allocation if together else None
            term = balance_sites(term, study, population, at_site, allocation)
            if (n_folds := len(fit.folds)) > 1:
                cells = at_site[0] * n_folds + labels[0], at_site[1] * n_folds + _stack(labels[own])
                effects = _site_effects(outcome, fit, at_site[0], n_sites)
                term = align_site_effects(term, effects, cells, allocation)
        yield term


def site_adjustment(fit: StudyFit, population: Population, settings: Settings) -> str:
    """Say how small sites are adjusted for: weights "raked", effects "restored", or not at all."""
    if population.complete_sites is None:
        return ""
    return "raked" if settings.rule.uses_weights else "" if "effect" in fit.models else "restored"


def _site_effects(outcome: Outcome, fit: StudyFit, codes: Ints, n_sites: int) -> Floats:
    """Give each fold's mean predictions at each site."""
    by_fold = (outcome.predictions(fit.in_fold(fold)) for fold in range(len(fit.folds)))
    sums = np.stack([totals(values, codes, n_sites) for values in by_fold], axis=1)
    return np.asarray(sums / np.bincount(codes, minlength=n_sites).clip(1)[:, None, None])


def _stack(arrays: Sequence[Data]) -> Data:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
