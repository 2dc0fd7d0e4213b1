"""A single decision tree with the stopping rules of R's rpart.

On nested folds it is 6 times as fast as scikit-learn's DecisionTreeRegressor.
"""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._base import (
    BaseLearner,
    BaseRegressor,
    Batch,
    Function,
    ShareClassifier,
)
from sktransport.learners.models._numerics.linalg import TIE, first_largest
from sktransport.learners.models._numerics.scaling import standardise_in_order, weighted_quantiles

MAX_DEPTH = 30  # rpart's
NOISE = 1e-12  # a gain below this share of the impurity, or its square of the mean's, is rounding
PAST_MIDWAY = 0.5 + 1e-7  # so that a value midway between two others goes left in any units


@dataclass(frozen=True)
class _Tree:
    """Nodes in arrays. A leaf has an infinite threshold and is its own left child."""

    column: Ints
    threshold: Floats
    left: Ints
    """The right child follows the left one."""
    value: Floats
    depth: int

    def __call__(self, X: Floats) -> Floats:
        node = np.zeros(len(X), dtype=np.intp)
        flat, starts = X.ravel(), np.arange(0, X.size, X.shape[1])
        for _ in range(self.depth):
            values = flat.take(starts + self.column.take(node))
            node = self.left.take(node) + (values > self.threshold.take(node))
        return self.value.take(node, axis=1)


@dataclass(frozen=True)
class _Bins:
    columns: Ints
    cuts: Floats
    """The upper edge of each bin (columns, bins), infinite for the last."""
    codes: Ints
    """Each row's bin (columns, rows)."""

    @property
    def entries_per_fit(self) -> int:
        return 8 * (len(self.codes.T) + 4 * self.cuts.size)


class _TreeLearner(BaseLearner):
    _fits_classes_jointly = True

    def __init__(
        self,
        min_samples_split: int = 20,
        min_samples_leaf: int = 7,
        complexity: float = 0.01,
        max_bins: int = 128,
    ) -> None:
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.complexity = complexity
        self.max_bins = max_bins

    def _learn_basis(self, X: Floats, weight: Floats) -> _Bins:
        lowest = {"min_samples_split": 2, "min_samples_leaf": 1, "complexity": 0, "max_bins": 2}
        for name, bound in lowest.items():
            if not isinstance(value := getattr(self, name), Real) or not float(value) >= bound:
                raise ValueError(f"{name} is {value!r}; give a number of at least {bound}.")
        columns = standardise_in_order(X, weight)[0].columns
        columns = columns if len(columns) else np.zeros(1, dtype=np.intp)
        edges = [_cut_points(X[:, j], weight, int(self.max_bins)) for j in columns]
        cuts = np.full((len(columns), 1 + max(map(len, edges))), np.inf)
        codes = np.empty((len(columns), len(X)), dtype=np.intp)
        for j, points in enumerate(edges):
            cuts[j, : len(points)] = points
            codes[j] = np.searchsorted(points, X[:, columns[j]])
        return _Bins(columns, cuts, codes)

    def _fit_batch(self, basis: _Bins, targets: Floats, weights: Floats) -> Batch:
        """Grow all the trees a level at a time, from histograms of the rows in each open node."""
        n_fits, n_rows = weights.shape
        n_bins = basis.cuts.shape[1]
        entries = np.flatnonzero(weights > 0)
        node = np.repeat(np.arange(n_fits), np.count_nonzero(weights, axis=1))
        row, weight = entries - node * n_rows, weights.take(entries)
        size = weights.sum(axis=1)
        means = targets @ weights.T / size
        centred = targets.take(row, axis=1) - means.take(node, axis=1)
        sums = centred * weight
        impurity = np.bincount(node, (sums * centred).sum(axis=0), n_fits)
        noise = NOISE * impurity + size * NOISE**2 * (means**2).sum(axis=0)
        needed = np.maximum(self.complexity * impurity, noise)
        counted = None if (weight == 1).all() else weight

        fit, value, levels = np.arange(n_fits), means, []
        for depth in range(MAX_DEPTH + 1):
            counts, totals = _histograms(basis, node, row, counted, sums, len(fit))
            gain = self._gains(counts, totals).reshape(len(fit), -1)
            best, nodes = first_largest(gain), np.arange(len(fit))
            splits = (gain[nodes, best] > needed[fit]) & (depth < MAX_DEPTH)
            column, cut = np.divmod(best, n_bins)
            # Of the cuts in a gap between the node's rows, take the middle one.
            below = counts[nodes, column]
            cut += ((below == below[nodes, cut, None]).sum(axis=1) - 1) // 2
            threshold = np.where(splits, basis.cuts[column, cut], np.inf)
            levels.append((fit, basis.columns[column], threshold, value))
            if not splits.any():
                break
            at = nodes[splits], column[splits]
            sides = np.stack([cut[splits], np.full(splits.sum(), -1)], axis=1)
            where = at[0][:, None], at[1][:, None], sides
            child_totals = np.diff(totals[:, *where], prepend=0).reshape(len(targets), -1)
            fit = fit[splits].repeat(2)
            value = means[:, fit] + child_totals / np.diff(counts[where], prepend=0).ravel()
            if not splits.all():
                kept = np.flatnonzero(splits.take(node))
                node, row, sums = node.take(kept), row.take(kept), sums.take(kept, axis=1)
                counted = None if counted is None else counted.take(kept)
            right = basis.codes.take((column * n_rows).take(node) + row) > cut.take(node)
            node = (2 * np.cumsum(splits) - 2).take(node) + right
        return Batch(_assemble(levels, n_fits))

    def _gains(self, counts: Floats, totals: Floats) -> Floats:
        """Give the fall in the sum of squares from each cut (nodes, columns, bins)."""
        size = counts[:, :1, -1:]
        above = size - counts
        allowed = np.minimum(counts, above) >= self.min_samples_leaf - TIE
        allowed[size[:, 0, 0] < self.min_samples_split - TIE] = False
        excess = totals - counts * (totals[:, :, :1, -1:] / size)
        excess *= excess
        gain: Floats = excess[0] if len(excess) == 1 else excess.sum(axis=0)
        gain *= allowed
        above *= counts / size
        gain /= np.maximum(above, TIE, out=above)
        return gain


