"""Entropy balancing: the weights nearest to uniform that give features a chosen mean."""

import numpy as np

from sktransport._typing import Floats, Ints

_MAX_STEPS = 200
_STEP_SIZES = 0.5 ** np.arange(51)


def standardize(features: Floats, weights: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Centre features on their target means and scale them; return them with the scales."""
    centred = features - np.average(features, axis=0, weights=weights)
    scale = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    scale[np.ptp(features, axis=0) == 0] = np.inf
    return (features - target) / scale, scale


def tilt(
    features: Floats,
    weights: Floats,
    penalty: float,
    sizes: Ints | None = None,
    shares: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Find the slopes for which ``weights * exp(features @ slopes)`` averages features to zero.

    The ridge ``penalty`` keeps the slopes finite where no weights can do so; each mean then
    misses zero by the penalty times its slope. With ``sizes``, the rows are in strata of those
    lengths, and each one's weights are scaled to add up to its share. Returns the slopes and the
    weights, summing to 1.
    """
    lengths = np.array([len(weights)]) if sizes is None else sizes
    masses = np.ones(1) if shares is None else shares / shares.sum()
    starts, columns = np.cumsum(lengths) - lengths, np.ascontiguousarray(features.T)
    offset, ridge = np.log(weights), penalty * np.eye(len(columns))

    def evaluate(slopes: Floats) -> tuple[float, Floats]:
        logs = offset + np.dot(slopes, columns)
        largest = np.maximum.reduceat(logs, starts)
        tilted = np.exp(logs - largest.repeat(lengths))
        totals = np.add.reduceat(tilted, starts)
        objective = masses @ (largest + np.log(totals)) + slopes @ ridge @ slopes / 2
        return float(objective), tilted * (masses / totals).repeat(lengths)

    current, tilted = evaluate(slopes := np.zeros(len(columns)))
    for _ in range(_MAX_STEPS):
        sums = np.add.reduceat(columns * tilted, starts, axis=1)
        gradient = sums.sum(axis=1) + ridge @ slopes
        centred = columns - (sums / masses).repeat(lengths, axis=1)
        step = np.linalg.solve((centred * tilted) @ centred.T + ridge, gradient)
        if (decrease := gradient @ step) < 1e-13:
            return slopes - step, evaluate(slopes - step)[1]
        for size in _STEP_SIZES:
            reached, tilted = evaluate(slopes - size * step)
            if reached <= current - size * decrease / 4:
                break
        slopes, current = slopes - size * step, reached
    return slopes, tilted
