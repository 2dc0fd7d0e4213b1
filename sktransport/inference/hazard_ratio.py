"""Hazard ratios: of Cox's model on weighted rows, or of its limit under two curves."""

import math
from collections.abc import Sequence

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Bools, Data, Floats
from sktransport.estimates.estimate import Estimate
from sktransport.inference.curves import ArmCurves, Sums
from sktransport.inference.product_limit import CoxFit, RiskSets, fit_cox, sums_from
from sktransport.samples.follow_up import Timeline


def marginal_ratio(
    curves: ArmCurves, horizon: float, causes: Floats, contrast: Floats, efron: bool
) -> Estimate:
    """Solve Cox's equation for a 1:1 trial with these curves, and use the delta method."""
    jumps = curves.jumps * (contrast != 0)
    counted = curves.study.timeline.passed(np.array([horizon]))[0, :, None, None] * causes[:, None]
    falls = jumps.sum(axis=1)
    surviving = np.maximum(1 - np.cumsum(falls, axis=0) + falls, falls) * (contrast != 0)
    # A model may give an arm a risk that none of its rows shows.
    shown = (curves.observed.events * counted).any(axis=(0, 1))
    study = curves.study
    tied = np.bincount(study.steps, np.r_[0, causes][study.cause] * efron, len(jumps) + 1)[1:]
    fit = _fit(surviving, (jumps * counted).sum(axis=1) * shown, tied.clip(1), contrast)
    later = sums_from(fit.by_at_risk) - fit.by_at_risk
    gradient = fit.by_events[:, None] * counted - later[:, None]
    return _estimate(fit.log_ratio, curves, Sums(gradient[None]))


def cox_ratio(
    samples: Sequence[tuple[ArmCurves, Bools, Floats]],
    horizon: float,
    contrast: Floats,
    efron: bool,
) -> Estimate:
    """Fit Cox's model to the weighted rows, with follow-up cut at the horizon.

    Each sample comes with which of its arms take part and which causes count. With two samples,
    each one's weights add up to its rows.
    """
    parts, first_arm = [], 0
    for curves, arms, causes in samples:
        study, sets = curves.study, curves.risk_sets
        assert sets is not None
        rows = arms[study.arm]
        scale = rows * (rows.sum() / sets.weights[rows].sum() if len(samples) > 1 else 1.0)
        event = (
            np.r_[0, causes][study.cause] * (study.outcome <= horizon) * (sets.weights * rows > 0)
        )
        arm = first_arm + (np.cumsum(arms) - 1).clip(0)[study.arm]
        parts.append((study.outcome, event, arm, sets.weights * scale, scale))
        first_arm += int(arms.sum())
    time, event, arm, weights, scale = map(np.concatenate, zip(*parts, strict=True))
    timeline = Timeline.of(time, cause := event.astype(np.intp))
    sets = RiskSets(timeline.steps(time, cause), cause, arm, weights, (len(timeline), 1, first_arm))
    tied = (
        np.bincount(sets.steps, cause, len(timeline) + 1)[1:] if efron else np.ones(len(timeline))
    )
    fit = _fit(sets.at_risk, sets.events[:, 0], tied, contrast)
    influence = sets.influence(fit.by_at_risk[None], fit.by_events[None, :, None]) * scale

    ratio = Estimate(math.exp(fit.log_ratio), 0.0, "log")
    for curves, _, _ in samples:
        own, influence = np.hsplit(influence, [len(curves.study)])
        sums = Sums(np.zeros((1, *curves.jumps.shape)), influence=own)
        ratio = ratio._minus(_estimate(0.0, curves, sums))
    return ratio


def _fit(at_risk: Floats, events: Floats, tied: Data, contrast: Floats) -> CoxFit:
    if (fit := fit_cox(at_risk, events, tied.astype(np.intp), contrast)) is None:
        raise InputError(
            "The hazard ratio is undefined: up to the horizon, an arm has no event while the other "
            "is at risk. Compare the risks instead."
        )
    return fit


def _estimate(log_ratio: float, curves: ArmCurves, gradient: Sums) -> Estimate:
    std_error, df = curves.distribution(gradient).joint.spread(np.ones(len(curves.study.arms)))
    return Estimate(math.exp(log_ratio), std_error, "log", df=df)
