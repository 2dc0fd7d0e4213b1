"""Models that draw one column's missing values, given standardised predictors."""

import warnings

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtrs
from scipy.spatial import KDTree
from sklearn.exceptions import ConvergenceWarning

from sktransport._typing import Floats, Ints
from sktransport.samples.columns import by_first_appearance

_FEWEST_DONORS = 10
# The squared residuals count as predictable from this z-score of their regression's fit.
_EVIDENCE_OF_SPREAD = 3
# A line through squares can fall to zero, so no row gets under this share of the mean square.
_LEAST_SPREAD = 0.5
# A predictor adds nothing if the others explain all but this share of its variance.
_ALIASED = 1e-10
_TINY, _JITTER = 1e-300, 1e-6


class Numbers:
    """A linear prediction plus the residual of a similar row.

    Borrowing residuals keeps skewness and uneven spread. Borrowing the donor's value itself
    would be biased wherever the gaps lie beyond the complete rows.

    Rows are similar in their prediction and, where the data show it to vary, in their predicted
    squared residual. An outcome that is U-shaped in the covariate says little of its mean, but
    much of how far from the middle it lies.
    """

    def __init__(self, X: Floats, y: Floats, weights: Floats) -> None:
        weighted = X * weights[:, None]
        inverse = np.linalg.inv(weighted.T @ X + np.eye(X.shape[1]))
        self.intercept = weights @ y / weights.sum()
        slopes = inverse @ (weighted.T @ (y - self.intercept))
        leverage = np.einsum("ij,ij->i", weighted @ inverse, X)
        self.residuals = (y - self.intercept - X @ slopes) / np.sqrt(1 - leverage)
        self.variance = weights @ self.residuals**2 / weights.sum() + _TINY
        squares = self.residuals**2 - self.variance
        self.slopes = slopes[:, None]
        self.n_donors = min(len(y), max(_FEWEST_DONORS, len(y) // 5))
        if _is_predictable(squares, X):
            self.slopes = np.column_stack([slopes, inverse @ (weighted.T @ squares)])
            self.n_donors = min(len(y), max(_FEWEST_DONORS, int(np.sqrt(len(y)) / 2)))
        # Both predictions in units of what they predict, so that a useless one counts for little.
        self.scales = np.sqrt([y.var(), squares.var()])[: self.slopes.shape[1]] + _TINY
        self.fitted, self.weights, self.values = X @ self.slopes, weights, np.unique(y)

    def draw(self, X: Floats, rng: np.random.Generator) -> Floats:
        """Draw a value for each row."""
        predicted = X @ self.slopes
        donors = self._donors(predicted, rng)
        # Beyond the complete rows even the nearest donor has too little spread, or too much.
        own, theirs = (
            np.maximum(self.variance + rows[:, 1:].sum(axis=1), _LEAST_SPREAD * self.variance)
            for rows in (predicted, self.fitted[donors])
        )
        drawn = self.intercept + predicted[:, 0] + self.residuals[donors] * np.sqrt(own / theirs)
        # The nearest value on record: a count stays a count, and nothing leaves its range.
        midpoints = (self.values[1:] + self.values[:-1]) / 2
        return np.asarray(self.values[np.searchsorted(midpoints, drawn)])

    def _donors(self, predicted: Floats, rng: np.random.Generator) -> Ints:
        """Pick one of each row's nearest, in proportion to their weights."""
        n, count = len(self.fitted), self.n_donors
        # Ties are broken by chance, since the order of the rows may follow their values.
        fitted, predicted = (
            rows / self.scales + _JITTER * rng.standard_normal(rows.shape)
            for rows in (self.fitted, predicted)
        )
        if predicted.shape[1] > 1:
            nearest = KDTree(fitted).query(predicted, range(1, count + 1))[1]
            waits = rng.exponential(size=nearest.shape) / self.weights[nearest]
            return np.asarray(nearest[np.arange(len(predicted)), waits.argmin(axis=1)])
        # On a line the nearest are a run, and can be many at no cost.
        order = np.argsort(fitted[:, 0])
        cumulative = np.append(0, np.cumsum(self.weights[order]))
        middle = np.searchsorted(fitted[order, 0], predicted[:, 0])
        start = np.clip(middle - count // 2, 0, n - count)
        at = rng.uniform(cumulative[start], cumulative[start + count])
        return np.asarray(order[np.clip(np.searchsorted(cumulative, at) - 1, 0, n - 1)])


def _is_predictable(values: Floats, X: Floats) -> bool:
    """Test a regression by its score statistic, which is chi-squared by chance."""
    centred, design = values - values.mean(), X - X.mean(axis=0)
    # A pivoted Cholesky factor shows the rank too, and makes this 4 times as fast as an SVD does.
    factor, order, rank, _ = dpstrf(design.T @ design, tol=_ALIASED * len(values))
    if not rank:
        return False
    effects = dtrtrs(factor[:rank, :rank], (centred @ design)[order[:rank] - 1], trans=1)[0]
    explained = len(values) * (effects @ effects)
    return bool(explained > (rank + _EVIDENCE_OF_SPREAD * np.sqrt(2 * rank)) * (centred @ centred))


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
