"""Categories that folds of whole clusters would hide, or that have many small levels.

Sites, blocks and villages are the usual ones. ``docs/methods.md`` says how they are analysed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sktransport._typing import Bools, Floats, Ints
from sktransport.samples.table import Table
from sktransport.samples.units import totals

# A cluster belongs to a level, or a level to a cluster, that holds this share of its rows.
_NEARLY_ALL = 0.8
# Blocks are this many levels that each have under this many clusters in some arm.
_BLOCKS, _CLUSTERS_AN_ARM = 5, 5
# Fewer rows than this can be in one cluster by chance.
_ROWS_OF_A_WARD = 4
# Sites are a category with this many levels, or half as many if they are tied to the clusters.
_MANY_LEVELS = 20
# They are small if a tenth of the rows are in levels of under 25 rows an arm, or a hundredth in
# levels that lack an arm.
_ROWS_AN_ARM, _SHARE_SMALL, _SHARE_INCOMPLETE = 25, 0.1, 0.01
_ROWS_READ = 2_000


@dataclass(frozen=True)
class Category:
    """A categorical covariate, or adjacent two-valued columns that are the indicators of one."""

    columns: tuple[int, ...]
    n_levels: int
    """One more than there are, since a gap counts as the last."""
    cuts: tuple[float, ...] = ()
    """For indicators, the value above which each is on, since they may have been scaled."""

    def name(self, table: Table) -> str:
        """Name it by its column, or by its first and last."""
        ends = (table.encoding.names[self.columns[end]] for end in (0, -1))
        return " to ".join(dict.fromkeys(map(str, ends)))

    def codes(self, table: Table) -> Ints:
        """Give each row's level."""
        values = table.values[:, list(self.columns)]
        codes = values[:, 0]
        if self.cuts:
            on = values > np.array(self.cuts)
            codes = np.where(np.isnan(values).any(axis=1), np.nan, 0)
            codes += np.where(on.any(axis=1), 1 + on.argmax(axis=1), 0)
        return np.nan_to_num(codes, nan=self.n_levels - 1).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Tie:
    """The levels of a category that are tied to a few clusters."""

    category: Category
    units: Ints
    """For each level, the independent unit that holds it; -1 if it is not tied."""


def categories_of(table: Table) -> list[Category]:
    """List the categories among the covariates, those with the most levels first."""
    columns = table.encoding.columns
    found = [
        Category((j,), len(column.levels) + 1) for j, column in enumerate(columns) if column.levels
    ]
    for run in _indicator_runs(table):
        found.append(Category(tuple(run), len(run) + 2, tuple(run.values())))
    return sorted(found, key=lambda category: -category.n_levels)


def _indicator_runs(table: Table) -> Iterator[dict[int, float]]:
    some = np.asfortranarray(table.thinned(_ROWS_READ).values)
    inner = (some > np.fmin.reduce(some)) & (some < np.fmax.reduce(some))
    run: dict[int, float] = {}
    taken = np.zeros(len(table), dtype=bool)
    for j in (j for j in table.encoding.numeric_columns if not inner[:, j].any()):
        values = table.values[:, j]
        cut = float(np.fmin.reduce(values) + np.fmax.reduce(values)) / 2
        if run and (j - 1 not in run or taken[values > cut].any()):
            yield run
            run, taken = {}, np.zeros_like(taken)
        run[j] = cut
        taken |= values > cut
    if run:
        yield run


