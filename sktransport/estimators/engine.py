"""The path that every estimator takes, from a checked study to a result."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sktransport._messages import InputError, InputWarning, arg, warn_caller
from sktransport._parallel import Workers
from sktransport.estimators.analysis import analyse
from sktransport.estimators.describe import describe
from sktransport.estimators.guards import (
    check_arm_is_used,
    check_passthrough,
    check_sites,
    check_study,
)
from sktransport.estimators.settings import Settings
from sktransport.inference import overlap
from sktransport.inference.joint import Joint, pool_imputations
from sktransport.inference.maic import match_summary
from sktransport.inference.record import Record
from sktransport.inference.result import Result
from sktransport.inference.subgroup_results import SubgroupResults
from sktransport.nuisance.folds import Folds, split_study
from sktransport.nuisance.study_models import StudyFit, fit_study
from sktransport.samples.checks import check_far_values, check_gaps, check_study_values
from sktransport.samples.imputation import impute
from sktransport.samples.population import Population, Subgroups
from sktransport.samples.sample import Study
from sktransport.samples.summary import TargetSummary

_NOTICEABLE = 0.01


@dataclass(frozen=True, eq=False)
class FittedStudy:
    """A study with its nuisance models, on each split or each completed data set."""

    study: Study
    settings: Settings
    fits: list[StudyFit]

    @classmethod
    def fit(cls, study: Study, settings: Settings) -> Self:
        """Impute any gaps, split, and cross-fit."""
        check_study(study, settings)
        roles = {"outcome", "effect", "density_ratio"}
        roles |= {"propensity"} if len(study.arms) > 1 else set()
        roles |= set() if study.observed.all() else {"missingness"}
        check_passthrough(study.covariates, "X", settings, roles)
        if not _is_plain_regression(study):
            _check_values(study, settings)
        count = settings.repeats(study.count_units())
        studies = [study] * count
        if study.covariates.gaps and settings.n_imputations:
            # Each completed data set gets a fresh split, so imputations serve as repeats too.
            draws = range(max(count, settings.n_imputations))
            tasks = [(study, np.random.default_rng([settings.seed, 4, draw])) for draw in draws]
            studies = settings.workers.map(impute, tasks, "Imputing")
        splits: list[tuple[Study, Folds, int]] = []
        for repeat, completed in enumerate(studies):
            rng = np.random.default_rng([settings.seed, 0, repeat])
            splits.append(
                (completed, split_study(study, settings.cv, rng), int(rng.integers(2**31)))
            )
        if not (study.covariates.gaps and settings.n_imputations) and all(
            np.array_equal(folds.label, splits[0][1].label) for _, folds, _ in splits
        ):
            splits = splits[:1]  # the same folds again are no repeat
        fits = fit_study(splits, settings.learners, settings.workers)
        if settings.learners.pooled:
            check_arm_is_used(fits[0], settings)
        return cls(study, settings, fits)

    @property
    def imputed(self) -> bool:
        """Whether each fit has its own completed study."""
        return bool(self.study.covariates.gaps and self.settings.n_imputations)

    def estimate(self, population: Population) -> Result | SubgroupResults:
        """Estimate the arm means in a population, or in each of its subgroups."""
        settings, target = self.settings, population.target
        self._check_study()
        population = population.at_complete_sites(self.study, settings.compares_arms)
        check_sites(self.study, population)
        population.check(self.study)
        if target is not None:
            check_passthrough(
                target.covariates, "X_target", settings, {"density_ratio", *self.fits[0].models}
            )
            if settings.n_imputations:
                check_gaps(target, "X_target", self.study)
            if not settings.keep_far_values:
                check_far_values(target, "X_target", self.study)
        count = len(self.fits) if self.imputed else 0
        if not count and target is not None and target.covariates.gaps and settings.n_imputations:
            count = max(settings.n_imputations, len(self.fits))
        if count:
            draws = max(2, math.ceil(settings.n_bootstrap / count))
            settings = replace(settings, n_bootstrap=draws * count)
            each = replace(settings, n_bootstrap=draws, workers=Workers())
            tasks = [
                (self.fits[draw % len(self.fits)], population, each, draw) for draw in range(count)
            ]
            analyses = settings.workers.map(_analyse_completed, tasks, "Imputed data sets")
            joint, records = pool_imputations([parts[0] for parts in analyses]), analyses[0][1]
            population = replace(population, subgroups=analyses[0][2])
        else:
            joint, records = analyse(self.fits, population, settings)

        description = describe(self.study, self.fits, population, settings, count, records[0])
        if description.left_out > _NOTICEABLE:
            warn_caller(InputWarning(description.restriction))
        if (groups := population.subgroups) is None:
            _warn(records[0], "")
            return Result._of(joint, records[0], description)
        results = {}
        blocks = np.split(np.eye(len(joint.means)), len(records))
        rows = population.subgroup_rows()
        for level, record, block, (mine, theirs) in zip(
            groups.levels, records, blocks, rows, strict=True
        ):
            _warn(record, f" in subgroup {level!r}")
            own = describe(
                self.study.take(mine),
                self.fits,
                population.take(mine, theirs),
                settings,
                count,
                record,
            )
            own = replace(own, subgroup=f"{groups.name} = {level}", zero_weights=0)
            results[level] = Result._of(joint.mapped(block), record, own)
        return SubgroupResults(groups.name, results, joint, description)

    def _check_study(self) -> None:
        if _is_plain_regression(self.study):
            _check_values(self.study, self.settings)
        if not self.study.span:
            raise InputError(
                f"{arg('y')} is {np.nanmax(self.study.outcome):g} in every row, so there is "
                "nothing to estimate. Check that it is the right column."
            )

    def match(self, summary: TargetSummary) -> Result:
        """Estimate the arm means in the population that a published table describes."""
        self._check_study()
        fits = self.fits if self.imputed else self.fits[:1]
        matched = [match_summary(fit.study, summary, fit.held_out.chance) for fit in fits]
        joint, record = pool_imputations([joint for joint, _ in matched]), matched[0][1]
        _warn(record, "")
        n_imputations = len(fits) if self.imputed else 0
        description = describe(
            self.study, fits, Population("ATE"), self.settings, n_imputations, record
        )
        description = description.matched_to(summary.n, record.profile.covariates)
        return Result._of(joint, record, description)


def _is_plain_regression(study: Study) -> bool:
    """scikit-learn has ``fit(X, y)`` take any arrays, so their checks wait for ``estimate``."""
    return len(study.arms) == 1 and study.covariates.encoding.library is None


def _check_values(study: Study, settings: Settings) -> None:
    if settings.n_imputations:
        check_gaps(study, "X", study)
    check_study_values(study, settings.continuous, settings.keep_far_values)


def _warn(record: Record, where: str) -> None:
    overlap.warn(record.concerns, where)
    for caution in record.cautions:
        warn_caller(InputWarning(f"Doubtful result{where}: {caution}."))


def _analyse_completed(
    fit: StudyFit, population: Population, settings: Settings, draw: int
) -> tuple[Joint, list[Record], Subgroups | None]:
    rng = np.random.default_rng([settings.seed, 5, draw])
    target = None if population.target is None else impute(population.target, rng)
    population = population.completed(fit.study, target)
    population.check(fit.study)
    # A fit may serve several imputations of the target; each has its own bootstrap draws.
    joint, records = analyse([replace(fit, seed=int(rng.integers(2**31)))], population, settings)
    return joint, [] if draw else records, population.subgroups
