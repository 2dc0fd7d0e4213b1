"""Covariate balance, before and after weighting."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtri

from sktransport._tables import Listing
from sktransport._typing import Floats
from sktransport.diagnostics.support import Support
from sktransport.samples.profile import Profile, moments_of, standardized_difference
from sktransport.samples.sample import Study
from sktransport.samples.summary import Moment
from sktransport.samples.units import effective_size, totals

# The usual limits of good balance: a difference of 0.1 SD, and a ratio of variances of 2.
BALANCED, _TIMES_THE_VARIANCE = 0.1, 2
# Balance is worse if a mean is off by 0.2 SD, by 0.1 more than before, and by 4 standard errors.
_IMBALANCE, _WORSENING, _Z = 0.2, 0.1, 4
_CHANCE = 1e-4
_CELLS_READ = 1_000_000


def balance_table(
    study: Study, profile: Profile, weights: Floats | None, pooled: Floats | None, of_target: bool
) -> Listing:
    """Set the study against a target, or each arm against the control."""
    labels, goal = profile.labels, (profile.means, profile.variances)
    if profile.figures:
        labels, goal = _published(profile.figures, None)
    indicators = [False] * len(labels) if profile.figures else study.covariates.indicators()
    unknown = np.full(len(labels), np.nan)

    def moments(shares: Floats | None) -> tuple[Floats, Floats]:
        if shares is None:
            return unknown, unknown
        if profile.figures:
            return _published(profile.figures, shares / shares.sum())[1]
        own = Profile.of([(study.covariates, shares)])
        return own.means, own.variances

    def comparisons() -> Iterator[tuple[str, tuple[Floats, ...], tuple[Floats, ...]]]:
        """Give the means and variances of a group and of its reference, before and after."""
        if of_target or len(study.arms) == 1:
            name = "study vs target" if of_target else "observed vs all"
            yield name, moments(study.survey * study.observed) + goal, moments(pooled) + goal
            return
        arms = range(len(study.arms))
        raw = [moments(study.survey * rows) for rows in study.members.T]
        after = [moments(None if weights is None else weights[:, arm]) for arm in arms]
        for arm in arms[1:]:
            yield f"{study.arms[arm]} vs {study.arms[0]}", raw[arm] + raw[0], after[arm] + after[0]

    rows, last = [], "before" if weights is None else "after"
    for comparison, before, after in comparisons():
        spread = np.where(np.isnan(before[3]), before[1], (before[1] + before[3]) / 2)
        stages = {"before": before, "after": after}
        columns = {
            f"smd_{k}": standardized_difference(m[0], m[2], spread) for k, m in stages.items()
        }
        with np.errstate(divide="ignore", invalid="ignore"):
            columns |= {f"variance_ratio_{k}": m[1] / m[3] for k, m in stages.items()}
            apart = np.abs(np.log(columns[f"variance_ratio_{last}"])) > np.log(_TIMES_THE_VARIANCE)
        poor = {
            "mean": np.abs(columns[f"smd_{last}"]) > BALANCED,
            "variance": apart & ~np.array(indicators),
        }
        rows += [
            {"covariate": label, "comparison": comparison}
            | {k: v[j] for k, v in columns.items()}
            | {"poor_balance": ", ".join(kind for kind, marks in poor.items() if marks[j])}
            for j, label in enumerate(labels)
        ]
    return Listing.of(rows)


def _published(
    figures: tuple[Moment, ...], shares: Floats | None
) -> tuple[list[str], tuple[Floats, Floats]]:
    """Give a row for each published mean, share and median: in the table, or under these shares.

    A median's is the share above it, as far as either side holds more than half.
    """
    rows: dict[str, list[Any]] = {}
    for own in figures:
        mean = own.target if shares is None else shares @ own.values
        if own.at_most:
            row = rows.setdefault(
                f"{own.column} (median)", [0.5, np.nan if shares is None else 0.25]
            )
            row[0] += max(mean - 0.5, 0) * (1 if own.statistic == "above" else -1)
        elif own.statistic != "variance":
            rows[own.label] = [
                mean,
                np.nan if shares is None else shares @ (own.values - mean) ** 2,
            ]
        elif shares is None:
            rows[str(own.column)][1] = mean
    means, variances = np.transpose(list(rows.values()))
    return list(rows), (means, variances)


def _by_arm(study: Study, weights: Floats, width: int) -> Iterator[tuple[Study, Floats, Floats]]:
    """Give enough of each arm's observed rows, their features, and their weighted shares."""
    for arm, seen in enumerate(study.seen.T):
        rows = np.flatnonzero(seen)
        own = study.take(rows := rows[:: 1 + len(rows) * width // _CELLS_READ])
        shares = own.survey * weights[rows, arm]
        yield own, own.covariates.matrix(every_level=True), shares / shares.sum()


def unbalanced_variances(support: Support, weights: Floats) -> list[str]:
    """Describe the arms whose weighted spread is clearly not the population's."""
    study, (goal, variance), cautions = support.study, support.moments, []
    for arm, (own, X, shares) in enumerate(_by_arm(study, weights, len(goal))):
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = moments_of(X, shares)[1] / variance
            if not (apart := np.abs(np.log(ratios)) > np.log(_TIMES_THE_VARIANCE)).any():
                continue
            # The SE of a variance's logarithm grows with the kurtosis.
            noise = moments_of((support.features - goal) ** 2 / variance, support.share)[1]
            sizes = effective_size(totals(shares[:, None], own.units)), support.units
            errors = np.sqrt(np.maximum(noise, 2) * sum(1 / size for size in sizes))
            apart &= (np.abs(np.log(ratios)) > _Z * errors) & (ratios > 0)
        for j in np.flatnonzero(apart & ~np.array(study.covariates.indicators()))[:1]:
            cautions.append(
                f"the weights leave {study.describe_arm(arm)} with {ratios[j]:.2f} times the "
                f"population's variance in {support.labels[j]!r}, so give the models behind them "
                "curves, or use a doubly robust estimator"
            )
    return cautions


def doubts_of_randomisation(study: Study, allocation: Floats) -> list[str]:
    """Describe arms that differ, in size or in a covariate, by more than chance allows."""
    if len(study.arms) == 1:
        return []
    shares, cautions = study.survey @ study.members / study.survey.sum(), []
    errors = np.sqrt(allocation * (1 - allocation) / study.effective_units())
    if (np.abs(shares - allocation) > -ndtri(_CHANCE / 2) * errors).any():
        cautions.append(
            f"the arms' shares are {shares.round(2).tolist()}, where treatment_probability gives "
            f"{allocation.round(2).tolist()} (the control first)"
        )
    whole = Profile.of([(study.covariates, study.survey)])
    for arm, rows in enumerate(study.members.T[: len(study.arms) - 1]):
        own, rest = (Profile.of([(study.covariates, study.survey * r)]) for r in (rows, ~rows))
        noise: Any = sum(
            np.fmax(part.variances, whole.variances) / study.effective_units(r)
            for part, r in ((own, rows), (rest, ~rows))
        )
        z = np.abs(np.nan_to_num(standardized_difference(own.means, rest.means, noise)))
        if z.max() > -ndtri(_CHANCE / 2 / len(z)):
            return [
                *cautions,
                f"{study.describe_arm(arm)} differs from the rest in {whole.labels[z.argmax()]!r} "
                f"by {z.max():.1f} standard errors, which one allocation for everyone does not "
                "explain, so model the treatment instead",
            ]
    return cautions


def worsened_balance(support: Support, weights: Floats) -> list[str]:
    """Describe the arms that weighting takes further from the population."""
    study, labels, cautions = support.study, support.labels, []
    goal, variance = support.moments
    for arm, (own, X, shares) in enumerate(_by_arm(study, weights, len(labels))):
        (plain, own_variance), (weighted, _) = moments_of(X, own.survey), moments_of(X, shares)
        scale = np.where(own_variance > 0, np.sqrt((variance + own_variance) / 2), np.inf)
        before, after = np.abs(plain - goal) / scale, np.abs(weighted - goal) / scale
        if not (worse := after > np.maximum(_IMBALANCE, before + _WORSENING)).any():
            continue
        errors = totals(np.nan_to_num(X - weighted) * shares[:, None], own.units)
        if (worse := worse & (after > _Z * np.linalg.norm(errors, axis=0) / scale)).any():
            j = int(np.argmax(np.where(worse, after, 0).round(9)))  # the first of a tie
            cautions.append(
                f"the weights take {study.describe_arm(arm)} further from the population in "
                f"{labels[j]!r} ({before[j]:.2f} standard deviations before, {after[j]:.2f} "
                "after), so check the models behind them"
            )
    return cautions
