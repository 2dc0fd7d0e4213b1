"""Generalised linear models whose terms are chosen stepwise by AIC or BIC."""

from typing import Literal

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Bools, Floats
from sktransport.learners.models._base import BaseClassifier, BaseRegressor, Batch
from sktransport.learners.models._linear import LinearLearner, MainTerms
from sktransport.learners.models._numerics.likelihood import (
    Likelihood,
    Normal,
    Quadratic,
    likelihood_of,
)
from sktransport.learners.models._numerics.linalg import diagonal_matrices, first_largest
from sktransport.learners.models._numerics.selection import MOVES_A_TERM, Selection, intercept_only
from sktransport.learners.models._numerics.solver import (
    EXACT,
    EXCLUDED,
    SEPARATION_PENALTY,
    maximise,
)

MAX_COLUMNS = 500  # the cost of a search grows as the cube or faster
SLACK = 2.0
"""A move is refitted if an error of this factor in its Wald or score test could make it best."""
ROUGH, REFITTED, LEAST_GAIN = 1e-8, 1e-7, 1e-5  # fits are solved well inside the gain that counts
WILD = 3  # a larger jump in a standardised coefficient is a sign of separation


class _Stepwise(LinearLearner):
    def __init__(self, criterion: Literal["aic", "bic"] = "aic") -> None:
        self.criterion = criterion

    def _learn_basis(self, X: Floats, weight: Floats) -> MainTerms:
        if self.criterion not in ("aic", "bic"):
            raise InputError(f"criterion is {self.criterion!r}; give 'aic' or 'bic'.")
        if X.shape[1] > MAX_COLUMNS:
            raise InputError(
                f"X has {X.shape[1]:,} columns and the limit for stepwise selection is "
                f"{MAX_COLUMNS}. Leave out some covariates or choose another learner."
            )
        return MainTerms.learn(X, weight)

    def _fit_batch(self, basis: MainTerms, targets: Floats, weights: Floats) -> Batch:
        normal = Normal(basis.design, targets, weights)
        problem = normal.quadratic(normal.null())
        size = normal.size
        cost = np.log(size)[:, None] if self.criterion == "bic" else np.full((len(size), 1), 2.0)
        selection, most = _full_model(problem, size)
        if not self._binary:
            selection.search(cost, most)
            return basis.batch(normal.restore(Selection(problem, selection.active).coef))
        likelihood = likelihood_of(basis.design, targets, weights, binary=True)
        penalty = SEPARATION_PENALTY * problem.gram
        return basis.batch(_search_logistic(likelihood, penalty, selection.active, cost, most))


def _full_model(problem: Quadratic, size: Floats) -> tuple[Selection, Floats]:
    """Start from every term that is not aliased; also give the most terms that a fit may have.

    A full model that passes through every row has an infinite criterion. Such a fit starts from
    the intercept and may use half of its degrees of freedom.
    """
    n_fits, n_terms = problem.moment.shape
    empty = intercept_only(n_fits, n_terms)
    selection = Selection(problem, empty)
    for term in range(1, n_terms):
        fits = np.flatnonzero(selection.movable[:, term])
        selection.move(fits, np.full(len(fits), term))
    rank = selection.active.sum(axis=1)
    saturated = size <= n_terms
    if saturated.any():
        selection = Selection(problem, np.where(saturated[:, None], empty, selection.active))
    return selection, np.where(saturated, size / 2, rank)


def _search_logistic(
    likelihood: Likelihood, penalty: Floats, active: Bools, cost: Floats, most: Floats
) -> Floats:
    """Search on exact likelihoods, refitting only the moves that could be the best."""

    def holding(penalty: Floats, active: Bools) -> Floats:
        return penalty + diagonal_matrices(np.where(active, 0.0, EXCLUDED))

    coef = (
        maximise(likelihood, holding(penalty, active), likelihood.null(), tolerance=ROUGH) * active
    )
    active, live = active.copy(), np.arange(len(coef))
    for _ in range(MOVES_A_TERM * coef.shape[1]):
        current = likelihood.take(live)
        working, loss = current.quadratic(coef[live]), current.objective(coef[live])[0]
        selection = Selection(Quadratic(working.gram + penalty[live], working.moment), active[live])
        hopeful = selection.evidence() * np.where(selection.active, 1 / SLACK, SLACK)
        hoped = selection.gains(hopeful, cost[live], most[live])
        best_gain = np.full(len(live), LEAST_GAIN)
        best_coef, best_active = coef[live], active[live]
        while len(fits := np.flatnonzero(hoped.max(axis=1) > best_gain)):
            terms, tried = first_largest(hoped[fits]), current.take(fits)
            hoped[fits, terms] = -1
            moved = selection.active[fits]
            moved[np.arange(len(fits)), terms] ^= True
            held, start = holding(penalty[live[fits]], moved), selection.coef_after(fits, terms)
            # Near separation the working model points far off, and the intercept is a safer start.
            wild = np.abs(start - coef[live[fits]]).max(axis=1) > WILD
            start[wild] = tried.null()[wild]
            guess = None if wild.any() else working.gram[fits]
            refitted = maximise(tried, held, start, guess, tolerance=REFITTED) * moved
            saving = np.where(selection.active[fits, terms], 1, -1) * cost[live[fits], 0]
            gain = 2 * (loss[fits] - tried.objective(refitted)[0]) + saving
            better = gain > best_gain[fits] + LEAST_GAIN
            winners = fits[better]
            best_gain[winners] = gain[better]
            best_coef[winners], best_active[winners] = refitted[better], moved[better]
        coef[live], active[live] = best_coef, best_active
        if not len(live := live[best_gain > LEAST_GAIN]):
            break
    return maximise(likelihood, holding(penalty, active), coef, tolerance=EXACT) * active


class StepwiseRegressor(_Stepwise, BaseRegressor):
    """Least squares on the columns that stepwise selection keeps.

    Like R's ``step``, it starts from all the columns and drops or adds back one at a time while
    that lowers the criterion. Each indicator of a category moves on its own. With no more rows
    than columns it starts from none. The limit is 500 columns.

    Parameters
    ----------
    criterion : {"aic", "bic"}, default="aic"
        The information criterion.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Slopes, in the columns' own units; zero for the columns that were dropped.
    intercept_ : float
        The intercept.
    """


class StepwiseClassifier(_Stepwise, BaseClassifier):
    """Logistic regression on the columns that stepwise selection keeps.

    The search is that of `StepwiseRegressor`. With more than two classes, each is fitted against
    the rest.

    Parameters
    ----------
    criterion : {"aic", "bic"}, default="aic"
        The information criterion.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        Slopes, in the columns' own units; zero for the columns that were dropped.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    """
