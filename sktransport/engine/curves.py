"""Read one split's hazards for a time to an event; ``inference/adjusted_curves.py`` solves them."""

from dataclasses import replace

import numpy as np

from sktransport._parallel import Workers
from sktransport._typing import Floats, Ints
from sktransport.engine.regimes import read_regimes
from sktransport.engine.sequential import CohortFit
from sktransport.engine.settings import Settings
from sktransport.engine.terms import Reading
from sktransport.inference.adjusted_curves import CompletedData, ModelledSplit, WeightedSplit
from sktransport.inference.analysis import Analysis
from sktransport.inference.product_limit import RiskSets
from sktransport.inference.regimes import RegimeSplit
from sktransport.inference.risk_curves import RiskCurves
from sktransport.inference.rules import WeightedRegression
from sktransport.inference.terms import Term
from sktransport.inference.weight_bound import Bounds, censoring_bounds
from sktransport.nuisance.hazards import Hazard, fit_hazards
from sktransport.nuisance.study_models import event_learners
from sktransport.samples.subgroups import Case

Split = WeightedSplit | RegimeSplit


def read_split(
    reading: Reading, case: Case, weights: Term, bounds: Bounds, settings: Settings, solving: bool
) -> Split:
    """Keep what the case's curves need. Unless ``solving`` for their errors, only their means."""
    fit, study, rule = reading.fit, case.study, settings.rule
    if isinstance(fit, CohortFit):
        return read_regimes(fit, reading.from_baseline, case, weights, settings)
    allocation = np.ones(len(study.arms)) if "propensity" in fit.models else fit.allocation
    if not settings.models_hazards:
        return WeightedSplit(weights, bounds, allocation)

    censoring, *hazards = (hazard.take(..., case.rows) for hazard in fit.held_out_hazards)
    events, label = fit.events, reading.labels[0][case.rows]
    if isinstance(rule, WeightedRegression):
        shares = settings.solver.weigh(weights, bounds).weights.sum(axis=1) * weights.study.share
        folds, learners = (
            fit.folds.of_case(case),
            event_learners(study, fit.seed, settings.learners),
        )
        events = tuple(fit_hazards([(own, folds) for own in learners], Workers(), shares))
        hazards = [own.at(study.covariates, label) for own in events]

    readings, population, sites = [hazards], None, reading.sites and reading.sites.within(case)
    if events:
        if (target := case.population.target) is not None:
            label = reading.labels[1][case.target_rows]
            readings.append([own.at(target.covariates, label) for own in events])
        size = len(study) + (0 if target is None else len(target))
        population = slice(0 if case.population.includes_study else len(study), size)
        for fold in range(sites.n_folds if sites else 0):
            readings.append([own.at(study.covariates, np.full(len(study), fold)) for own in events])
    hazards = [Hazard.join(parts) for parts in zip(*readings, strict=True)]
    hazards = hazards or [_no_hazard(censoring, len(study.arms))] * len(study.causes)

    floor = RiskSets.of(study, study.survey).uncensored / censoring_bounds(
        study, settings.max_weight
    )
    corrects = rule.doubly_robust or not rule.uses_predictions or sites is not None
    curves = RiskCurves(study, hazards, censoring if solving or corrects else None, floor)
    return ModelledSplit(weights, bounds, allocation, curves, population, sites)


def gather_curves(
    cases: list[Case],
    analyses: list[Analysis],
    splits: list[list[Split]],
    draws: Floats | None,
    settings: Settings,
) -> list[CompletedData]:
    """Give each case its splits, their risks, and its part of what `curves_drawn` gave."""
    gathered = []
    for place, (case, analysis, own) in enumerate(zip(cases, analyses, splits, strict=True)):
        risks = _risks(own, settings)
        drawn = None if draws is None else draws[:, place if risks else case.rows]
        gathered.append(CompletedData(analysis, own, risks, drawn))
    return gathered


def curves_drawn(
    splits: list[Split], cases: list[Case], origin: Ints, size: int, settings: Settings
) -> Floats:
    """Give each case's modelled risks, or else the weight drawn for each of the original rows."""
    if risks := _risks(splits, settings):
        return np.array(risks)[:, 0]
    drawn = zip(cases, splits, strict=True)
    weights = [
        np.bincount(origin[case.rows], own.row_weights(), size)
        for case, own in drawn
        if isinstance(own, WeightedSplit)
    ]
    return np.asarray(np.sum(weights, axis=0))


def _risks(splits: list[Split], settings: Settings) -> list[Floats]:
    return [
        own.risks(settings.solver) for own in splits if isinstance(own, ModelledSplit | RegimeSplit)
    ]


def _no_hazard(like: Hazard, n_arms: int) -> Hazard:
    """With a hazard of zero, the pseudo-outcome is the event over the chance of seeing it."""
    stratum = np.zeros((n_arms, len(like.stratum)), dtype=np.intp)
    return replace(
        like,
        baseline=0 * like.baseline,
        interval=0 * like.interval,
        stratum=stratum,
        relative=np.ones((1, *stratum.shape)),
    )
