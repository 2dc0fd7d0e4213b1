"""The nuisance that needs the target: the density ratio."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from sktransport._messages import InputError, arg
from sktransport._parallel import Workers
from sktransport._typing import Floats, Ints
from sktransport.nuisance.crossfit import CrossFit, Job, run_jobs
from sktransport.nuisance.default_library import is_default_library, prepare
from sktransport.nuisance.density_ratio import EntropyBalancing
from sktransport.nuisance.folds import Folds, split_target
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY, StudyFit
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample
from sktransport.samples.table import Table

# The smaller sample limits what a classifier can learn, so "auto" trains on at most this many
# target rows for each study row. Every target row still counts in the estimate.
_TARGET_ROWS_A_STUDY_ROW = 10
_FEWEST_TARGET_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class DensityRatio:
    """A classifier of target against study, read as a ratio of densities."""

    classifier: CrossFit
    sizes: Floats
    """For each fold, the study's training weight over the target's."""

    def predict(self, table: Table, label: Ints) -> Floats:
        """Give each row's ratio from the fit of its fold."""
        shares = self.classifier.predict(table, label)
        np.maximum(shares, SMALLEST_PROBABILITY, out=shares)
        return np.asarray(shares[:, 1] / shares[:, 0] * self.sizes[label])


def target_folds(fit: StudyFit, population: Population) -> Ints:
    """Give each target row its fold; the same fit always deals the same way."""
    return split_target(population, fit.study, fit.folds, np.random.default_rng([fit.seed, 1]))


def fit_density_ratios(
    fits: Sequence[StudyFit], population: Population, choice: Any, workers: Workers
) -> list[DensityRatio]:
    """Cross-fit the density ratio on each split of the study."""
    jobs = [_job(fit, population, choice) for fit in fits]
    ratios = []
    for job, fitted in zip(jobs, run_jobs(jobs, workers), strict=True):
        totals = np.array(
            [np.bincount(job.response[rows], job.sample.survey[rows], 2) for rows in job.training]
        )
        if not totals.all():
            raise InputError(f"{arg('X_target')} has too few clusters. Use {arg('cv=1')}.")
        for model in fitted:
            if isinstance(
                last := model[-1] if isinstance(model, Pipeline) else model, EntropyBalancing
            ):
                last._check_balance()
        ratios.append(
            DensityRatio(
                CrossFit(job.model, (fitted,), True, job.rounding), totals[:, 0] / totals[:, 1]
            )
        )
    return ratios


def _job(fit: StudyFit, population: Population, choice: Any) -> Job:
    study, target, label = fit.study, population.target, target_folds(fit, population)
    assert target is not None
    most = max(_FEWEST_TARGET_ROWS, _TARGET_ROWS_A_STUDY_ROW * len(study))
    if is_default_library(choice) and len(target) > most:
        rng = np.random.default_rng([fit.seed, 2])
        rows = np.sort(rng.choice(len(target), most, replace=False))
        target, label = target.take(rows), label[rows]
    both = Sample(
        Table(
            np.vstack([study.covariates.values, target.covariates.values]),
            study.covariates.encoding,
        ),
        np.concatenate([_relative_weights(study), _relative_weights(target)]),
        groups=_joint_groups(study, target, population.shares_units),
    )
    return Job(
        prepare("density_ratio_learner", choice, 2, fit.seed),
        both,
        np.repeat([0, 1], [len(study), len(target)]),
        np.hstack([fit.folds.training, Folds.of(label, len(fit.folds)).training]),
    ).comparing_groups()


def _relative_weights(sample: Sample) -> Floats:
    """Weights with mean one; equal weights become exactly one, and so need no learner's support."""
    weights = sample.survey / sample.survey.max()
    return np.asarray(weights / weights.mean())


def _joint_groups(study: Sample, target: Sample, shared: bool) -> Ints | None:
    if study.groups is None and target.groups is None:
        return None
    first, second = (np.arange(len(s)) if s.groups is None else s.groups for s in (study, target))
    return np.concatenate([first, second if shared else second + first.max() + 1])
