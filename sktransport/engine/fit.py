"""The first half of the path: check the study, impute it, split it and cross-fit its models."""

from dataclasses import dataclass, replace

import numpy as np

from sktransport._threads import one_thread
from sktransport.diagnostics.left_out import LeftOut
from sktransport.engine.checks import check_arm_is_used, check_study
from sktransport.engine.sequential import fit_cohort
from sktransport.engine.settings import Settings
from sktransport.nuisance.folds import Folds, split_study
from sktransport.nuisance.study_models import StudyFit, fit_study, suit_to_study
from sktransport.samples.cohort import Cohort
from sktransport.samples.follow_up import Timeline
from sktransport.samples.imputation import impute
from sktransport.samples.sample import Study


@dataclass(frozen=True, eq=False)
class FittedStudy:
    """A study with its nuisance models, on each split or each completed data set."""

    study: Study
    settings: Settings
    fits: list[StudyFit]
    left_out: LeftOut | None = None
    """Who is not in it, or in its target, after ``restrict=True``."""

    @property
    def imputed(self) -> bool:
        """Whether each fit has its own completed study."""
        return bool(self.study.covariates.gaps and self.settings.n_imputations)


@one_thread()
def fit(study: Study, settings: Settings) -> FittedStudy:
    """Cross-fit the models that the study alone determines."""
    check_study(study, settings)
    settings = replace(settings, learners=suit_to_study(settings.learners, study))
    if study.causes and settings.models_hazards:
        study = replace(study, timeline=Timeline.for_models(study.outcome, study.cause))
    studies = [study] * settings.repeats(study.count_units())
    if imputed := bool(study.covariates.gaps and settings.n_imputations):
        # Each completed data set gets a fresh split, so imputations serve as repeats too.
        draws = range(max(len(studies), settings.n_imputations))
        tasks = [(study, np.random.default_rng([settings.seed, 4, draw])) for draw in draws]
        studies = settings.workers.map(impute, tasks, "imputations")

    splits = []
    for repeat, completed in enumerate(studies):
        rng = np.random.default_rng([settings.seed, 0, repeat])
        splits.append((completed, split_study(study, settings.cv, rng), int(rng.integers(2**31))))
    if not imputed and len({folds.label.tobytes() for _, folds, _ in splits}) == 1:
        splits = splits[:1]  # the same folds again are no repeat

    fits = fit_splits(splits, settings)
    check_arm_is_used(fits[0], settings)
    return FittedStudy(study, settings, fits)


def fit_splits(splits: list[tuple[Study, Folds, int]], settings: Settings) -> list[StudyFit]:
    """Cross-fit the models on each (study, folds, seed)."""
    fits: list[StudyFit] = [
        fit_cohort(own, folds, seed, settings)
        for own, folds, seed in splits
        if isinstance(own, Cohort)
    ]
    return fits or fit_study(splits, settings.learners, settings.workers)
