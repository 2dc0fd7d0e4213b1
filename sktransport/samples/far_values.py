"""Find values that cannot be measurements: codes for "missing", typing errors and totals.

A value is judged by the gap between it and the rest, and against the tail that the rest show. So
the rich in a column of wealth pass, and an age of 550 does not.
"""

import re
from dataclasses import dataclass

import numpy as np

from sktransport._typing import Floats

_ROWS_JUDGED = 20_000
# No gap counts that is narrower than the range between these quantiles of the other values.
_CENTRE = (0.1, 0.9)
# Gaps are ratios of distances from the median. This one suffices for a total, or a usual code.
_GAP_OF_A_CODE = 1.75
_CODE = re.compile(r"-?(9+[6-9]|7{2,}|8{2,}|9+\.9+)|-?[89]|-7")
# A count can well be 9, so a code of one digit needs this much: the gap to the power of its rows.
_EVIDENCE_OF_A_DIGIT = 8
# Any other value needs a gap of 3, or of the tail's length cubed over 25 if that is more. A normal
# sample's tail is about 4.4 quartile distances long, so there the limit is near 10 SDs.
_LEAST_GAP, _TAIL_POWER, _TAIL_DIVISOR = 3, 3, 25
# A tail is poorly known from few rows: the limit is multiplied by exp(this / their number). Rows
# count for less if as many share the last value, as they do in a covariate of clusters.
_CAUTION = 30
_FEWEST_VALUES = 8
# Several different far values are a second kind of patient, not errors, if the centre of the column
# spans this ratio, as costs do; so are more of them that span it twice over, as viral loads do.
_SEVERAL, _MORE, _WIDE_RATIO = 3, 5, 4
# A code needs no gap if this many rows have it, and this many times as many as lie within a tenth.
_ROWS_OF_A_SPIKE, _HEIGHT_OF_A_SPIKE = 5, 3
_SPIKES = np.array([-9999, -999, -99, -9, -1, 99, 999, 9999])


@dataclass(frozen=True)
class FarValues:
    """The values from ``nearest`` outwards lie far beyond ``edge``, where the others end."""

    nearest: float
    edge: float

    def among(self, values: Floats) -> Floats:
        """Pick them out."""
        above = self.nearest > self.edge
        return values[values >= self.nearest if above else values <= self.nearest]


def find_far_values(values: Floats, total: float | None = None) -> FarValues | None:
    """Look at both ends of a column, which may have gaps; ``total`` is the sum of one file's."""
    values = np.ascontiguousarray(values)
    total = float(np.add.reduce(values, where=values == values)) if total is None else total
    if len(values) > _ROWS_JUDGED:
        sample = values[:: len(values) // _ROWS_JUDGED + 1]
        within = (values >= np.fmin.reduce(sample)) & (values <= np.fmax.reduce(sample))
        values = np.concatenate([sample, values[~within]])
    values = np.sort(values[~np.isnan(values)])
    return _far_above(values, 1, total) or _far_above(-values[::-1], -1, total) or _spike(values)


def _spike(ordered: Floats) -> FarValues | None:
    """Find a code that a wide or skewed column hides: -9 below zero, or many 999s in its tail."""
    near = np.abs(_SPIKES) / 10
    starts = np.searchsorted(ordered, [_SPIKES - near, _SPIKES]).tolist()
    ends = np.searchsorted(ordered, [_SPIKES, _SPIKES + near], side="right").tolist()
    for code, low, first, last, high in zip(_SPIKES.tolist(), *starts, *ends, strict=True):
        rows = last - first
        if rows < _ROWS_OF_A_SPIKE or rows < _HEIGHT_OF_A_SPIKE * (high - low - rows):
            continue
        rest = ordered[last:] if code < 0 else ordered[:first]
        beside = code > 0 or (first == 0 and (rest >= (2 if code == -1 else 0)).all())
        if beside and len(rest) > len(ordered) / 2 and len(np.unique(rest)) > 2 * _FEWEST_VALUES:
            return FarValues(code, float(rest[0 if code < 0 else -1]))
    return None


def _far_above(ordered: Floats, sign: int, total: float) -> FarValues | None:
    half = int(np.searchsorted(ordered, ordered[(len(ordered) - 1) // 2]))
    # In a 0/1 column the median can be the last value, so distances start from the one before.
    origin, below, above = ordered[max(half - 1, 0)], ordered[half:-1], ordered[half + 1 :]
    wide = (above - origin >= _GAP_OF_A_CODE * (below - origin)) & (below > origin)
    for edge, nearest in zip(below[wide], above[wide], strict=True):
        rest, far = ordered[ordered <= edge], sign * ordered[ordered > edge]
        low, high = (rest[int(share * len(rest))] for share in _CENTRE)
        # Zero often means "none", wherever the others lie.
        if far[0] == 0 or nearest - edge < high - low:
            continue
        gap = (nearest - origin) / (edge - origin)
        alone = len(far) == 1 and np.count_nonzero(rest) >= _FEWEST_VALUES
        is_total = alone and np.isclose(2 * far[0], total, rtol=1e-3)
        if is_total or _are_codes(far, gap, sign * edge):
            return FarValues(float(far[0]), float(sign * edge))
        second_mode = sign > 0 and _are_a_second_mode(far, low, high)
        if not second_mode and _is_past_the_tail(rest[rest > origin] - origin, gap):
            return FarValues(float(far[0]), float(sign * edge))
    return None


def _are_codes(far: Floats, gap: float, edge: float) -> bool:
    if (far == -1).all():
        return edge > 1
    if not all(_CODE.fullmatch(f"{value:g}") for value in np.unique(far)[:3]):
        return False
    return bool(far[0] < 0 or far[0] > 9 or len(far) * np.log(gap) >= np.log(_EVIDENCE_OF_A_DIGIT))


def _are_a_second_mode(far: Floats, low: float, high: float) -> bool:
    count = len(np.unique(far))
    if low < 0 or count < _SEVERAL or _CODE.fullmatch(f"{far[-1]:g}"):
        return False
    return bool(
        high >= _WIDE_RATIO * low or (count >= _MORE and far[-1] >= _WIDE_RATIO**2 * far[0])
    )


def _is_past_the_tail(distances: Floats, gap: float) -> bool:
    tail = distances[-1] / distances[len(distances) // 2]
    caution = _CAUTION * np.mean(distances == distances[-1])
    limit = np.log(max(_LEAST_GAP, tail**_TAIL_POWER / _TAIL_DIVISOR)) + caution
    return len(np.unique(distances)) >= _FEWEST_VALUES and bool(np.log(gap) > limit)
