"""Propose terms for a surface: those that best match what the current fits leave unexplained."""

import math
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Self

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.linalg import TIE, row_chunks
from sktransport.learners.models.surface.factors import Factors, Term, learn_factors, multiply

SEARCH_ENTRIES = 20_000_000
"""Factors times rows; longer data are searched on a fixed sample of the rows, and fitted on all."""
MAX_PAIRED_COLUMNS = 300  # trying every product costs the square of this
KIND_COST = np.array([0.0, 2.5, 6.0, 5.0, 5.0, 5.0])
"""What each kind of factor pays, on the scale of a chi-square, for its freedom of shape."""
MARGIN = 2.0
"""What every term pays beyond chance, as under AIC."""
ALL_STEPS, STEPS_RANGE = 3_000, (3, 127)  # thresholds tried in all and a column: the search's cost
OTHER_FACTORS, LEAST_ROWS = 20, 500  # about how many more factors a column has; the least sample
LEAST_VARIANCE, LEAST_MERIT = 1e-6, 1e-4  # below these, a term is empty or explains nothing
FACTORS_AT_ONCE = 128  # with fewer, long data's time goes on reading the residuals again
DIGITS = 7  # merits are rounded, so that rounding error does not order equal terms


@dataclass(frozen=True)
class Dictionary:
    """The factors, evaluated on the rows that are searched.

    A term's cost is about twice the logarithm of the number of terms that it was picked from:
    what the best of so many would reach by chance.
    """

    factors: Factors
    rows: Ints | slice
    columns: Floats
    bends: Floats
    n_choices: int
    """The number of columns, with those that were screened out."""

    @classmethod
    def learn(cls, columns: Floats, weight: Floats, n_screened_out: int) -> Self:
        """Build the factors of standardised columns."""
        n_columns, n_rows = max(len(columns), 1), len(weight)
        n_steps = int(np.clip(min(np.sqrt(weight.sum()), ALL_STEPS / n_columns), *STEPS_RANGE)) | 1
        most = max(LEAST_ROWS, SEARCH_ENTRIES // (n_columns * (n_steps + OTHER_FACTORS)))
        rows: Ints | slice = slice(None)
        if n_rows > most:
            rows = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weight))[:most])
        factors, bends = learn_factors(columns[:, rows], weight[rows], n_steps)
        return cls(factors, rows, columns[:, rows], bends, n_columns + n_screened_out)

    @cached_property
    def line_cost(self) -> float:
        """The cost of choosing a column."""
        return float(2 * np.log(self.n_choices)) + MARGIN

    @cached_property
    def _families(self) -> tuple[Ints, Ints]:
        """Where each run of factors of one column and kind starts, and each factor's run."""
        new = np.diff(self.factors.column * len(KIND_COST) + self.factors.kind, prepend=-1) != 0
        return np.flatnonzero(new), np.cumsum(new) - 1

    def propose(
        self, parents: list[list[Term]], residuals: Floats, weights: Floats, n_terms: int
    ) -> list[dict[Term, float]]:
        """Give each fit's most promising terms with their costs, the best first.

        The terms tried are every factor, alone and times each of the fit's `parents`, and every
        product of two columns. `residuals` are in units of their standard deviation.
        """
        residuals, weights = residuals[:, self.rows], weights[:, self.rows]
        proposals = self._extensions(parents, residuals, weights, n_terms)
        if 1 < len(self.columns) <= MAX_PAIRED_COLUMNS:
            for found, pairs in zip(
                proposals, self._pairs(residuals, weights, n_terms), strict=True
            ):
                found += pairs
        ranked = [sorted(found, key=itemgetter(0), reverse=True) for found in proposals]
        return [{term: cost for _, term, cost in found} for found in ranked]

    def _extensions(
        self, parents: list[list[Term]], residuals: Floats, weights: Floats, n_terms: int
    ) -> list[list[tuple[float, Term, float]]]:
        owners = [fit for fit, terms in enumerate(parents) for _ in range(1 + len(terms))]
        flat = [term for terms in parents for term in ((), *terms)]
        used, renumbered = self.factors.used_by(flat)
        values = used(self.columns)
        scaled, spread = residuals[owners], weights[owners]
        choice, taken = np.zeros(len(flat)), np.zeros((len(flat), len(self.columns)), dtype=bool)
        for i, (term, fit) in enumerate(zip(renumbered, owners, strict=True)):
            if term:
                parent = multiply(values, term)
                scaled[i] *= parent
                spread[i] *= parent**2
                choice[i] = 2 * math.log(len(parents[fit]))
                for factor in term:
                    taken[i, used.column[factor]] = True
        scores = np.empty((len(flat), len(self.bends)))
        for part in row_chunks(len(self.bends), self.bends.shape[1], least=FACTORS_AT_ONCE):
            variances = spread @ self.bends[part].T ** 2
            scores[:, part] = _chi_square(scaled @ self.bends[part].T, variances)
        costs = self.line_cost + KIND_COST[self.factors.kind] + choice[:, None]
        starts, family = self._families
        scores *= 1 - TIE * (np.arange(len(family)) - starts[family])  # ties go to the first
        runner_up = scores < np.maximum.reduceat(scores, starts, axis=1)[:, family]
        merit = np.where(runner_up | taken[:, self.factors.column], 0, scores / costs).round(DIGITS)

        proposals, start = [], 0
        for terms in parents:
            block = merit[start : start + 1 + len(terms)]
            rows, factors = np.divmod(_largest(block.ravel(), 2 * n_terms), block.shape[1])
            found = zip(
                block[rows, factors].tolist(),
                (start + rows).tolist(),
                factors.tolist(),
                costs[start + rows, factors].tolist(),
                strict=True,
            )
            proposals.append([(m, tuple(sorted((*flat[i], f))), cost) for m, i, f, cost in found])
            start += len(block)
        return proposals

    def _pairs(
        self, residuals: Floats, weights: Floats, n_terms: int
    ) -> list[list[tuple[float, Term, float]]]:
        first, second = np.triu_indices(len(self.columns), 1)
        cost = float(2 * np.log(math.comb(self.n_choices, 2))) + MARGIN + 1
        proposals: list[list[tuple[float, Term, float]]] = []
        for residual, weight in zip(residuals, weights, strict=True):
            rows = np.flatnonzero(weight)
            lines = self.columns.take(rows, axis=1)
            squares = lines**2 * np.sqrt(weight[rows])
            score, variance = (lines * residual[rows]) @ lines.T, squares @ squares.T
            merit = _chi_square(score[first, second], variance[first, second]) / cost
            merit = merit.round(DIGITS)
            best = _largest(merit, n_terms)
            pairs = zip(first[best].tolist(), second[best].tolist(), strict=True)
            proposals.append(
                [(m, p, cost) for m, p in zip(merit[best].tolist(), pairs, strict=True)]
            )
        return proposals


def _chi_square(score: Floats, variance: Floats) -> Floats:
    return score**2 / (variance + LEAST_VARIANCE)


def _largest(merit: Floats, count: int) -> Ints:
    """Give the positions, in order, of the largest positive values."""
    places = np.flatnonzero(merit >= LEAST_MERIT)  # partitioning the many zeros too is slow
    least = np.partition(merit[places], -count)[-count] if len(places) > count else 0
    return places.compress(merit[places] >= least)
