"""Apply the estimator's rule to one split of one population."""

from dataclasses import replace

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Floats
from sktransport.estimators.reading import Case
from sktransport.estimators.settings import Settings
from sktransport.inference import rules
from sktransport.inference.rules import Values
from sktransport.inference.weights import adaptive_bounds, loose_bounds, settle_weights
from sktransport.nuisance.folds import untrained_arms
from sktransport.nuisance.study_models import StudyFit, fit_weighted_outcome


def apply_rule(
    case: Case, raw: Values, fit: StudyFit, settings: Settings
) -> tuple[Floats, Values, Floats]:
    """Return the means, the values that they came from, and the weights' bounds."""
    if settings.rule == "imputation":
        return rules.imputation(raw), raw, np.full(raw.seen.shape[1], np.inf)
    study = case.study
    bounds = _bounds(case, raw, settings)
    values = settle_weights(raw, bounds)
    if settings.rule == "weighting":
        return rules.weighting(values), values, bounds
    if settings.rule == "one_step":
        return rules.one_step(values), values, bounds
    if settings.rule == "targeted":
        counted = study.outcome[study.observed & (study.survey > 0)]
        limits = (0, 1) if study.binary else (counted.min(), counted.max())
        values = rules.target(values, limits, covariate=settings.fluctuation == "covariate")
    else:
        values = _refit_under_weights(case, values, fit, settings)
    return rules.imputation(values), values, bounds


def to_arms(n_columns: int, n_arms: int) -> Floats:
    """Give the map from the rules' columns to the arms.

    With an effect model, the control's mean is set to zero and the other arm's to the effect.
    """
    return np.eye(n_arms) if n_columns == n_arms else np.array([[0.0, 0, 0], [-1, 1, 1]])


def _bounds(case: Case, raw: Values, settings: Settings) -> Floats:
    width = raw.seen.shape[1]
    if settings.max_weight != "auto":
        return np.full(width, np.inf if settings.max_weight is None else settings.max_weight)
    if settings.doubly_robust:
        return adaptive_bounds(raw, case.study.column_rows(width), case.study.units)
    return loose_bounds(raw, case.study.column_rows(width))


def _refit_under_weights(case: Case, values: Values, fit: StudyFit, settings: Settings) -> Values:
    folds = fit.folds if isinstance(case.rows, slice) else fit.folds.take(case.rows)
    if untrained_arms(case.study, folds).any():
        raise InputError(f"There are too few rows{case.where} for the folds. Use {arg('cv=1')}.")
    weights = values.weights.sum(axis=1) * values.study.share
    model = fit_weighted_outcome(case.study, folds, fit.seed, settings.learners, weights)
    predictions = model.predict(case.study.covariates, folds.label)
    return replace(
        values,
        study=replace(values.study, predictions=predictions),
        population=replace(values.population, predictions=predictions),
    )
