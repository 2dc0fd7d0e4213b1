"""The bootstrap: refit everything on resampled units."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle

import numpy as np

from sktransport._messages import InputError
from sktransport._parallel import Workers
from sktransport._typing import Floats, Ints
from sktransport.engine.fit import fit_splits
from sktransport.engine.settings import Settings
from sktransport.inference.rules import WeightedRegression
from sktransport.nuisance.folds import Folds, untrained_arms
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.cohort import NoFollowersError
from sktransport.samples.population import Population
from sktransport.samples.published import redrawn
from sktransport.samples.resampling import resample
from sktransport.samples.sample import Study
from sktransport.samples.subgroups import Case

_ATTEMPTS = 50

Statistic = Callable[[StudyFit, Population, list[Case], Ints, Settings], Floats]
"""Takes a draw, with the position that each of its study's rows had."""


def bootstrap(
    statistic: Statistic, fits: Sequence[StudyFit], population: Population, settings: Settings
) -> Floats:
    """Give the statistic on each of ``n_bootstrap`` draws."""
    serial = replace(settings, workers=Workers())
    tasks = [
        (statistic, fit.study, fit.folds, population, serial, [fit.seed, 3, draw])
        for draw, fit in zip(range(settings.n_bootstrap), cycle(fits))
    ]
    return np.array(settings.workers.map(_refit, tasks, "bootstrap draws"))


def _refit(
    statistic: Statistic,
    study: Study,
    folds: Folds,
    population: Population,
    settings: Settings,
    seed: list[int],
) -> Floats:
    rng, fitting = np.random.default_rng(seed), settings
    if isinstance(settings.rule, WeightedRegression):  # which fits its own outcome model
        fitting = replace(settings, learners=replace(settings.learners, outcome=None))
    published, unreached = population.summary is not None, ""
    for _ in range(_ATTEMPTS):
        drawn, theirs, rows = resample(study, Population("ATE") if published else population, rng)
        try:
            theirs = redrawn(drawn, study, population, rng) if published else theirs
        except InputError as error:
            unreached = f"The bootstrap keeps drawing samples that fail. {error}"
            continue
        theirs = theirs.at_complete_sites(drawn, settings.compares_arms)
        cases, own_folds = Case.all_of(drawn, theirs), folds.take(rows)
        groups = None if theirs.target is None else theirs.target.groups
        enough = groups is None or (len(groups) > 0 and (len(folds) == 1 or np.ptp(groups) > 0))
        if enough and not untrained_arms(drawn, own_folds).any() and all(map(_estimable, cases)):
            split = drawn, own_folds, int(rng.integers(2**31))
            with suppress(NoFollowersError):
                return statistic(fit_splits([split], fitting)[0], theirs, cases, rows, settings)
    raise InputError(
        unreached
        or "The bootstrap keeps drawing samples in which an arm or a subgroup is empty. Merge the "
        "small ones, or use a doubly robust estimator, which needs no bootstrap."
    )


def _estimable(case: Case) -> bool:
    study, population = case.study, case.population
    shown = study.seen & population.admits(study, study)[:, None]
    return bool(shown.any(axis=0).all()) and any(w.any() for _, w in population.parts(study))