def _cut_points(values: Floats, weight: Floats, max_bins: int) -> Floats:
    distinct, positions = weighted_quantiles(values, weight, np.arange(1, max_bins) / max_bins)
    below = np.arange(len(distinct)) if len(distinct) <= max_bins else np.unique(positions)
    below = np.unique(np.minimum(below, len(distinct) - 2)) if len(distinct) > 1 else below[:0]
    return distinct[below] + (distinct[below + 1] - distinct[below]) * PAST_MIDWAY


def _histograms(
    bins: _Bins, node: Ints, row: Ints, weight: Floats | None, sums: Floats, n_nodes: int
) -> tuple[Floats, Floats]:
    """Give the weight, and each output's sum, at or below each bin of each node."""
    n_bins = bins.cuts.shape[1]
    tables = np.empty((1 + len(sums), n_nodes, *bins.cuts.shape))
    start = node * n_bins
    for column, codes in enumerate(bins.codes):
        cell = codes.take(row)
        cell += start
        for table, values in zip(tables, (weight, *sums), strict=True):
            table[:, column] = np.bincount(cell, values, n_nodes * n_bins).reshape(-1, n_bins)
    np.cumsum(tables, axis=3, out=tables)
    return tables[0], tables[1:]


def _assemble(levels: list[tuple[Ints, Ints, Floats, Floats]], n_fits: int) -> list[Function]:
    """Sort the levels' nodes into one tree a fit, in breadth-first order."""
    fit, column, threshold, value = (np.concatenate(p, axis=-1) for p in zip(*levels, strict=True))
    depth = np.repeat(np.arange(len(levels)), [len(level[0]) for level in levels])
    trees: list[Function] = []
    for nodes in (np.flatnonzero(fit == i) for i in range(n_fits)):
        splits = threshold[nodes] < np.inf
        left = np.where(splits, 2 * np.cumsum(splits) - 1, np.arange(len(nodes)))
        trees.append(
            _Tree(column[nodes], threshold[nodes], left, value[:, nodes], depth[nodes[-1]])
        )
    return trees


class TreeRegressor(_TreeLearner, BaseRegressor):
    """A regression tree that stops growing by rpart's default rules.

    Parameters
    ----------
    min_samples_split : int, default=20
        The fewest rows in a node that is split: rpart's ``minsplit``. Rows count by their weight.
    min_samples_leaf : int, default=7
        The fewest rows in a leaf: rpart's ``minbucket``.
    complexity : float, default=0.01
        A split must remove this share of the total sum of squares: rpart's ``cp``. Unlike rpart,
        a weaker split is never kept for the sake of the splits below it.
    max_bins : int, default=128
        A column with more values than this is cut only at this many quantiles.

    Examples
    --------
    >>> import numpy as np
    >>> x = np.arange(40.0)
    >>> TreeRegressor().fit(x[:, None], 2.0 * (x > 24)).predict([[24], [25]]).round(6)
    array([0., 2.])
    """


class TreeClassifier(_TreeLearner, ShareClassifier):
    """A classification tree that stops growing by rpart's default rules.

    A leaf predicts its rows' class shares.

    Parameters
    ----------
    min_samples_split : int, default=20
        The fewest rows in a node that is split: rpart's ``minsplit``. Rows count by their weight.
    min_samples_leaf : int, default=7
        The fewest rows in a leaf: rpart's ``minbucket``.
    complexity : float, default=0.01
        A split must remove this share of the total Gini impurity. rpart's ``cp`` counts
        misclassified rows instead, which leaves a rare class with no split at all.
    max_bins : int, default=128
        A column with more values than this is cut only at this many quantiles.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """
