"""Count and add up independent units."""

import numpy as np

from sktransport._typing import Floats, Ints


def effective_size(weights: Floats) -> Floats:
    """Give Kish's effective sample size of each column of weights."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))


def totals(values: Floats, units: Ints | None, n_units: int = 0) -> Floats:
    """Add up each column within units; with None, each row is its own."""
    if units is None:
        return values
    sums = np.zeros((max(n_units, units.max(initial=-1) + 1), values.shape[1]))
    for total, column in zip(sums.T, values.T, strict=True):
        total[:] = np.bincount(units, column, len(sums))
    return sums
