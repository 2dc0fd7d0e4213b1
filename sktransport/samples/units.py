"""Count and add up independent units."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from sktransport._typing import Floats, Ints


def effective_size(weights: Floats) -> Floats:
    """Give Kish's effective sample size of each column of weights."""
    return np.asarray(weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0))


def weighted_median(values: Floats, weights: Floats) -> float:
    """Give the least value at which half of the weight is reached, ignoring gaps."""
    known = ~np.isnan(values)
    return float(np.quantile(values[known], 0.5, weights=weights[known], method="inverted_cdf"))


def totals(values: Floats, units: Ints | None, n_units: int = 0) -> Floats:
    """Add up each column within units; with None, each row is its own."""
    if units is None:
        return values
    sums = np.zeros((max(n_units, units.max(initial=-1) + 1), values.shape[1]))
    for total, column in zip(sums.T, values.T, strict=True):
        total[:] = np.bincount(units, column, len(sums))
    return sums


@dataclass(frozen=True, eq=False)
class Strata:
    """A survey's strata. Any part of the sample keeps all the units, as a domain's error needs."""

    of_unit: Ints
    """Each unit's stratum; -1 for a number that no unit has."""
    labels: tuple[Any, ...]

    @classmethod
    def of(cls, units: Ints, strata: Ints, labels: tuple[Any, ...]) -> Self:
        """Take each row's unit and stratum. A unit that spans several is in its first row's."""
        present, first = np.unique(units, return_index=True)
        of_unit = np.full(present[-1] + 1, -1)
        of_unit[present] = strata[first]
        return cls(of_unit, labels)

    @cached_property
    def sizes(self) -> Ints:
        """How many units each stratum has."""
        return np.bincount(self.of_unit[self.of_unit >= 0])

    def deviations(self, rows: Floats, units: Ints) -> Floats:
        """Centre the units' totals in their strata, scaled so that their squares add to a variance.

        A lone unit is centred on the overall mean.
        """
        sums = totals(rows, units, len(self.of_unit))[self.of_unit >= 0]
        stratum, sizes = self.of_unit[self.of_unit >= 0], self.sizes[:, None]
        means = np.where(sizes > 1, totals(sums, stratum) / sizes.clip(1), sums.mean(axis=0))
        return np.asarray((sums - means[stratum]) * np.sqrt(sizes / (sizes - 1).clip(1))[stratum])

    def df(self, units: Ints) -> int:
        """Give these rows' units less their strata; lone units count as one stratum at least."""
        counts = np.bincount(self.of_unit[np.unique(units)], minlength=len(self.sizes))
        lone = np.count_nonzero(counts[self.sizes == 1])
        return max(int(counts.sum() - np.count_nonzero(counts)), int(lone) - 1, 1)
