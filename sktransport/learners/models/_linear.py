"""Models that are linear in the covariates themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._typing import Floats
from sktransport.learners.models._base import AgainstTheRest, BaseLearner, Batch, Function
from sktransport.learners.models._numerics.linalg import check_n_terms, working_entries
from sktransport.learners.models._numerics.scaling import Scaling, standardise_in_order


@dataclass(frozen=True)
class Linear:
    """An intercept and slopes for each output, in the columns' own units."""

    intercept: Floats
    slopes: Floats

    @classmethod
    def from_standardised(cls, coef: Floats, scaling: Scaling, n_columns: int) -> list[Function]:
        """Make one function a fit from coefficients (fits, outputs, terms)."""
        return list(map(cls, *scaling.in_original_units(coef, n_columns)))

    def __call__(self, X: Floats) -> Floats:
        return self.slopes @ X.T + self.intercept[:, None]


@dataclass(frozen=True)
class MainTerms:
    """An intercept and the standardised columns that vary."""

    scaling: Scaling
    design: Floats
    n_columns: int

    @classmethod
    def learn(cls, X: Floats, weight: Floats) -> Self:
        """Build the design."""
        check_n_terms(1 + X.shape[1])
        return cls(*standardise_in_order(X, weight), X.shape[1])

    @property
    def entries_per_fit(self) -> int:
        """The size of one fit's working arrays."""
        return working_entries(self.design)

    def batch(self, coef: Floats) -> Batch:
        """Turn coefficients (fits, terms) into fits."""
        return Batch(Linear.from_standardised(coef[:, None], self.scaling, self.n_columns))


class LinearLearner(BaseLearner):
    """A learner that reports ``coef_`` and ``intercept_``."""

    def _adopt(self, function: Linear | AgainstTheRest) -> None:
        super()._adopt(function)
        parts = function.functions if isinstance(function, AgainstTheRest) else (function,)
        lines = [part for part in parts if isinstance(part, Linear)]
        slopes = np.concatenate([line.slopes for line in lines])
        intercept = np.concatenate([line.intercept for line in lines])
        self.coef_ = slopes if self._binary else slopes[0]
        self.intercept_ = intercept if self._binary else float(intercept[0])
