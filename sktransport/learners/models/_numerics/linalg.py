"""Linear algebra on many fits at once.

A *design* holds one term a row and one observation a column. It is shared, of shape
(terms, rows), or each fit has its own, of shape (fits, terms, rows). *Weights* have shape
(fits, rows) and are zero outside a fit's training subset.
"""

from contextlib import suppress

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Floats, Ints

CACHE_ENTRIES = 130_000
MAX_TERMS = 4_000
MAX_DESIGN_ENTRIES = 1_000_000_000
ADVICE = "Leave out some covariates, merge categories or choose another learner."


def check_n_terms(n_terms: int) -> None:
    """Refuse a model that would take hours to solve."""
    if n_terms > MAX_TERMS:
        raise InputError(f"X expands to {n_terms:,} terms and the limit is {MAX_TERMS:,}. {ADVICE}")


def check_design_size(n_terms: int, n_rows: int) -> None:
    """Refuse, before building it, a design that would exhaust the memory."""
    if n_terms * n_rows > MAX_DESIGN_ENTRIES:
        raise InputError(
            f"X expands to {n_terms:,} terms on {n_rows:,} rows, and the limit on terms times "
            f"rows is {MAX_DESIGN_ENTRIES:,}. {ADVICE}"
        )


def working_entries(design: Floats) -> int:
    """Give the size of one fit's working arrays on a shared design."""
    return int(design.shape[1] + 2 * len(design) ** 2)


