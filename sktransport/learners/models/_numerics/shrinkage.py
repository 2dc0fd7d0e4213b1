"""Solve the same ridge problems again and again under changing penalties."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.likelihood import Quadratic
from sktransport.learners.models._numerics.linalg import apply, diagonal, inner

Solver = Callable[[Ints, Floats], tuple[Floats, Floats]]
"""Maps fits and their terms' penalties to the coefficients and the inverse's diagonal.

Of the diagonal, only the sum over each group of terms is to be relied on.
"""
SHARED_TERMS = 16  # with fewer under one penalty, an eigendecomposition is not repaid


def ridge_solver(problem: Quadratic, groups: Ints) -> Solver:
    """Choose the quicker solver for these groups (fits, terms), each of which has one penalty."""
    n_shared = int((groups == 1).sum(axis=1).min())
    if n_shared < max(SHARED_TERMS, groups.shape[1] / 2):
        return partial(_solve_directly, problem)
    return _Diagonalised(problem, np.argsort(groups != 1, axis=1, kind="stable"), n_shared)


def _solve_directly(problem: Quadratic, fits: Ints, penalties: Floats) -> tuple[Floats, Floats]:
    matrices = problem.gram[fits]
    diagonal(matrices)[:] += penalties
    inverse = np.asarray(np.linalg.inv(matrices), dtype=float)
    return apply(inverse, problem.moment[fits]), diagonal(inverse)


class _Diagonalised:
    """Rotates the terms that share a penalty to their eigenvectors, once.

    They are then eliminated by division, and only the other terms need an inverse. Choosing
    a ridge penalty for 400 terms is 2.8 times as fast.
    """

    def __init__(self, problem: Quadratic, order: Ints, n_shared: int) -> None:
        self.order, self.n_shared = order, n_shared
        gram = np.array([g[own][:, own] for g, own in zip(problem.gram, order, strict=True)])
        moment = np.take_along_axis(problem.moment, order, axis=1)
        shared, rest = slice(n_shared), slice(n_shared, None)
        self.eigenvalues, self.axes = np.linalg.eigh(gram[:, shared, shared])
        self.moment = apply(self.axes.mT, moment[:, shared])
        self.crossing = self.axes.mT @ gram[:, shared, rest]
        self.rest = Quadratic(gram[:, rest, rest].copy(), moment[:, rest])

    def __call__(self, fits: Ints, penalties: Floats) -> tuple[Floats, Floats]:
        places = np.arange(len(fits))[:, None], self.order[fits]
        ordered, crossing, rest = penalties[places], self.crossing[fits], self.rest.take(fits)
        alone = 1 / (self.eigenvalues[fits] + ordered[:, :1])
        slopes, moment = crossing * alone[:, :, None], self.moment[fits]
        complement = rest.gram - crossing.mT @ slopes
        diagonal(complement)[:] += ordered[:, self.n_shared :]
        inverse = np.linalg.inv(complement)
        others = apply(inverse, rest.moment - apply(slopes.mT, moment))
        rotated = alone * moment - apply(slopes, others)
        shared = np.array([self.axes[fit] @ own for fit, own in zip(fits, rotated, strict=True)])
        coef, variances = np.empty((2, *penalties.shape))
        coef[places] = np.hstack([shared, others])
        variances[places] = np.hstack([alone + inner(slopes @ inverse, slopes), diagonal(inverse)])
        return coef, variances
