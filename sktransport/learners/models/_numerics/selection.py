"""Add and drop terms in many least-squares problems at once, with the sweep operator."""

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.learners.models._numerics.likelihood import Quadratic
from sktransport.learners.models._numerics.linalg import TINY, diagonal, first_largest

ALIASED = 1e-11
"""A term adds nothing when the model explains all but this share of its sum of squares."""
LEAST_SQUARES = 1e-3  # a term's sum of squares counts as at least this share of the intercept's
EXACT_FIT = 1e-10  # the share of the total left by an exact fit, whose logarithm must be finite
LEAST_GAIN = 1e-7  # a smaller gain is rounding, and could make the search cycle
MOVES_A_TERM = 10  # a stop for a search that cycles all the same


class Selection:
    """Each fit's current terms, with what adding or dropping any one would do.

    The first term, the intercept, is always in.
    """

    def __init__(self, problem: Quadratic, active: Bools) -> None:
        self.problem, self.active = problem, active.copy()
        n_fits, n_terms = active.shape
        table = np.zeros((n_fits, n_terms + 1, n_terms + 1))
        table[:, :-1, :-1] = problem.gram
        table[:, :-1, -1] = table[:, -1, :-1] = problem.moment
        table[:, -1, -1] = 0 if problem.total is None else problem.total
        self._floor = ALIASED * np.maximum(
            diagonal(problem.gram), LEAST_SQUARES * problem.gram[:, :1, 0]
        )

        # Sweep the active terms in one step. Fits with fewer of them are padded with an identity.
        fits, n_active = np.arange(n_fits)[:, None], active.sum(axis=1, keepdims=True)
        inside = np.argsort(~active, axis=1, kind="stable")[:, : n_active.max()]
        real = np.arange(inside.shape[1]) < n_active
        crossing = table[fits, inside] * real[:, :, None]
        block = np.take_along_axis(crossing, inside[:, None], axis=2)
        inverse = np.linalg.inv(np.where(real[:, None], block, np.eye(inside.shape[1])))
        slopes = inverse @ crossing
        table -= crossing.mT @ slopes
        owner, place = np.nonzero(real)
        term = inside[owner, place]
        slopes[fits, :, inside] = np.where(real[:, :, None], -inverse, slopes[fits, :, inside])
        table[owner, term] = table[owner, :, term] = slopes[owner, place]
        self._table = table

    @property
    def coef(self) -> Floats:
        """The least-squares coefficients; zero for the terms left out."""
        return np.where(self.active, self._table[:, :-1, -1], 0.0)

    @property
    def movable(self) -> Bools:
        """The terms that can be dropped, or added without being aliased."""
        movable = self.active | (diagonal(self._table)[:, :-1] > self._floor)
        movable[:, 0] = False
        return movable

    def inverse(self, fit: int) -> Floats:
        """Give the inverse of the cross-products of one fit's current terms."""
        terms = np.flatnonzero(self.active[fit])
        return np.asarray(-self._table[fit][np.ix_(terms, terms)])

    def evidence(self) -> Floats:
        """Give the fall in minus twice the log likelihood from having each term, the rest fixed.

        This is exact for a normal model; for a working model it is the Wald or score statistic.
        """
        pivots = np.where(self.movable, np.abs(diagonal(self._table)[:, :-1]), np.inf)
        explained: Floats = self._table[:, :-1, -1] ** 2 / pivots
        total, size = self.problem.total, self.problem.size
        if total is None or size is None:
            return explained
        exact_fit = (EXACT_FIT * total + TINY)[:, None]
        left = np.maximum(self._table[:, -1, -1:] - explained * ~self.active, 0) + exact_fit
        return np.asarray(size[:, None] * np.log1p(explained / left))

    def coef_after(self, fits: Ints, terms: Ints) -> Floats:
        """Give the coefficients that these fits would have after moving one term each."""
        change = self._table[fits, terms, -1] / self._table[fits, terms, terms]
        coef = self.coef[fits] - self._table[fits, terms, :-1] * change[:, None]
        coef *= self.active[fits]
        coef[np.arange(len(fits)), terms] = change * ~self.active[fits, terms]
        return np.asarray(coef)

    def move(self, fits: Ints, terms: Ints) -> None:
        """Add or drop one term in each of these fits."""
        row, pivot = self._table[fits, terms], self._table[fits, terms, terms][:, None]
        self._table[fits] -= row[:, :, None] * (row / pivot)[:, None]
        self._table[fits, terms] = self._table[fits, :, terms] = row / np.abs(pivot)
        self._table[fits, terms, terms] = -1 / pivot[:, 0]
        self.active[fits, terms] ^= True

    def search(self, cost: Floats | float, most: Floats) -> None:
        """Make the best move until none is worth its `cost`, keeping at `most` this many terms."""
        for _ in range(MOVES_A_TERM * self.active.shape[1]):
            gains = self.gains(self.evidence(), cost, most)
            best = first_largest(gains)
            fits = np.flatnonzero(gains.max(axis=1) > LEAST_GAIN)
            if not len(fits):
                return
            self.move(fits, best[fits])

    def gains(self, evidence: Floats, cost: Floats | float, most: Floats) -> Floats:
        """Give the fall in the criterion from each move; -1 for a move that is not allowed."""
        allowed = self.movable & (self.active | (self.active.sum(axis=1) + 1 <= most)[:, None])
        return np.where(allowed, np.where(self.active, cost - evidence, evidence - cost), -1.0)


def intercept_only(n_fits: int, n_terms: int) -> Bools:
    """Mark the first term of each fit."""
    return np.tile(np.arange(n_terms) == 0, (n_fits, 1))
