"""The path that every estimator takes, from a checked study to a result."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sktransport._parallel import Workers
from sktransport.estimators.analysis import analyse
from sktransport.estimators.describe import describe
from sktransport.estimators.guards import (
    check_arm_is_used,
    check_passthrough,
    check_study,
    warn_of_sparse_columns,
)
from sktransport.estimators.settings import Settings
from sktransport.inference import overlap
from sktransport.inference.joint import Joint, pool_imputations
from sktransport.inference.maic import match_summary
from sktransport.inference.record import Record
from sktransport.inference.result import Result
from sktransport.inference.subgroup_results import SubgroupResults
from sktransport.nuisance.folds import split_study
from sktransport.nuisance.study_models import StudyFit, fit_study
from sktransport.samples.imputation import impute
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.summary import TargetSummary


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
        warn_of_sparse_columns(study.covariates, "X", settings)
        count = settings.repeats(study.count_units())
        studies = [study] * count
        if study.covariates.gaps and settings.n_imputations:
            # Each completed data set gets a fresh split, so imputations serve as repeats too.
            draws = range(max(count, settings.n_imputations))
            tasks = [(study, np.random.default_rng([settings.seed, 4, draw])) for draw in draws]
            studies = settings.workers.map(impute, tasks, "Imputing")
        splits = []
        for repeat, completed in enumerate(studies):
            rng = np.random.default_rng([settings.seed, 0, repeat])
            splits.append(
                (completed, split_study(study, settings.cv, rng), int(rng.integers(2**31)))
            )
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
        population.check(self.study)
        if target is not None:
            check_passthrough(
                target.covariates, "X_target", settings, {"density_ratio", *self.fits[0].models}
            )
            warn_of_sparse_columns(target.covariates, "X_target", settings)
        count = len(self.fits) if self.imputed else 0
        if not count and target is not None and target.covariates.gaps:
            count = max(settings.n_imputations, len(self.fits))
        if count:
            draws = max(2, math.ceil(settings.n_bootstrap / count))
            settings = replace(settings, n_bootstrap=draws * count)
            each = replace(settings, n_bootstrap=draws, workers=Workers())
            tasks = [
                (self.fits[draw % len(self.fits)], population, each, draw) for draw in range(count)
            ]
            analyses = settings.workers.map(_analyse_completed, tasks, "Imputed data sets")
            joint, records = pool_imputations([joint for joint, _ in analyses]), analyses[0][1]
        else:
            joint, records = analyse(self.fits, population, settings)

        description = describe(self.study, self.fits, population, settings, count)
        if (groups := population.subgroups) is None:
            overlap.warn(records[0].concerns, "")
            return Result._of(joint, records[0], description)
        results = {}
        blocks = np.split(np.eye(len(joint.means)), len(records))
        rows = population.subgroup_rows()
        for level, record, block, (mine, theirs) in zip(
            groups.levels, records, blocks, rows, strict=True
        ):
            overlap.warn(record.concerns, f" in subgroup {level!r}")
            own = describe(
                self.study.take(mine), self.fits, population.take(mine, theirs), settings, count
            )
            own = replace(own, subgroup=f"{groups.name} = {level}")
            results[level] = Result._of(joint.mapped(block), record, own)
        return SubgroupResults(groups.name, results, joint, description)

    def match(self, summary: TargetSummary) -> Result:
        """Estimate the arm means in the population that a published table describes."""
        fits = self.fits if self.imputed else self.fits[:1]
        matched = [match_summary(fit.study, summary, fit.held_out.chance) for fit in fits]
        joint, record = pool_imputations([joint for joint, _ in matched]), matched[0][1]
        overlap.warn(record.concerns, "")
        n_imputations = len(fits) if self.imputed else 0
        description = describe(self.study, fits, Population("ATE"), self.settings, n_imputations)
        description = description.matched_to(summary.n, record.profile.covariates)
        return Result._of(joint, record, description)


def _analyse_completed(
    fit: StudyFit, population: Population, settings: Settings, draw: int
) -> tuple[Joint, list[Record]]:
    rng = np.random.default_rng([settings.seed, 5, draw])
    if population.target is not None:
        population = replace(population, target=impute(population.target, rng))
    # A fit may serve several imputations of the target; each has its own bootstrap draws.
    joint, records = analyse([replace(fit, seed=int(rng.integers(2**31)))], population, settings)
    return joint, [] if draw else records
