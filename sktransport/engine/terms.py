"""Read one split's models on the study and the population, as terms with raw weights."""

from collections.abc import Iterator, Sequence

import numpy as np

from sktransport._typing import Floats, Ints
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
        if population.complete_sites is not None and settings.rule.uses_weights:
            term = _within_sites(term, outcome, fit, population, labels, settings)
        elif population.complete_sites is not None and "effect" not in fit.models:
            term = restore_site_effects(term, study, population)
        yield term


def _within_sites(
    term: Term,
    outcome: Outcome,
    fit: StudyFit,
    population: Population,
    labels: list[Ints],
    settings: Settings,
) -> Term:
    study, sites, n_folds = fit.study, fit.study.sites, len(fit.folds)
    assert sites is not None
    together = len(term.columns) > 1 and not settings.compares_arms
    allocation = fit.allocation if together else None
    term = balance_sites(term, study, population, allocation)
    if n_folds == 1:
        return term
    codes = [sites.codes(sample.covariates) for sample in population.samples(study)]
    by_fold = (outcome.predictions(fit.in_fold(fold)) for fold in range(n_folds))
    effects = np.stack([totals(values, codes[0], sites.n_levels) for values in by_fold], axis=1)
    effects /= np.bincount(codes[0], minlength=sites.n_levels).clip(1)[:, None, None]
    cells = [site * n_folds + fold for site, fold in zip(codes, labels, strict=True)]
    of_population = np.concatenate(cells if population.includes_study else cells[1:])
    return align_site_effects(term, effects, (cells[0], of_population), allocation)


def _stack(arrays: Sequence[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
