"""Linear algebra on many fits at once.

A *design* holds one term a row and one observation a column. It is shared, of shape
(terms, rows), or each fit has its own, of shape (fits, terms, rows). *Weights* have shape
(fits, rows) and are zero outside a fit's training subset.
"""

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Floats, Ints

CACHE_ENTRIES = 130_000  # a megabyte of floats
MAX_TERMS = 4_000  # the cost of a solve grows as the cube
MAX_DESIGN_ENTRIES = 1_000_000_000  # 8 GB
ADVICE = "Leave out some covariates, merge categories or choose another learner."
TINY = 1e-300  # added to a divisor that can be zero
TIE = 1e-9  # values that differ by this share are equal but for rounding
CHUNK_ROWS = 256  # in shorter runs, Python's overhead outweighs the cache
PAIRED_TERMS = 64  # with more, multiplying by pairs loses to a matrix product
LARGE_TERMS = 100  # with more, multiplying costs more than moving rows about
CELL_TERMS, CELL_ROWS = 16, 25  # the fewest terms, and rows a cell, that repay sorting the rows
CELL_FITS = range(4, 64)  # enough to share cells, and few enough for the bits of one integer
SAMPLED_TERMS = 64  # with fewer, drawing the rows saves little
SAMPLED_ROWS, SAMPLED_ROWS_A_TERM = 4_000, 25  # each entry is then within about 2% of the diagonal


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


def row_chunks(n_rows: int, entries_per_row: int, least: int = CHUNK_ROWS) -> list[slice]:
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
    return np.asarray((values >= top - TIE * np.abs(top)).argmax(axis=-1))


def sampled_cross_products(design: Floats, weights: Floats) -> Floats:
    """Estimate `cross_products` from a sample of the rows, where the terms are many.

    Rows are drawn systematically, in proportion to what they add to the trace, so the few rows
    on which a rare term rests are kept. It is 3.3 times as fast on 50,000 rows of 80 terms.
    """
    n_terms, n_rows = design.shape[-2:]
    size = max(SAMPLED_ROWS, SAMPLED_ROWS_A_TERM * n_terms)
    if n_terms < SAMPLED_TERMS or n_rows < 2 * size:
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

    Rows that belong to the same fits form a cell, and each cell is multiplied out once, which
    is 6 times as fast on nested folds.
    """
    n_fits, n_rows = weights.shape
    if design.ndim == 3 or len(design) < CELL_TERMS or n_fits not in CELL_FITS:
        return cross_products(design, weights)
    if len(runs := row_chunks(n_rows, 4)) > 1:  # gathering a cell's rows is quick only in the cache
        parts = [subset_cross_products(design[:, r].copy(), weights[:, r].copy()) for r in runs]
        return np.asarray(np.sum(parts, axis=0))
    # The shortest integers sort fastest.
    bits = (1 << np.arange(n_fits)).astype(np.min_scalar_type(2**n_fits - 1))
    membership = np.einsum("f,fr->r", bits, weights > 0)
    order = np.argsort(membership, kind="stable")
    starts = np.flatnonzero(np.diff(membership[order])) + 1
    if len(starts) > n_rows / CELL_ROWS:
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
    if design.ndim == 2 and n_terms <= min(2 * n_fits, PAIRED_TERMS):
        return _cross_products_by_pairs(design, weights)
    products = np.zeros((n_fits, n_terms, n_terms))
    for fit, weight in enumerate(weights):
        terms = design if design.ndim == 2 else design[fit]
        for rows in row_chunks(n_rows, min(n_terms, LARGE_TERMS)):
            part, root = terms[:, rows], np.sqrt(weight[rows])
            if n_terms > LARGE_TERMS and not root.all():  # 1.2 times as fast as keeping them
                part, root = part.compress(root > 0, axis=1), root[root > 0]
            scaled = part * root
            products[fit] += scaled @ scaled.T
    return products


def _cross_products_by_pairs(design: Floats, weights: Floats) -> Floats:
    """Multiply each pair of terms once, for all the fits: 2.5 times as fast with six terms."""
    n_terms, n_rows = design.shape
    products = np.zeros((len(weights), n_terms, n_terms))
    for rows in row_chunks(n_rows, n_terms + len(weights) // 2):
        terms, part = design[:, rows], weights[:, rows]
        for j in range(n_terms):
            products[:, j, j:] += part @ (terms[j:] * terms[j]).T
    return np.where(np.tri(n_terms, dtype=bool), products.transpose(0, 2, 1), products)
