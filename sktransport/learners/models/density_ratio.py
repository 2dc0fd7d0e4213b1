"""Direct estimators of the density ratio."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from sktransport._docstrings import documented_like
from sktransport._entropy_balancing import standardize, tilt
from sktransport._messages import InputError
from sktransport._typing import Data, Floats
from sktransport.learners._fitting.predictions import ProbabilityMixin
from sktransport.learners._fitting.rows import Rows
from sktransport.samples.encoding import ColumnEncoding

# A penalty this small asks for exact balance, and a miss of this many SDs is no rare level's.
_EXACT, _LARGEST_MISS = 1e-4, 0.25


class BaseDensityRatio(ProbabilityMixin, BaseEstimator, ABC):
    """Base class for estimators of the target's density over the study's.

    A subclass writes :meth:`fit_ratio` and :meth:`density_ratio`, on numeric arrays. This class
    presents the result as a classifier of target (``y = 1``) against study (``y = 0``), so it can
    be a ``density_ratio_learner``, a step of a Pipeline or a member of a super learner.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels of the study and of the target.
    prior_odds_ : float
        The target's total weight over the study's, in the training rows.
    """

    @abstractmethod
    def fit_ratio(
        self, study: Floats, target: Floats, study_weight: Floats, target_weight: Floats
    ) -> Any:
        """Learn the ratio.

        Parameters
        ----------
        study, target : ndarray of shape (n_rows, n_features)
            Each sample's covariates, with indicator columns for categories.
        study_weight, target_weight : ndarray of shape (n_rows,)
            Survey weights that add to one in each sample.
        """

    @abstractmethod
    def density_ratio(self, X: Floats) -> Floats:
        """Give the ratio at each row, scaled to average one over the study.

        Parameters
        ----------
        X : ndarray of shape (n_rows, n_features)
            Covariates, as in :meth:`fit_ratio`.

        Returns
        -------
        ndarray of shape (n_rows,)
        """

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit on stacked rows.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_features)
            The study's and the target's covariates.
        y : array-like of shape (n_rows,)
            0 for the study and 1 for the target.
        sample_weight : array-like of shape (n_rows,), optional
            Survey weights.

        Returns
        -------
        self
        """
        self._encoding = ColumnEncoding.learn(X)
        matrix = self._matrix(X, y=y, reset=True)
        data = Rows.check(matrix, y, sample_weight, None, classifier=True)
        if (kind := type_of_target(data.y)) != "binary":
            raise InputError(f"Only binary classification is supported, but y is {kind}.")
        y, weights = data.y, data.shares(np.arange(len(matrix)))
        self.classes_ = np.unique(y[weights > 0])
        if len(self.classes_) < 2:
            raise InputError("y has only one class; it must mark rows of both study and target.")
        study, target = ((y == label) & (weights > 0) for label in self.classes_)
        totals = weights[study].sum(), weights[target].sum()
        self.prior_odds_ = totals[1] / totals[0]
        self.fit_ratio(
            matrix[study], matrix[target], weights[study] / totals[0], weights[target] / totals[1]
        )
        return self

    def _respond_to(self, X: Data) -> Floats:
        """Give the probabilities of study and target that the ratio implies."""
        check_is_fitted(self, "prior_odds_")
        ratio = np.asarray(self.density_ratio(self._matrix(X, reset=False)), dtype=float)
        if (ratio < 0).any():
            raise InputError(f"{type(self).__name__}.density_ratio gave a negative value.")
        odds = self.prior_odds_ * ratio
        return np.column_stack([1 / (1 + odds), odds / (1 + odds)])

    def _matrix(self, X: Data, **checks: Any) -> Floats:
        if self._encoding.library is None and self._encoding.all_numeric:
            X = check_array(X)
        validate_data(self, X, skip_check_array=True, **checks)
        return np.asarray(check_array(self._encoding.transform(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class EntropyBalancing(BaseDensityRatio):
    """The ratio nearest to one that gives the study the target's covariate means.

    The ratio is log-linear in the balanced features (Hainmueller 2012).

    Parameters
    ----------
    degree : {1, 2}, default=1
        Balance the means, or the variances too.
    penalty : float, default=1e-8
        A ridge penalty on the slopes of the standardised features. Larger values give up some
        balance for steadier weights.

    Attributes
    ----------
    coef_ : ndarray
        The slopes of the log ratio in the standardised features.

    Examples
    --------
    >>> model = EntropyBalancing().fit([[0], [1], [0], [1], [1], [1]], [0, 0, 1, 1, 1, 1])
    >>> model.density_ratio(np.array([[0.0], [1.0]])).round(3)
    array([0.5, 1.5])
    """

    def __init__(self, degree: int = 1, penalty: float = 1e-8) -> None:
        self.degree = degree
        self.penalty = penalty

    @documented_like(BaseDensityRatio.fit_ratio)
    def fit_ratio(
        self, study: Floats, target: Floats, study_weight: Floats, target_weight: Floats
    ) -> Self:
        """Solve for the slopes that balance the features."""
        if self.degree not in (1, 2) or not self.penalty > 0:
            raise InputError(f"degree must be 1 or 2 and penalty positive; got {self!r}.")
        self._centre = study_weight @ study
        self._goal = target_weight @ self._features(target)
        features, self._scale = standardize(self._features(study), study_weight, self._goal)
        self.coef_, balanced = tilt(features, study_weight, self.penalty)
        self._misses = np.abs(balanced @ features)
        self.intercept_ = -logsumexp(features @ self.coef_, b=study_weight)
        return self

    @documented_like(BaseDensityRatio.density_ratio)
    def density_ratio(self, X: Floats) -> Floats:
        """Give the ratio at each row."""
        log_ratio = (self._features(X) - self._goal) / self._scale @ self.coef_ + self.intercept_
        return np.asarray(np.exp(np.minimum(log_ratio, 600)))  # short of overflow

    def _check_balance(self) -> None:
        """Refuse a fit that was asked for exact balance, and is far from it."""
        if self.penalty <= _EXACT and self._misses.max(initial=0) > _LARGEST_MISS:
            name = (self._encoding.labels() * self.degree)[self._misses.argmax()]
            raise InputError(
                f"Entropy balancing cannot reach the target, for lack of overlap: column {name!r} "
                f"stays {self._misses.max():.2g} standard deviations away. Check the units, or "
                "restrict the population."
            )

    def _features(self, X: Floats) -> Floats:
        return np.hstack([(X - self._centre) ** power for power in range(1, self.degree + 1)])
