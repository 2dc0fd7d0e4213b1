"""The penalised solver behind every linear-in-basis learner.

Each fit takes its own steps and stops by its own rule, so it does not depend on the fits that
it is solved with.
"""

import numpy as np
from scipy.linalg.lapack import dgetrf, dgetrs

from sktransport._typing import Floats, Ints
from sktransport.learners.models._numerics.levels import Levels
from sktransport.learners.models._numerics.likelihood import Likelihood, Normal, Quadratic
from sktransport.learners.models._numerics.linalg import (
    apply,
    diagonal,
    diagonal_matrices,
    inner,
)
from sktransport.learners.models._numerics.shrinkage import ridge_solver

EXACT = 1e-18
"""A tolerance, on twice the log likelihood still to gain, that leaves only rounding."""
STALLED = 1e-15
"""Below this, a gain that has stopped falling is rounding too, as happens under separation."""
CLOSE = 1e-2
"""A tolerance far inside the sampling error."""
EXCLUDED = 1e30
"""The penalty that holds a coefficient at zero."""
SEPARATION_PENALTY = 1e-10
"""On each row's squared log odds. Separated rows stop near 20, as in R; no other fit feels it."""
MAX_STEPS, MAX_REML_STEPS, MAX_REML_ROUNDS, MAX_SHORTENINGS = 300, 40, 6, 30  # against cycling
SLOW = 0.03  # a step that leaves this share of the last gain calls for fresh information
STEEP, LONGER = 0.25, 1.5  # a step that keeps this share of its first slope grows by this factor
LEAST_STEP = 1e-8  # a shorter step changes a standardised coefficient only by rounding
RISE_SHARE, RISE = 1e-10, 1e-11  # a loss that rises by no more than these has only been rounded
PENALTY_RANGE, FIRST_PENALTY = (1e-6, 1e5), 0.02  # over a term's information: from free to gone
LEAST_LOGISTIC_PENALTY = 1e-3  # keeps log odds finite under separation
FREE = 1e-10  # the intercept's penalty
SETTLED, SETTLED_SHARE = 0.03, 0.005  # changes in degrees of freedom too small to affect a fit
MAX_STRIDE, MAX_LOG_MOVE = 8, 4  # limits on a penalty's step, against overshooting
MOVED = 0.2  # a mean square change in the log odds that outdates the working model


def maximise(
    likelihood: Likelihood,
    penalty: Floats,
    start: Floats,
    information: Floats | None = None,
    tolerance: float = EXACT,
) -> Floats:
    """Maximise each log likelihood less half the quadratic form `penalty` (fits, terms, terms).

    The information costs far more than the gradient, so it is computed only when progress
    slows. `information` is a first guess at it.
    """
    if isinstance(likelihood, Normal):
        problem = likelihood.quadratic(start)
        solution = np.linalg.solve(problem.gram + penalty, problem.moment[:, :, None])
        return likelihood.restore(np.asarray(solution)[:, :, 0])

    coef, result, live = start, np.empty_like(start), np.arange(len(start))
    if information is None:
        information = likelihood.information(coef)
    factors = [dgetrf(matrix.T)[:2] for matrix in information + penalty]
    loss, gradient = _penalised(likelihood, penalty, coef)
    gain = np.full(len(coef), np.inf)
    for _ in range(MAX_STEPS):
        step = np.array(
            [dgetrs(*factors[fit], g)[0] for fit, g in zip(live, gradient, strict=True)]
        )
        if len(slow := np.flatnonzero(inner(step, gradient) > np.maximum(SLOW * gain, tolerance))):
            fresh = likelihood.take(slow).information(coef[slow]) + penalty[slow]
            for k, matrix in zip(slow, fresh, strict=True):
                factors[live[k]] = dgetrf(matrix.T)[:2]
                step[k] = dgetrs(*factors[live[k]], gradient[k])[0]
        last_gain, gain = gain, inner(step, gradient)
        result[live] = coef + step
        going = (gain > tolerance) & (inner(step, step) > LEAST_STEP**2)
        going &= (gain > STALLED) | (gain < last_gain)
        if not going.any():
            return result
        if not going.all():
            likelihood, live, penalty = likelihood.take(going), live[going], penalty[going]
            coef, step, gain, loss = (a[going] for a in (coef, step, gain, loss))
        step, loss, gradient = _descend(likelihood, penalty, coef, step, loss, gain)
        coef = coef + step
    result[live] = coef
    return result


def _penalised(likelihood: Likelihood, penalty: Floats, coef: Floats) -> tuple[Floats, Floats]:
    loss, gradient = likelihood.objective(coef)
    pull = apply(penalty, coef)
    return loss + inner(pull, coef) / 2, gradient - pull


