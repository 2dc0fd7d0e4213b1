"""The lasso on standardised columns, with its penalty cross-validated inside the fit.

scikit-learn's coordinate descent does the solving. Its LogisticRegressionCV is not used, since
that fails on a fold that lacks a rare class and has no L1 solver that both leaves the intercept
unpenalised and copes with uneven weights. It is also 5 times as slow, and LassoCV 2.5 times.
"""

from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.linear_model import lasso_path
from sklearn.utils.validation import check_is_fitted

from sktransport._typing import Data, Floats
from sktransport.learners._fitting.folds import Split, make_splits
from sktransport.learners._fitting.predictions import MeanMixin, ProbabilityMixin
from sktransport.learners._fitting.rows import Rows, weights_among
from sktransport.learners._fitting.seeds import draw_seed
from sktransport.learners.models._input import learn_matrix, read_matrix

_N_PENALTIES = 20  # neighbours on the path then differ by a factor of 1.44 at most
_PATH_END, _WIDE_PATH_END = 1e-3, 1e-2  # as in glmnet, sooner where the columns could fit exactly
_MAX_NEWTON_STEPS, _LAST_STEP = 10, 1e-2  # what is left after a step is about its square
_LEAST_SHARE, _LEAST_VARIANCE = 1e-6, 1e-5  # keep the log odds and the working outcome finite


class _Lasso(BaseEstimator):
    __metadata_request__fit: ClassVar = {"sample_weight": True, "groups": True}
    _logistic: bool

    def __init__(self, *, cv: Any = 5, random_state: Any = 0) -> None:
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Data, y: Data, *, groups: Data = None, **fit_params: Any) -> Self:
        """Choose the penalty and fit.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with no gaps.
        y : array-like of shape (n_rows,)
            Outcomes or class labels.
        groups : array-like of shape (n_rows,), optional
            Labels of rows that must share a fold.
        **fit_params
            Only ``sample_weight``, whose scale does not matter.

        Returns
        -------
        self
        """
        data = Rows.check(X, y, weights_among(fit_params), groups, self._logistic)
        X = learn_matrix(self, data.X)
        rows = np.arange(len(X))
        shares, outcomes = data.shares(rows), data.outcomes(rows).reshape(len(X), -1)
        centre = shares @ X
        spread = np.sqrt(shares @ (X - centre) ** 2)
        spread[np.ptp(X[shares > 0], axis=0) == 0] = np.inf
        seed = draw_seed(self.random_state)
        splits = make_splits(self.cv, X, data.y, data.groups, seed, stratify=self._logistic)
        standard = (X - centre) / spread
        with config_context(skip_parameter_validation=True):  # it takes longer than a small solve
            tuned = np.array([self._tune(standard, own, shares, splits) for own in outcomes.T])
        coef = tuned[:, 2:] / spread
        fitted = (tuned[:, 0], tuned[:, 1] - coef @ centre, coef)
        self.alpha_, self.intercept_, self.coef_ = (f if self._logistic else f[0] for f in fitted)
        if self._logistic:
            self.classes_ = data.classes
        return self

    def _tune(self, X: Floats, y: Floats, shares: Floats, splits: list[Split]) -> Floats:
        """Return the best penalty, followed by the intercept and the slopes that it gives."""
        largest = np.abs((shares * (y - shares @ y)) @ X).max() or 1.0
        least = _PATH_END if len(X) > 2 * X.shape[1] else _WIDE_PATH_END
        penalties = largest * np.geomspace(1, least, _N_PENALTIES)
        path = _logistic_path if self._logistic else _linear_path
        risks = np.zeros(_N_PENALTIES)
        for train, test in splits:
            if total := shares[train].sum():
                coef = path(X[train], y[train], shares[train] / total, penalties)
                linear, seen = coef[0] + X[test] @ coef[1:], y[test, None]
                loss = (
                    -log_expit((2 * seen - 1) * linear) if self._logistic else (seen - linear) ** 2
                )
                risks += shares[test] @ loss
        penalties = penalties[: risks.argmin() + 1]
        return np.append(penalties[-1], path(X, y, shares, penalties)[:, -1])

    def _respond_to(self, X: Data) -> Floats:
        check_is_fitted(self, "coef_")
        linear: Floats = read_matrix(self, X) @ self.coef_.T + self.intercept_
        return linear


def _linear_path(
    X: Floats, y: Floats, weights: Floats, penalties: Floats, start: Floats | None = None
) -> Floats:
    """Minimise half the weighted sum of squares plus each penalty; the intercepts come first."""
    centre, mean = weights @ X / weights.sum(), weights @ y / weights.sum()
    root = np.sqrt(weights * len(y))
    slopes = lasso_path(
        np.asfortranarray((X - centre) * root[:, None]),
        (y - mean) * root,
        alphas=penalties,
        precompute=False,
        coef_init=start,
        check_input=False,
        max_iter=10_000,
    )[1]
    return np.vstack([mean - centre @ slopes, slopes])


def _logistic_path(X: Floats, y: Floats, shares: Floats, penalties: Floats) -> Floats:
    """Follow the path by reweighted least squares, each fit starting from the one before."""
    mean = np.clip(shares @ y, _LEAST_SHARE, 1 - _LEAST_SHARE)
    coef = np.append(np.log(mean / (1 - mean)), np.zeros(X.shape[1]))
    path = np.tile(coef[:, None], len(penalties))
    if not np.ptp(y[shares > 0]):
        return path
    for k in range(len(penalties)):
        for _ in range(_MAX_NEWTON_STEPS):
            linear = coef[0] + X @ coef[1:]
            probability = expit(linear)
            variance = np.maximum(probability * (1 - probability), _LEAST_VARIANCE)
            working = linear + (y - probability) / variance
            last = coef
            step = _linear_path(X, working, shares * variance, penalties[[k]], last[1:].copy())
            coef = step[:, 0]
            if np.abs(coef - last).max() < _LAST_STEP:
                break
        path[:, k] = coef
    return path


class LassoRegressor(MeanMixin, _Lasso):
    """Least squares with a cross-validated L1 penalty on standardised columns.

    Parameters
    ----------
    cv : int, splitter or list of splits, default=5
        The folds that choose the penalty.
    random_state : int, RandomState or None, default=0
        Seeds the folds.

    Attributes
    ----------
    alpha_ : float
        The chosen penalty, on the scale of scikit-learn's ``Lasso``.
    intercept_ : float
        The intercept.
    coef_ : ndarray of shape (n_features,)
        The slopes, in the columns' own units.
    """

    _logistic = False


class LassoClassifier(ProbabilityMixin, _Lasso):
    """Logistic regression with a cross-validated L1 penalty on standardised columns.

    With more than two classes, each is fitted against the rest.

    Parameters
    ----------
    cv, random_state
        As in `LassoRegressor`. A number of folds is stratified by class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    alpha_, intercept_, coef_ : ndarray
        As in `LassoRegressor`, with a row for each model that was fitted.
    """

    _logistic = True

    def _respond_to(self, X: Data) -> Floats:
        linear = super()._respond_to(X)
        if len(self.classes_) == 2:
            linear = np.column_stack([-linear, linear])
        probabilities: Floats = softmax(log_expit(linear), axis=1)
        return probabilities
