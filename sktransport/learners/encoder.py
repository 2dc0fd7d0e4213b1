"""Turn frames with text columns into numbers, for scikit-learn's learners."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sktransport._typing import Data, Floats
from sktransport.learners._fitting.subsets import as_table
from sktransport.samples.encoding import ColumnEncoding


class ColumnEncoder(TransformerMixin, BaseEstimator):
    """Keep numeric columns, and replace text and categorical ones with indicators.

    A column's most frequent level gets no indicator, and a level that was not seen in ``fit``
    counts as that one. Gaps stay as NaN.

    Attributes
    ----------
    encoding_ : ColumnEncoding
        The columns' names, kinds and levels.
    """

    def fit(self, X: Data, y: Data = None) -> Self:
        """Learn the columns and their levels.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates: numbers, booleans, text or categories.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        X = validate_data(self, as_table(X), skip_check_array=True)
        self.encoding_ = ColumnEncoding.learn(X)
        return self

    def transform(self, X: Data) -> Floats:
        """Encode rows as a matrix of floats.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows, n_features_out)
        """
        check_is_fitted(self)
        X = validate_data(self, as_table(X), skip_check_array=True, reset=False)
        # A copy, since the encoding may be a view and later steps may work in place.
        return np.array(self.encoding_.transform(X))

    def get_feature_names_out(self, input_features: Data = None) -> Any:
        """Name the columns of `transform`; an indicator is ``column=level``.

        Parameters
        ----------
        input_features : array-like of str, optional
            The input's names; by default those that were fitted.

        Returns
        -------
        ndarray of str
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        columns = zip(self.encoding_.columns, names, strict=True)
        renamed = ColumnEncoding(tuple(replace(column, name=name) for column, name in columns))
        return np.array(renamed.feature_names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags
