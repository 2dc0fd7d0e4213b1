"""Refuse a population with no overlap, and warn of poor overlap."""

from collections.abc import Iterator

import numpy as np

from sktransport._messages import InputError, InputWarning, arg
from sktransport._typing import Bools, Floats
from sktransport.diagnostics.support import Support
from sktransport.samples.profile import Profile, name_largest, standardized_difference

# Shares of the population: beyond the range of one column, or beyond the largest weight, which
# combines all columns and so is exceeded more readily.
_WARN_COLUMN, WARN_WEIGHT, _REFUSE = 0.1, 0.2, 0.9
# A smaller share is refused if the column also looks differently coded: it has two values in the
# study, or is this many times as spread out elsewhere.
_REFUSE_RECODED, _TIMES_THE_SPREAD = 0.25, 5
# An arm is thin if weighting leaves it fewer effective rows than this, and under this share.
THIN_ROWS, THIN_SHARE = 20, 0.2
_TINY = 1e-24
_CHECK_UNITS = (
    f"Check that the units agree{arg(', and with a Pipeline call sktransport.estimate')}."
)


class OverlapWarning(InputWarning):
    """Part of the population has few or no counterparts in the study."""


def refuse_columns(support: Support, beyond: Floats, where: str) -> None:
    """Refuse a population that lies outside the range of a covariate."""
    refuse_recoded(support, beyond, where)
    hopeless = _exceeds(support, beyond, _REFUSE)
    for arm, feature, own, others in _far_apart(support, beyond):
        if hopeless[arm, feature] or 0 < _TIMES_THE_SPREAD * np.nanstd(own) < np.nanstd(others):
            raise InputError(
                f"{_no_overlap(support, arm, feature, own, others, where)} {_remedy(support)}"
            )


def refuse_recoded(support: Support, beyond: Floats, where: str = "") -> None:
    """Refuse a covariate with two values in the study, and others in much of the population."""
    for arm, feature, own, others in _far_apart(support, beyond):
        if len(np.unique(own[~np.isnan(own)])) == 2 and support.reference.shape[1] == 1:
            raise InputError(
                f"{_no_overlap(support, arm, feature, own, others, where)} {_CHECK_UNITS} If the "
                "other values are real, remove those rows."
            )


def _far_apart(support: Support, beyond: Floats) -> Iterator[tuple[int, int, Floats, Floats]]:
    for arm, feature in np.argwhere(_exceeds(support, beyond, _REFUSE_RECODED)):
        own = support.rows_of(arm).matrix(every_level=True)[:, feature]
        yield arm, feature, own, support.features[support.foreign[:, arm], feature]


def _no_overlap(
    support: Support, arm: int, feature: int, own: Floats, others: Floats, where: str
) -> str:
    return (
        f"There is essentially no overlap{where}: column {support.labels[feature]!r} runs "
        f"{_span(own)} in {support.describe(arm)}, but {_span(others)} in the rows that it must "
        "stand for."
    )


def refuse_unreachable_means(support: Support, beyond: Floats, where: str) -> None:
    """Refuse to weight towards a mean that is outside the rows' range: no weights can give it."""
    for arm, j in np.argwhere(support.beyond_chance(beyond, 1e-4) > _REFUSE_RECODED):
        own, goal = support.rows_of(arm).matrix(every_level=True)[:, j], support.moments[0][j]
        if not np.nanmin(own) <= goal <= np.nanmax(own):
            raise InputError(
                f"Weighting cannot reach the population{where}, for lack of overlap: column "
                f"{support.labels[j]!r} averages {goal:.4g} there, but runs {_span(own)} in "
                f"{support.describe(arm)}. Check the units, or restrict the population "
                f"({arg('restrict=True')})."
            )


def refuse_weights(support: Support, beyond: Floats, where: str) -> None:
    """Refuse a population that the covariates together set apart."""
    if (separated := _exceeds(support, beyond, _REFUSE).any(axis=1)).any():
        arm = int(separated.argmax())
        raise InputError(
            f"There is essentially no overlap{where}: the covariates, chiefly "
            f"{_most_shifted(support, arm)}, separate {support.describe(arm)} from the rows that "
            f"it must stand for. {_remedy(support)} With {arg('cv=1')}, a flexible learner can "
            "also do this by memorising its rows."
        )


def find_concerns(
    support: Support, columns: Floats, weights: Floats, effective_sizes: Floats
) -> list[str]:
    """Describe poor overlap, naming the columns responsible."""
    labels, concerns = support.labels, []
    columns, weights = (support.beyond_chance(shares, 0.01) for shares in (columns, weights))
    arm = int(columns.max(axis=1).argmax())
    if worst := [j for j in np.argsort(-columns[arm])[:3] if columns[arm, j] > _WARN_COLUMN]:
        shares = ", ".join(f"{columns[arm, j]:.0%} in {labels[j]!r}" for j in worst)
        concerns.append(
            f"part of the population is outside the range of {support.describe(arm)} ({shares})"
        )
    if weights.max() > WARN_WEIGHT:
        arm = int(weights.argmax())
        concerns.append(
            f"{weights.max():.0%} of the population is unlike anyone in {support.describe(arm)}, "
            f"chiefly in {_most_shifted(support, arm)}"
        )
    rows = support.study.seen.sum(axis=0)
    return concerns + [
        f"the {rows[arm]} rows of {support.study.describe_arm(arm)} count for only {size:.1f} "
        f"after weighting, chiefly for {_most_shifted(support, arm)}"
        for arm, size in enumerate(effective_sizes)
        if size < min(THIN_ROWS, THIN_SHARE * rows[arm])
    ]


def _exceeds(support: Support, shares: Floats, limit: float) -> Bools:
    """Mark the shares that take in over ``limit`` of the rows that an arm must stand for."""
    foreign = (support.share @ support.foreign)[:, None]
    return (support.beyond_chance(shares, 1e-4) > limit * foreign) & (foreign > 0)


def _remedy(support: Support) -> str:
    if support.published:
        return "Those were simulated from the summary: check its units, or leave that figure out."
    return (
        f"{_CHECK_UNITS} Otherwise restrict the population ({arg('restrict=True')}), or leave out "
        "what only tells the groups apart."
    )


def _span(values: Floats) -> str:
    return f"from {np.nanmin(values):.4g} to {np.nanmax(values):.4g}"


def _most_shifted(support: Support, arm: int) -> str:
    table = support.rows_of(arm)
    own = Profile.of([(table, np.ones(len(table)))])
    means, variances = support.moments
    shifts = standardized_difference(means, own.means, own.variances + _TINY)
    spreads = np.log((variances + _TINY) / (own.variances + _TINY)) / 2
    return name_largest(np.fmax(np.abs(shifts), np.abs(spreads)), own.covariates)
