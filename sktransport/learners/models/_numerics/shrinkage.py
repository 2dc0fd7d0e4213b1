"""Solve the same ridge problems again and again under changing penalties."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dormqr, dptsv, dpttrf, dsytrd, dtrtri

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.levels import Levels
from sktransport.learners.models._numerics.likelihood import Quadratic
from sktransport.learners.models._numerics.linalg import apply, diagonal

Solver = Callable[[Ints, Floats], tuple[Floats, Floats]]
"""Maps fits and their terms' penalties to the coefficients and the inverse's diagonal.

Of the diagonal, only the sum over each group of penalised terms is to be relied on.
"""
SHARED_TERMS = 16  # with fewer under one penalty, rotating them is not repaid
BLOCK = 16  # LAPACK applies this many reflections at once, if it is given the room


def ridge_solver(problem: Quadratic, groups: Ints, levels: Levels | None = None) -> Solver:
    """Choose the quickest solver for these groups (fits, terms), each of which has one penalty."""
    if levels is not None:
        return _uncentred(problem, levels)
    n_shared = int((groups == 1).sum(axis=1).min())
    if n_shared < max(SHARED_TERMS, groups.shape[1] / 2):
        return partial(_solve_directly, problem)
    return _rotated(problem, np.argsort(groups != 1, axis=1, kind="stable"), n_shared)


def _solve_directly(problem: Quadratic, fits: Ints, penalties: Floats) -> tuple[Floats, Floats]:
    matrices = problem.gram[fits]
    diagonal(matrices)[:] += penalties
    inverse = np.asarray(np.linalg.inv(matrices), dtype=float)
    return apply(inverse, problem.moment[fits]), diagonal(inverse)


class _Eliminated:
    """Solves problems in which the terms that share a penalty have tridiagonal cross-products.

    Those terms cost linear time under any penalty, and only the rest need an inverse.
    """

    def __init__(self, bands: Floats, border: Floats, rest: Quadratic) -> None:
        self.bands = bands
        """The diagonal, and the one beside it with a zero at its end (2, fits, shared)."""
        self.border = np.ascontiguousarray(border.swapaxes(0, 1))
        """Cross-products (rest + 1, fits, shared) with the rest, and then with the outcome."""
        self.rest = rest

    def __call__(self, fits: Ints, shared: Floats, others: Floats) -> tuple[Floats, Floats]:
        """Solve under the penalties of the `shared` terms and the `others`, in that order."""
        # End to end, the fits' bands are those of one long matrix.
        main, beside = (self.bands[0, fits] + shared).ravel(), self.bands[1, fits].ravel()[:-1]
        border, rest = self.border.take(fits, axis=1), self.rest.take(fits)
        pivots, _, solved, _ = dptsv(main, beside, border.reshape(len(border), -1).T)
        # The pivots from either end give the diagonal of the bands' inverse.
        alone = 1 / (pivots + dpttrf(main[::-1], beside[::-1])[0][::-1] - main)
        solved = solved.T.reshape(border.shape)
        slopes = solved[:-1].swapaxes(0, 1)
        explained = slopes @ border.transpose(1, 2, 0)
        complement = rest.gram - explained[:, :, :-1]
        diagonal(complement)[:] += others
        # The inverse of a Cholesky factor takes under half the time of the whole inverse.
        root = np.array([dtrtri(own.T)[0].T for own in np.linalg.cholesky(complement)])
        coef = apply(root.mT, apply(root, rest.moment - explained[:, :, -1]))
        variances = alone.reshape(shared.shape) + _squares(root @ slopes)
        return (
            np.hstack([solved[-1] - apply(slopes.mT, coef), coef]),
            np.hstack([variances, _squares(root)]),
        )


def _squares(matrices: Floats) -> Floats:
    return np.asarray(np.einsum("fij,fij->fj", matrices, matrices))


def _rotated(problem: Quadratic, order: Ints, n_shared: int) -> Solver:
    """Reflect the terms that share a penalty, once, until their cross-products are tridiagonal.

    That takes a quarter of the time of finding their eigenvectors.
    """
    moment, n_rest = np.take_along_axis(problem.moment, order, axis=1), order.shape[1] - n_shared
    bands = np.zeros((2, len(order), n_shared))
    border = np.empty((len(order), n_rest + 1, n_shared))
    corner, reflections = np.empty((len(order), n_rest, n_rest)), []
    for fit, own in enumerate(order):
        gram = problem.gram[fit].take(own, axis=0).take(own, axis=1)
        corner[fit] = gram[n_shared:, n_shared:]
        border[fit] = np.vstack([gram[n_shared:, :n_shared], moment[fit, :n_shared]])
        vectors, bands[0, fit], bands[1, fit, :-1], sizes, _ = dsytrd(
            gram[:n_shared, :n_shared].T, lower=True, lwork=BLOCK * n_shared
        )
        reflections.append((np.asfortranarray(vectors[1:, :-1]), sizes))
        moved = border[fit, :, 1:].T
        moved[:] = dormqr("L", "T", *reflections[fit], moved, gram.size)[0]
    eliminated = _Eliminated(bands, border, Quadratic(corner, moment[:, n_shared:]))

    def solve(fits: Ints, penalties: Floats) -> tuple[Floats, Floats]:
        places = np.arange(len(fits))[:, None], order[fits]
        solved = eliminated(fits, *np.hsplit(penalties[places], [n_shared]))
        for fit, own in zip(fits, solved[0][:, 1:n_shared, None], strict=True):
            own[:] = dormqr("L", "N", *reflections[fit], own, 1)[0]
        coef, variances = np.empty((2, *penalties.shape))
        coef[places], variances[places] = solved
        return coef, variances

    return solve


def _uncentred(problem: Quadratic, levels: Levels) -> Solver:
    """Undo the centring of the levels, which changes only the free intercept."""
    gram, moment, terms, others = problem.gram, problem.moment, levels.terms, levels.others
    rows = np.concatenate([gram[:, others], moment[:, None]], axis=1)
    border = rows[:, :, terms] + rows[:, :, :1] * levels.offsets
    squares = diagonal(gram)[:, terms] + levels.offsets * (rows[:, 0, terms] + border[:, 0])
    rest = Quadratic(rows[:, :-1, others], moment[:, others])
    eliminated = _Eliminated(np.stack([squares, np.zeros_like(squares)]), border, rest)
    order = np.argsort(np.concatenate([terms, others]))

    def solve(fits: Ints, penalties: Floats) -> tuple[Floats, Floats]:
        coef, variances = eliminated(fits, penalties[:, terms], penalties[:, others])
        coef[:, len(terms)] += coef[:, : len(terms)] @ levels.offsets
        return coef[:, order], variances[:, order]

    return solve
