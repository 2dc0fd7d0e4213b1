"""Fit any learner on many subsets of the same rows.

A learner shares work between the subsets if it has the method
``_fit_subsets(X, y, subsets, sample_weight=None, groups=None)``, which leaves the learner as it
was and returns `Fits`. Any other learner is cloned and fitted on each subset in turn.
"""

from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import check_array
from sklearn.utils.parallel import Parallel, delayed

from sktransport._typing import Bools, Data, Floats, Ints, Learner
from sktransport.learners._fitting.routing import fit_learner
from sktransport.samples.columns import as_array, take_rows


class Fits(Protocol):
    """One learner's fits on several subsets of the same rows."""

    def predict(self, i: int, rows: Ints) -> Floats:
        """Predict the rows at these positions from fit ``i``.

        A classifier gives a column of probabilities for each class of the whole of ``y``.
        """

    def model(self, i: int) -> Learner:
        """Return fit ``i`` as an ordinary fitted estimator."""


def fit_subsets(
    learner: Learner,
    X: Data,
    y: Data,
    subsets: Bools,
    *,
    sample_weight: Floats | None = None,
    groups: Data = None,
    n_jobs: int | None = None,
) -> Fits:
    """Fit a learner on each subset of the rows, leaving the learner itself unchanged.

    Parameters
    ----------
    learner : estimator
        Any scikit-learn regressor, or classifier with ``predict_proba``.
    X : frame or array of shape (n_rows, n_columns)
        The covariates. A frame reaches the learner as a frame.
    y : array of shape (n_rows,)
        The outcome. A subset in which it is constant gets a model that predicts that value.
    subsets : bool array of shape (n_fits, n_rows)
        The training rows of each fit.
    sample_weight, groups : array of shape (n_rows,), optional
        Row weights, and labels of rows that any inner cross-validation must keep together.
    n_jobs : int, optional
        Workers for the fits that share no work.

    Returns
    -------
    Fits
    """
    X, y, subsets = as_table(X), np.asarray(y), np.asarray(subsets, dtype=bool)
    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=float)
    groups = None if groups is None else np.asarray(groups)
    classifier = is_classifier(learner)
    constants = _constant_models(y, subsets, weights, classifier)
    varying = [i for i in range(len(subsets)) if i not in constants]
    if varying and shares_work(learner):
        if n_jobs is not None and getattr(learner, "n_jobs", 1) is None:
            learner = copy(learner)
            learner.n_jobs = n_jobs
        # Inner folds may follow the subsets, which must then not depend on any outcome.
        given = list(range(len(subsets))) if hasattr(learner, "cv") else varying
        shared: Fits = learner._fit_subsets(
            X, y, subsets[given] if constants else subsets, sample_weight=weights, groups=groups
        )
        if not constants:
            return shared
        models = [shared.model(given.index(i)) for i in varying]
    else:
        # A super learner calls this from inside its own tasks, one subset at a time.
        models = Parallel(n_jobs=n_jobs if len(varying) > 1 else 1)(
            delayed(_fit_rows)(learner, X, y, subsets[i], weights, groups) for i in varying
        )
    by_subset = constants | dict(zip(varying, models, strict=True))
    return SeparateFits(by_subset, X, np.unique(y) if classifier else None)


def shares_work(learner: Learner) -> bool:
    """Whether the learner has a shared-work path that no subclass's override would miss."""
    for cls in type(learner).__mro__:
        if "_fit_subsets" in vars(cls):
            return True
        ours = cls.__module__.startswith("sktransport.learners.")
        if not ours and not vars(cls).keys().isdisjoint({"fit", "predict", "predict_proba"}):
            return False
    return False


def predict_expected(model: Learner, X: Data, classes: Data) -> Floats:
    """Predict the mean or, given ``classes``, their probabilities: zero for one never seen."""
    X = X if shares_work(model) else deepcopy(X)  # Others' models may overwrite their input.
    if classes is None:
        return np.asarray(model.predict(X), dtype=float).reshape(-1)
    probabilities = np.asarray(model.predict_proba(X), dtype=float)
    if np.array_equal(model.classes_, classes):
        return probabilities
    aligned: Floats = probabilities @ (np.asarray(model.classes_)[:, None] == np.asarray(classes))
    return aligned


def as_table(X: Data) -> Data:
    """Check that ``X`` is a table, and make its rows selectable. A frame stays a frame."""
    if not hasattr(X, "shape"):
        X = as_array(X)
    if len(X.shape) != 2 or 0 in X.shape:
        check_array(X, accept_sparse=True, dtype=None, ensure_all_finite=False, input_name="X")
    return X.tocsr() if sparse.issparse(X) else X


def _fit_rows(
    learner: Learner, X: Data, y: Data, subset: Bools, weights: Floats | None, groups: Data
) -> Learner:
    rows = np.flatnonzero(subset)
    return fit_learner(clone(learner), *(take_rows(part, rows) for part in (X, y, weights, groups)))


def _constant_models(
    y: Data, subsets: Bools, weights: Floats | None, classifier: bool
) -> dict[int, Learner]:
    """Fit the subsets whose outcome does not vary, which most classifiers would refuse."""
    counted = subsets if weights is None else subsets & (weights > 0)
    if not counted.any(axis=1).all():
        raise ValueError("A training set has no rows with positive sample_weight. Use fewer folds.")
    first = y[counted.argmax(axis=1)]
    varies = (counted & (y != first[:, None])).any(axis=1)
    dummy = DummyClassifier if classifier else DummyRegressor
    return {int(i): dummy().fit(None, first[[i]]) for i in np.flatnonzero(~varies)}


@dataclass(frozen=True)
class SeparateFits:
    """`Fits` made of ordinary fitted models. ``classes`` is None for regression."""

    models: dict[int, Learner]
    X: Data
    classes: Any

    def predict(self, i: int, rows: Ints) -> Floats:
        """Predict the rows at these positions from fit ``i``."""
        if not len(rows):
            return np.empty(0 if self.classes is None else (0, len(self.classes)))
        return predict_expected(self.models[i], take_rows(self.X, rows), self.classes)

    def model(self, i: int) -> Learner:
        """Return fit ``i``."""
        return self.models[i]
