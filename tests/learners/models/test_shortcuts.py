"""The routes that wide and long data take give what the plain computations give."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.base import is_classifier

from sktransport.learners import InteractionGLMClassifier
from sktransport.learners.models._numerics import levels, likelihood, linalg
from sktransport.learners.models._numerics.linalg import (
    cross_products,
    sampled_cross_products,
)
from sktransport.learners.models._numerics.scaling import many_valued
from sktransport.learners.models._numerics.selection import Selection
from sktransport.learners.models._numerics.shrinkage import ridge_solver
from sktransport.learners.models.ridge import RidgeTerms
from sktransport.learners.models.splines.estimators import SplineClassifier
from sktransport.learners.models.surface.estimators import _noise_ratios
from sktransport.learners.super_learner.catalogue import named_members

MEMBERS = [
    member for classifier in (False, True) for _, member in named_members(["auto"], classifier)
]


def draw(n_rows, n_columns, binary):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 3:8] = rng.integers(3, size=(n_rows, 5))
    signal = X[:, 0] + np.abs(X[:, 1]) + (X[:, 3] == 1) - 1
    return X, (rng.random(n_rows) < expit(signal)) if binary else signal + rng.normal(size=n_rows)


def test_rotating_the_terms_of_a_shared_penalty_leaves_the_ridge_solution():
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


def draw_with_levels(binary):
    """Put 120 levels, some rare and one absent, between other columns and a smaller category."""
    X, y = draw(600, 8, binary)
    rng = np.random.default_rng(1)
    codes = np.where(y > 0, rng.integers(60, size=600), rng.integers(40, 119, size=600))
    area, kind = np.eye(120)[codes, 1:] * rng.normal(size=119), np.eye(4)[np.arange(600) % 4, 1:]
    return np.hstack([X[:, :5], area, kind, X[:, 5:]]), y, rng.exponential(size=600)


def test_the_levels_of_a_large_category_are_found_and_multiplied_out():
    X, _, weight = draw_with_levels(binary=False)
    basis, weights = RidgeTerms.learn(X, weight), weight * (np.arange(600) % 3 != [[0], [1]])
    found = basis.scaling.columns[basis.levels.terms - 1]
    assert set(found) == set(5 + np.flatnonzero(X[:, 5:124].any(axis=0)))
    products = basis.levels.cross_products(basis.design, weights)
    assert_allclose(products, cross_products(basis.design, weights), atol=1e-9)


def test_sparse_columns_that_share_rows_are_not_levels():
    X = 1.0 * (np.random.default_rng(0).random((600, 120)) < 0.02)
    assert RidgeTerms.learn(X, np.ones(600)).levels is None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("learner", [m for m in MEMBERS if "Surface" not in type(m).__name__])
def test_eliminating_levels_leaves_the_fits(learner, weighted, monkeypatch):
    X, y, weight = draw_with_levels(is_classifier(learner))
    rows = np.arange(len(y))
    subsets, weight = rows % 5 != np.arange(5)[:, None], weight * (rows > 20) if weighted else None
    quick = learner._fit_subsets(X, y, subsets, weight)
    blind = learner._fit_subsets(X, np.where(subsets[0], y, y[::-1]), subsets, weight)
    assert_allclose(blind.predict(0, rows), quick.predict(0, rows), atol=1e-10)
    monkeypatch.setattr(levels, "FEWEST_LEVELS", 999)
    plain = learner._fit_subsets(X, y, subsets, weight)
    for i in range(5):
        assert_allclose(quick.predict(i, rows), plain.predict(i, rows), atol=1e-8)


def test_only_columns_with_three_values_or_more_can_bend():
    columns = np.array([[1.0, 1, 1, 1], [0, 2, 1, 0], [3, -1, 3, 3], [1, 2, 3, 4]])
    assert many_valued(columns).tolist() == [1, 3]


def test_noise_ratios_are_those_of_the_jackknife():
    rng, n = np.random.default_rng(0), 30_000
    design = np.vstack([np.ones(n), rng.normal(size=(3, n))])
    y = rng.normal(size=n) * design[1] * design[3]
    model = likelihood.Normal(np.stack([design, design]), y[None], np.ones((2, n)))
    start, new = np.zeros((2, 4)), np.array([[0, 0, 0, 1], [0, 0, 0, 0]], dtype=bool)
    selection = Selection(model.quadratic(start), np.tile([True, True, False, True], (2, 1)))
    used = design[[0, 1, 3]].T
    pulls = np.linalg.pinv(used)
    residuals = y - used @ (pulls @ y)
    changes = pulls[2] * residuals / (1 - (used * pulls.T).sum(axis=1))
    expected = changes @ changes / (residuals @ residuals / (n - 3) * (pulls[2] @ pulls[2]))
    assert_allclose(_noise_ratios(model, start, selection, new), np.where(new, expected, 1))


@pytest.mark.parametrize("learner", MEMBERS)
def test_a_fit_does_not_depend_on_how_its_rows_are_chunked(learner, monkeypatch):
    X, y = draw(1_500, 12, is_classifier(learner))
    predictions = []
    for entries in (1, 10**9):
        monkeypatch.setattr(linalg, "CACHE_ENTRIES", entries)
        fits = learner._fit_subsets(X, y, np.ones((1, len(y)), dtype=bool))
        predictions.append(fits.predict(0, np.arange(len(y))))
    assert_allclose(*predictions, atol=1e-8)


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
