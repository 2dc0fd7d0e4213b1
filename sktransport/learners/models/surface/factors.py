"""Simple shapes in one covariate (lines, squares, steps, hinges) whose products make a surface."""

from dataclasses import dataclass

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.linalg import TINY
from sktransport.learners.models._numerics.scaling import many_valued, weighted_quantiles

Term = tuple[int, ...]
"""A product of factors, given by their sorted positions. The empty product is the intercept."""

LINE, SQUARE, STEP, HINGE, SQUARED_HINGE, RAMP = range(6)
_LEVELS = np.array([0.05, 0.12, 0.22, 0.35, 0.5, 0.65, 0.78, 0.88, 0.95])
"""The quantiles at which hinges bend: symmetric about the median, and denser in the tails."""
_BLOCK_ENTRIES = 60_000  # two blocks of this size stay in the processor's cache
_LEAST_STEP = 1e-10  # values that are closer differ only by rounding


@dataclass(frozen=True)
class Factors:
    """Functions of one standardised column each. Factor j is column j itself.

    All are ``(clip(z, low, high) - knot) * (a + b z) - c``, so beyond the data none grows faster
    than a line.
    """

    column: Ints
    kind: Ints
    shape: Floats
    """low, high, knot, a, b and c (6, factors)."""

    def __call__(self, columns: Floats) -> Floats:
        """Evaluate the factors (factors, rows)."""
        low, high, knot, a, b, c = self.shape[:, :, None]
        z = columns.take(self.column, axis=0)
        values: Floats = np.maximum(z, low)
        np.minimum(values, high, out=values)
        values -= knot
        z *= b
        z += a
        values *= z
        values -= c
        return values

    def take(self, positions: Ints | slice) -> "Factors":
        """Keep these factors."""
        return Factors(self.column[positions], self.kind[positions], self.shape[:, positions])

    def used_by(self, terms: list[Term]) -> tuple["Factors", list[Term]]:
        """Keep the factors of these terms, and renumber the terms to match."""
        used = sorted(set().union(*terms))
        place = {factor: position for position, factor in enumerate(used)}
        renumbered = [tuple([place[factor] for factor in term]) for term in terms]
        return self.take(np.array(used, dtype=np.intp)), renumbered


def multiply(values: Floats | dict[int, Floats], term: Term) -> Floats:
    """Evaluate a term, other than the intercept, from its factors' values."""
    product: Floats = values[term[0]]
    for factor in term[1:]:
        product = product * values[factor]
    return product


def learn_factors(columns: Floats, weight: Floats, n_steps: int) -> tuple[Factors, Floats]:
    """Lay out standardised factors; also give their values, less their own column's line."""
    specs = [(j, LINE, -np.inf, np.inf, 0.0) for j in range(len(columns))]
    for j in many_valued(columns).tolist():
        specs += [(j, *spec) for spec in _bends(columns[j], weight, n_steps)]
    column, kind, low, high, knot = np.array(specs).reshape(-1, 5).T
    squared = (kind == SQUARE) | (kind == SQUARED_HINGE)
    shape = np.array([low, high, knot, np.where(squared, -knot, 1), squared, np.zeros(len(kind))])
    factors = Factors(column.astype(np.intp), kind.astype(np.intp), shape)

    share, bends = weight / weight.sum(), np.empty((len(kind), len(weight)))
    bends[: len(columns)] = columns
    size = max(1, _BLOCK_ENTRIES // len(weight))
    for start in range(len(columns), len(kind), size):
        part = slice(start, start + size)
        values, line = factors.take(part)(columns), columns.take(factors.column[part], axis=0)
        mean = values @ share
        values -= mean[:, None]
        deviation = np.sqrt(values**2 @ share) + TINY
        shape[3:5, part] /= deviation
        shape[5, part] = mean / deviation
        line *= ((values * line) @ share)[:, None]
        values -= line
        np.divide(values, deviation[:, None], out=bends[part])
    return factors, bends


def _bends(values: Floats, weight: Floats, n_steps: int) -> list[tuple[int, float, float, float]]:
    """List the kind, low, high and knot of each factor of a column, other than its line."""
    levels = np.concatenate([_LEVELS, np.arange(1, n_steps + 1) / (n_steps + 1)])
    distinct, positions = weighted_quantiles(values, weight, levels)
    if len(distinct) < 3:
        return []
    cuts = np.unique(np.minimum(positions[len(_LEVELS) :], len(distinct) - 2))
    steps = zip(distinct[cuts].tolist(), distinct[cuts + 1].tolist(), strict=True)
    specs = [(STEP, low, high, low) for low, high in steps if high - low > _LEAST_STEP]
    if len(distinct) == 3:
        return specs
    first, last = distinct[[0, -1]].tolist()
    quantiles = distinct[positions[: len(_LEVELS)]].tolist()
    specs.append((SQUARE, first, last, 0.0))
    median, knots = quantiles[4], [k for k in sorted(set(quantiles)) if first < k < last]
    specs += [(HINGE, -np.inf, k, k) if k < median else (HINGE, k, np.inf, k) for k in knots]
    for k in sorted(set(quantiles[2:7:2]).intersection(knots)):
        specs += [(SQUARED_HINGE, first, k, k), (SQUARED_HINGE, k, last, k)]
    ramps = sorted({(quantiles[i], quantiles[-1 - i]) for i in (1, 2, 3)})
    return specs + [(RAMP, low, high, low) for low, high in ramps if first < low < high < last]
