"""Turn what a learner is given into float arrays."""

import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from sktransport._typing import Bools, Data, Floats, Learner
from sktransport.samples.encoding import ColumnEncoding
from sktransport.samples.units import effective_size


def learn_matrix(learner: Learner, X: Data) -> Floats:
    """Return training covariates as a finite matrix, and record their columns on `learner`.

    Sets ``n_features_in_``, ``encoding_`` (None unless `X` is a frame) and, for a frame with
    named columns, ``feature_names_in_``. A float64 array is returned as it is, without a copy.
    """
    learner.encoding_ = None
    if _is_finite_matrix(X):
        learner.n_features_in_ = X.shape[1]
        if hasattr(learner, "feature_names_in_"):
            del learner.feature_names_in_
        return np.asarray(X)
    if is_into_dataframe(X):
        learner.encoding_ = ColumnEncoding.learn(X)
    return _convert(learner, X, reset=True)


def read_matrix(learner: Learner, X: Data) -> Floats:
    """Return new covariates as a finite matrix with the columns that `learner` was fitted on."""
    unnamed = learner.encoding_ is None and not hasattr(learner, "feature_names_in_")
    if unnamed and _is_finite_matrix(X) and X.shape[1] == learner.n_features_in_:
        return np.asarray(X)
    return _convert(learner, X, reset=False)


def as_counts(weight: Floats, subsets: Bools) -> Floats:
    """Give each subset's weights (subsets, rows) as numbers of rows.

    Whole numbers are counts already. Other weights are sampling weights, whose scale is arbitrary
    and whose spread costs information: they are made to add up to Kish's effective sample size.
    """
    weights = subsets * weight
    if not (weight == np.floor(weight)).all():
        weights /= weights.max(axis=1, keepdims=True)
        weights *= (effective_size(weights.T) / weights.sum(axis=1))[:, None]
    return weights


def _is_finite_matrix(X: Data) -> bool:
    """Say whether `X` can skip scikit-learn's validation, which takes 9 times as long."""
    if not (type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite(X.sum()))


def _convert(learner: Learner, X: Data, *, reset: bool) -> Floats:
    matrix: Floats
    if learner.encoding_ is None:
        matrix = validate_data(learner, X, reset=reset, dtype=np.float64)
        return matrix
    if not is_into_dataframe(X):
        X = check_array(X, dtype=None, ensure_all_finite=False)
    validate_data(learner, X, reset=reset, skip_check_array=True)
    matrix = learner.encoding_.transform(X)
    if not len(matrix):
        raise ValueError("X has no rows; at least one is needed.")
    assert_all_finite(matrix, input_name="X", estimator_name=type(learner).__name__)
    return np.asarray(matrix)
