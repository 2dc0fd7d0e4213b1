"""The second half of the path, from fitted models to a result. It reads from the top down."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product, tee

import numpy as np

from sktransport._parallel import Workers
from sktransport._threads import one_thread
from sktransport._typing import Floats, Ints
from sktransport.diagnostics.findings import OverlapCheck
from sktransport.diagnostics.nuisance_fit import NuisanceFit, assess
from sktransport.engine.bootstrap import bootstrap
from sktransport.engine.checks import check_cells, check_leverage, check_population
from sktransport.engine.curves import Split, curves_drawn, gather_curves, read_split
from sktransport.engine.fit import FittedStudy
from sktransport.engine.present import Answer, present
from sktransport.engine.settings import Settings
from sktransport.engine.terms import read_terms
from sktransport.inference import variance
from sktransport.inference.analysis import Splits
from sktransport.inference.rules import Refit
from sktransport.nuisance.density_ratio import TargetClassifier, fit_classifiers
from sktransport.nuisance.study_models import StudyFit, fit_weighted_outcome
from sktransport.results.subgroup_curves import AnyResult
from sktransport.samples.imputation import impute
from sktransport.samples.population import Population
from sktransport.samples.published import stand_in, with_derived
from sktransport.samples.subgroups import Case

_FEW_GAPS = 0.05  # of any one covariate


@one_thread()
def estimate(fitted: FittedStudy, population: Population) -> AnyResult:
    """Estimate the arms' means or curves in a population, or in each of its subgroups."""
    study, settings, fits = fitted.study, fitted.settings, fitted.fits

    # 1. Check the population.
    population = population.at_complete_sites(study, settings.compares_arms)
    check_population(fits[0], study, population, settings)
    if population.summary is not None:
        settings = settings.for_summary()
        if settings.rule.uses_predictions:  # only an outcome model needs simulated rows
            population = with_derived(study, population)

    # 2. Analyse the data, or each completed copy of them and pool by Rubin's rules.
    gaps = any(sample.covariates.gaps for sample in population.samples(study))
    n_copies = max(settings.n_imputations, len(fits)) if gaps and settings.n_imputations else 0
    with settings.workers.progress("Estimating"):
        if n_copies:
            draws = max(2, math.ceil(settings.n_bootstrap / n_copies))
            each = replace(settings, n_bootstrap=draws, workers=Workers())
            n_tasks = len(fits) if _one_ratio_serves(population, settings) else n_copies
            tasks = [
                (fits[first % len(fits)], population, each, range(first, n_copies, n_tasks))
                for first in range(n_tasks)
            ]
            answers = [*chain(*settings.workers.map(_analyse_completed, tasks, "data sets"))]
            settings = replace(settings, n_bootstrap=draws * n_copies)
        else:
            answers = [_analyse(fits, population, settings)]

    # 3. Warn, and present.
    return present(fitted, population, settings, n_copies, answers)


def _one_ratio_serves(population: Population, settings: Settings) -> bool:
    """Whether the target's completed copies are so alike that they can share a density ratio.

    The ratio's share of their spread is then lost, which only a doubly robust rule makes small.
    A subgroup could hold all the gaps.
    """
    if (target := population.target) is None or population.subgroups is not None:
        return False
    gaps = np.isnan(target.covariates.values[:, list(target.covariates.gaps)])
    few = (target.survey @ gaps <= _FEW_GAPS * target.survey.sum()).all()
    return bool(few) and settings.inference != "bootstrap"


def _analyse_completed(
    fit: StudyFit, population: Population, settings: Settings, copies: range
) -> list[Answer]:
    """Analyse completed copies of the target, with the density ratio of the first."""
    answers, choice = [], settings.learners.density_ratio
    for place, copy in enumerate(copies):
        rng = np.random.default_rng([settings.seed, 5, copy])
        target = None if population.target is None else impute(population.target, rng)
        completed = population.completed(fit.study, target)
        if not place:
            # A fit may serve several tasks; each has its own bootstrap draws.
            fit = replace(fit, seed=int(rng.integers(2**31)))
            shared = tee(fit_classifiers([fit], completed, choice, Workers()), len(copies))
        answer = _analyse([fit], completed, settings, shared[place])
        answers.append(answer._replace(cases=[]) if copy else answer)
    return answers


