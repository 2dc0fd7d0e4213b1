"""Choose the columns of a very wide table that are worth a flexible model's search."""

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.linalg import TIE, TINY, inner
from sktransport.learners.models._numerics.scaling import standardise_in_order

KEPT_A_ROUND, ROUNDS = (8, 40), 3  # the number kept grows as root n, between these
FEWEST_COLUMNS, ROWS_A_COLUMN = 300, 10  # narrower tables are quick, and longer ones can be learnt


def is_very_wide(X: Floats) -> bool:
    """Say whether the columns are many, and many for the rows."""
    return bool(X.shape[1] > max(FEWEST_COLUMNS, len(X) / ROWS_A_COLUMN))


def screen(X: Floats, targets: Floats, weights: Floats) -> list[Ints]:
    """Give each fit the columns whose line or square best matches its outcome.

    Clear winners are regressed out between rounds, so that they cannot hide weaker columns.
    """
    scaling, design = standardise_in_order(X, np.ones(len(X)))
    lines, shares = design[1:], weights / weights.sum(axis=1, keepdims=True)
    squares = lines**2
    means = np.stack([lines @ shares.T, squares @ shares.T])
    variances = np.stack([means[1], squares**2 @ shares.T]) - means**2 + TIE
    kept, clear = np.zeros((2, len(weights), len(lines)), dtype=bool)
    count = int(np.clip(np.sqrt(len(X)) / 2, *KEPT_A_ROUND))
    for _ in range(ROUNDS):
        residuals = np.stack(
            [
                _residuals(np.vstack([design[:1], lines[own], squares[own]]), targets, weight)
                for own, weight in zip(clear, weights, strict=True)
            ],
            axis=1,
        )
        residuals *= shares / np.sqrt(inner(residuals**2, shares) + TINY)[..., None]
        sums = np.stack([terms @ residuals.mT for terms in (lines, squares)], axis=1)
        explained = (sums**2 / variances).max(axis=(0, 1))
        evidence = np.where(kept, -1, explained.T * weights.sum(axis=1)[:, None]).round(6)
        best = np.argsort(-evidence, axis=1, kind="stable")[:, :count]
        np.put_along_axis(kept, best, True, axis=1)
        clear |= kept & (evidence > 2 * np.log(2 * len(lines) + 1))
    return [scaling.columns[own] for own in kept]


def _residuals(design: Floats, targets: Floats, weight: Floats) -> Floats:
    root = np.sqrt(weight)
    return np.asarray(
        targets - np.linalg.lstsq((design * root).T, (targets * root).T)[0].T @ design
    )
