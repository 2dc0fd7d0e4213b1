import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from sktransport.learners.models.splines.estimators import SplineClassifier, SplineRegressor


def test_each_term_gets_its_own_smoothness():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(2000, 2))
    model = SplineRegressor().fit(X, np.sin(3 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.5, 2000))
    grid = np.linspace(-1.9, 1.9, 50)
    wavy, straight = (model.predict(np.outer(grid, axis)) for axis in np.eye(2))
    assert np.std(wavy - np.sin(3 * grid)) < 0.06
    assert np.std(straight - grid) < 0.03


def test_curves_continue_in_a_straight_line_beyond_the_data():
    x = np.linspace(-1, 1, 300)
    model = SplineRegressor().fit(x[:, None], x**2)
    slopes = np.diff(model.predict(np.arange(1.0, 9)[:, None]))
    assert_allclose(slopes, slopes[0])
    at_the_edge = np.diff(model.predict([[1 - 1e-4], [1]]))[0] / 1e-4
    assert slopes[0] == pytest.approx(at_the_edge, rel=1e-4)


def test_a_logarithm_of_a_skewed_column_is_recovered():
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.5, 2000)
    model = SplineRegressor().fit(np.exp(z)[:, None], z + rng.normal(size=2000))
    assert np.mean((model.predict(np.exp(z)[:, None]) - z) ** 2) < 0.02


def test_a_column_with_three_values_can_reach_each_values_mean():
    x = np.arange(300) % 3
    model = SplineRegressor().fit(x[:, None], 5.0 * (x == 1))
    assert_allclose(model.predict([[0], [1], [2]]), [0, 5, 0], atol=1e-4)


def test_the_one_curved_column_among_many_is_found():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 1000, 60))
    model = SplineRegressor().fit(X, np.abs(X[:, 41]) * 3 + rng.normal(size=1000))
    assert np.mean((model.predict(new) - np.abs(new[:, 41]) * 3) ** 2) < 0.15


def test_curved_log_odds_are_recovered():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 2))
    truth = expit(2 - 2 * X[:, 0] ** 2 + X[:, 1])
    fitted = SplineClassifier().fit(X, rng.random(4000) < truth).predict_proba(X)[:, 1]
    assert np.sqrt(np.mean((fitted - truth) ** 2)) < 0.03
