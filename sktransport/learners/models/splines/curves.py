"""A basis of smooth curves in one covariate, on which the roughness penalty is a ridge."""

from dataclasses import dataclass
from statistics import median

import numpy as np
from scipy.special import ndtri

from sktransport._typing import Floats
from sktransport.learners.models._numerics.linalg import TIE
from sktransport.learners.models._numerics.scaling import weighted_quantiles

EDGE_RANGE = (1.5, 3.0)  # knots span the normal scores that the rows reach, within these limits
KNOT_SPACING = 0.85  # tanh(0.85 z) is close to the normal distribution function, rescaled
SPARE_KNOTS = 6  # more knots than curves, so that the smoothest curves hardly depend on them
ROTATION_ROWS = 20_000  # the rotation need not be exact, so longer data are thinned for it
LEAST_CROWDING = 0.03  # keeps the roughness definite where knots all but coincide


@dataclass(frozen=True)
class Curves:
    """Cubic splines that are linear beyond the outer knots."""

    knots: Floats
    pieces: Floats
    """Coefficients (4, curves, intervals) of the powers of the distance from an interval's start.

    The first interval lies below the knots and is measured from the lowest one.
    """

    def __call__(self, values: Floats) -> Floats:
        """Evaluate the curves (curves, rows), 1.9 times as fast as SciPy's PPoly."""
        interval = (values >= self.knots[:, None]).sum(axis=0, dtype=np.uint8).astype(np.intp)
        distance = values - np.concatenate([self.knots[:1], self.knots]).take(interval)
        result: Floats = self.pieces[3].take(interval, axis=1)
        for power in (2, 1, 0):
            result *= distance
            result += self.pieces[power].take(interval, axis=1)
        return result

    def combine(self, coef: Floats) -> "Curves":
        """Make new curves, each a row of `coef` times the old ones."""
        return Curves(self.knots, coef @ self.pieces)


def learn_curves(values: Floats, weight: Floats, n_curves: int) -> Curves | None:
    """Build up to `n_curves` curves in a standardised column; None if it has just two values.

    They are uncorrelated with the column and with each other, the smoothest comes first and has
    unit variance, and all are equally rough.
    """
    edge = float(np.clip(ndtri(1 - 0.5 / max(weight.sum(), 2)), *EDGE_RANGE))
    scores = np.linspace(-edge, edge, n_curves + SPARE_KNOTS)
    levels = 0.5 + 0.5 * np.tanh(KNOT_SPACING * scores) / np.tanh(KNOT_SPACING * edge)
    distinct, positions = weighted_quantiles(values, weight, levels)
    if len(distinct) <= len(levels):
        positions = np.arange(len(distinct))
    elif len(np.unique(positions)) < len(levels) // 2:  # one value, often zero, fills most rows
        positions = np.append(positions, (levels * (len(distinct) - 1)).astype(np.intp))
    knots = distinct[np.unique(positions)]
    knots = knots[np.append(True, np.diff(knots) > TIE)]
    if len(knots) < 3:
        return None

    curves = _natural_splines(knots)
    share = weight / weight.sum()
    stride = len(values) // ROTATION_ROWS + 1
    sample = np.concatenate([values[::stride], knots])
    share = np.concatenate([share[::stride], np.full(len(knots), TIE)])
    share /= share.sum()
    evaluated, centred = curves(sample), sample - sample @ share
    slopes = evaluated @ (centred * share) / (centred**2 @ share)
    levels = evaluated @ share
    evaluated -= levels[:, None] + slopes[:, None] * centred
    starts = np.concatenate([knots[:1], knots]) - sample @ share
    curves.pieces[0] -= levels[:, None] + slopes[:, None] * starts
    curves.pieces[1] -= slopes[:, None]
    variances, axes = np.linalg.eigh((evaluated * share) @ evaluated.T)
    return curves.combine(axes.T[::-1][:n_curves] / np.sqrt(variances[-1]))


def _natural_splines(knots: Floats) -> Curves:
    """Give natural splines, each of unit roughness and with no roughness in common.

    Roughness is the integral of the squared second derivative, weighted up where the knots are
    far apart and down where they crowd on one side: a skewed column then bends where its rows
    are, and not in its long tail.
    """
    widths, n_inner = np.diff(knots), len(knots) - 2
    typical = median(widths.tolist())
    stretched = np.maximum(widths / (2 * typical), 1)
    crowded = np.clip(
        2 * np.maximum(widths / typical, np.sqrt(widths / widths[::-1])), LEAST_CROWDING, 1
    )
    cost = widths / typical * (stretched * crowded) ** 3
    roughness = np.diag(cost[:-1] + cost[1:]) + np.diag(cost[1:-1], -1) / 2
    bends = np.zeros((n_inner, len(knots)))
    bends[:, 1:-1] = np.linalg.inv(np.linalg.cholesky(roughness))
    left, right = bends[:, :-1], bends[:, 1:]
    pieces = np.zeros((4, n_inner, len(knots) + 1))
    pieces[3, :, 1:-1] = (right - left) / (6 * widths)
    pieces[2, :, 1:-1] = left / 2
    pieces[1, :, 2:] = np.cumsum(widths * (left + right) / 2, axis=1)
    rises = widths * (pieces[1, :, 1:-1] + widths * (left / 3 + right / 6))
    pieces[0, :, 2:] = np.cumsum(rises, axis=1)
    return Curves(knots, pieces)
