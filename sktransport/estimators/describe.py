"""Collect the facts of an analysis for its result."""

from collections.abc import Sequence

import numpy as np

from sktransport._typing import Learner
from sktransport.estimators.settings import Settings
from sktransport.inference.description import Description, SampleCounts
from sktransport.nuisance.models import Model
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study


def describe(
    study: Study,
    fits: Sequence[StudyFit],
    population: Population,
    settings: Settings,
    n_imputations: int,
) -> Description:
    """Say what was really run: only the models that the data called for."""
    models = {role: fitted.model for role, fitted in fits[0].models.items()}
    if population.target is not None and settings.learners.density_ratio is not None:
        models["density_ratio"] = Model.of(
            "density_ratio_learner", settings.learners.density_ratio, 2, 0
        )
    learners = {}
    for role, model in models.items():
        library = f' (the "{getattr(settings.learners, role)}" library)' if model.library else ""
        learners[model.argument] = _name(model.learner) + library
    return Description(
        estimator=settings.estimator,
        rule=settings.rule,
        population=population.kind,
        arms=study.arms,
        covariates=tuple(study.covariates.encoding.names),
        study=_count(study),
        target=None if population.target is None else _count(population.target),
        missing_outcomes=int((~study.observed).sum()),
        learners=learners,
        pooled=settings.learners.pooled,
        n_folds=len(fits[0].folds),
        n_repeats=len(fits),
        n_imputations=n_imputations,
        normalized=None if settings.rule == "imputation" else settings.normalize_weights,
        max_weight=settings.max_weight,
        inference=settings.inference,
        n_bootstrap=settings.n_bootstrap,
        fluctuation=settings.fluctuation,
        random_state=settings.random_state,
    )


def _name(learner: Learner) -> str:
    if hasattr(learner, "steps"):
        return "a pipeline of " + " then ".join(
            _name(step) for _, step in learner.steps if hasattr(step, "fit")
        )
    if type(learner).__name__.startswith("SuperLearner") and learner.estimators:
        members = [name for name, member in learner.estimators if not isinstance(member, str)]
        return f"a super learner of {', '.join(members)}"
    return type(learner).__name__


def _count(sample: Sample) -> SampleCounts:
    table = sample.covariates
    return SampleCounts(
        len(sample),
        None if sample.clusters is None else sample.count_units(),
        sample.weights is not None,
        int(np.isnan(table.values[:, list(table.gaps)]).any(axis=1).sum()) if table.gaps else 0,
    )
