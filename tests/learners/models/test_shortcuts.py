"""The routes that wide and long data take give what the plain computations give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import is_classifier

from sktransport.learners import InteractionGLMClassifier
from sktransport.learners.models._numerics import likelihood
from sktransport.learners.models._numerics.linalg import (
    cross_products,
    sampled_cross_products,
)
from sktransport.learners.models._numerics.shrinkage import ridge_solver
from sktransport.learners.models.splines.estimators import SplineClassifier
from sktransport.learners.super_learner.members import auto_members

MEMBERS = [member for classifier in (False, True) for _, member in auto_members(classifier)]


def draw(n_rows, n_columns, binary):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 3:8] = rng.integers(3, size=(n_rows, 5))
    signal = X[:, 0] + np.abs(X[:, 1]) + (X[:, 3] == 1) - 1
    return X, (rng.random(n_rows) < expit(signal)) if binary else signal + rng.normal(size=n_rows)


def test_diagonalising_a_shared_penalty_leaves_the_ridge_solution():
    rng = np.random.default_rng(0)
    terms, moment = rng.normal(size=(3, 60, 40)), rng.normal(size=(3, 60))
    groups = rng.choice(4, size=(3, 60), p=[0.05, 0.75, 0.1, 0.1])
    problem, fits = likelihood.Quadratic(terms @ terms.mT, moment), np.array([2, 0])
    penalties = np.array([0.1, 2.0, 30.0, 1e4])[groups]
    solved = ridge_solver(problem, groups)(fits, penalties[fits])
    for fit, coef, variances in zip(fits, *solved, strict=True):
        inverse = np.linalg.inv(problem.gram[fit] + np.diag(penalties[fit]))
        assert_allclose(coef, inverse @ moment[fit], atol=1e-10)
        assert_allclose(*(np.bincount(groups[fit], v) for v in (variances, np.diag(inverse))))


def test_sampled_cross_products_keep_a_term_that_rests_on_three_rows():
    design, weights = np.random.default_rng(0).normal(size=(70, 20_000)), np.ones((1, 20_000))
    design[0] = 0
    design[0, [5, 900, 12_345]] = np.sqrt(20_000 / 3)
    exact, sampled = cross_products(design, weights), sampled_cross_products(design, weights)
    assert sampled[0, 0, 0] == pytest.approx(20_000)
    # An entry's standard error is at most sqrt(2 / 4,000) of the diagonal.
    assert_allclose(sampled, exact, atol=20_000 * 4 * np.sqrt(2 / 4_000))


@pytest.mark.parametrize(
    ("learner", "shape"), [*((m, (240, 110)) for m in MEMBERS), (SplineClassifier(), (9_000, 9))]
)
def test_large_shared_fits_equal_single_fits_that_see_no_other_outcome(learner, shape):
    X, y = draw(*shape, is_classifier(learner))
    rows = np.arange(len(y))
    subsets = rows % 4 != np.arange(4)[:, None]
    shared = learner._fit_subsets(X, y, subsets)
    for i, subset in enumerate(subsets):
        alone = learner._fit_subsets(X[:, ::-1] * 7, np.where(subset, y, y[::-1]), subset[None])
        assert_allclose(shared.predict(i, rows), alone.predict(0, rows), atol=1e-7)


def test_a_model_with_more_terms_than_rows_separates_the_classes():
    X, y = draw(150, 20, binary=True)
    assert_allclose(InteractionGLMClassifier().fit(X, y).predict_proba(X)[:, 1], y, atol=1e-6)
