"""A random forest that is cross-validated by its out-of-bag predictions: one fit in place of 11."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.rows import Rows
from sktransport.learners._fitting.subsets import Fits, SeparateFits

_FEWEST_TREES = 50  # with fewer, some row may be in every tree's sample


class Forest(Pipeline):
    """A pipeline that ends in one of scikit-learn's random forests."""

    def _fit_subsets(
        self, X: Data, y: Data, subsets: Bools, sample_weight: Data = None, groups: Data = None
    ) -> Fits:
        plain = clone(Pipeline(self.steps))
        # A tree that leaves a row out still sees its cluster, and few leave out a heavy row.
        bagged = sample_weight is None and groups is None and getattr(self[-1], "bootstrap", False)
        if bagged := bagged and self[-1].n_estimators >= _FEWEST_TREES:
            plain[-1].set_params(oob_score=True)
        data = Rows(X, y, sample_weight, groups, np.unique(y) if is_classifier(self) else None)
        return _LazyFits(plain, data, subsets, bagged)


@dataclass(frozen=True)
class _LazyFits:
    """Grows a subset's forest only if no other can answer for it."""

    learner: Learner
    data: Rows
    subsets: Bools
    bagged: bool
    grown: dict[int, Learner] = field(default_factory=dict)

    def model(self, i: int) -> Learner:
        if i not in self.grown:
            self.grown[i] = self.data.fit(self.learner, self.subsets[[i]]).model(0)
        return self.grown[i]

    def predict(self, i: int, rows: Ints) -> Floats:
        if i in self.grown:
            return SeparateFits(self.grown, self.data.X, self.data.classes).predict(i, rows)
        whole = self.subsets[i].copy()
        whole[rows] = True
        found = np.flatnonzero((self.subsets == whole).all(axis=1))
        if not (self.bagged and len(found)) or self.subsets[i, rows].any():
            return self.data.fit(self.learner, self.subsets[[i]]).predict(0, rows)
        forest, places = self.model(found[0])[-1], np.cumsum(whole)[rows] - 1
        if self.data.classes is None:
            return np.asarray(forest.oob_prediction_[places])
        aligned = forest.classes_[:, None] == self.data.classes
        return np.asarray(forest.oob_decision_function_[places] @ aligned)
