"""The indicators of a category with many levels, no two of which share a row."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.linalg import cross_products, diagonal
from sktransport.learners.models._numerics.scaling import Scaling

FEWEST_LEVELS = 64  # with fewer, treating them like any other terms is as quick


@dataclass(frozen=True)
class Levels:
    """Terms of a shared design whose cross-products were diagonal until they were centred."""

    terms: Ints
    others: Ints
    """The rest of the design, from the intercept on."""
    indicators: csr_array
    offsets: Floats
    """The terms are the scaled `indicators` (levels, rows) less these."""

    @classmethod
    def find(cls, X: Floats, scaling: Scaling) -> Self | None:
        """Take the longest run of columns that share no row, if it is most of the design."""
        fewest, present = max(FEWEST_LEVELS, len(scaling.columns) / 2), X != 0
        if np.count_nonzero(present) > len(X) * (X.shape[1] - fewest + 1):
            return None
        rows, columns = np.divmod(np.flatnonzero(present), X.shape[1])
        clash, starts = np.flatnonzero(np.diff(rows) == 0), np.zeros(X.shape[1], dtype=np.intp)
        np.maximum.at(starts, columns[clash + 1], columns[clash] + 1)
        starts = np.maximum.accumulate(starts)
        last = np.argmax(np.arange(len(starts)) - starts)
        inside = np.append(False, (starts[last] <= scaling.columns) & (scaling.columns <= last))
        if len(terms := np.flatnonzero(inside)) < fewest:
            return None
        own = scaling.take(terms - 1)
        values = csr_array((X[rows, columns], (columns, rows)), shape=X.T.shape)[own.columns]
        indicators = csr_array(values * own.multiplier[:, None])
        return cls(terms, np.flatnonzero(~inside), indicators, own.centre * own.multiplier)

    def cross_products(self, design: Floats, weights: Floats) -> Floats:
        """Give `cross_products` without multiplying any level by another."""
        others, shifts = design[self.others], np.zeros((2, len(design)))
        shifts[0, self.terms] = -self.offsets
        products = np.empty((len(weights), len(design), len(design)))
        for own, weight, corner in zip(
            products, weights, cross_products(others, weights), strict=True
        ):
            crossing = self.indicators @ (others * weight).T
            shifts[1, self.terms] = crossing[:, 0] - self.offsets * corner[0, 0] / 2
            np.matmul(shifts.T, shifts[::-1].copy(), out=own)
            diagonal(own)[self.terms] += self.indicators**2 @ weight
            crossing -= np.outer(self.offsets, corner[0])
            own[np.ix_(self.terms, self.others)] = crossing
            own[np.ix_(self.others, self.terms)] = crossing.T
            own[np.ix_(self.others, self.others)] = corner
        return products