def _descend(
    likelihood: Likelihood, penalty: Floats, coef: Floats, step: Floats, loss: Floats, gain: Floats
) -> tuple[Floats, Floats, Floats]:
    """Shorten a step that raises the loss, and lengthen one that ends still going steeply down.

    Under separation a whole Newton step adds only one to the log odds, which are bound for 20.
    """
    ceiling = loss * (1 + RISE_SHARE) + RISE
    loss, gradient = _penalised(likelihood, penalty, coef + step)
    for _ in range(MAX_SHORTENINGS):
        if not (worse := loss > ceiling).any():
            break
        step[worse] /= 3
        loss[worse], gradient[worse] = _penalised(
            likelihood.take(worse), penalty[worse], (coef + step)[worse]
        )
    fits = np.flatnonzero(inner(gradient, step) > STEEP * gain)
    while len(fits):
        longer = LONGER * step[fits]
        lower, slope = _penalised(likelihood.take(fits), penalty[fits], coef[fits] + longer)
        better = lower < loss[fits]
        fits = fits[better]
        step[fits], loss[fits], gradient[fits] = longer[better], lower[better], slope[better]
    return step, loss, gradient


def choose_penalties(
    problem: Quadratic, groups: Ints, start: Floats | None = None, levels: Levels | None = None
) -> tuple[Floats, Floats]:
    """Choose one ridge penalty for each group of terms by restricted maximum likelihood.

    `groups` labels the terms, for all fits or for each. Label 0 is the intercept's, which is
    left free. This is the Fellner-Schall iteration, with longer steps while a penalty keeps
    moving one way. Returns each term's penalty and the coefficients under them.
    """
    n_fits, n_terms = problem.moment.shape
    n_groups = int(groups.max()) + 1
    groups = np.broadcast_to(groups, (n_fits, n_terms))
    slots = groups + n_groups * np.arange(n_fits)[:, None]
    scale = np.full(n_fits * n_groups, 1e-6)
    np.maximum.at(scale, slots.ravel(), diagonal(problem.gram).ravel())
    lowest = np.maximum(
        PENALTY_RANGE[0] * scale, LEAST_LOGISTIC_PENALTY if problem.total is None else 0
    )
    highest = np.maximum(PENALTY_RANGE[1] * scale, lowest)
    level = FIRST_PENALTY * scale
    if start is not None:
        level[slots] = start
    level = np.clip(level, lowest, highest)
    highest[::n_groups] = lowest[::n_groups] = level[::n_groups] = FREE

    penalties, coef, used = np.zeros((3, n_fits, n_terms))
    last_freedom, last_move = np.full(len(level), np.inf), np.zeros(len(level))
    stride, live = np.ones(len(level)), np.arange(n_fits)
    solve = ridge_solver(problem, groups, levels)
    for _ in range(MAX_REML_STEPS):
        penalties[live] = current = level[slots[live]]
        coef[live], variances = solve(live, current)
        used[live] = 1 - current * variances
        freedom = np.bincount(slots.ravel(), used.ravel(), len(level))
        moving = np.abs(freedom - last_freedom) > SETTLED + SETTLED_SHARE * freedom
        live = np.flatnonzero(moving.reshape(n_fits, -1).any(axis=1))
        if not len(live):
            break
        squares = coef**2 / problem.variance(coef, 1)[:, None]
        spread = np.bincount(slots.ravel(), squares.ravel(), len(level))
        move = np.log(np.maximum(freedom, 1e-12) / np.maximum(spread * level, 1e-30))
        stride = np.where(
            move * last_move > 0.5 * last_move**2, np.minimum(2 * stride, MAX_STRIDE), 1
        )
        level = np.clip(
            level * np.exp(np.clip(stride * move, -MAX_LOG_MOVE, MAX_LOG_MOVE)), lowest, highest
        )
        last_freedom, last_move = freedom, move
    return penalties, coef


def fit_by_reml(likelihood: Likelihood, groups: Ints, start: Floats) -> Floats:
    """Fit with the penalties that REML chooses for `groups`.

    A logistic model alternates between choosing penalties for its working model and fitting
    under them, until the working model is one that the fit has hardly moved from.
    """
    if isinstance(likelihood, Normal):
        problem = likelihood.quadratic(start)
        return likelihood.restore(choose_penalties(problem, groups, None, likelihood.levels)[1])
    coef, live, penalties = start.copy(), np.arange(len(start)), None
    groups = np.broadcast_to(groups, coef.shape)
    for _ in range(MAX_REML_ROUNDS):
        before = coef[live]
        problem = likelihood.quadratic(before, rough=True)
        penalties, _ = choose_penalties(problem, groups[live], penalties, likelihood.levels)
        coef[live] = maximise(likelihood, diagonal_matrices(penalties), before, problem.gram, CLOSE)
        change = coef[live] - before
        moved = inner(change, apply(problem.gram, change)) > MOVED * problem.gram[:, 0, 0]
        if not moved.any():
            break
        likelihood, live, penalties = likelihood.take(moved), live[moved], penalties[moved]
    return coef
