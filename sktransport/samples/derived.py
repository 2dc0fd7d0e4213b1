"""Covariates that were computed: squares, products, logarithms, bands and indicators."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from sktransport._typing import Bools, Floats
from sktransport.samples.sites import Category
from sktransport.samples.table import Table

FEW_VALUES = 10  # a number with no more is treated as discrete
_FEWEST_ROWS, _MOST_ROWS = 20, 2_000
_ROWS_TO_SHOW = 5  # that differ from a column's median; fewer can line up with anything
_TOGETHER = 2  # rows in which chance would put two indicators on
ROUNDING = 0.01  # in SDs: the error that an exact formula may leave
_TURNS = 2  # that a function makes as its argument grows; noise makes many
_TINY = 1e-9


class Product(NamedTuple):
    """A linear function of two columns of the matrix, and of their product."""

    factors: list[int]
    coefficients: Floats

    def __call__(self, table: Table) -> Floats:
        """Give its value in each row."""
        return _terms(table.matrix(every_level=True)[:, self.factors]) @ self.coefficients


class Curve(NamedTuple):
    """A function of one covariate, known at the study's values."""

    argument: int
    knots: Floats
    values: Floats
    discrete: bool

    def __call__(self, table: Table) -> Floats:
        """Give its value in each row."""
        x = table.values[:, self.argument]
        if self.discrete:  # rows between two knots are shared out, so that shares move smoothly
            place = np.interp(x, self.knots, np.arange(len(self.knots)))
            return self.values[(place + np.arange(len(x)) / len(x)).astype(np.intp)]
        return np.asarray(make_interp_spline(self.knots, self.values, k=1)(x))


@dataclass(frozen=True, eq=False)
class Formula:
    """How one covariate follows from others."""

    column: int
    function: Product | Curve
    ends: tuple[float, float]
    """Its least and greatest values in the study."""
    rounding: float

    def compute(self, table: Table) -> Floats:
        """Give its value in each row. Rounding must not push a heap at zero out of range."""
        x = self.function(table)
        return np.select([np.abs(x - end) < self.rounding for end in self.ends], self.ends, x)


class _Candidate(NamedTuple):
    column: int
    needs: set[int]
    function: Product | Curve


class Derived(NamedTuple):
    """What simulated rows must keep, beyond the covariates' correlations."""

    indicators: tuple[Category, ...] = ()
    formulas: tuple[Formula, ...] = ()


def find_derived(table: Table, published: Collection[int]) -> Derived:
    """Find the categories that came as several columns, and the columns that have a formula."""
    complete = np.flatnonzero(~np.isnan(table.values).any(axis=1))
    if len(complete) < _FEWEST_ROWS:
        return Derived()
    rows = table.take(complete)
    return Derived(_indicators(rows), _formulas(rows.thinned(_MOST_ROWS), published))


def _indicators(table: Table) -> tuple[Category, ...]:
    """Gather two-valued columns that are never on together, the commonest first."""
    low, high = table.values.min(axis=0), table.values.max(axis=0)
    on = table.values > low
    counts, two_valued = on.sum(axis=0), (on == (table.values == high)).all(axis=0)
    sets: list[tuple[list[int], Bools]] = []
    for j in sorted(np.flatnonzero(two_valued).tolist(), key=lambda j: -counts[j]):
        for columns, taken in sets:
            if counts[j] * taken.mean() >= _TOGETHER and not taken[on[:, j]].any():
                columns.append(j)
                taken |= on[:, j]
                break
        else:
            sets.append(([j], on[:, j].copy()))
    found = (own for own, _ in sets if len(own) > 1)
    return tuple(Category(tuple(own), len(own) + 2, tuple(low[own])) for own in found)


def _formulas(table: Table, published: Collection[int]) -> tuple[Formula, ...]:
    """Find the covariates that others determine, in an order to compute them."""
    varied = (table.values != np.median(table.values, axis=0)).sum(axis=0) >= _ROWS_TO_SHOW
    columns = np.flatnonzero(varied).tolist()
    candidates = [*_products(table, columns, published), *_curves(table, columns)]
    # Where several determine each other, compute the unpublished, then a product, then the later.
    candidates.sort(key=lambda c: (c.column in published, type(c.function) is Curve, -c.column))
    found: dict[int, Formula] = {}
    for j, needs, function in candidates:
        if j in published and not needs <= {*published}:
            continue
        if j not in found and not needs & {j, *found}:
            x = table.values[:, j]
            found[j] = Formula(j, function, (x.min(), x.max()), ROUNDING * x.std())
    return tuple(reversed(found.values()))


def _products(table: Table, columns: list[int], published: Collection[int]) -> Iterator[_Candidate]:
    """Try each published column times every column, all at once by Gram-Schmidt."""
    matrix, sources = table.matrix(every_level=True), table.encoding.sources(every_level=True)
    columns = sorted({*columns} & {*table.encoding.numeric_columns})
    Z, Y = _unit(matrix), _unit(table.values[:, columns])
    for first in np.flatnonzero(np.isin(sources, list(published))).tolist():
        a = Z[:, [first]]
        b, product = (_unit(X - a @ (a.T @ X)) for X in (Z, _unit(a * Z)))
        product = _unit(product - b * np.vecdot(b.T, product.T))
        explained = sum((basis.T @ Y) ** 2 for basis in (a, b, product))
        exact = explained > 1 - ROUNDING**2
        exact &= np.not_equal.outer(sources, columns) & np.not_equal(sources[first], columns)
        for second, place in np.argwhere(exact).tolist():
            j, factors = columns[place], [first, second]
            terms = _terms(matrix[:, factors])
            scale = np.abs(terms).max(axis=0).clip(_TINY)
            slopes = np.linalg.lstsq(terms / scale, table.values[:, j], rcond=_TINY)[0]
            yield _Candidate(j, {sources[k] for k in factors}, Product(factors, slopes / scale))


def _curves(table: Table, columns: list[int]) -> Iterator[_Candidate]:
    """Sort by each number, and look for columns that follow it with hardly a turn."""
    Y, numeric = table.values[:, columns], table.encoding.numeric_columns
    is_number = np.isin(columns, numeric)
    # A quick screen: the distance that such a number covers, or how often such a category changes.
    most = np.where(is_number, _TURNS + 1 + _TINY, 1) * np.ptp(Y, axis=0) + ~is_number
    for k in numeric:
        knots, rows, level = np.unique(table.values[:, k], return_index=True, return_inverse=True)
        steps = np.diff(Y[rows], axis=0)
        distance = np.where(is_number, np.abs(steps), steps != 0).sum(axis=0)
        for place in np.flatnonzero(distance <= most).tolist():
            j, own, moves = columns[place], Y[rows, place], steps[:, place]
            signs, levels = np.sign(moves[moves != 0]), len(set(own))
            if discrete := levels <= FEW_VALUES:  # a category with more is a site, not a band
                simple = len(signs) <= levels
            else:
                simple = bool(is_number[place] and np.count_nonzero(np.diff(signs)) <= _TURNS)
            if simple and (own[level] == Y[:, place]).all():
                yield _Candidate(j, {k}, Curve(k, knots, own, discrete))


def _terms(factors: Floats) -> Floats:
    return np.column_stack([np.ones(len(factors)), factors, factors.prod(axis=1)])


def _unit(X: Floats) -> Floats:
    """Centre the columns and give them length one, or zero if they are constant."""
    X = X - X.mean(axis=0)
    length = np.linalg.norm(X, axis=0)
    return np.asarray(X / np.where(length > _TINY, length, np.inf))
