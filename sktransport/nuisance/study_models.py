"""The nuisances that the study alone determines: all but the density ratio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._parallel import Workers
from sktransport._typing import Floats, Ints
from sktransport.nuisance.borrowing import let_arms_borrow
from sktransport.nuisance.crossfit import CrossFit, Job, run_jobs
from sktransport.nuisance.default_library import is_default_library, prepare
from sktransport.nuisance.folds import Folds
from sktransport.nuisance.hazard_learners import Exposure, HazardLearner
from sktransport.nuisance.hazards import Hazard, HazardFit, fit_hazards
from sktransport.samples.sample import Study
from sktransport.samples.sites import names_clusters
from sktransport.samples.table import Table

SMALLEST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Learners:
    """The user's choice for each nuisance; None where the estimator has no such model."""

    outcome: Any = None
    density_ratio: Any = None
    propensity: Any = None
    missingness: Any = None
    effect: Any = None
    censoring: Any = None
    pooled: bool = False
    borrow: bool = False
    """Whether separate arm models may borrow from each other."""
    treatment_probability: Any = None
    missingness_by_arm: bool = False

    @property
    def sees_all_arms(self) -> bool:
        """Whether the outcome learner is given every arm's rows."""
        return self.pooled or self.borrow


@dataclass(frozen=True, eq=False)
class Nuisances:
    """The study's models read on some rows, with a column for each arm."""

    predictions: Floats | None
    propensity: Floats
    observation: Floats | None
    effect: Floats | None

    @cached_property
    def probability_seen(self) -> Floats:
        """The probability that a row shows each arm's outcome."""
        both = self.propensity if self.observation is None else self.propensity * self.observation
        return np.maximum(both, SMALLEST_PROBABILITY)


@dataclass(frozen=True, eq=False)
class StudyFit:
    """The study's models on one split of one completed study."""

    study: Study
    folds: Folds
    seed: int
    allocation: Floats
    models: Mapping[str, CrossFit]
    assessed: tuple[Any, ...] = ()
    """The scores of models that were not kept."""
    events: tuple[HazardFit, ...] = ()
    censoring: HazardFit | None = None
    """For a time to an event, these hazards replace the outcome and missingness models."""

    def __sizeof__(self) -> int:
        return self.study.__sizeof__()

    def at(self, table: Table, label: Ints) -> Nuisances:
        """Read each row from the fits of its fold."""
        read = {
            role: model.predict(table, label, role == "propensity")
            for role, model in self.models.items()
        }
        if "missingness" in read:
            # A row cannot stand for more missing rows than there are. With very few of them, a
            # separated model would say that it does.
            floor = 1 / (1 + np.count_nonzero(~self.study.observed))
            np.maximum(read["missingness"], floor, out=read["missingness"])
        constant = np.broadcast_to(self.allocation, (len(table), len(self.allocation)))
        return Nuisances(
            read.get("outcome"),
            read.get("propensity", constant),
            read.get("missingness"),
            read.get("effect"),
        )

    @cached_property
    def held_out(self) -> Nuisances:
        """The cross-fitted values on the study's own rows."""
        return self.at(self.study.covariates, self.folds.label)

    @cached_property
    def held_out_hazards(self) -> list[Hazard]:
        """The cross-fitted hazards: of censoring in each row's arm, then of each cause in all."""
        rows = self.study.covariates, self.folds.label
        censoring = [self.censoring.at(*rows, self.study.arm)] if self.censoring else []
        return [*censoring, *(fit.at(*rows) for fit in self.events)]

    def in_fold(self, fold: int, table: Table | None = None) -> Nuisances:
        """Read all the rows, by default the study's, from one fold's fits."""
        table = self.study.covariates if table is None else table
        return self.at(table, np.full(len(table), fold))

    def pseudo_effects(self, values: Nuisances) -> Floats:
        """Each row's doubly robust guess at its own effect, whose mean given X is the effect."""
        assert values.predictions is not None
        residuals = np.nan_to_num(self.study.outcome)[:, None] - values.predictions
        arms = values.predictions + self.study.seen * residuals / values.probability_seen
        return np.asarray(arms[:, 1] - arms[:, 0])


def suit_to_study(learners: Learners, study: Study) -> Learners:
    """Fall back from the default library to GLMs where it could learn each cluster by heart."""
    if not study.ties or study.clusters is None:
        return learners
    if not names_clusters(study.covariates, study.clusters, study.unit_codes):
        return learners
    roles = (
        r
        for r in ("outcome", "propensity", "censoring")
        if is_default_library(getattr(learners, r))
    )
    simpler: dict[str, Any] = dict.fromkeys(roles, "glm")
    return replace(learners, **simpler, borrow=learners.borrow and "outcome" not in simpler)


def fit_study(
    splits: Sequence[tuple[Study, Folds, int]], learners: Learners, workers: Workers
) -> list[StudyFit]:
    """Cross-fit the study's nuisances on each (study, folds, seed)."""
    plans = [_plan(*split, learners) for split in splits]
    done = iter(
        run_jobs([job for plan in plans for jobs in plan.values() for job in jobs], workers)
    )
    fits = []
    for (study, folds, seed), plan in zip(splits, plans, strict=True):
        models = {role: CrossFit.by_arm([next(done) for _ in jobs]) for role, jobs in plan.items()}
        fits.append(StudyFit(study, folds, seed, _allocation(study, learners), models))
    if splits[0][0].causes:
        return _add_hazards(fits, learners, workers)
    return fits if learners.effect is None else _add_effects(fits, learners, workers)


