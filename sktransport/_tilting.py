"""Entropy balancing: the weights nearest to uniform that give features a chosen mean."""

import numpy as np
from scipy.special import logsumexp, softmax

from sktransport._typing import Floats

_MAX_STEPS = 200


def standardize(features: Floats, weights: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Centre features on their target means and scale them; return them with the scales."""
    centred = features - np.average(features, axis=0, weights=weights)
    scale = np.sqrt(np.average(centred**2, axis=0, weights=weights))
    scale[np.ptp(features, axis=0) == 0] = np.inf
    return (features - target) / scale, scale


def tilt(features: Floats, weights: Floats, penalty: float) -> tuple[Floats, Floats]:
    """Find the slopes for which ``weights * exp(features @ slopes)`` averages features to zero.

    The ridge ``penalty`` keeps the slopes finite where no weights can do so; each mean then
    misses zero by the penalty times its slope. Returns the slopes and the weights, summing to 1.
    """
    with np.errstate(divide="ignore"):
        offset = np.log(weights)
    ridge = penalty * np.eye(features.shape[1])

    def objective(slopes: Floats) -> float:
        return float(logsumexp(offset + features @ slopes) + slopes @ ridge @ slopes / 2)

    slopes = np.zeros(features.shape[1])
    for _ in range(_MAX_STEPS):
        shares = softmax(offset + features @ slopes)
        mean = shares @ features
        gradient, centred = mean + ridge @ slopes, features - mean
        step = np.linalg.solve(centred.T @ (centred * shares[:, None]) + ridge, gradient)
        decrease = gradient @ step
        if decrease < 1e-13:
            slopes = slopes - step
            break
        size, current = 1.0, objective(slopes)
        while objective(slopes - size * step) > current - size * decrease / 4 and size > 1e-15:
            size /= 2
        slopes = slopes - size * step
    return slopes, softmax(offset + features @ slopes)
