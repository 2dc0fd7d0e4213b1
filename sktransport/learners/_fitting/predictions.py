"""``predict`` for every classifier of the package, from its probabilities."""

from sklearn.base import ClassifierMixin

from sktransport._typing import Data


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
