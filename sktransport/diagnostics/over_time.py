"""Whether enough people are still followed, or still follow a regime, at a horizon."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sktransport._tables import Listing
from sktransport.diagnostics.findings import Findings
from sktransport.diagnostics.overlap import THIN_ROWS, THIN_SHARE, WARN_WEIGHT
from sktransport.inference.adjusted_curves import AdjustedCurves, ModelledCurves
from sktransport.inference.regime_curves import RegimeCurves
from sktransport.samples.units import effective_size

# With a smaller chance of being followed, the few such rows that are cannot stand for the rest.
_LEAST_FOLLOWED, _NOTICEABLE_SHARE = 0.02, 0.05


def findings_at(curves: AdjustedCurves, findings: Findings, horizon: float) -> Findings:
    """Add what holds only up to a horizon, after the concerns that there are."""
    concerns = []
    if isinstance(curves, ModelledCurves):
        concerns = [
            f"{share:.0%} of the population would be free of events at {horizon:.10g} but has "
            f"under a {_LEAST_FOLLOWED:.0%} chance of being followed that long in "
            f"{curves.study.describe_arm(arm)}, so prefer an earlier horizon"
            for arm, share in enumerate(curves.unfollowed(horizon, _LEAST_FOLLOWED))
            if share > _NOTICEABLE_SHARE
        ]
    if isinstance(curves, RegimeCurves):
        regimes = [list(_periods(curves, place)) for place in range(len(curves.follows))]
        reached = [[row for row in rows if row["period"] <= max(horizon, 1)] for rows in regimes]
        concerns = [text for rows in reached for text in _concerns(rows, len(curves.cohort))]
        outside = np.maximum([rows[-1]["outside_support"] for rows in reached], findings.outside)
        table = Listing.of(row for rows in regimes for row in rows)
        findings = replace(findings, outside=outside, periods=table)
    return replace(findings, concerns=(*findings.concerns, *concerns))


def _periods(curves: RegimeCurves, regime: int) -> Iterator[dict[str, Any]]:
    cohort, supported = curves.cohort, 1.0
    for place, stage in enumerate(cohort.stages):
        splits = [split.stages[regime][place] for split in curves.splits]
        rows = curves.follows[regime, place] & cohort.at_risk[:, place]
        weights = curves.follower_weights(regime, place)
        # Those who would get here, but would then need a larger weight than any follower has.
        beyond = [
            raw.population.mean(
                cohort.at_risk[:, place] & (raw.study.weights[:, 0] > 2 * raw.weights.max())
            )
            for raw, _, _ in splits
        ]
        supported *= 1 - float(np.mean(beyond))
        if stage.closes:
            bounded = np.mean([(own.raw.weights[rows] > own.bounds.used).sum() for own in splits])
            yield {
                "regime": str(cohort.regimes[regime]),
                "period": stage.period + 1,
                "followers": len(weights),
                "effective_size": float(effective_size(weights)) if len(weights) else 0.0,
                "largest_weight": weights.max() / weights.mean() if len(weights) else np.nan,
                "bounded": round(bounded),
                "outside_support": 1 - supported,
            }


def _concerns(rows: list[dict[str, Any]], n_rows: int) -> Iterator[str]:
    name = f"the regime {rows[0]['regime']!r}"
    if thin := [row for row in rows if row["effective_size"] < min(THIN_ROWS, THIN_SHARE * n_rows)]:
        first, last = thin[0], thin[-1]
        yield (
            f"almost no one follows {name} from period {first['period']} on ({last['followers']:,} "
            f"through period {last['period']}, who count for {last['effective_size']:.1f} after "
            "weighting)"
        )
    if (share := rows[-1]["outside_support"]) > WARN_WEIGHT:
        yield (
            f"by period {rows[-1]['period']}, {share:.0%} of the population is unlike anyone who "
            f"follows {name}"
        )
