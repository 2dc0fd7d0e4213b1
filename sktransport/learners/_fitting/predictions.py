"""The public ways to predict, for every learner of the package."""

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from sktransport._typing import Data, Floats


class LikeliestClassMixin(ClassifierMixin):
    """A classifier that has ``predict_proba`` and ``classes_``."""

    def predict(self, X: Data) -> Data:
        """Predict the likeliest class of each row.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        likeliest = self.predict_proba(X).argmax(axis=1)  # first: it refuses an unfitted model
        return self.classes_[likeliest]


class ProbabilityMixin(LikeliestClassMixin):
    """A classifier whose ``_respond_to`` gives probabilities."""

    def predict_proba(self, X: Data) -> Floats:
        """Predict the probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return np.asarray(self._respond_to(X))


class MeanMixin(RegressorMixin):
    """A regressor whose ``_respond_to`` gives means."""

    def predict(self, X: Data) -> Floats:
        """Predict the mean outcome of each row.

        Parameters
        ----------
        X : frame or array of shape (n_rows, n_columns)
            Covariates, with the columns that were fitted.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return np.asarray(self._respond_to(X))
