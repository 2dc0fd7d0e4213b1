"""Weight rows to a published table: "Matching to a published table" in the methods."""

import numpy as np

from sktransport._entropy_balancing import standardize, tilt
from sktransport._messages import InputError
from sktransport._typing import Bools, Floats
from sktransport.samples.population import Match
from sktransport.samples.profile import name_largest
from sktransport.samples.sample import Sample
from sktransport.samples.summary import Moment, TargetSummary
from sktransport.samples.table import Table

_PENALTY = 1e-8
# In standard deviations. Figures that can be reached are missed by the penalty times the slope.
_TOLERANCE = 1e-5
_LARGEST_LOG = 100  # short of overflow


def match(samples: list[Sample], summary: TargetSummary) -> Match:
    """Balance the study's pooled arms on the figures, and read those weights on each sample."""
    study, share = samples[0], samples[0].survey / samples[0].survey.sum()
    both = Table(np.vstack([s.covariates.values for s in samples]), study.covariates.encoding)
    features, slopes, _ = balance(summary.moments(both), share)
    logs = features @ slopes
    ratios = np.exp((logs - logs[: len(study)].max()).clip(max=_LARGEST_LOG))
    ratios /= share @ ratios[: len(study)]
    cuts = [len(study)] * (len(samples) - 1)
    return Match(np.split(ratios, cuts), np.split(features, cuts), summary.n)


def balance(moments: list[Moment], share: Floats) -> tuple[Floats, Floats, Floats]:
    """Tilt the first rows, which have these shares, taking on an upper limit once it is exceeded.

    Returns the features that bind (on all the rows), their slopes, and the tilted shares.
    """
    for moment in moments:
        _check_reach(moment, moment.values[: len(share)])
    raw = np.column_stack([moment.values for moment in moments])
    goal = np.array([moment.target for moment in moments], dtype=float)
    own, scale = standardize(raw[: len(share)], share, goal)
    binding: Bools = np.array([not moment.at_most for moment in moments])
    while True:
        slopes, balanced = tilt(own * binding, share, _PENALTY)
        misses = balanced @ own
        if np.abs(misses * binding).max() > _TOLERANCE:
            names = name_largest(slopes / np.abs(slopes).max(), [m.column for m in moments])
            raise InputError(
                f"The study cannot reach the summary: no weights match all the figures for {names} "
                "at once, for lack of overlap. Check the units, or match fewer figures."
            )
        if misses.max() <= _TOLERANCE:
            return (raw - goal) / scale * binding, slopes, balanced
        binding[misses.argmax()] = True


def _check_reach(moment: Moment, values: Floats) -> None:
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
