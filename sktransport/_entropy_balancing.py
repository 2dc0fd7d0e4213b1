"""Entropy balancing: the weights nearest to uniform that give features a chosen mean."""

import numpy as np
from scipy.sparse import csr_array

from sktransport._typing import Floats, Ints

_MAX_STEPS = 200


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
    strata: Ints | None = None,
    shares: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Find the slopes for which ``weights * exp(features @ slopes)`` averages features to zero.

    The ridge ``penalty`` keeps the slopes finite where no weights can do so; each mean then
    misses zero by the penalty times its slope. With ``strata``, each one's weights are scaled to
    add up to its share. Returns the slopes and the weights, summing to 1.
    """
    present, stratum = np.unique(
        np.zeros(len(weights), np.intp) if strata is None else strata, return_inverse=True
    )
    masses = np.ones(1) if shares is None else shares[present] / shares[present].sum()
    members = csr_array((np.ones(len(weights)), (stratum, np.arange(len(weights)))))
    offset, ridge = np.log(weights), penalty * np.eye(features.shape[1])

    def evaluate(slopes: Floats) -> tuple[float, Floats]:
        logs, largest = offset + features @ slopes, np.full(len(masses), -np.inf)
        np.maximum.at(largest, stratum, logs)
        tilted = np.exp(logs - largest[stratum])
        totals = members @ tilted
        objective = masses @ (largest + np.log(totals)) + slopes @ ridge @ slopes / 2
        return float(objective), tilted * (masses / totals)[stratum]

    slopes = np.zeros(features.shape[1])
    for _ in range(_MAX_STEPS):
        current, tilted = evaluate(slopes)
        sums = members @ (features * tilted[:, None])
        gradient = sums.sum(axis=0) + ridge @ slopes
        centred = features - (sums / masses[:, None])[stratum]
        step = np.linalg.solve(centred.T @ (centred * tilted[:, None]) + ridge, gradient)
        decrease = gradient @ step
        if decrease < 1e-13:
            slopes = slopes - step
            break
        size = 1.0
        while evaluate(slopes - size * step)[0] > current - size * decrease / 4 and size > 1e-15:
            size /= 2
        slopes = slopes - size * step
    return slopes, evaluate(slopes)[1]
