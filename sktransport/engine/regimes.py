"""Read one split of a cohort for a population: weigh each stage, and update its predictions."""

from dataclasses import replace

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.engine.sequential import CohortFit
from sktransport.engine.settings import Settings
from sktransport.inference.regimes import Baseline, RegimeSplit, improve, weigh_stages
from sktransport.inference.terms import Term
from sktransport.nuisance.pseudo_outcomes import PseudoRegression
from sktransport.samples.cohort import Cohort
from sktransport.samples.population import Population
from sktransport.samples.subgroups import Case


def predict_from_baseline(
    fit: CohortFit, population: Population, labels: list[Ints], settings: Settings
) -> Floats:
    """Regress each pseudo-outcome on the baseline, and read it on the study and then the target."""
    cohort, samples = fit.study, population.samples(fit.study)
    assert isinstance(cohort, Cohort)
    label = np.concatenate(labels)
    predictions = np.empty((*fit.pseudo_outcomes.shape[:2], len(label)))
    for fold, training in enumerate(fit.folds.training):
        tables = [
            s.covariates.take(np.flatnonzero(own == fold))
            for s, own in zip(samples, labels, strict=True)
        ]
        for place in np.ndindex(predictions.shape[:2]):
            study = replace(cohort, outcome=fit.pseudo_outcomes[*place, fold])
            regression = PseudoRegression(
                study, training, cohort, fit.seed, settings.learners.outcome
            )
            predictions[*place, label == fold] = np.vstack(list(map(regression.predict, tables)))[
                :, 0
            ]
    return predictions


def read_regimes(
    fit: CohortFit, from_baseline: Floats | None, case: Case, ratio: Term, settings: Settings
) -> RegimeSplit:
    """Go back through the stages on the held-out rows; ``ratio``'s weights are r."""
    cohort, solver, weigh = case.study, settings.solver, settings.weigher(case.study)
    assert isinstance(cohort, Cohort)
    outcomes = np.array([cohort.outcome_by(end) for end in cohort.ends])[:, None, None]
    values = fit.predictions[..., case.rows]
    values = np.concatenate([values, np.broadcast_to(outcomes, values[:, :, :1].shape)], axis=2)
    stages = []
    for regime, name in enumerate(cohort.regimes):
        cumulative, follows = (own[regime][:, case.rows] for own in (fit.cumulative, fit.follows))
        cohort.check_followers(name, follows, case.where)
        stages.append(list(weigh_stages(cohort, name, ratio.study, cumulative, follows, weigh)))
        for own, end in zip(values[:, regime], cohort.ends, strict=True):
            for stage in range(end, -1, -1):
                at_risk = cohort.at_risk[:, stage]
                own[stage] = improve(solver, stages[-1][stage], at_risk, own[stage + 1], own[stage])
    if from_baseline is None:
        return RegimeSplit(stages, values, None)

    weights = weigh(replace(ratio, seen=np.ones_like(ratio.seen), limits=cohort.limits))
    start = 0 if case.population.includes_study else len(fit.study)
    of_study = from_baseline[..., : len(fit.study)][..., case.rows].copy()
    of_population = from_baseline[..., start:][..., case.population_rows].copy()
    for place in np.ndindex(values.shape[:2]):
        term = weights.term(values[*place, 0], of_study[place], of_population[place])
        term = solver.rule.update(term, None)
        of_study[place], of_population[place] = (
            term.study.predictions.T,
            term.population.predictions.T,
        )
    return RegimeSplit(stages, values, Baseline(weights, of_study, of_population))
