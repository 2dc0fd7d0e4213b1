"""Multiple imputation of covariates by chained equations."""

import warnings
from dataclasses import replace
from typing import TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sktransport._typing import Bools, Floats
from sktransport.samples.columns import by_first_appearance
from sktransport.samples.encoding import Column, ColumnEncoding
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table

AnySample = TypeVar("AnySample", bound=Sample)

_SWEEPS = 5
_DONORS = 5
_MAX_TRAINING_ROWS = 50_000
_MIN_ROWS_AN_ARM = 30


def impute(sample: AnySample, rng: np.random.Generator) -> AnySample:
    """Draw one completed copy of a sample from its own distribution.

    The study's models use the outcome and are fitted arm by arm, which keeps effect
    modification. Bayesian bootstrap weights carry the models' own uncertainty into the draw.
    """
    table = sample.covariates
    if not table.gaps:
        return sample
    values, columns = table.values.copy(), table.encoding.columns
    strata = np.zeros(len(sample), dtype=np.intp)
    if isinstance(sample, Study):
        strata = by_first_appearance(sample.arm)
        values = np.column_stack([values, strata, sample.observed, sample.outcome])
        arm = Column("arm", tuple(range(len(sample.arms))))
        columns = (*columns, arm, Column("observed"), Column("outcome"))
    chain = _Chain(values, ColumnEncoding(columns), _bootstrap_weights(sample, rng), rng)
    chain.run([strata == stratum for stratum in range(strata.max() + 1)])
    completed = np.ascontiguousarray(values[:, : table.values.shape[1]])
    return replace(sample, covariates=Table(completed, table.encoding))


def _bootstrap_weights(sample: Sample, rng: np.random.Generator) -> Floats:
    units = np.arange(len(sample)) if sample.clusters is None else sample.clusters
    weights = rng.exponential(size=units.max() + 1)[units] * sample.survey / sample.survey.mean()
    return np.asarray(np.maximum(weights, 1e-12))


class _Chain:
    """Fills ``values`` in place, one column at a time given the others."""

    def __init__(
        self, values: Floats, encoding: ColumnEncoding, weights: Floats, rng: np.random.Generator
    ) -> None:
        self.table, self.weights, self.rng = Table(values, encoding), weights, rng
        gaps = {j: np.isnan(values[:, j]) for j in self.table.gaps}
        # An order that does not depend on the order of the columns.
        self.gaps = dict(sorted(gaps.items(), key=lambda gap: (gap[1].sum(), gap[1].tobytes())))

    def run(self, strata: list[Bools]) -> None:
        values = self.table.values
        for j, missing in self.gaps.items():
            values[missing, j] = self.rng.choice(values[~missing, j], missing.sum())
        for _ in range(_SWEEPS if len(self.gaps) > 1 else 1):
            for j, missing in self.gaps.items():
                for stratum in strata:
                    known = stratum & ~missing
                    self._draw(
                        j, known if known.sum() >= _MIN_ROWS_AN_ARM else ~missing, stratum & missing
                    )

    def _draw(self, j: int, known: Bools, missing: Bools) -> None:
        if not missing.any():
            return
        rows = np.flatnonzero(known)
        if len(rows) > _MAX_TRAINING_ROWS:
            rows = self.rng.choice(rows, _MAX_TRAINING_ROWS, replace=False)
        others = np.array(self.table.encoding.sources()) != j
        X = self.table.take(rows).matrix()[:, others]
        y, weights = self.table.values[rows, j], self.weights[rows] / self.weights[rows].mean()
        centre, spread = np.average(X, axis=0, weights=weights), X.std(axis=0)
        spread[np.ptp(X, axis=0) == 0] = np.inf
        discrete = self.table.encoding.columns[j].levels is not None or len(np.unique(y)) <= 2
        model = (_Categories if discrete else _Numbers)((X - centre) / spread, y, weights)
        for piece, chunk in self.table.chunks(np.flatnonzero(missing)):
            scaled = (chunk.matrix()[:, others] - centre) / spread
            self.table.values[piece, j] = model.draw(scaled, self.rng)


class _Numbers:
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
        predicted = self.intercept + X @ self.slopes
        n = len(self.fitted)
        width = min(n, max(2 * _DONORS, n // 5))
        start = np.clip(np.searchsorted(self.fitted, predicted) - width // 2, 0, n - width)
        at = rng.uniform(self.cumulative[start], self.cumulative[start + width])
        donors = np.clip(np.searchsorted(self.cumulative, at) - 1, 0, n - 1)
        drawn = predicted + self.residuals[donors]
        # The nearest value on record: a count stays a count, and nothing leaves its range.
        midpoints = (self.values[1:] + self.values[:-1]) / 2
        return np.asarray(self.values[np.searchsorted(midpoints, drawn)])


class _Categories:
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
        if self.model is None:
            return np.repeat(self.values, len(X))
        cumulative = self.model.predict_proba(self._pad(X)).cumsum(axis=1)[:, :-1]
        return np.asarray(self.values[(cumulative < rng.random((len(X), 1))).sum(axis=1)])

    @staticmethod
    def _pad(X: Floats) -> Floats:
        return X if X.shape[1] else np.zeros((len(X), 1))
