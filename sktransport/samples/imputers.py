"""Models that draw one column's missing values, given standardised predictors."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sktransport._typing import Floats
from sktransport.samples.columns import by_first_appearance

_FEWEST_DONORS = 10


class Numbers:
    """A linear prediction plus the residual of a row that has a similar prediction.

    Borrowing residuals keeps skewness and uneven spread. Borrowing the donor's value itself
    would be biased wherever the gaps lie beyond the complete rows.
    """

    def __init__(self, X: Floats, y: Floats, weights: Floats) -> None:
        weighted = X * weights[:, None]
        inverse = np.linalg.inv(weighted.T @ X + np.eye(X.shape[1]))
        self.intercept = np.average(y, weights=weights)
        self.slopes = inverse @ (weighted.T @ (y - self.intercept))
        fitted = self.intercept + X @ self.slopes
        leverage = np.einsum("ij,ij->i", weighted @ inverse, X)
        order = np.argsort(fitted, kind="stable")
        self.fitted, self.cumulative = fitted[order], np.r_[0, np.cumsum(weights[order])]
        self.residuals = ((y - fitted) / np.sqrt(1 - leverage))[order]
        self.values = np.unique(y)

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Draw a value for each row."""
        predicted = self.intercept + X @ self.slopes
        n = len(self.fitted)
        width = min(n, max(_FEWEST_DONORS, n // 5))
        start = np.clip(np.searchsorted(self.fitted, predicted) - width // 2, 0, n - width)
        at = rng.uniform(self.cumulative[start], self.cumulative[start + width])
        donors = np.clip(np.searchsorted(self.cumulative, at) - 1, 0, n - 1)
        drawn = predicted + self.residuals[donors]
        # The nearest value on record: a count stays a count, and nothing leaves its range.
        midpoints = (self.values[1:] + self.values[:-1]) / 2
        return np.asarray(self.values[np.searchsorted(midpoints, drawn)])


class Categories:
    """A draw from a multinomial logistic model."""

    def __init__(self, X: Floats, y: Floats, weights: Floats) -> None:
        from sklearn.linear_model import LogisticRegression

        self.values = y[np.sort(np.unique(y, return_index=True)[1])]
        self.model = None
        if len(self.values) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                self.model = LogisticRegression().fit(
                    self._pad(X), by_first_appearance(y.astype(float)), weights
                )

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Draw a level for each row."""
        if self.model is None:
            return np.repeat(self.values, len(X))
        cumulative = self.model.predict_proba(self._pad(X)).cumsum(axis=1)[:, :-1]
        return np.asarray(self.values[(cumulative < rng.random((len(X), 1))).sum(axis=1)])

    @staticmethod
    def _pad(X: Floats) -> Floats:
        return X if X.shape[1] else np.zeros((len(X), 1))
