"""Make one quantity look the same where it was recorded in two ways.

Otherwise a model learns to tell two groups apart by their precision, and takes it for a difference
between the people.
"""

from dataclasses import dataclass
from itertools import permutations
from typing import Self

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.samples.columns import ALMOST_ZERO
from sktransport.samples.table import Table

_ROWS_READ = 10_000
# Two values are one if single precision cannot tell them apart, nor the column's range either.
_SINGLE_PRECISION, _SHARE_OF_THE_RANGE = 2.5e-7, 1e-4
# A heap has over twice the rows of either neighbouring value, by this many standard errors.
_HEAP_Z, _FEWEST_HEAPS = 1.5, 3
# Round numbers have this share of their steps within this much of one or two usual steps.
_SHARE_EVEN, _UNEVENNESS = 0.75, 0.35
# Groups round differently if one has this much more of its rows in its heaps than the other has.
_EXCESS_SHARE = 0.15
# A value goes to the nearest heap if that is within this share of the usual step between heaps.
_REACH = 0.6


def unify_precision(table: Table, study: Table) -> Table:
    """Give values that differ only by floating-point rounding the one that the study uses."""
    values, own, known = table.values, table.thinned(_ROWS_READ), study.thinned(_ROWS_READ)
    for j in np.union1d(_tied_columns(known), _tied_columns(own)).tolist():
        if (own.values[:, j] == own.values[:, j].round()).all():
            continue
        distinct, counts = np.unique(known.values[:, j], return_counts=True, equal_nan=False)
        usual = np.union1d(distinct[(counts > 1) & (np.abs(distinct) > ALMOST_ZERO)], 0)
        width = _SHARE_OF_THE_RANGE * (np.fmax.reduce(distinct) - distinct[0])
        reach = np.clip(_SINGLE_PRECISION * np.abs(usual), ALMOST_ZERO, width or np.inf)
        apart = np.diff(usual, prepend=-np.inf) > reach
        usual, reach = usual[apart], reach[apart]
        if not np.array_equal(_snap(own.values[:, j], usual, reach), own.values[:, j], True):
            values = values.copy() if values is table.values else values
            values[:, j] = _snap(values[:, j], usual, reach)
    return table if values is table.values else Table(values, table.encoding)


@dataclass(frozen=True, eq=False)
class Rounding:
    """The round values, by column, that one group prefers and another does not."""

    heaps: tuple[tuple[int, Floats], ...] = ()

    @classmethod
    def learn(cls, table: Table, group: Ints, clusters: Ints | None = None) -> Self:
        """Find the coarsest rounding among the groups of rows."""
        parts = [np.flatnonzero(group == code) for code in np.unique(group)]
        parts = [rows[:: len(rows) // _ROWS_READ + 1] for rows in parts]
        found = []
        for j in _tied_columns(table.take(np.concatenate(parts))).tolist():
            columns = [_recorded(table.values[rows, j], clusters, rows) for rows in parts]
            # Once the fives are made alike, the tens may still stand out.
            while (heaps := _unshared_heaps(columns)) is not None:
                found.append((j, heaps))
                columns = [_round(column, heaps) for column in columns]
        return cls(tuple(found))

    def __call__(self, table: Table) -> Table:
        """Round every row as the coarsest group does."""
        if not self.heaps:
            return table
        values = table.values.copy()
        for j, heaps in self.heaps:
            values[:, j] = _round(values[:, j], heaps)
        return Table(values, table.encoding)


def _tied_columns(table: Table) -> Ints:
    """Find the numeric columns that repeat a value, or hold almost zero; no other is rounded."""
    columns = np.array(table.encoding.numeric_columns, dtype=np.intp)
    values = np.sort(table.values[:, columns], axis=0)
    tied = (values[1:] == values[:-1]).any(axis=0) | (np.abs(values) <= ALMOST_ZERO).any(axis=0)
    return columns.compress(tied)


def _recorded(values: Floats, clusters: Ints | None, rows: Ints) -> Floats:
    """Leave out the gaps, and the repeats of a value that describes a whole cluster."""
    if clusters is not None:
        _, first, cluster = np.unique(clusters[rows], return_index=True, return_inverse=True)
        values = values[first] if np.array_equal(values, values[first][cluster], True) else values
    return values[~np.isnan(values)]


def _unshared_heaps(columns: list[Floats]) -> Floats | None:
    distinct = np.unique(np.concatenate(columns))
    counts = [np.bincount(np.searchsorted(distinct, x), minlength=len(distinct)) for x in columns]
    for own, other in permutations(filter(np.any, counts), 2):
        neighbour = np.maximum(np.r_[0, own[:-1]], np.r_[own[1:], 0])
        heaped = own - 2 * neighbour > _HEAP_Z * np.sqrt(own + 4 * neighbour)
        if heaped.sum() < _FEWEST_HEAPS or not _is_regular(distinct[heaped]):
            continue
        _drop_strays(heaped, distinct, own)
        # Only where both groups are: a difference in range is no difference in rounding.
        near = np.isin(_round(distinct, distinct[heaped]), distinct[heaped])
        mine, theirs = (part[heaped].sum() / max(part[near].sum(), 1) for part in (own, other))
        noise = 2 * np.sqrt(1 / own[near].sum() + 1 / max(other[near].sum(), 1))
        if mine - theirs > max(_EXCESS_SHARE, noise) and near.sum() > heaped.sum():
            return np.asarray(distinct[heaped])
    return None


def _is_regular(heaps: Floats) -> bool:
    """Whether these are round numbers, and not the values of a few clusters."""
    steps = np.diff(heaps) / np.median(np.diff(heaps))
    return bool(np.mean(np.abs(steps - steps.round().clip(1, 2)) < _UNEVENNESS) >= _SHARE_EVEN)


def _drop_strays(heaped: Bools, distinct: Floats, counts: Ints) -> None:
    """Unmark the smaller of two heaps that are much closer than heaps usually are."""
    places = np.flatnonzero(heaped)
    steps = np.diff(distinct[places])
    close = steps < _REACH * np.median(steps)
    below, above = places[:-1][close], places[1:][close]
    heaped[np.where(counts[below] < counts[above], below, above)] = False


def _round(values: Floats, heaps: Floats) -> Floats:
    return _snap(values, heaps, np.full(len(heaps), _REACH * np.median(np.diff(heaps))))


def _snap(values: Floats, points: Floats, reach: Floats) -> Floats:
    """Move each value to the nearest point, if it is within that point's reach."""
    # Just past the middle, so that the units do not decide where a value midway goes.
    nearest = np.searchsorted(points[:-1] + np.diff(points) * (0.5 + 1e-7), values)
    return np.where(np.abs(values - points[nearest]) <= reach[nearest], points[nearest], values)