def fit_weighted_outcome(
    study: Study, folds: Folds, seed: int, learners: Learners, weights: Floats
) -> CrossFit:
    """Fit the outcome model under each row's own weight, for weighted regression."""
    jobs = [replace(job, weights=weights) for job in _outcome_jobs(study, folds, seed, learners)]
    return CrossFit.by_arm(run_jobs(jobs, Workers()))


def _plan(study: Study, folds: Folds, seed: int, learners: Learners) -> dict[str, list[Job]]:
    plan = {}
    if learners.outcome is not None and not study.causes:
        plan["outcome"] = _outcome_jobs(study, folds, seed, learners)
    if learners.propensity is not None and len(study.arms) > 1:
        model = prepare("propensity_learner", learners.propensity, len(study.arms), seed)
        plan["propensity"] = [Job(model, study, study.arm, folds.training).comparing_groups()]
    # A period's drop-out is a missing outcome, under the name of censoring.
    role = "censoring" if learners.missingness is None else "missingness"
    if (choice := getattr(learners, role)) is not None and not study.observed.all():
        arms, parts = study.arms, [np.ones(len(study), dtype=bool)]
        if learners.missingness_by_arm:
            arms, parts = (), list(study.members.T)
        model = prepare(f"{role}_learner", choice, 2, seed, arms)
        observed = study.observed.astype(np.intp)
        plan["missingness"] = [
            Job(model, study, observed, folds.training, rows, study.arm) for rows in parts
        ]
    return plan


def _outcome_jobs(study: Study, folds: Folds, seed: int, learners: Learners) -> list[Job]:
    arms = study.arms if learners.pooled else ()
    n_classes = 2 if study.binary else 0
    model = prepare("outcome_learner", learners.outcome, n_classes, seed, arms)
    if learners.borrow and len(study.arms) > 1:
        model = replace(
            model, learner=let_arms_borrow(model.learner, len(study.arms)), arms=study.arms
        )
    parts = [study.observed] if model.arms else list(study.seen.T)
    return [Job(model, study, study.outcome, folds.training, rows, study.arm) for rows in parts]


def event_learners(study: Study, seed: int, learners: Learners) -> list[HazardLearner]:
    """Prepare the outcome learner, if there is one, for the hazard of each cause."""
    how = "outcome_learner", learners.outcome, seed, learners.pooled, learners.borrow
    codes = range(1, len(study.causes) + 1) if learners.outcome is not None else ()
    return [HazardLearner.of(Exposure.of(study, code), *how) for code in codes]


def _add_hazards(fits: list[StudyFit], learners: Learners, workers: Workers) -> list[StudyFit]:
    # The default library finds how the arms differ, and a small arm shows little censoring.
    pooled, tasks = learners.pooled or is_default_library(learners.censoring), []
    for fit in fits:
        how = "censoring_learner", learners.censoring, fit.seed, pooled, False
        censoring = HazardLearner.of(Exposure.of(fit.study, 0), *how)
        tasks += [
            (own, fit.folds) for own in (censoring, *event_learners(fit.study, fit.seed, learners))
        ]
    done, count = fit_hazards(tasks, workers), len(tasks) // len(fits)
    return [
        replace(fit, censoring=done[start], events=tuple(done[start + 1 : start + count]))
        for fit, start in zip(fits, range(0, len(done), count), strict=True)
    ]


def _add_effects(fits: list[StudyFit], learners: Learners, workers: Workers) -> list[StudyFit]:
    jobs = []
    for fit in fits:
        model = prepare("effect_learner", learners.effect, 0, fit.seed)
        for fold, training in enumerate(fit.folds.training):
            # Built from this fold's own fits, so that no held-out outcome reaches it.
            values = fit.in_fold(fold)
            jobs.append(Job(model, fit.study, fit.pseudo_effects(values), training[None], training))
    done, extended = iter(run_jobs(jobs, workers)), []
    for fit in fits:
        own = [next(done) for _ in range(len(fit.folds))]
        effect = replace(own[0], parts=(tuple(fold.parts[0][0] for fold in own),))
        extended.append(replace(fit, models={**fit.models, "effect": effect}))
    return extended


def _allocation(study: Study, learners: Learners) -> Floats:
    given = learners.treatment_probability
    if given is None or (isinstance(given, str) and given == "observed"):
        return np.asarray(np.bincount(study.arm, study.survey) / study.survey.sum())
    if isinstance(given, Real) and len(study.arms) == 2:
        shares = np.array([1 - float(given), float(given)])
    elif isinstance(given, Mapping) and set(given) == set(study.arms):
        shares = np.array([given[arm] for arm in study.arms], dtype=float)
    else:
        raise InputError(
            f"{arg('treatment_probability')} must be the non-control arm's share of a two-arm "
            f"trial, a mapping with a share for each arm, or 'observed'; got {given!r} for the "
            f"arms {list(study.arms)}."
        )
    if not (shares > 0).all() or abs(shares.sum() - 1) > 0.015:
        raise InputError(
            f"{arg('treatment_probability')} must give each arm a share between 0 and 1, and the "
            f"shares must add to 1; got {given!r}."
        )
    return np.asarray(shares / shares.sum())
