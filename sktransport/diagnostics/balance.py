"""Covariate balance, before and after weighting."""

from collections.abc import Iterator

import numpy as np

from sktransport._tables import Listing
from sktransport._typing import Floats
from sktransport.diagnostics.support import Support
from sktransport.samples.profile import Profile, moments_of, standardized_difference
from sktransport.samples.sample import Study
from sktransport.samples.units import totals

# Balance is worse if a mean is off by 0.2 SD, by 0.1 more than before, and by 4 standard errors.
_IMBALANCE, _WORSENING, _Z = 0.2, 0.1, 4
_CELLS_READ = 1_000_000


def balance_table(
    study: Study, profile: Profile, weights: Floats | None, pooled: Floats | None, of_target: bool
) -> Listing:
    """Set the study against a target, or each arm against the control."""
    unknown = np.full(len(profile.means), np.nan)

    def moments(shares: Floats | None) -> tuple[Floats, Floats]:
        if shares is None:
            return unknown, unknown
        return profile.moments_of(study.covariates, shares)

    def comparisons() -> Iterator[tuple[str, tuple[Floats, ...], tuple[Floats, ...]]]:
        """Give the means and variances of a group and of its reference, before and after."""
        if of_target or len(study.arms) == 1:
            goal = profile.means, profile.variances
            name = "study vs target" if of_target else "observed vs all"
            yield name, moments(study.survey * study.observed) + goal, moments(pooled) + goal
            return
        arms = range(len(study.arms))
        raw = [moments(study.survey * rows) for rows in study.members.T]
        after = [moments(None if weights is None else weights[:, arm]) for arm in arms]
        for arm in arms[1:]:
            yield f"{study.arms[arm]} vs {study.arms[0]}", raw[arm] + raw[0], after[arm] + after[0]

    rows = []
    for comparison, before, after in comparisons():
        spread = np.where(np.isnan(before[3]), before[1], (before[1] + before[3]) / 2)
        stages = {"before": before, "after": after}
        columns = {
            f"smd_{k}": standardized_difference(m[0], m[2], spread) for k, m in stages.items()
        }
        with np.errstate(divide="ignore", invalid="ignore"):
            columns |= {f"variance_ratio_{k}": m[1] / m[3] for k, m in stages.items()}
        rows += [
            {"covariate": label, "comparison": comparison} | {k: v[j] for k, v in columns.items()}
            for j, label in enumerate(profile.labels)
        ]
    return Listing.of(rows)


def worsened_balance(support: Support, weights: Floats) -> list[str]:
    """Describe the arms that weighting takes further from the population."""
    study, labels, cautions = support.study, support.labels, []
    goal, variance = support.moments
    for arm, seen in enumerate(study.seen.T):
        rows = np.flatnonzero(seen)
        rows = rows[:: 1 + len(rows) * len(labels) // _CELLS_READ]
        X, survey = study.covariates.take(rows).matrix(every_level=True), study.survey[rows]
        shares = survey * weights[rows, arm]
        shares /= shares.sum()
        (plain, own_variance), (weighted, _) = moments_of(X, survey), moments_of(X, shares)
        scale = np.where(own_variance > 0, np.sqrt((variance + own_variance) / 2), np.inf)
        before, after = np.abs(plain - goal) / scale, np.abs(weighted - goal) / scale
        if not (worse := after > np.maximum(_IMBALANCE, before + _WORSENING)).any():
            continue
        errors = totals(np.nan_to_num(X - weighted) * shares[:, None], study.take(rows).units)
        if (worse := worse & (after > _Z * np.linalg.norm(errors, axis=0) / scale)).any():
            j = int(np.argmax(np.where(worse, after, 0).round(9)))  # the first of a tie
            cautions.append(
                f"the weights take {study.describe_arm(arm)} further from the population in "
                f"{labels[j]!r} ({before[j]:.2f} standard deviations before, {after[j]:.2f} "
                "after), so check the models behind them"
            )
    return cautions
