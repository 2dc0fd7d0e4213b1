"""The second half of the path, from fitted models to a result. It reads from the top down."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, tee

import numpy as np

from sktransport._messages import InputError, InputWarning, arg, warn_caller
from sktransport._parallel import Workers
from sktransport._threads import one_thread
from sktransport._typing import Floats
from sktransport.diagnostics.findings import Findings, OverlapCheck
from sktransport.diagnostics.nuisance_fit import NuisanceFit, assess
from sktransport.engine.bootstrap import bootstrap
from sktransport.engine.checks import check_cells, check_leverage, check_population
from sktransport.engine.describe import describe
from sktransport.engine.fit import FittedStudy
from sktransport.engine.settings import Settings
from sktransport.engine.terms import read_terms
from sktransport.inference import variance
from sktransport.inference.analysis import Analysis, Solution, Splits
from sktransport.inference.covariance import Joint, pool_imputations
from sktransport.inference.matching import MatchedWeighting
from sktransport.inference.terms import Term
from sktransport.inference.weight_bound import bound_weights, choose_bounds
from sktransport.nuisance.density_ratio import TargetClassifier, fit_classifiers
from sktransport.nuisance.folds import untrained_arms
from sktransport.nuisance.study_models import StudyFit, fit_weighted_outcome
from sktransport.results.result import Result
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.samples.imputation import impute
from sktransport.samples.population import Population
from sktransport.samples.subgroups import Case

_NOTICEABLE_SHARE = 0.01
_FEW_GAPS = 0.05  # of any one covariate

_Answer = tuple[Joint, list[tuple[Case, Analysis, Findings]]]


@one_thread()
def estimate(fitted: FittedStudy, population: Population) -> Result | SubgroupResults:
    """Estimate the arm means in a population, or in each of its subgroups."""
    study, settings, fits = fitted.study, fitted.settings, fitted.fits

    # 1. Check the population.
    population = population.at_complete_sites(study, settings.compares_arms)
    check_population(fits[0], study, population, settings)
    if population.summary is not None:
        settings = replace(settings, max_weight=None, inference="sandwich", guarded=False)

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
            joint, cases = pool_imputations([joint for joint, _ in answers]), answers[0][1]
            settings = replace(settings, n_bootstrap=draws * n_copies)
        else:
            joint, cases = _analyse(fits, population, settings)

    # 3. Warn, and present.
    facts = partial(describe, fitted, population, settings, n_copies, *cases[0][1:])
    whole, results = facts(), []
    if whole.left_out > _NOTICEABLE_SHARE:
        warn_caller(InputWarning(whole.restriction))
    blocks = np.split(np.eye(len(joint.means)), len(cases))
    for block, (case, analysis, findings) in zip(blocks, cases, strict=True):
        findings.warn(case.where)
        own = facts(case) if case.where else whole
        results.append(Result._of(joint.mapped(block), analysis, findings, own))
    if (groups := population.subgroups) is None:
        return results[0]
    by_level = dict(zip(groups.levels, results, strict=True))
    return SubgroupResults(groups.name, by_level, joint, whole)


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
) -> list[_Answer]:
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
        joint, cases = _analyse([fit], completed, settings, shared[place])
        answers.append((joint, [] if copy else cases))
    return answers


def _analyse(
    fits: Sequence[StudyFit],
    population: Population,
    settings: Settings,
    classifiers: Iterator[TargetClassifier | None] | None = None,
) -> _Answer:
    """Analyse one complete data set, on each of its splits."""
    study = fits[0].study

    # 2a. A published table is the study's own rows, tilted to its figures.
    if population.summary is not None:
        rule = MatchedWeighting.of(study, population.summary)
        population = replace(population, matched=rule.shares)
        settings = replace(settings, rule=rule)

    # 2b. Divide the population into subgroups, and refuse any that the study cannot stand for.
    cases, checks = Case.all_of(study, population), []
    for case in cases:
        check_leverage(case)
        case.check()
        checks.append(OverlapCheck(case, settings.rule, settings.randomised(population)))
        check_cells(case, settings)

    # 2c. On each split: fit the density ratio, read the models as terms, and solve them.
    splits, assessed = [Splits() for _ in cases], list[NuisanceFit]()
    choice = settings.learners.density_ratio
    classifiers = classifiers or fit_classifiers(fits, population, choice, settings.workers)
    for fit, classifier in zip(fits, classifiers, strict=True):
        assessed += assess(fit, population, classifier)
        whole = list(read_terms(fit, population, classifier, settings))
        for case, check, own in zip(cases, checks, splits, strict=True):
            terms = [term.within(case) for term in whole]
            check.add(terms[0], fit, classifier)
            own.add(terms, [_solve(term, case, fit, settings) for term in terms])
        del whole, terms  # as large as the target

    # 2d. Average over the splits, and find the variance.
    analyses = [
        own.average(case, settings.rule, settings.inference)
        for own, case in zip(splits, cases, strict=True)
    ]
    resampled = None
    if settings.inference == "bootstrap":
        resampled = bootstrap(_means_alone, fits, population, analyses, settings)
    findings = (check.findings(a, assessed) for check, a in zip(checks, analyses, strict=True))
    joint = variance.joint_distribution(analyses, resampled)
    return joint, list(zip(cases, analyses, findings, strict=True))


def _solve(raw: Term, case: Case, fit: StudyFit, settings: Settings) -> Solution:
    """Give one term's means, the rows' contributions, and what the variance's guards need."""
    term, bounds = _apply_rule(raw, case, fit, settings)
    rule, guards = settings.rule, [np.empty((0, len(bounds)))] * 3
    if settings.guarded:
        guards = [
            variance.expected_powers(raw, term, bounds, case.study, rule),
            *variance.under_twice_the_bound(raw, term, bounds, rule),
        ]
    return Solution(
        rule.means(term)[None],
        bounds[None],
        term.weights if rule.uses_weights else term.seen.astype(float),
        (raw if rule.doubly_robust else term).study.predictions,
        term.study.predictions,
        term.residuals,
        (raw.weights > bounds).sum(axis=0, dtype=float),
        term.population.weights,
        *rule.contributions(term),
        *guards,
    )


