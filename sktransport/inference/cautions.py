"""Notice models and weights that do more harm than good."""

from collections.abc import Sequence

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Floats
from sktransport.inference.record import NuisanceFit
from sktransport.inference.support import Support
from sktransport.samples.units import totals

# A model is worse than a constant if its risk is higher by this share, and 2 / sqrt(rows) more.
_EXCESS_RISK = 0.1
# A rare class's log loss is so small that a large share of it can be nothing.
_EXCESS_LOG_LOSS = 0.02
# Balance is worse if a mean is off by 0.2 SD, by 0.1 more than before, and by 4 standard errors.
_IMBALANCE, _WORSENING, _Z = 0.2, 0.1, 4
_CELLS_READ = 1_000_000


def poor_models(fits: Sequence[NuisanceFit]) -> list[str]:
    """Describe the models that predict clearly worse than a constant, over the repeats."""
    cautions = []
    for name in dict.fromkeys(fit.name for fit in fits):
        own = [fit for fit in fits if fit.name == name]
        risk, null = np.mean([(fit.risk, fit.null_risk) for fit in own], axis=0)
        allowed = null * (_EXCESS_RISK + 2 / np.sqrt(own[0].rows))
        if null and risk - null > max(allowed, _EXCESS_LOG_LOSS * (own[0].loss == "log loss")):
            cautions.append(
                f"the {name} model predicts worse than a constant ({own[0].loss} {risk:.3g} "
                f"against {null:.3g}), so choose a simpler learner or fewer covariates"
            )
    return cautions


def worsened_balance(support: Support, weights: Floats) -> list[str]:
    """Describe the arms that weighting takes further from the population."""
    study, cautions = support.study, []
    labels = study.covariates.encoding.labels(every_level=True)
    goal, spread = _moments(support.features, support.share)
    for arm, seen in enumerate(study.seen.T):
        rows = np.flatnonzero(seen)
        own = study.take(rows[:: 1 + len(rows) * len(labels) // _CELLS_READ])
        shares = own.survey * weights[rows[:: 1 + len(rows) * len(labels) // _CELLS_READ], arm]
        shares /= shares.sum()
        X = own.covariates.matrix(every_level=True)
        (before, own_spread), (after, _) = _moments(X, own.survey), _moments(X, shares)
        error = np.linalg.norm(
            totals(np.nan_to_num(X - after) * shares[:, None], own.units), axis=0
        )
        scale = np.where(own_spread > 0, np.hypot(spread, own_spread) / np.sqrt(2), np.inf)
        before, after = np.abs(before - goal) / scale, np.abs(after - goal) / scale
        worse = after > np.maximum(_IMBALANCE, before + _WORSENING)
        if (worse := worse & (after > _Z * error / scale)).any():
            j = int(np.argmax(np.where(worse, after, 0)))
            cautions.append(
                f"the weights take {study.describe_arm(arm)} further from the population in "
                f"{labels[j]!r} ({before[j]:.2f} standard deviations before, {after[j]:.2f} "
                "after), so check the models behind them"
            )
    return cautions


def refuse_unreachable_means(support: Support, beyond: Floats, where: str) -> None:
    """Refuse to weight towards a mean that is outside the rows' range: no weights can give it."""
    table, goal = support.study.covariates, _moments(support.features, support.share)[0]
    for arm, j in np.argwhere(support.beyond_chance(beyond, 1e-4) > 0.25):
        own = table.matrix(every_level=True)[support.rows_of(arm), j]
        if not np.nanmin(own) <= goal[j] <= np.nanmax(own):
            raise InputError(
                f"Weighting cannot reach the population{where}, for lack of overlap: column "
                f"{table.encoding.labels(every_level=True)[j]!r} averages {goal[j]:.4g} there, but "
                f"runs from {np.nanmin(own):.4g} to {np.nanmax(own):.4g} in "
                f"{support.describe(arm)}. Check the units, or restrict the population."
            )


def _moments(X: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give the columns' weighted means and standard deviations, ignoring gaps."""
    total = np.maximum(weights @ ~np.isnan(X), 1e-300)
    means = weights @ np.nan_to_num(X) / total
    return means, np.sqrt(weights @ np.nan_to_num(X - means) ** 2 / total)
