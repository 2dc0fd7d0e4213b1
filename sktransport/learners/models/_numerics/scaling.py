"""Put covariates on one scale, so that no fit depends on their units or their order."""

from dataclasses import dataclass

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.linalg import TIE, cross_products, row_chunks

CONSTANT = 1e-14  # a column that varies by this share of its size varies only by rounding
OFF_CENTRE = 0.7  # any point but zero, so that the distance from it tells skewed shapes apart
WELL_CONDITIONED = 1e-10  # above this ratio of variances, cross-products keep six digits


@dataclass(frozen=True)
class Scaling:
    """A choice of columns, with the centre and the multiplier that standardise each."""

    columns: Ints
    centre: Floats
    multiplier: Floats
    """One over the standard deviation; zero for a constant column."""

    def __call__(self, X: Floats) -> Floats:
        """Standardise the columns and lay them out as a design (columns, rows)."""
        design = X.T[self.columns]
        design -= self.centre[:, None]
        design *= self.multiplier[:, None]
        return design

    def take(self, positions: Ints) -> "Scaling":
        """Keep these of the chosen columns."""
        return Scaling(self.columns[positions], self.centre[positions], self.multiplier[positions])

    def in_original_units(self, coef: Floats, n_columns: int) -> tuple[Floats, Floats]:
        """Turn coefficients (..., 1 + columns) into intercepts and slopes on the raw columns."""
        slopes = np.zeros((*coef.shape[:-1], n_columns))
        slopes[..., self.columns] = scaled = coef[..., 1:] * self.multiplier
        return coef[..., 0] - scaled @ self.centre, slopes


def standardise(X: Floats, weight: Floats) -> tuple[Scaling, Floats]:
    """Learn a scaling; give it with the design of an intercept and the standardised columns."""
    n_rows, n_columns = X.shape
    share = weight / weight.sum()
    design = np.empty((1 + n_columns, n_rows))
    design[0] = 1
    # Measuring from one of the rows makes a constant column exactly zero.
    origin, terms, chunks = X[share.argmax()], design[1:], row_chunks(n_rows, n_columns)
    for rows in chunks:
        np.subtract(X[rows].T, origin[:, None], out=terms[:, rows])
    offset, variance = terms @ share, np.zeros(n_columns)
    for rows in chunks:
        terms[:, rows] -= offset[:, None]
        variance += terms[:, rows] ** 2 @ share[rows]
    deviation = np.sqrt(variance)
    multiplier = 1 / np.where(deviation > CONSTANT * np.abs(origin), deviation, np.inf)
    terms *= multiplier[:, None]
    return Scaling(np.arange(n_columns), origin + offset, multiplier), design


def standardise_in_order(X: Floats, weight: Floats) -> tuple[Scaling, Floats]:
    """Standardise, leave out constant columns and sort the rest by their shape.

    A greedy search gives ties to the first column, which must not depend on the user's order.
    """
    scaling, design = standardise(X, weight)
    shape = np.array([np.abs(column - OFF_CENTRE) @ weight for column in design[1:]])
    order = np.argsort(np.round(shape / weight.sum(), 9), kind="stable")
    order = order[scaling.multiplier[order] > 0]
    return scaling.take(order), design[np.concatenate([[0], 1 + order])]


def principal_axes(terms: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Give the directions (axes, terms) in which centred terms vary, and the deviation on each."""
    share = weight / weight.sum()
    if 0 < len(terms) < len(share):
        variances, axes = np.linalg.eigh(cross_products(terms, share[None])[0])
        if variances[0] > WELL_CONDITIONED * variances[-1]:  # 8 times as fast as an SVD
            return axes.T, np.sqrt(variances)
    # Cross-products square the condition number, so they cannot tell collinear from nearly so.
    root = np.empty((0, len(terms)))
    for rows in row_chunks(len(share), 4):
        stacked = np.vstack([root, (terms[:, rows] * np.sqrt(share[rows])).T])
        root = np.asarray(np.linalg.qr(stacked, mode="r"))
    _, deviations, axes = np.linalg.svd(root, full_matrices=False)
    varying = deviations > TIE * max(deviations.max(initial=0), 1)
    return axes[varying], deviations[varying]


def whiten(design: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """Overwrite an intercept and centred terms with uncorrelated terms of the same span.

    Returns the new design and the matrix that maps its coefficients to the old terms'.
    """
    axes, deviations = principal_axes(design[1:], weight)
    transform = np.zeros((1 + len(axes), len(design)))
    transform[0, 0], transform[1:, 1:] = 1, axes / deviations[:, None]
    for rows in row_chunks(design.shape[1], len(design)):
        design[: len(transform), rows] = transform @ design[:, rows]
    return design[: len(transform)], transform


def many_valued(columns: Floats) -> Ints:
    """Find the columns (columns, rows) with more than two values, which alone can bend."""
    low, high = columns.min(axis=1, keepdims=True), columns.max(axis=1, keepdims=True)
    return np.flatnonzero(((low < columns) & (columns < high)).any(axis=1))


def weighted_quantiles(values: Floats, weight: Floats, levels: Floats) -> tuple[Floats, Ints]:
    """Give the sorted distinct values, and the position among them of each quantile."""
    if weight.min() == weight.max():  # 3.8 times as fast as carrying the weights
        ordered, mass = np.sort(values), np.arange(1.0, len(values) + 1)
    else:
        order = np.flatnonzero(weight)
        order = order[np.argsort(values[order])]
        ordered, mass = values[order], np.cumsum(weight[order])
    last = np.append(ordered[1:] > ordered[:-1], True)
    return ordered[last], np.searchsorted(mass[last], levels * mass[-1] * (1 - 1e-12))
