"""Refuse analyses whose data or models cannot answer the question."""

from typing import Any

import numpy as np

from sktransport._messages import InputError, arg
from sktransport.engine.settings import ROLES, Settings
from sktransport.nuisance.models import is_named
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.checks import check_far_values, check_gaps, check_study_values
from sktransport.samples.cohort import Cohort
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study
from sktransport.samples.sites import share_assigned_whole
from sktransport.samples.subgroups import Case
from sktransport.samples.table import Table

_MOST_LEFT_OUT = 0.6
_MOST_ASSIGNED_WHOLE = 0.25
_MOST_LEVERAGE = 2


def check_study(study: Study, settings: Settings) -> None:
    """Refuse a study that does not suit the options, before any fitting."""
    roles = {"outcome", "effect", "density_ratio"}
    roles |= {"propensity"} if len(study.arms) > 1 else set()
    roles |= set() if study.observed.all() else {"missingness"}
    roles |= {"censoring"} if study.causes else set()
    _check_passthrough(study.covariates, "X", settings, roles)
    if not _is_plain_regression(study):
        _check_values(study, settings)
    if settings.learners.effect is not None and study.causes:
        raise InputError("effect_learner does not model a time to an event. Leave it out.")
    if settings.learners.effect is not None and len(study.arms) != 2:
        raise InputError(
            f"effect_learner needs a treatment with two arms, but there are {len(study.arms)}. "
            "Leave effect_learner out."
        )


def check_population(
    fit: StudyFit, study: Study, population: Population, settings: Settings
) -> None:
    """Refuse a population that the study, or its models, cannot stand for."""
    if _is_plain_regression(study):
        _check_values(study, settings)
    if not (study.span or study.causes):
        raise InputError(
            f"{arg('y')} is {np.nanmax(study.outcome):g} in every row, so there is nothing to "
            "estimate. Check that it is the right column."
        )
    if study.sites is not None and (share := population.share_left_out(study)) > _MOST_LEFT_OUT:
        raise InputError(
            f"There is essentially no overlap: {share:.0%} of the population is at levels of "
            f"{study.sites.name(study.covariates)!r} in which an arm has no outcome. Leave that "
            "column out of the covariates, or merge its levels; if whole levels were assigned to "
            f"an arm, pass it only as {arg('clusters')}."
        )
    if population.kind == "ATO" and not (settings.rule.uses_weights or settings.randomised):
        raise InputError(
            f"The overlap population is defined by the propensity, which {settings.estimator} "
            "does not model. Use another estimator, such as TMLE."
        )
    if settings.rule.uses_predictions if population.summary else not settings.compares_arms:
        _check_randomised_within_sites(study)
    if (target := population.target) is not None:
        _check_passthrough(
            target.covariates, "X_target", settings, {"density_ratio", "outcome", *fit.models}
        )
        if settings.n_imputations:
            check_gaps(target, "X_target", study)
        if not settings.keep_far_values:
            check_far_values(target, "X_target", study)


def _check_randomised_within_sites(study: Study) -> None:
    """A site's term would absorb the error that its rows share, and with it the variance."""
    for category in filter(None, [study.sites, *(tie.category for tie in study.ties)]):
        if share_assigned_whole(category.codes(study.covariates), study.arm) > _MOST_ASSIGNED_WHOLE:
            raise InputError(
                f"Whole levels of {category.name(study.covariates)!r} were assigned to an arm, so "
                "the arms have no overlap within them. Leave that column out of the covariates, "
                f"and pass it only as {arg('clusters')}."
            )


def check_leverage(case: Case) -> None:
    """Refuse a population that lies mostly in one independent unit, which shows no variance."""
    study, leverage = case.study, case.leverage
    if leverage is None or leverage.factors.max() <= _MOST_LEVERAGE:
        return
    unit = leverage.factors.argmax()
    tie = next((tie for tie in study.ties if unit in tie.units), study.ties[0])
    raise InputError(
        f"{leverage.shares[unit]:.0%} of the population{case.where} is at one level of "
        f"{tie.category.name(study.covariates)!r}, which rests on too few clusters to show the "
        "variance between them. Leave that column out of the covariates or, if rows were assigned "
        f"to arms one by one and only these levels matter, leave out {arg('clusters')}."
    )