def row_chunks(n_rows: int, entries_per_row: int, least: int = 256) -> list[slice]:
    """Cut the rows into runs that stay in the processor's cache."""
    size = max(least, CACHE_ENTRIES // max(entries_per_row, 1))
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def combine(coef: Floats, design: Floats) -> Floats:
    """Give each fit's linear predictor (fits, rows)."""
    return coef @ design if design.ndim == 2 else (coef[:, None] @ design)[:, 0]


def project(values: Floats, design: Floats) -> Floats:
    """Give the inner product (fits, terms) of each fit's values with each term."""
    return values @ design.T if design.ndim == 2 else apply(design, values)


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Multiply each fit's matrix by its vector."""
    return (matrices @ vectors[:, :, None])[:, :, 0]


def inner(left: Floats, right: Floats) -> Floats:
    """Give the inner products along the last axis."""
    return np.asarray(np.vecdot(left, right))


def diagonal(matrices: Floats) -> Floats:
    """Give a writable view of each matrix's diagonal."""
    return np.asarray(np.einsum("...ii->...i", matrices))


def diagonal_matrices(values: Floats) -> Floats:
    """Make one diagonal matrix from each row of `values`."""
    matrices = np.zeros((*values.shape, values.shape[-1]))
    diagonal(matrices)[:] = values
    return matrices


def first_largest(values: Floats) -> Ints:
    """Find the largest value along the last axis, so that rounding does not decide a tie."""
    top = values.max(axis=-1, keepdims=True)
    return np.asarray((values >= top - 1e-9 * np.abs(top)).argmax(axis=-1))


def invert(matrices: Floats) -> Floats:
    """Invert positive definite matrices."""
    if matrices.shape[-1] > 32:
        # Rounding can leave a matrix just short of definite, which elimination tolerates.
        with suppress(np.linalg.LinAlgError):
            inverse, size = np.empty_like(matrices), max(1, 2 * CACHE_ENTRIES // matrices[0].size)
            for start in range(0, len(matrices), size):
                root = matrices[start : start + size].copy()
                _invert_root(root)
                np.matmul(root.mT, root, out=inverse[start : start + size])
            return inverse
    return np.asarray(np.linalg.inv(matrices))


def _invert_root(matrices: Floats) -> None:
    """Overwrite matrices with the inverses of their Cholesky factors, by halves.

    SciPy's routines would wake a second BLAS.
    """
    if (half := matrices.shape[-1] // 2) <= 10:
        matrices[:] = np.linalg.inv(np.linalg.cholesky(matrices))
        return
    first, second = matrices[:, :half, :half], matrices[:, half:, half:]
    _invert_root(first)
    corner = matrices[:, half:, :half] @ first.mT
    second -= corner @ corner.mT
    _invert_root(second)
    np.matmul(second, -corner @ first, out=matrices[:, half:, :half])
    matrices[:, :half, half:] = 0


def sampled_cross_products(design: Floats, weights: Floats) -> Floats:
    """Estimate `cross_products` from a sample of the rows, where the terms are many.

    Rows are drawn systematically, in proportion to what they add to the trace, so the few rows
    on which a rare term rests are kept.
    """
    n_terms, n_rows = design.shape[-2:]
    size = max(4_000, 25 * n_terms)
    if n_terms < 64 or n_rows < 2 * size:
        return cross_products(design, weights)
    lengths = np.broadcast_to(np.einsum("...qn,...qn->...n", design, design), weights.shape)
    products = np.empty((len(weights), n_terms, n_terms))
    for fit, (weight, length) in enumerate(zip(weights, lengths, strict=True)):
        chance = np.minimum(weight * length * (size / (weight @ length)), 1)
        rows = np.flatnonzero(np.diff(np.floor(0.5 + np.cumsum(chance)), prepend=0))
        terms = (design if design.ndim == 2 else design[fit]).take(rows, axis=1)
        products[fit] = cross_products(terms, (weight[rows] / chance[rows])[None])[0]
    return products


def subset_cross_products(design: Floats, weights: Floats) -> Floats:
    """Give `cross_products` where the fits' weights are proportional on the rows they share.

    Rows that belong to the same fits form a cell, and each cell is multiplied out once.
    """
    n_fits, n_rows = weights.shape
    if design.ndim == 3 or len(design) < 32 or not 3 < n_fits < 64:
        return cross_products(design, weights)
    membership = (1 << np.arange(n_fits)) @ (weights > 0)
    order = np.argsort(membership, kind="stable")
    starts = np.flatnonzero(np.diff(membership[order])) + 1
    if len(starts) > n_rows / 25:
        return cross_products(design, weights)
    products = np.zeros((n_fits, len(design), len(design)))
    for rows in np.split(order, starts):
        if len(fits := np.flatnonzero(weights[:, rows[0]])):
            cell = cross_products(design.take(rows, axis=1), weights[fits[:1]].take(rows, axis=1))
            for fit in fits:
                products[fit] += cell[0] * (weights[fit, rows[0]] / weights[fits[0], rows[0]])
    return products


def cross_products(design: Floats, weights: Floats) -> Floats:
    """Give each fit's weighted cross-products of the terms (fits, terms, terms)."""
    n_fits, (n_terms, n_rows) = len(weights), design.shape[-2:]
    if design.ndim == 2 and n_terms <= min(2 * n_fits, 64):
        return _cross_products_by_pairs(design, weights)
    products = np.zeros((n_fits, n_terms, n_terms))
    for fit, weight in enumerate(weights):
        terms = design if design.ndim == 2 else design[fit]
        for rows in row_chunks(n_rows, min(n_terms, 100)):
            part, root = terms[:, rows], np.sqrt(weight[rows])
            if n_terms > 100 and not root.all():  # dropping rows costs less than multiplying them
                part, root = part.compress(root > 0, axis=1), root[root > 0]
            scaled = part * root
            products[fit] += scaled @ scaled.T
    return products


def _cross_products_by_pairs(design: Floats, weights: Floats) -> Floats:
    """Multiply each pair of terms once, for all the fits: quicker where terms are few."""
    n_terms, n_rows = design.shape
    products = np.zeros((len(weights), n_terms, n_terms))
    for rows in row_chunks(n_rows, n_terms + len(weights) // 2):
        terms, part = design[:, rows], weights[:, rows]
        for j in range(n_terms):
            products[:, j, j:] += part @ (terms[j:] * terms[j]).T
    return np.where(np.tri(n_terms, dtype=bool), products.transpose(0, 2, 1), products)
