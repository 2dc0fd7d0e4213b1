"""Collect the facts of an analysis for its result."""

from dataclasses import replace

from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from sktransport._typing import Learner
from sktransport.diagnostics.findings import Findings
from sktransport.engine.fit import FittedStudy
from sktransport.engine.sequential import CohortFit
from sktransport.engine.settings import Settings
from sktransport.engine.terms import site_adjustment
from sktransport.inference.analysis import Analysis
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor
from sktransport.learners._fitting.parts import children, is_search
from sktransport.nuisance.borrowing import ByArm
from sktransport.nuisance.models import Model
from sktransport.results.description import Description, SampleCounts
from sktransport.results.regime_description import RegimeDescription
from sktransport.samples.cohort import Cohort
from sktransport.samples.population import Population
from sktransport.samples.profile import Profile
from sktransport.samples.subgroups import Case

_SUPER_LEARNERS = (SuperLearnerRegressor, SuperLearnerClassifier)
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
    "CoxRegression": "Cox regression",
    "CellMeans": "cell means",
    "EntropyBalancing": "entropy balancing",
}


def describe(
    fitted: FittedStudy,
    population: Population,
    settings: Settings,
    n_imputations: int,
    analysis: Analysis,
    findings: Findings,
    case: Case | None = None,
) -> Description:
    """Say what was really run, on everyone or one subgroup: only the models that had a part."""
    study, rule, subgroup = fitted.study, analysis.rule, ""
    zero_weights = sum(sample.n_given - len(sample) for sample in population.samples(study))
    zero_weights -= fitted.left_out.n_rows if fitted.left_out else 0
    if case and (groups := population.subgroups) and not isinstance(case.rows, slice):
        study, population = study.take(case.rows), population.take(case.rows, case.target_rows)
        subgroup, zero_weights = f"{groups.name} = {case.level}", 0
    fit, names = fitted.fits[0], study.covariates.encoding.names
    target = None if population.target is None else SampleCounts.of(population.target)
    unmatched = []
    if population.summary is not None and isinstance(findings.population, Profile):
        target = SampleCounts(int(population.summary.n), published=True)
        unmatched = [name for name in names if name not in findings.population.covariates]
    models = {role: own.model for role, own in fit.models.items()}
    hazards = {"outcome": fit.events[0]} if fit.events else {}
    hazards |= {"censoring": fit.censoring} if fit.censoring else {}
    hazards = {role: own for role, own in hazards.items() if own.learner.model}
    models = {
        role: own.learner.model for role, own in hazards.items() if own.learner.model
    } | models
    if isinstance(fit, CohortFit):
        models = dict(fit.roles)
    if not (rule.uses_weights or analysis.effect_only):
        models = {"outcome": models["outcome"]}  # a propensity serves only the effect model
    if population.target is not None and (choice := settings.learners.density_ratio) is not None:
        models["density_ratio"] = Model.of("density_ratio_learner", choice, 2, 0)
    learners: dict[str, str] = {}
    for role, model in models.items():
        choice, name = getattr(settings.learners, role), _name(model.learner)
        name += f' (the "{choice}" library)' if isinstance(choice, str) else ""
        repeated = isinstance(model.learner, _SUPER_LEARNERS) and name in learners.values()
        learners[role] = "the same super learner" if repeated else name
    kind: type[Description] = Description
    fitting, outcome = {}, ""
    if isinstance(study, Cohort):
        kind, study = (
            RegimeDescription,
            replace(study, arms=study.regimes, causes=(1,) * study.has_events),
        )
        outcome = f"risk by {study.n_periods}" * (study.has_events and not study.whole_curves)
        own = "all at risk" if settings.learners.sees_all_arms else "each regime's followers"
        fitting = {
            role: f", fitted in each period to {own}," for role in models if role != "density_ratio"
        }
    return kind(
        estimator=settings.estimator,
        rule=rule,
        population=population.kind,
        subgroup=subgroup,
        study=study,
        target=target,
        learners=learners,
        randomised=settings.randomised,
        fitting=fitting
        | {
            role: ", fitted in each arm," if len(own.parts) > 1 else ", pooled over the arms,"
            for role, own in fit.models.items()
            if role == "missingness" or (role == "outcome" and not settings.learners.borrow)
        }
        | {role: f", {own.learner.description}," for role, own in hazards.items()},
        n_folds=len(fit.folds),
        n_repeats=len(fitted.fits),
        n_imputations=n_imputations,
        normalized=settings.normalize_weights,
        max_weight=settings.max_weight,
        inference=settings.inference,
        guarded=settings.guarded,
        n_bootstrap=settings.n_bootstrap,
        random_state=settings.random_state,
        site_adjustment=site_adjustment(fit, population, settings),
        left_out=population.share_left_out(study),
        restricted=fitted.left_out,
        unmatched=unmatched,
        rounded=[names[j] for j in findings.rounded],
        zero_weights=zero_weights,
        outcome=outcome,
    )


def _name(learner: Learner) -> str:
    """Name a learner as a paper would; one that is not ours keeps its class's name."""
    if isinstance(learner, Pipeline):
        steps = (_name(step) for _, step in learner.steps if hasattr(step, "fit"))
        return " followed by ".join(steps)
    if is_search(learner):
        return f"{_name(learner.estimator)}, tuned by {type(learner).__name__}"
    if isinstance(learner, _SUPER_LEARNERS):
        members = [member for _, member in learner._active()]
        names = [_name(member) for member in members if not isinstance(member, ByArm)]
        both = ", each fitted by arm and pooled" if len(names) < len(members) else ""
        return f"a super learner of {'; '.join(names)}{both}"
    name = type(learner).__name__
    if name.startswith("Dummy"):
        return "a constant"
    if not type(learner).__module__.startswith("sktransport."):
        inner = [_name(part) for part in children(learner) if hasattr(part, "predict")]
        return f"{name} of {', '.join(inner)}" if inner else name
    kind = "logistic regression" if is_classifier(learner) else "linear regression"
    family = name.removesuffix("Regressor").removesuffix("Classifier")
    return _PHRASES.get(family, name).format(kind)
