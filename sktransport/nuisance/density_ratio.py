"""The population's density over the study's: r in ``docs/methods.md``."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._parallel import Workers
from sktransport._typing import Floats, Ints
from sktransport.learners._fitting.parts import final_step
from sktransport.learners.models.density_ratio import EntropyBalancing
from sktransport.nuisance.crossfit import CrossFit, Job, run_jobs
from sktransport.nuisance.default_library import is_default_library, prepare
from sktransport.nuisance.folds import Folds, split_target
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY, StudyFit
from sktransport.samples.population import Population, overlap_of
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table

# The smaller sample limits what a classifier can learn, so "auto" trains on at most this many
# target rows for each study row. Every target row still counts in the estimate.
_TARGET_ROWS_A_STUDY_ROW = 10
_FEWEST_TARGET_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class TargetClassifier:
    """One split's classifier of target against study, read as a ratio of densities."""

    model: CrossFit
    folds: list[Ints]
    ratios: list[Floats]
    """Both are of the study's rows, and of the target's."""


def population_ratios(
    study: Study, population: Population, propensity: Floats, classifier: TargetClassifier | None
) -> list[Floats]:
    """Give r on the study's rows, and then on those of any target."""
    samples = population.samples(study)
    ratios = [np.ones(1)] * len(samples) if classifier is None else classifier.ratios
    if population.kind == "nested":
        share = study.survey.sum() / sum(sample.survey.sum() for sample in samples)
        ratios = [share + (1 - share) * ratio for ratio in ratios]
    elif (arm := population.reference_arm) is not None:
        share = np.average(study.arm == arm, weights=study.survey)
        ratios = [np.maximum(propensity[:, arm], SMALLEST_PROBABILITY) / share]
    elif population.match is not None:
        ratios = population.match.ratios
    elif population.tilt is not None:
        ratios = [overlap_of(propensity) / np.average(population.tilt, weights=study.survey)]
    if population.complete_sites is None:
        return ratios
    kept = 1 - population.share_left_out(study)
    return [r * population.admits(study, s) / kept for r, s in zip(ratios, samples, strict=True)]


def fold_labels(fit: StudyFit, population: Population) -> list[Ints]:
    """Give the folds of the study's rows and any target's; one fit always deals the same way."""
    if population.target is None:
        return [fit.folds.label]
    rng = np.random.default_rng([fit.seed, 1])
    return [fit.folds.label, split_target(population, fit.study, fit.folds, rng)]


def fit_classifiers(
    fits: Sequence[StudyFit], population: Population, choice: Any, workers: Workers
) -> Iterator[TargetClassifier | None]:
    """Cross-fit the classifier on each split of the study, where there is a target."""
    if population.target is None or choice is None:
        yield from [None] * len(fits)
        return
    folds = [fold_labels(fit, population) for fit in fits]
    jobs = [_job(fit, population, own[1], choice) for fit, own in zip(fits, folds, strict=True)]
    for fit, labels, job, model in zip(fits, folds, jobs, run_jobs(jobs, workers), strict=True):
        totals = np.array(
            [np.bincount(job.response[rows], job.sample.survey[rows], 2) for rows in job.training]
        )
        if not totals.all():
            raise InputError(f"{arg('X_target')} has too few clusters. Use {arg('cv=1')}.")
        for last in map(final_step, model.parts[0]):
            if isinstance(last, EntropyBalancing):
                last._check_balance()
        ratios = []
        for sample, label in zip(population.samples(fit.study), labels, strict=True):
            shares = np.maximum(model.predict(sample.covariates, label, True), SMALLEST_PROBABILITY)
            ratios.append(shares[:, 1] / shares[:, 0] * (totals[:, 0] / totals[:, 1])[label])
        yield TargetClassifier(model, labels, ratios)


def _job(fit: StudyFit, population: Population, label: Ints, choice: Any) -> Job:
    study, target = fit.study, population.target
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
