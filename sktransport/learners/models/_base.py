"""What the built-in learners share: the scikit-learn interface and fitting to many subsets."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from sktransport._threads import one_thread
from sktransport._typing import Bools, Data, Floats, Ints
from sktransport.learners._fitting.predictions import MeanMixin, ProbabilityMixin
from sktransport.learners.models._input import as_counts, learn_matrix, read_matrix
from sktransport.learners.models._numerics.linalg import row_chunks
from sktransport.learners.models._numerics.screening import is_very_wide, screen
from sktransport.samples.vectors import read_weights

Function = Callable[[Floats], Floats]
"""A fitted, picklable map from covariates (rows, columns) to scores (outputs, rows)."""

BATCH_ENTRIES = 6_000_000
"""The fits that are solved together work on about this many numbers."""
MAX_EXPONENT = 700.0  # exp overflows at 710


@dataclass(frozen=True)
class Batch:
    """The fits to several subsets."""

    functions: list[Function]
    scores: Floats | None = None
    """Their scores (fits, outputs, rows) on all the rows, where those come cheaply."""


class BaseLearner(BaseEstimator):
    """A learner that fits many subsets of one data set at once; `fit` is the one-subset case."""

    _fits_classes_jointly: ClassVar[bool] = False
    """Whether `_fit_batch` takes several classes; if not, each is fitted against the rest."""
    _screens: ClassVar[bool] = False
    """Whether it is given only the best columns of a very wide table."""
    _binary: ClassVar[bool]
    """Whether the targets are indicators of classes."""
    _function: Function
    _n_columns: int
    n_features_in_: int

    def fit(self, X: Data, y: Data, sample_weight: Data = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            Covariates, with no gaps. A frame may have text, categorical and boolean columns.
        y : array-like of shape (n_samples,)
            Outcomes or class labels.
        sample_weight : array-like of shape (n_samples,), optional
            Whole numbers count as that many rows. Any other weights are sampling weights, and
            their scale does not matter; divide whole survey weights by their mean.

        Returns
        -------
        self
            The fitted learner.
        """
        self._adopt(self._fit_rows(X, y, None, sample_weight).functions[0])
        return self

    def _fit_subsets(
        self, X: Data, y: Data, subsets: Bools, sample_weight: Data = None, groups: Data = None
    ) -> "SubsetFits":
        """Fit one model to each row of `subsets`, sharing the work; `self` is not changed."""
        return copy.copy(self)._fit_rows(X, y, np.asarray(subsets, dtype=bool), sample_weight)

    @one_thread()
    def _fit_rows(
        self, X: Data, y: Data, subsets: Bools | None, sample_weight: Data
    ) -> "SubsetFits":
        matrix = learn_matrix(self, X)
        n_rows, self._n_columns = matrix.shape
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"):
            y = column_or_1d(y, warn=True)
        if len(y) != n_rows:
            raise ValueError(f"y has {len(y)} values but X has {n_rows} rows; give one a row.")
        weight = read_weights(sample_weight, n_rows)
        weight = np.ones(n_rows) if weight is None else weight
        if subsets is None:
            subsets = np.ones((1, n_rows), dtype=bool)
        elif not (subsets & (weight > 0)).any(axis=1).all():
            raise ValueError("A training subset has no row with a positive sample_weight.")
        targets = self._learn_targets(y, subsets)

        everyone = as_counts(weight, np.ones((1, n_rows), dtype=bool))[0]
        functions: list[Function] = []
        if self._screens and is_very_wide(matrix):
            counts = as_counts(weight, subsets)
            for own, columns in zip(counts, screen(matrix, targets, counts), strict=True):
                basis = self._learn_basis(matrix[:, columns], everyone)
                (function,) = self._fit_outputs(basis, targets, own[None]).functions
                functions.append(OnColumns(columns, function))
            return SubsetFits(self, matrix, functions, [])

        basis = self._learn_basis(matrix, everyone)
        size = max(1, BATCH_ENTRIES // (len(targets) * basis.entries_per_fit))
        scores: list[Floats] = []
        for batch in np.array_split(subsets, -(-len(subsets) // size)):
            fitted = self._fit_outputs(basis, targets, as_counts(weight, batch))
            functions += fitted.functions
            if fitted.scores is not None and subsets.size <= BATCH_ENTRIES:
                scores.extend(fitted.scores)
        return SubsetFits(self, matrix, functions, scores)

    def _fit_outputs(self, basis: Any, targets: Floats, weights: Floats) -> Batch:
        if len(targets) == 1 or self._fits_classes_jointly:
            return self._fit_batch(basis, targets, weights)
        by_class = [self._fit_batch(basis, target[None], weights).functions for target in targets]
        return Batch([AgainstTheRest(functions) for functions in zip(*by_class, strict=True)])

    def _respond_to(self, X: Data) -> Floats:
        if "_function" not in vars(self):
            check_is_fitted(self, "_function")
        return self._evaluate(self._function, read_matrix(self, X))

    def _evaluate(self, function: Function, matrix: Floats) -> Floats:
        parts = [self._respond(function(matrix[rows])) for rows in row_chunks(*matrix.shape)]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _adopt(self, function: Any) -> None:
        """Become the fitted model that predicts with `function`."""
        self._function = function

    def _learn_basis(self, X: Floats, weight: Floats) -> Any:
        """Do the work that needs no outcome; the result has an ``entries_per_fit``."""
        raise NotImplementedError

    def _fit_batch(self, basis: Any, targets: Floats, weights: Floats) -> Batch:
        """Fit `targets` (outputs, rows) under each row of `weights` (fits, rows)."""
        raise NotImplementedError

    def _learn_targets(self, y: Data, subsets: Bools) -> Floats:
        raise NotImplementedError

    def _respond(self, scores: Floats) -> Floats:
        """Turn scores (outputs, rows) into predictions."""
        raise NotImplementedError


class BaseRegressor(MeanMixin, BaseLearner):
    """A learner whose one score is the expected outcome."""

    _binary: ClassVar[bool] = False

    def _learn_targets(self, y: Data, subsets: Bools) -> Floats:
        outcome = np.where(subsets.any(axis=0), np.asarray(y, dtype=np.float64), 0.0)
        if not np.isfinite(outcome).all():
            assert_all_finite(outcome, input_name="y")
        return outcome[None]

    def _respond(self, scores: Floats) -> Floats:
        outcome: Floats = scores[0]
        return outcome


class BaseClassifier(ProbabilityMixin, BaseLearner):
    """A learner whose scores are log odds: one for two classes, otherwise one a class."""

    _binary: ClassVar[bool] = True

    def _learn_targets(self, y: Data, subsets: Bools) -> Floats:
        if y.dtype.kind in "biuf" and 0 < np.count_nonzero(y) < len(y):
            ones = y == 1
            if np.array_equal(ones, y):  # 23 times as fast as checking and sorting them
                self.classes_ = np.array([0, 1], dtype=y.dtype)
                return np.asarray(ones, dtype=np.float64)[None]
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        modelled = np.arange(len(self.classes_)) if len(self.classes_) > 2 else np.array([1])
        return np.asarray(codes == modelled[:, None], dtype=np.float64)

    def _respond(self, scores: Floats) -> Floats:
        if len(self.classes_) == 1:
            return np.ones((scores.shape[1], 1))
        return self._probabilities(scores).T

    def _probabilities(self, scores: Floats) -> Floats:
        if len(scores) > 1:
            return np.asarray(softmax(scores, axis=0))
        odds = np.exp(np.minimum(scores, MAX_EXPONENT))  # 3.5 times as fast as expit on both signs
        rest = 1 / (1 + odds)
        return np.concatenate([rest, np.minimum(odds * rest, 1.0)])


class ShareClassifier(BaseClassifier):
    """A classifier whose scores are the probabilities themselves."""

    def _probabilities(self, scores: Floats) -> Floats:
        shares = np.clip(scores, 0, 1)
        return shares if len(shares) > 1 else np.concatenate([1 - shares, shares])


@dataclass(frozen=True)
class AgainstTheRest:
    """Each class's log probability under its own binary model."""

    functions: tuple[Function, ...]

    def __call__(self, X: Floats) -> Floats:
        return np.asarray(log_expit(np.concatenate([function(X) for function in self.functions])))


@dataclass(frozen=True)
class OnColumns:
    """A model of some of the columns."""

    columns: Ints
    function: Function

    def __call__(self, X: Floats) -> Floats:
        return self.function(X[:, self.columns])


@dataclass(frozen=True)
class SubsetFits:
    """One learner's fits to subsets of the rows of `matrix`."""

    learner: BaseLearner
    matrix: Floats
    functions: list[Function]
    scores: list[Floats]

    def predict(self, i: int, rows: Ints) -> Floats:
        """Give fit `i`'s outcomes or class probabilities for these rows."""
        if self.scores:
            return self.learner._respond(self.scores[i].take(rows, axis=1))
        return self.learner._evaluate(self.functions[i], self.matrix.take(rows, axis=0))

    def model(self, i: int) -> BaseLearner:
        """Give fit `i` as an ordinary fitted estimator."""
        model = copy.copy(self.learner)
        model._adopt(self.functions[i])
        return model