def _is_plain_regression(study: Study) -> bool:
    """scikit-learn has ``fit(X, y)`` take any arrays, so their checks wait for ``estimate``."""
    return len(study.arms) == 1 and study.covariates.encoding.library is None


def _check_values(study: Study, settings: Settings) -> None:
    if settings.n_imputations:
        check_gaps(study, "X", study)
    check_study_values(study, settings.continuous, settings.keep_far_values)
    if isinstance(study, Cohort) and not settings.keep_far_values:
        check_far_values(Sample(Table(study.history, study.history_encoding)), "X")


def _libraries(settings: Settings) -> dict[str, Any]:
    choices = {role: getattr(settings.learners, role) for role in ROLES}
    return {role: choice for role, choice in choices.items() if is_named(choice)}


def _check_passthrough(table: Table, argument: str, settings: Settings, roles: set[str]) -> None:
    """Refuse gaps that would be passed to a named library, none of which takes them."""
    named = [role for role in _libraries(settings) if role in roles]
    if table.gaps and not settings.n_imputations and named:
        raise InputError(
            f"Column {table.encoding.names[next(iter(table.gaps))]!r} of {argument} has missing "
            f"values (NaN), and the library given as {named[0]}_learner cannot take them. Use "
            "missing_covariates='impute', or learners of your own that accept gaps."
        )


def check_summary_options(settings: Settings, given: dict[str, object]) -> None:
    """Refuse what cannot be done from a published table."""
    learner, alone = settings.learners.density_ratio, not settings.rule.uses_predictions
    usual = learner in (None, "glm", "auto") or repr(learner) == "EntropyBalancing()"
    changed = {
        "density_ratio_learner": not usual,
        "max_weight": alone and settings.max_weight not in ("auto", None),
        "normalize_weights": not settings.normalize_weights,
    } | {name: value is not None for name, value in given.items()}
    if names := [name for name, differs in changed.items() if differs]:
        raise InputError(
            f"{arg(names[0])} needs the target's rows, and a published table has none; any weights "
            "come from entropy balancing. Leave it out."
        )


def check_arm_is_used(fit: StudyFit, settings: Settings) -> None:
    """Refuse a pooled regression that ignores the arm: its effect would be zero, without error."""
    predictions = fit.held_out.predictions
    if settings.rule.doubly_robust or settings.learners.effect is not None or predictions is None:
        return
    if settings.learners.pooled and len(fit.study.arms) > 1 and not np.ptp(predictions, 1).any():
        raise InputError(
            f"With {arg('arms=' + repr('pooled'))}, outcome_learner predicted the same under every "
            "arm. The arm is the last column, named 'treatment' in a frame: see that the learner "
            f"keeps it, or use {arg('arms=' + repr('separate'))}."
        )


def check_cells(case: Case, settings: Settings) -> None:
    """Refuse an empty cell under the saturated library, where nothing identifies the mean."""
    saturated = [role for role, name in _libraries(settings).items() if name == "saturated"]
    if not saturated:
        return
    study, encoding = case.study, case.study.covariates.encoding
    parts = case.population.parts(study)
    needed = [np.unique(sample.covariates.values[weights > 0], axis=0) for sample, weights in parts]
    stacked = np.vstack([study.covariates.values, *needed])
    cells, cell = np.unique(stacked, axis=0, return_inverse=True)
    for arm, seen in enumerate(study.seen.T):
        # The density ratio alone needs the cell in the study, whatever the arm.
        rows = seen | (saturated == ["density_ratio"])
        empty = np.setdiff1d(cell[len(study) :], cell[: len(study)][rows])
        if len(empty):
            example = ", ".join(
                f"{column.name}={column.levels[int(value)] if column.levels else f'{value:g}'}"
                for column, value in zip(encoding.columns, cells[empty[0]], strict=True)
            )
            raise InputError(
                f"The 'saturated' library has {len(empty)} empty cell(s){case.where}: "
                f"{study.describe_arm(arm)} has no observed outcome at {example}, so there is no "
                "overlap there. Coarsen the covariates, or use a library such as 'auto'."
            )