def _analyse(
    fits: Sequence[StudyFit],
    population: Population,
    settings: Settings,
    classifiers: Iterator[TargetClassifier | None] | None = None,
) -> Answer:
    """Analyse one complete data set, on each of its splits."""
    study = fits[0].study

    # 2a. Find the rows of a published table's population, or of the overlap population.
    rule, rng = settings.rule, np.random.default_rng([fits[0].seed, 6])
    population = stand_in(study, population, rule.uses_weights, rule.uses_predictions, rng)
    if population.kind == "ATO":
        population = population.given(study, np.mean([f.held_out.propensity for f in fits], axis=0))

    # 2b. Divide the population into subgroups, and refuse any that the study cannot stand for.
    cases, checks = Case.all_of(study, population), []
    for case in cases:
        check_leverage(case)
        case.check()
        checks.append(OverlapCheck(case, settings.rule, settings.randomised))
        check_cells(case, settings)

    # 2c. On each split: fit the density ratio, read the models as terms, and solve them.
    splits, assessed = [Splits() for _ in cases], list[NuisanceFit]()
    kept: list[list[Split]] = [[] for _ in cases]
    choice = settings.learners.density_ratio
    classifiers = classifiers or fit_classifiers(fits, population, choice, settings.workers)
    for fit, classifier in zip(fits, classifiers, strict=True):
        assessed += assess(fit, population, classifier)
        reading = read_terms(fit, population, classifier, settings)
        for case, check, own, curves in zip(cases, checks, splits, kept, strict=True):
            terms = [term.within(case) for term in reading.terms]
            check.add(terms[0], fit, classifier)
            bounds = [settings.bounds(term, case.study) for term in terms]
            solve = partial(
                settings.solver.solve, units=case.study.units, refit=_refit(case, fit, settings)
            )
            own.add(terms, list(map(solve, terms, bounds)))
            if study.over_time:
                curves.append(read_split(reading, case, terms[0], bounds[0], settings, True))
        del reading, terms  # as large as the target

    # 2d. Average over the splits, and find the variance.
    analyses = [
        own.average(case, settings.rule, settings.inference)
        for own, case in zip(splits, cases, strict=True)
    ]
    draws = None
    if settings.inference == "bootstrap":
        draws = bootstrap(partial(_draw, len(study)), fits, population, settings)
    findings = (check.findings(a, assessed) for check, a in zip(checks, analyses, strict=True))
    return Answer(
        variance.joint_distribution(analyses, None if study.over_time else draws),
        list(zip(cases, analyses, findings, strict=True)),
        gather_curves(cases, analyses, kept, draws, settings) if study.over_time else [],
    )


def _refit(case: Case, fit: StudyFit, settings: Settings) -> Refit:
    def predict(weights: Floats) -> Floats:
        folds = fit.folds.of_case(case)
        model = fit_weighted_outcome(case.study, folds, fit.seed, settings.learners, weights)
        return model.predict(case.study.covariates, folds.label)

    return None if case.study.over_time else predict  # hazards are refitted as they are read


def _draw(
    size: int,
    fit: StudyFit,
    population: Population,
    cases: list[Case],
    origin: Ints,
    settings: Settings,
) -> Floats:
    """Step 2c for a bootstrap draw, which needs no diagnostics and no variance."""
    (classifier,) = fit_classifiers([fit], population, settings.learners.density_ratio, Workers())
    reading, settings = (
        read_terms(fit, population, classifier, settings),
        replace(settings, guarded=False),
    )
    means, curves, rule = [], [], settings.rule
    for case, whole in product(cases, reading.terms):
        bounds = settings.bounds(term := whole.within(case), case.study)
        if fit.study.over_time:
            curves.append(read_split(reading, case, term, bounds, settings, False))
        else:
            weighted = settings.solver.weigh(term, bounds)
            means.append(rule.means(rule.update(weighted, _refit(case, fit, settings))))
    return curves_drawn(curves, cases, origin, size, settings) if curves else np.concatenate(means)
