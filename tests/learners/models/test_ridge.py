import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from sktransport.learners.models.ridge import ShrunkenGLMRegressor


@pytest.mark.parametrize(("n", "p"), [(60, 5), (200, 50), (100, 150)])
def test_the_penalty_maximises_the_restricted_likelihood(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    y = X @ rng.normal(0, 0.7 / np.sqrt(p), p) + rng.normal(size=n)
    y -= y.mean()

    def deviance(log_penalty):
        covariance = np.eye(n) + X @ X.T / np.exp(log_penalty)
        quadratic = y @ np.linalg.solve(covariance, y)
        return (n - 1) * np.log(quadratic) + np.linalg.slogdet(covariance)[1]

    penalty = np.exp(minimize_scalar(deviance, bounds=(-3, 12)).x)
    expected = np.linalg.solve(X.T @ X + penalty * np.eye(p), X.T @ y)
    slopes = ShrunkenGLMRegressor().fit(X, y).coef_
    assert_allclose(slopes, expected, atol=0.02 * np.abs(expected).max())
