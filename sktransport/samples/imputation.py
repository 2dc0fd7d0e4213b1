"""Multiple imputation of covariates by chained equations."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from sktransport._typing import Bools, Floats
from sktransport.samples.columns import by_first_appearance
from sktransport.samples.encoding import Column, ColumnEncoding
from sktransport.samples.imputers import Categories, Numbers
from sktransport.samples.sample import Sample, Study
from sktransport.samples.table import Table

AnySample = TypeVar("AnySample", bound=Sample)

_SWEEPS = 5
_MAX_TRAINING_ROWS = 50_000
_MIN_ROWS_AN_ARM = 30
_ROWS_A_PREDICTOR = 10


def impute(sample: AnySample, rng: np.random.Generator) -> AnySample:
    """Draw one completed copy of a sample from its own distribution.

    The study's models use the outcome and are fitted arm by arm, which keeps effect
    modification. Bayesian bootstrap weights carry the models' own uncertainty into the draw.
    """
    table = sample.covariates
    if not table.gaps:
        return sample
    values = np.ascontiguousarray(_Chain(sample, rng).run()[:, : table.values.shape[1]])
    return replace(sample, covariates=Table(values, table.encoding))


class _Chain:
    """Fills a copy of a sample's values, one column at a time given the others."""

    def __init__(self, sample: Sample, rng: np.random.Generator) -> None:
        values, columns = sample.covariates.values.copy(), sample.covariates.encoding.columns
        self.strata = np.zeros(len(sample), dtype=np.intp)
        self.arm_and_outcome: tuple[int, int] | None = None
        if isinstance(sample, Study):
            self.strata = by_first_appearance(sample.arm)
            clues = sample.outcome_clues()
            self.arm_and_outcome = len(columns), len(columns) + len(clues)
            values = np.column_stack([values, self.strata, *clues])
            arm = Column("arm", tuple(range(len(sample.arms))))
            columns = (*columns, arm, *map(Column, range(len(clues))))
        self.table, self.rng = Table(values, ColumnEncoding(columns)), rng
        self.sources = np.array(self.table.encoding.sources())
        self.units = np.arange(len(sample)) if sample.clusters is None else sample.clusters
        draws = rng.exponential(size=self.units.max() + 1)[self.units]
        self.weights = np.maximum(draws * sample.survey / sample.survey.mean(), 1e-12)

    def run(self) -> Floats:
        values = self.table.values
        gaps = [(j, np.isnan(values[:, j])) for j in self.table.gaps]
        # An order that does not depend on the order of the columns.
        gaps.sort(key=lambda gap: (gap[1].sum(), gap[1].tobytes()))
        of_clusters = {j: self._cluster_values(j, missing) for j, missing in gaps}
        for j, missing in gaps:
            values[missing, j] = self.rng.choice(values[~missing, j], missing.sum())
        for _ in range(_SWEEPS if len(gaps) > 1 else 1):
            for j, missing in gaps:
                if (known := of_clusters[j]) is None:
                    self._draw_rows(j, missing)
                else:
                    self._draw_clusters(j, known)
        return values

    def _cluster_values(self, j: int, missing: Bools) -> Floats | None:
        """Give each cluster's value, if the column describes clusters and not people."""
        known, units = np.full(self.units.max() + 1, np.nan), self.units[~missing]
        if len(known) == len(self.units):
            return None
        known[units] = self.table.values[~missing, j]
        repeated = len(units) >= 2 * np.count_nonzero(~np.isnan(known))
        return (
            known if repeated and (known[units] == self.table.values[~missing, j]).all() else None
        )

    def _draw_rows(self, j: int, missing: Bools) -> None:
        for stratum in np.unique(self.strata[missing]):
            rows = np.flatnonzero((self.strata == stratum) & ~missing)
            if len(rows) < _MIN_ROWS_AN_ARM:
                rows = np.flatnonzero(~missing)
            if len(rows) > _MAX_TRAINING_ROWS:
                rows = self.rng.choice(rows, _MAX_TRAINING_ROWS, replace=False)
            matrix = self.table.take(rows).matrix()
            predictors = self._predictors(j, matrix, len(rows))
            draw = self._fit(j, predictors(matrix), self.table.values[rows, j], self.weights[rows])
            for piece, chunk in self.table.chunks(
                np.flatnonzero((self.strata == stratum) & missing)
            ):
                self.table.values[piece, j] = draw(predictors(chunk.matrix()))

    def _draw_clusters(self, j: int, known: Floats) -> None:
        """Draw once for each cluster, from the means of its rows."""
        missing, rows = np.isnan(known), np.arange(len(self.units))
        values = known.copy()
        if missing.any():
            mean = csr_array((1 / np.bincount(self.units)[self.units], (self.units, rows)))
            matrix = self.table.matrix()
            X = mean @ self._predictors(j, matrix, int((~missing).sum()))(matrix)
            draw = self._fit(j, X[~missing], known[~missing], (mean @ self.weights)[~missing])
            values[missing] = draw(X[missing])
        self.table.values[:, j] = values[self.units]

    def _predictors(self, j: int, matrix: Floats, n_training: int) -> Callable[[Floats], Floats]:
        """Choose the other columns and, in the study, the outcome's products with indicators.

        Those let a covariate's tie to the outcome differ between arms and between subgroups.
        """
        others = self.sources != j
        if self.arm_and_outcome is None or j == self.arm_and_outcome[1]:
            return lambda rows: rows[:, others]
        arm = self.arm_and_outcome[0]
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        crossed = ((matrix == low) | (matrix == high)).all(axis=0) & others & (self.sources < arm)
        crossed &= n_training >= _ROWS_A_PREDICTOR * (others.sum() + crossed.sum())
        crossed |= self.sources == arm
        centre = matrix.mean(axis=0)

        def predictors(rows: Floats) -> Floats:
            centred = rows - centre
            return np.hstack(
                [centred[:, others], centred[:, crossed & (high > low)] * centred[:, -1:]]
            )

        return predictors

    def _fit(self, j: int, X: Floats, y: Floats, weights: Floats) -> Callable[[Floats], Floats]:
        """Fit column ``j``'s model, and return what draws its values for other rows."""
        centre, low, high = weights @ X / weights.sum(), X.min(axis=0), X.max(axis=0)
        spread = np.where(high - low > 1e-12 * np.maximum(high, -low), X.std(axis=0), np.inf)
        discrete = self.table.encoding.columns[j].levels is not None or len(np.unique(y)) <= 2
        kind = Categories if discrete else Numbers
        model = kind((X - centre) / spread, y, weights / weights.mean())
        return lambda rows: model.draw((rows - centre) / spread, self.rng)