def _apply_rule(raw: Term, case: Case, fit: StudyFit, settings: Settings) -> tuple[Term, Floats]:
    """Bound and normalise the weights, then let the rule update the predictions."""
    if not settings.rule.uses_weights:
        return raw, np.full(len(raw.columns), np.inf)
    bounds = choose_bounds(raw, case.study, settings.rule, settings.max_weight)
    term = bound_weights(raw, bounds, settings.normalize_weights)
    return settings.rule.update(term, partial(_refit, case, fit, settings)), bounds


def _refit(case: Case, fit: StudyFit, settings: Settings, weights: Floats) -> Floats:
    folds = fit.folds if isinstance(case.rows, slice) else fit.folds.take(case.rows)
    if untrained_arms(case.study, folds).any():
        raise InputError(f"There are too few rows{case.where} for the folds. Use {arg('cv=1')}.")
    model = fit_weighted_outcome(case.study, folds, fit.seed, settings.learners, weights)
    return model.predict(case.study.covariates, folds.label)


def _means_alone(
    fit: StudyFit, population: Population, cases: list[Case], settings: Settings
) -> Floats:
    """Step 2c for a bootstrap draw, which needs no diagnostics and no variance."""
    (classifier,) = fit_classifiers([fit], population, settings.learners.density_ratio, Workers())
    terms = list(read_terms(fit, population, classifier, settings))
    solved = (
        _apply_rule(term.within(case), case, fit, settings) for case in cases for term in terms
    )
    return np.concatenate([settings.rule.means(term) for term, _ in solved])
