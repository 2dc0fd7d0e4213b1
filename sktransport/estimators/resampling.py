"""The bootstrap: refit everything on resampled units."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from sktransport._messages import InputError
from sktransport._parallel import Workers
from sktransport._typing import Floats
from sktransport.estimators.point import apply_rule, to_arms
from sktransport.estimators.reading import Case, read
from sktransport.estimators.settings import Settings
from sktransport.inference.bootstrap import resample
from sktransport.inference.joint import Component, scatter
from sktransport.nuisance.folds import Folds, untrained_arms
from sktransport.nuisance.study_models import StudyFit, fit_study
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study

_ATTEMPTS = 50


def bootstrap(
    fits: Sequence[StudyFit], population: Population, cases: Sequence[Case], settings: Settings
) -> Component:
    """Give the covariance of every case's arm means over ``n_bootstrap`` draws."""
    serial = replace(settings, workers=Workers())
    tasks = [
        (fit.study, fit.folds, population, serial, fit.seed, draw)
        for draw, fit in zip(range(settings.n_bootstrap), cycle(fits))
    ]
    draws = np.array(settings.workers.map(_refit, tasks, "Bootstrap"))
    units = np.concatenate([case.study.effective_arm_units for case in cases])
    if population.kind == "target":
        targets = [
            case.population.target.effective_units() for case in cases if case.population.target
        ]
        units = np.minimum(units, np.repeat(targets, len(fits[0].study.arms)))
    return Component(scatter(draws), units - 1.0)


def _refit(
    study: Study, folds: Folds, population: Population, settings: Settings, seed: int, draw: int
) -> Floats:
    rng = np.random.default_rng([seed, 3, draw])
    for _ in range(_ATTEMPTS):
        drawn, target, rows = resample(study, population, rng)
        target = target.at_complete_sites(drawn, settings.compares_arms)
        cases, own_folds = Case.all_of(drawn, target), folds.take(rows)
        enough = target.target is None or _distinct_units(target.target) >= min(len(folds), 2)
        if enough and not untrained_arms(drawn, own_folds).any() and all(map(_estimable, cases)):
            break
    else:
        raise InputError(
            "The bootstrap keeps drawing samples in which an arm or a subgroup is empty. Merge the "
            "small ones, or use a doubly robust estimator, which needs no bootstrap."
        )
    learners = settings.learners
    if settings.rule == "weighted_regression":
        learners = replace(learners, outcome=None)  # the rule fits its own
    fit = fit_study([(drawn, own_folds, int(rng.integers(2**31)))], learners, settings.workers)[0]
    values = next(read([fit], target, settings)).values(settings)
    means = [apply_rule(case, case.restrict(values), fit, settings)[0] for case in cases]
    return np.concatenate([to_arms(len(mean), len(study.arms)) @ mean for mean in means])


def _estimable(case: Case) -> bool:
    study, population = case.study, case.population
    shown = study.seen & population.admits(study, study)[:, None]
    return bool(shown.any(axis=0).all()) and any(w.any() for _, w in population.parts(study))


def _distinct_units(sample: Sample) -> int:
    assert sample.groups is not None
    return len(np.unique(sample.groups))
