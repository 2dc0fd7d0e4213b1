"""Whole curves as tables, with pointwise and simultaneous limits."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sktransport._typing import Bools, Floats
from sktransport.estimates.estimate import proportion_interval, quantile
from sktransport.inference.bands import band_multipliers, pool_units
from sktransport.inference.curves import ArmCurves
from sktransport.results.measures import Measure, counted_causes
from sktransport.samples.sample import Study

COLUMNS = (
    "quantity",
    "arm",
    "time",
    "at_risk",
    "estimate",
    "std_error",
    "ci_low",
    "ci_high",
    "band_low",
    "band_high",
)
_MOST_TIMES = 1_000
_CELLS_AT_ONCE = 2_000_000
# The normal approximation needs this many events before a time, and rows at risk at it.
_FEWEST_ROWS = 5


def default_times(curves: ArmCurves) -> Floats:
    """Give zero, the steps that the data support (thinned, if very many) and the last horizon."""
    times = curves.study.timeline.last
    times = np.unique(np.r_[0, times[times < curves.horizons.limit], curves.horizons.limit])
    return times[np.unique(np.linspace(0, len(times) - 1, _MOST_TIMES).round().astype(np.intp))]


def count_at_risk(study: Study, times: Floats) -> Floats:
    """Count the rows (times, arms) that are still followed and free of events."""
    arms = (np.sort(study.outcome[rows]) for rows in study.seen.T)
    return np.column_stack([len(own) - np.searchsorted(own, times) for own in arms])


def curve_rows(
    curves: ArmCurves, measure: Measure, times: Floats, differences: bool, level: float
) -> Iterator[tuple[Any, ...]]:
    """Give each arm's curve, or its difference from the control's, at rising times."""
    study, contrasts = curves.study, np.eye(len(curves.study.arms))
    name, arms = measure.name(study, timed=False), study.arms
    if differences:
        contrasts, name, arms = contrasts[1:] - contrasts[0], f"difference in {name}", arms[1:]
    estimates, errors, df, pools = _solve(curves, measure, times, contrasts)
    at_risk = count_at_risk(study, times)
    counted = np.r_[0, counted_causes(study, measure.cause)][study.cause] > 0
    events = [
        np.searchsorted(np.sort(study.outcome[counted & rows]), times, "right")
        for rows in study.seen.T
    ]
    enough = np.minimum(at_risk, np.transpose(events)) >= _FEWEST_ROWS

    for j, (arm, used) in enumerate(zip(arms, contrasts != 0, strict=True)):
        estimate, error, inside = (
            estimates[:, j],
            errors[:, j],
            np.asarray(enough[:, used].all(axis=1)),
        )
        multipliers = np.array(
            [[quantile(level, own) for own in df[:, j]], np.full(len(times), np.nan)]
        )
        if inside.any():
            multipliers[1, inside] = band_multipliers(pools[:, inside, j], df[inside, j], level)
        if differences:
            sides = np.multiply.outer(multipliers * error, [-1, 1]).swapaxes(1, 2)
            pointwise, band = (estimate + sides).clip(-1, 1)
        else:
            pointwise, band = (proportion_interval(estimate, error, own) for own in multipliers)
            band = _extend(band, inside, rising=measure.kind == "risk")
            band = np.array([np.minimum(band[0], pointwise[0]), np.maximum(band[1], pointwise[1])])
        columns = times, at_risk[:, used].sum(axis=1), estimate, error, *pointwise, *band
        yield from ((name, arm, *row) for row in zip(*(c.tolist() for c in columns), strict=True))


def _solve(curves: ArmCurves, measure: Measure, times: Floats, contrasts: Floats) -> list[Floats]:
    """Give estimates, errors and degrees of freedom (times, contrasts), and `pool_units`."""
    size = int(
        np.clip(_CELLS_AT_ONCE // (curves.n_rows * contrasts.shape[1]), 1, curves.most_at_once)
    )
    parts = []
    for own in np.split(times, range(size, len(times), size)):
        joint, _, samples = curves.distribution(measure.sums(curves.study, own))
        joint = joint if (contrasts < 0).any() else joint.for_proportions()
        joint = joint.mapped(matrix := np.kron(np.eye(len(own)), contrasts).astype(float))
        parts.append(np.vstack([joint.means, *joint.spreads(), pool_units(samples) @ matrix.T]))
    figures = np.hstack(parts).reshape(-1, len(times), len(contrasts))
    return [*figures[:3], figures[3:]]


def _extend(band: Floats, inside: Bools, rising: bool) -> Floats:
    """Carry each limit on to the other times, as far as a monotone curve allows."""
    order = slice(None, None, 1 if rising else -1)
    low = np.maximum.accumulate(np.where(inside, band[0], 0)[order])[order]
    high = np.minimum.accumulate(np.where(inside, band[1], 1)[order][::-1])[::-1][order]
    return np.array([low, high])
