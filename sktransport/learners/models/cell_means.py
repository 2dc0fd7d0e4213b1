"""The mean outcome in each combination of the covariates' values."""

from dataclasses import dataclass

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._base import (
    BaseLearner,
    BaseRegressor,
    Batch,
    Function,
    ShareClassifier,
)
from sktransport.learners.models._numerics.scaling import standardise_in_order


@dataclass(frozen=True)
class _Split:
    """One more column's division of the cells so far."""

    column: int
    values: Floats
    keys: Ints
    """For each new cell, in order: its parent cell times the number of values, plus its value's."""

    def descend(self, parent: Ints, X: Floats) -> Ints:
        """Give each row's new cell; -1 if there is none, or the row had no parent."""
        value = _position(self.values, X[:, self.column])
        return _position(self.keys, np.where(value < 0, -1, parent * len(self.values) + value))


def _position(ordered: Floats | Ints, wanted: Floats | Ints) -> Ints:
    place = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[place] == wanted, place, -1)


@dataclass(frozen=True)
class _CellMeans:
    splits: list[_Split]
    means: list[Floats]
    """Of all the rows, then of the cells after each split (outputs, cells)."""

    def __call__(self, X: Floats) -> Floats:
        cell = np.zeros(len(X), dtype=np.intp)
        scores = self.means[0][:, cell]
        for split, means in zip(self.splits, self.means[1:], strict=True):
            cell = split.descend(cell, X)
            scores = np.where(cell < 0, scores, means[:, cell])
        return scores


@dataclass(frozen=True)
class _Cells:
    splits: list[_Split]
    cell: Ints
    """Each row's finest cell."""

    @property
    def entries_per_fit(self) -> int:
        return len(self.cell)


class _CellMeansLearner(BaseLearner):
    _fits_classes_jointly = True

    def _learn_basis(self, X: Floats, weight: Floats) -> _Cells:
        columns = standardise_in_order(X, weight)[0].columns
        values = {int(column): np.unique(X[weight > 0, column]) for column in columns}
        splits, cell = [], np.zeros(len(X), dtype=np.intp)
        for column in sorted(values, key=lambda column: len(values[column])):
            codes = np.maximum(_position(values[column], X[:, column]), 0)
            keys, cell = np.unique(cell * len(values[column]) + codes, return_inverse=True)
            splits.append(_Split(column, values[column], keys))
        return _Cells(splits, cell)

    def _fit_batch(self, basis: _Cells, targets: Floats, weights: Floats) -> Batch:
        return Batch([_fit_cells(basis, targets, weight) for weight in weights])


def _fit_cells(cells: _Cells, targets: Floats, weight: Floats) -> Function:
    """Add up the finest cells into coarser ones, then give each empty cell its parent's mean."""
    parents = [split.keys // len(split.values) for split in cells.splits]
    sums = [np.vstack([weight, weight * targets])]
    for groups in (cells.cell, *reversed(parents)):
        sums.append(np.array([np.bincount(groups, part) for part in sums[-1]]))
    means = [sums[-1][1:] / sums[-1][0]]
    for parent, total in zip(parents, sums[-2:0:-1], strict=True):
        means.append(np.divide(total[1:], total[0], out=means[-1][:, parent], where=total[0] > 0))
    return _CellMeans(cells.splits, means)


class CellMeansRegressor(_CellMeansLearner, BaseRegressor):
    """The mean outcome in each combination of discrete covariates: a saturated model.

    A combination that was not seen in training gets a coarser cell's mean. Columns are set aside
    one at a time, those with the most values first, until the cell has rows.

    Examples
    --------
    >>> model = CellMeansRegressor().fit([[0], [0], [1]], [1.0, 3.0, 8.0])
    >>> model.predict([[0], [1], [2]])
    array([2., 8., 4.])
    """


class CellMeansClassifier(_CellMeansLearner, ShareClassifier):
    """The class shares in each combination of discrete covariates: a saturated model.

    A combination that was not seen in training gets a coarser cell's shares, as in
    `CellMeansRegressor`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """
