"""The losses of a super learner, and the weights that minimise them.

Predictions have one column a learner: means, or the probabilities of the second of two classes.
With more classes they have the shape (n_rows, n_learners, n_classes), and ``y`` has a column of
indicators for each class.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.optimize import nnls

from sktransport._typing import Floats

Combination: TypeAlias = str | Callable[[Floats, Floats, Floats], Floats]
"""``"convex"``, ``"discrete"``, or ``rule(predictions, y, sample_weight) -> weights``."""

_LEAST_PROBABILITY = np.finfo(float).eps
_MAX_NEWTON_STEPS, _RISK_TOLERANCE = 200, 1e-10  # the risk ends within this of the least
_LARGEST_FALL = 0.9  # in a row's likelihood: from near zero it would take many steps to recover


def check_combination(combination: Combination, loss: str) -> None:
    """Refuse an unknown rule or loss."""
    if not callable(combination) and combination not in ("convex", "discrete"):
        raise ValueError(
            f"combination={combination!r} is unknown. Use 'convex', 'discrete' or a function."
        )
    if loss not in ("log_loss", "squared_error"):
        raise ValueError(f"loss={loss!r} is unknown. Use 'log_loss' or 'squared_error'.")


def row_losses(predictions: Floats, y: Floats, loss: str) -> Floats:
    """Return each learner's loss on each row."""
    if loss == "log_loss":
        return -np.log(_likelihoods(predictions, y))
    with np.errstate(over="ignore"):
        squares: Floats = (predictions - y[:, None]) ** 2
    return squares if squares.ndim == 2 else squares.sum(axis=2)


def choose_weights(
    combination: Combination, predictions: Floats, y: Floats, shares: Floats, loss: str
) -> Floats:
    """Weigh the learners by their held-out predictions. The rows' ``shares`` sum to one."""
    n_learners = predictions.shape[1]
    if combination == "discrete":
        return _vertex(shares @ row_losses(predictions, y, loss))
    if combination == "convex" and loss == "log_loss":
        return _likeliest_mixture(_likelihoods(predictions, y), shares)
    if predictions.ndim == 3:
        shares = np.repeat(shares, y.shape[1])
        predictions, y = predictions.transpose(0, 2, 1).reshape(-1, n_learners), y.ravel()
    if isinstance(combination, str):
        return _shortest_mixture(predictions - y[:, None], shares)
    weights = np.asarray(combination(predictions, y, shares / shares.mean()), dtype=float)
    if weights.shape != (n_learners,) or not np.isfinite(weights).all() or not weights.any():
        raise ValueError(
            f"combination returned {weights}. It must return {n_learners} finite weights, "
            "one for each learner and not all zero."
        )
    return weights


def _likelihoods(predictions: Floats, y: Floats) -> Floats:
    """The probability that each learner gave to the class that occurred."""
    if predictions.ndim == 3:
        likelihoods = np.einsum("ikc,ic->ik", predictions, y)
    else:
        likelihoods = np.abs(predictions - (1 - y)[:, None])
    return np.asarray(np.maximum(likelihoods, _LEAST_PROBABILITY))


def _vertex(risks: Floats) -> Floats:
    return np.asarray(np.arange(len(risks)) == risks.argmin(), dtype=float)


def _shortest_mixture(residuals: Floats, shares: Floats) -> Floats:
    """Find the convex combination of the columns with the least mean square.

    This is Lawson and Hanson's least-distance problem: if x >= 0 minimises
    |Rx|^2 + (sum(x) - 1)^2, then x / sum(x) minimises |Ra|^2 on the simplex, exactly.
    """
    gram = (residuals.T * shares) @ residuals
    lengths = np.sqrt(gram.diagonal())
    if not lengths.all():
        return _vertex(lengths)
    # Unit columns make the answer free of y's units and keep one wild learner from swamping it.
    values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
    scale = lengths.min() / lengths
    system = np.vstack([np.sqrt(np.maximum(values, 0))[:, None] * vectors.T, scale])
    right = np.zeros(len(system))
    right[-1] = 1
    weights: Floats = nnls(system, right, maxiter=100 * len(system))[0] * scale
    return weights / float(weights.sum())


def _likeliest_mixture(likelihoods: Floats, shares: Floats) -> Floats:
    """Maximise the mean log likelihood over the simplex by Newton's method.

    With u the ratio of a row's new likelihood to its present one, -log(u) is (u - 2)^2 / 2 plus a
    constant to second order, so each step is a least-squares problem on the simplex.
    """
    weights = np.full(likelihoods.shape[1], 1 / likelihoods.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        ratios = likelihoods / (likelihoods @ weights)[:, None]
        if (shares @ ratios).max() - 1 < _RISK_TOLERANCE:
            break
        proposal = _shortest_mixture(ratios - 2, shares)
        change = ratios @ proposal - 1
        step = _LARGEST_FALL / max(-change.min(), _LARGEST_FALL)
        while shares @ np.log1p(step * change) < -1e-15:
            step /= 2
        weights = (1 - step) * weights + step * proposal
    return weights
