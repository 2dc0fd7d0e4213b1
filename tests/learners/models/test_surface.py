import numpy as np
import pytest
from scipy.special import expit

from sktransport.learners.models.surface.estimators import SurfaceClassifier, SurfaceRegressor

TRUTHS = {
    "product": lambda X: X[:, 0] * X[:, 1],
    "threshold": lambda X: 2.0 * (X[:, 0] > 0.4),
    "effect above a threshold": lambda X: 2 * X[:, 1] * (X[:, 0] > 0),
    "three-way product": lambda X: X[:, 0] + X[:, 0] * X[:, 1] * (1 + X[:, 2]),
    "square": lambda X: X[:, 2] ** 2,
}


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize("n_columns", [4, 230])
def test_structure_is_found_and_holds_on_shifted_rows(name, n_columns):
    rng, truth = np.random.default_rng(0), TRUTHS[name]
    X, new = rng.normal(size=(2, 1000, n_columns))
    new += 0.5
    model = SurfaceRegressor().fit(X, truth(X) + rng.normal(size=1000))
    assert np.mean((model.predict(new) - truth(new)) ** 2) < 0.1 * truth(new).var()


def test_interacting_log_odds_are_recovered():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 10))
    truth = expit(X[:, 0] * X[:, 1] + (X[:, 2] > 0) - 1)
    fitted = SurfaceClassifier().fit(X, rng.random(4000) < truth).predict_proba(X)[:, 1]
    assert np.sqrt(np.mean((fitted - truth) ** 2)) < 0.04


def test_heavy_tailed_noise_is_not_taken_for_structure():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        X, new = rng.normal(size=(2, 500, 10))
        model = SurfaceRegressor().fit(X, X[:, 0] + rng.standard_t(2.5, 500))
        errors.append(np.mean((model.predict(new) - new[:, 0]) ** 2))
    least_squares_error = 5 * 11 / 500
    assert np.mean(errors) < least_squares_error


@pytest.mark.parametrize(
    "truth",
    [
        lambda X: (X[:, 0] > 0.5) * (4 * X[:, 1] + 0.4),
        lambda X: X[:, 0] * X[:, 1] * (3 * X[:, 2] + 0.15),
    ],
)
@pytest.mark.parametrize("n_seen", [0, 1])
def test_a_level_that_a_fit_hardly_saw_has_no_wild_effect(truth, n_seen):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.normal(size=(2000, 3)), np.eye(2000, 6)])
        X[20:26, 3:] = n_seen * np.eye(6)
        y = truth(X) + rng.normal(size=2000)
        model = SurfaceRegressor()._fit_subsets(X, y, np.arange(2000)[None] >= 6).model(0)
        at_new_levels = np.column_stack([X[6:12, :3], np.eye(6)])
        assert np.abs(model.predict(at_new_levels) - model.predict(X[6:12])).max() < np.ptp(y) / 2
