"""The default outcome library for several arms: each arm's own models, and models that share.

A small arm, or one that lacks part of the population, is predicted better by what the other arms
show of the covariates. The super learner decides from the data how far to go.
"""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier

from sktransport._typing import Bools, Floats, Ints, Learner
from sktransport.learners._fitting.subsets import Fits, fit_subsets, predict_expected

_CLASSES = np.array([0, 1])


def let_arms_borrow(library: Learner, n_arms: int) -> Learner:
    """Extend ``"auto"`` for a design whose last columns mark the arms other than the control."""
    members = library._active()
    own = [(f"{name} by arm", ByArm(member, n_arms)) for name, member in members]
    shared = [(f"{name} pooled", member) for name, member in members]
    return clone(library).set_params(estimators=own + shared)


class ByArm(BaseEstimator):
    """One copy of a learner for each arm."""

    models_: list[Learner]

    def __init__(self, estimator: Learner, n_arms: int) -> None:
        self.estimator = estimator
        self.n_arms = n_arms

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        """Fit each arm's model to its rows."""
        fits = self._fit_subsets(X, y, np.ones((1, len(y)), dtype=bool), sample_weight)
        self.models_, self.classes_ = fits.model(0).models_, _CLASSES
        return self

    def predict(self, X: Floats) -> Floats:
        """Predict each row from its arm's model: the mean, or a classifier's probabilities."""
        covariates, arm = self._split(X)
        classes = _CLASSES if is_classifier(self) else None
        if not np.ptp(arm):
            return predict_expected(self.models_[arm[0]], covariates, classes)
        predictions = np.array([predict_expected(m, covariates, classes) for m in self.models_])
        return predictions[arm, np.arange(len(arm))]

    predict_proba = predict

    def _fit_subsets(
        self,
        X: Floats,
        y: Floats,
        subsets: Bools,
        sample_weight: Floats | None = None,
        groups: Any = None,
    ) -> "_ArmFits":
        covariates, arm = self._split(X)
        fits, constants, places = [], [], np.empty(len(y), dtype=np.intp)
        for code in range(self.n_arms):
            rows = np.flatnonzero(arm == code)
            places[rows] = np.arange(len(rows))
            own = subsets[:, rows]
            if (absent := np.count_nonzero(own, axis=1) == 0).any():
                # A tiny arm can be absent from an inner training set, which then lends it its rows.
                rows = np.r_[rows, np.flatnonzero(arm != code)]
                own = subsets[:, rows] & ((arm[rows] == code) | absent[:, None])
            weights = (
                None if sample_weight is None else sample_weight[rows] / sample_weight[rows].mean()
            )
            fits.append(
                fit_subsets(self.estimator, covariates[rows], y[rows], own, sample_weight=weights)
            )
            constants.append(y[rows[0]] == _CLASSES)
        return _ArmFits(self, fits, arm, places, constants)

    def _split(self, X: Floats) -> tuple[Floats, Ints]:
        width = X.shape[1] - self.n_arms + 1
        return X[:, :width], (X[:, width:] @ np.arange(1, self.n_arms)).astype(np.intp)

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()


@dataclass(frozen=True)
class _ArmFits:
    learner: ByArm
    fits: list[Fits]
    arm: Ints
    places: Ints
    constants: list[Bools]

    def predict(self, i: int, rows: Ints) -> Floats:
        predictions = np.empty(
            (len(rows), 2) if hasattr(self.learner.estimator, "predict_proba") else len(rows)
        )
        arm = self.arm[rows]
        for code, fits in enumerate(self.fits):
            if (own := arm == code).any():
                found = fits.predict(i, self.places[rows[own]])
                # An arm in which only one outcome occurs gives only that class's column.
                predictions[own] = found if found.shape[1:] != (1,) else self.constants[code]
        return predictions

    def model(self, i: int) -> ByArm:
        model = copy.copy(self.learner)
        model.models_, model.classes_ = [fits.model(i) for fits in self.fits], _CLASSES
        return model
