"""Matching-adjusted indirect comparison: weight the study to a published table."""

import numpy as np

from sktransport._messages import InputError
from sktransport._tilting import standardize, tilt
from sktransport._typing import Bools, Floats
from sktransport.inference.joint import Component, Joint
from sktransport.inference.overlap import name_largest, thin_arms
from sktransport.inference.profile import Profile
from sktransport.inference.record import Record, RowValues
from sktransport.inference.variance import Contributions, sandwich, variance_without_events
from sktransport.samples.checks import few_clusters
from sktransport.samples.sample import Study
from sktransport.samples.summary import Moment, TargetSummary
from sktransport.samples.units import effective_size

_PENALTY = 1e-8
# In standard deviations. Figures that can be reached are missed by the penalty times the slope.
_TOLERANCE = 1e-5
_MAX_LEVERAGE = 0.9


def match_summary(study: Study, summary: TargetSummary, chance: Floats) -> tuple[Joint, Record]:
    """Balance the pooled arms on the summary's figures, and estimate each arm's mean."""
    moments = summary.moments(study.covariates)
    names = [moment.column for moment in moments]
    raw = np.column_stack([moment.values for moment in moments])
    goal = np.array([moment.target for moment in moments], dtype=float)
    share = study.survey / study.survey.sum()
    for moment in moments:
        _check_reach(moment, share)
    features = standardize(raw, share, goal)[0]
    balanced, binding = _balance(features, share, moments)
    goal = np.where(binding, goal, balanced @ raw)
    features = features * binding

    arm_shares = balanced[:, None] * study.seen / chance
    arm_shares /= arm_shares.sum(axis=0)
    outcome = np.nan_to_num(study.outcome)
    means = outcome @ arm_shares
    residuals = arm_shares * (outcome[:, None] - means)
    spread = features.T @ (features * balanced[:, None])
    inverse = np.linalg.pinv(spread, rcond=1e-6, hermitian=True)
    # How each mean moves with the summary's figures.
    gradient = inverse @ features.T @ residuals
    influence = residuals - balanced[:, None] * (features @ gradient)
    leverage = (
        arm_shares + (balanced * np.einsum("ij,ij->i", features @ inverse, features))[:, None]
    )
    corrected = influence / (1 - np.minimum(leverage, _MAX_LEVERAGE))

    sizes = effective_size(arm_shares)
    own = sandwich(
        [Contributions(corrected, study.units, study.effective_arm_units)],
        study.units is not None,
    )
    components = (
        Component(own.covariance, np.minimum(own.df, np.maximum(sizes - 1, 1))),
        Component(np.diag(variance_without_events(study, arm_shares / share[:, None]))),
        Component(gradient.T @ spread @ gradient / summary.n, summary.n - 1),
    )
    weights = np.divide(
        arm_shares, share[:, None], out=np.zeros_like(arm_shares), where=share[:, None] > 0
    )
    record = Record(
        study,
        Profile([moment.label for moment in moments], names, goal, np.full(len(goal), np.nan), raw),
        RowValues(study.arms, weights=weights, influence=influence * len(study)),
        scales=np.bincount(study.arm, balanced).astype(float),
        cautions=tuple(few_clusters(study, "study")),
        outside=np.full(len(means), np.nan),
        concerns=tuple(thin_arms(study, sizes, lambda _: name_largest(share @ features, names))),
    )
    return Joint(means, components), record


def _balance(features: Floats, share: Floats, moments: list[Moment]) -> tuple[Floats, Bools]:
    """Match the figures, taking on each upper limit only once the weights exceed it."""
    binding = np.array([not moment.at_most for moment in moments])
    while True:
        slopes, balanced = tilt(features * binding, share, _PENALTY)
        misses = balanced @ features
        if np.abs(misses * binding).max() > _TOLERANCE:
            names = name_largest(slopes / np.abs(slopes).max(), [m.column for m in moments])
            raise InputError(
                f"The study cannot reach the summary: no weights match all the figures for {names} "
                "at once, for lack of overlap. Check the units, or match fewer figures."
            )
        if misses.max() <= _TOLERANCE:
            return balanced, binding
        binding[misses.argmax()] = True


def _check_reach(moment: Moment, share: Floats) -> None:
    values = moment.values[share > 0]
    if np.isnan(values).any():
        raise InputError(
            f"Column {moment.column!r} has gaps; a TargetSummary needs missing_covariates='impute'."
        )
    if moment.target < values.min() or (moment.target > values.max() and not moment.at_most):
        raise InputError(
            f"The study cannot reach the summary, for lack of overlap in column {moment.column!r}: "
            f"{moment.label} should average {moment.target:g}, but runs from {values.min():g} to "
            f"{values.max():g} in the study. Check the units, or leave that figure out."
        )
