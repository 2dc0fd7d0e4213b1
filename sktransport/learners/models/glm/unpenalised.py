"""Maximum likelihood that stays finite under separation and collinearity."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf

from sktransport._typing import Floats
from sktransport.learners.models._numerics.likelihood import Likelihood, Normal, likelihood_of
from sktransport.learners.models._numerics.linalg import (
    check_n_terms,
    subset_cross_products,
    working_entries,
)
from sktransport.learners.models._numerics.solver import CLOSE, SEPARATION_PENALTY, maximise

PILOT_ROWS, PILOT_ROWS_A_TERM = 40_000, 200  # enough for a start that needs few more steps
PILOT_RIDGE = 0.05  # keeps the start near zero in directions that separate the classes
FEW_ROWS_A_TERM = 3  # the classes then separate, and each subset's fit lies far from the others'
RANK_TOLERANCE = 1e-10  # a pivot below this share of the intercept's is an aliased term's


@dataclass(frozen=True)
class WhiteDesign:
    """Uncorrelated terms, and the map from their coefficients to the original terms'."""

    design: Floats
    transform: Floats

    @property
    def entries_per_fit(self) -> int:
        """The size of one fit's working arrays."""
        return working_entries(self.design)

    def fit(self, targets: Floats, weights: Floats, binary: bool) -> Floats:
        """Give the maximum-likelihood coefficients (fits, outputs, original terms)."""
        likelihood = likelihood_of(self.design, targets, weights, binary)
        n_fits, n_terms = len(weights), len(self.design)
        if isinstance(likelihood, Normal):
            coef = maximise(likelihood, self._pin_aliased(likelihood.gram), likelihood.null())
            return (coef @ self.transform)[:, None]
        n_odds = max(1, len(targets) - 1)
        check_n_terms(n_odds * n_terms)
        gram = subset_cross_products(self.design, weights)
        penalty = SEPARATION_PENALTY * gram + self._pin_aliased(gram)
        if n_odds > 1:  # on each class's departure from the classes' average, to favour none
            penalty = np.asarray(np.kron(np.eye(n_odds) - 1 / len(targets), penalty))
        coef = maximise(likelihood, penalty, *_pooled_start(likelihood, penalty))
        coef = coef.reshape(n_fits, n_odds, n_terms) @ self.transform
        if n_odds == 1:
            return coef
        coef = np.concatenate([np.zeros_like(coef[:, :1]), coef], axis=1)
        return np.asarray(coef - coef.mean(axis=1, keepdims=True))

    def _pin_aliased(self, gram: Floats) -> Floats:
        """Give penalties that settle what a subset cannot: the smallest slopes that fit it.

        So a column that is constant in a subset has no effect there.
        """
        penalty, slopes = np.zeros_like(gram), self.transform[:, 1:]
        for fit, matrix in enumerate(gram):
            factor, pivots, rank, _ = dpstrf(matrix, tol=RANK_TOLERANCE * matrix[0, 0])
            if rank < len(matrix):
                free = -solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
                aliased = np.vstack([free, np.eye(len(matrix) - rank)])[np.argsort(pivots)]
                pinned = np.linalg.qr(slopes @ (slopes.T @ aliased))[0]
                penalty[fit] = matrix[0, 0] * pinned @ pinned.T
        return penalty


def _pooled_start(likelihood: Likelihood, penalty: Floats) -> tuple[Floats, Floats | None]:
    """Start from one rough fit to all the subsets, which is 1.9 times as fast as from zero.

    Each optimum is unique, so none inherits the start.
    """
    n_fits, n_rows = likelihood.weights.shape
    stride = max(1, n_rows // max(PILOT_ROWS, PILOT_ROWS_A_TERM * penalty.shape[1]))
    if (n_fits == 1 and stride == 1) or n_rows < FEW_ROWS_A_TERM * penalty.shape[1]:
        return likelihood.null(), None
    pooled = replace(likelihood, weights=likelihood.weights.mean(axis=0, keepdims=True))
    sample = replace(
        pooled,
        design=np.ascontiguousarray(pooled.design[:, ::stride]),
        targets=pooled.targets[:, ::stride],
        weights=pooled.weights[:, ::stride] * stride,
    )
    if not sample.weights.any():
        return likelihood.null(), None
    ridge = penalty.mean(axis=0, keepdims=True) + PILOT_RIDGE * stride * np.eye(penalty.shape[1])
    coef = maximise(sample, ridge, sample.null(), tolerance=CLOSE)
    shares = likelihood.size / pooled.size
    return coef.repeat(n_fits, axis=0), pooled.information(coef) * shares[:, None, None]