def find_ties(
    table: Table, categories: list[Category], clusters: Ints, arm: Ints
) -> tuple[list[Tie], Ints, Bools, Ints]:
    """Find the levels that holding out whole clusters would hide, wholly or from one arm.

    Returns
    -------
    ties : list of Tie
    units : ndarray
        For each cluster, its independent unit: the clusters of a tied level are one.
    tied : ndarray
        Whether the cluster holds a tied level.
    spread : ndarray
        Its level of the finest category that describes clusters, for folds to spread.
    """
    n_clusters = clusters.max() + 1
    shows = _cross(clusters, arm, n_clusters, arm.max() + 1).toarray() > 0
    units, tied = np.arange(n_clusters), np.zeros(n_clusters, dtype=bool)
    ties, spread = [], np.zeros(n_clusters, dtype=np.intp)
    for category in categories:
        counts = _cross(category.codes(table), clusters, category.n_levels, n_clusters)[:-1]
        rows = counts.sum(axis=1)
        if np.count_nonzero(rows) < 2:
            continue
        homes = counts.multiply(1 / np.maximum(counts.sum(axis=0), 1)).tocsr() >= _NEARLY_ALL
        filled = (counts.multiply(homes).sum(axis=1) >= _NEARLY_ALL * rows) & (rows > 0)
        scarce = homes.sum(axis=1)[rows > 0].min() < _ROWS_AN_ARM
        if scarce and filled[rows > 0].all() and not spread.any():
            spread = homes.T @ np.arange(len(rows))
        of_level = np.full(category.n_levels, -1)
        for level in np.flatnonzero(filled & _rest_on_few(homes, shows, rows)):
            own = homes.indices[homes.indptr[level] : homes.indptr[level + 1]]
            if len(own := own[~tied[own]]):  # a finer category has the first claim
                of_level[level] = units[own] = own.min()
                tied[own] = True
        inside = (counts.max(axis=1).toarray().ravel() >= _NEARLY_ALL * rows) & ~filled
        fewest = 2 if rows[inside].sum() >= _NEARLY_ALL * rows.sum() else _ROWS_OF_A_WARD
        wards = np.flatnonzero(inside & (rows >= fewest))
        own = np.asarray(counts.argmax(axis=1)).ravel()[wards]
        of_level[wards], tied[own] = units[own], True
        if (of_level >= 0).any():
            ties.append(Tie(category, of_level))
    return ties, units, tied, spread


def _rest_on_few(homes: csr_array, shows: Bools, rows: Floats) -> Bools:
    clusters, by_arm = homes.sum(axis=1), homes @ shows.astype(float)
    fewest = np.where(by_arm > 0, by_arm, np.inf).min(axis=1)
    few = fewest < _CLUSTERS_AN_ARM
    blocks = few & (clusters <= len(shows) / _BLOCKS) & (few.sum() >= _BLOCKS)
    alone = (fewest == 1) & (clusters <= 2 * shows.shape[1])
    return np.asarray((alone | blocks) & (rows > clusters))


def share_assigned_whole(codes: Ints, arm: Ints) -> float:
    """Give the share of rows at levels of a single arm, beyond what randomising rows would give."""
    counts = _cross(codes, arm, codes.max() + 1, arm.max() + 1).toarray()
    rows, allocation = counts.sum(axis=1), counts.sum(axis=0) / len(arm)
    by_chance = (allocation ** rows[:, None]).sum(axis=1)
    return float(rows @ ((counts.max(axis=1) == rows) - by_chance) / len(arm))


def names_clusters(table: Table, clusters: Ints, units: Ints) -> bool:
    """Whether a number, such as a cluster's size, tells apart most clusters of the same unit."""
    first = np.unique(clusters, return_index=True)[1]
    merged = first[np.bincount(units[first])[units[first]] > 1]
    for j in table.encoding.numeric_columns if len(merged) > len(first) / 2 else ():
        values = table.values[:, j]
        if np.array_equal(values, values[first][clusters], equal_nan=True):
            cells = np.unique(np.column_stack([units, values])[merged], axis=0)
            distinct = len(np.unique(values[merged]))
            if len(cells) > len(set(units[merged])) and distinct > len(merged) / 2:
                return True
    return False


def find_small_sites(
    table: Table, categories: list[Category], ties: list[Tie], seen: Bools
) -> Category | None:
    """Find the category with the most levels that are too small for a model to adjust for."""
    for category in categories:
        tied = any(tie.category == category for tie in ties)
        if category.n_levels - 1 < _MANY_LEVELS / (2 if tied else 1):
            continue
        codes = category.codes(table)
        by_arm = totals(seen.astype(float), codes, category.n_levels).T
        small, incomplete = by_arm.mean(axis=0) < _ROWS_AN_ARM, by_arm.min(axis=0) == 0
        if small[codes].mean() > _SHARE_SMALL or incomplete[codes].mean() > _SHARE_INCOMPLETE:
            return category
    return None


def _cross(first: Ints, second: Ints, *shape: int) -> csr_array:
    return csr_array((np.ones(len(first)), (first, second)), shape=shape)
