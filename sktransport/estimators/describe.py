"""Collect the facts of an analysis for its result."""

from collections.abc import Sequence

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from sktransport._typing import Learner
from sktransport.estimators.settings import Settings
from sktransport.inference.description import Description, SampleCounts
from sktransport.inference.record import Record
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor
from sktransport.nuisance.borrowing import ByArm
from sktransport.nuisance.models import Model
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study

_PHRASES = {
    "GLM": "{}",
    "InteractionGLM": "{} with all two-way interactions",
    "BayesianGLM": "Bayesian {}",
    "ShrunkenGLM": "ridge {}",
    "Stepwise": "stepwise {}",
    "Lasso": "lasso {}",
    "Spline": "additive penalised splines",
    "GAM": "a generalised additive model",
    "Surface": "a sparse model of curves, thresholds and interactions",
    "Tree": "a decision tree",
    "CellMeans": "cell means",
    "EntropyBalancing": "entropy balancing",
}


def describe(
    study: Study,
    fits: Sequence[StudyFit],
    population: Population,
    settings: Settings,
    n_imputations: int,
    record: Record,
) -> Description:
    """Say what was really run: only the models that the data called for."""
    models = {role: fitted.model for role, fitted in fits[0].models.items()}
    if settings.rule == "imputation" and "effect" not in models:
        models = {"outcome": models["outcome"]}  # a propensity serves only the effect model
    if population.target is not None and settings.learners.density_ratio is not None:
        models["density_ratio"] = Model.of(
            "density_ratio_learner", settings.learners.density_ratio, 2, 0
        )
    learners: dict[str, str] = {}
    for role, model in models.items():
        choice = getattr(settings.learners, role)
        library = f' (the "{choice}" library)' if isinstance(choice, str) else ""
        name = _name(model.learner) + library
        repeated = model.library and name.startswith("a super") and name in learners.values()
        learners[model.argument] = "the same super learner" if repeated else name
    return Description(
        estimator=settings.estimator,
        rule=settings.rule,
        population=population.kind,
        arms=study.arms,
        variables=(("Outcome", study.outcome_name), ("Treatment", study.treatment_name)),
        covariates=tuple(study.covariates.encoding.names),
        study=_count(study),
        target=None if population.target is None else _count(population.target),
        missing_outcomes=int((~study.observed).sum()),
        learners=learners,
        outcome_fitting=_outcome_fitting(study, settings),
        n_folds=len(fits[0].folds),
        n_repeats=len(fits),
        n_imputations=n_imputations,
        normalized=None if settings.rule == "imputation" else settings.normalize_weights,
        max_weight=settings.max_weight,
        inference=settings.inference,
        n_bootstrap=settings.n_bootstrap,
        fluctuation=settings.fluctuation,
        random_state=settings.random_state,
        tied=tuple(tie.category.name for tie in study.ties),
        sites="" if study.sites is None else study.sites.name,
        left_out=population.share_left_out(study),
        rounded=record.rounded,
        zero_weights=sum(s.n_given - len(s) for s in population.samples(study)),
    )


def _outcome_fitting(study: Study, settings: Settings) -> str:
    if len(study.arms) == 1 or settings.learners.borrow:
        return ""
    return ", pooled over the arms," if settings.learners.pooled else ", fitted in each arm,"


def _name(learner: Learner) -> str:
    """Name a learner as a paper would; one that is not ours keeps its class's name."""
    if isinstance(learner, Pipeline):
        steps = (_name(step) for _, step in learner.steps if hasattr(step, "fit"))
        return " followed by ".join(steps)
    if hasattr(learner, "refit") and hasattr(learner, "estimator"):
        return f"{_name(learner.estimator)}, tuned by {type(learner).__name__}"
    if isinstance(learner, SuperLearnerRegressor | SuperLearnerClassifier):
        members = [member for _, member in learner._active()]
        names = [_name(member) for member in members if not isinstance(member, ByArm)]
        both = ", each fitted by arm and pooled" if len(names) < len(members) else ""
        return f"a super learner of {'; '.join(names)}{both}"
    name = type(learner).__name__
    if not type(learner).__module__.startswith("sktransport."):
        parts = [getattr(learner, key, None) for key in ("estimator", "regressor")]
        parts += [member for _, member in getattr(learner, "estimators", None) or ()]
        inner = [_name(part) for part in parts if hasattr(part, "fit")]
        return f"{name} of {', '.join(inner)}" if inner else name
    kind = "logistic regression" if is_classifier(learner) else "linear regression"
    family = name.removesuffix("Regressor").removesuffix("Classifier")
    return _PHRASES.get(family, name).format(kind)


def _count(sample: Sample) -> SampleCounts:
    table = sample.covariates
    worst = sorted(table.gaps.items(), key=lambda gap: -gap[1])
    return SampleCounts(
        len(sample),
        None if sample.clusters is None else len(np.unique(sample.clusters)),
        sample.weights is not None,
        int(np.isnan(table.values[:, list(table.gaps)]).any(axis=1).sum()) if table.gaps else 0,
        tuple((str(table.encoding.names[j]), missing) for j, missing in worst),
    )
