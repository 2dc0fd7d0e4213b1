import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from sktransport.learners.models.glm.estimators import (
    BayesianGLMClassifier,
    BayesianGLMRegressor,
    GLMClassifier,
    GLMRegressor,
    InteractionGLMClassifier,
    InteractionGLMRegressor,
)

COVARIATES = ["mage", "medu", "prenatal", "mmarried"]


def coefficients(model):
    return np.append(model.intercept_, model.coef_)


def test_least_squares_matches_rs_lm(read_data):
    births = read_data("cattaneo2")
    model = GLMRegressor().fit(births[COVARIATES], births["bweight"])
    in_r = [3002.4453334110, 1.7867540631, 11.4911694736, 21.1673430590, 200.9714649448]
    assert_allclose(coefficients(model), in_r, rtol=1e-9)


def test_logistic_regression_matches_rs_glm(read_data):
    births = read_data("cattaneo2")
    model = GLMClassifier().fit(births[COVARIATES], births["mbsmoke"])
    in_r = [0.342734865071, 0.012956536654, -0.137292065551, 0.131566288500, -1.010372511149]
    assert_allclose(coefficients(model), in_r, rtol=1e-8)


def test_logistic_interactions_match_rs_glm(read_data):
    births = read_data("cattaneo2")
    model = InteractionGLMClassifier().fit(births[COVARIATES], births["mbsmoke"])
    in_r = [0.11439103295, 0.32488881690, 0.24374395222, 0.14717225340]
    assert_allclose(model.predict_proba(births[COVARIATES][:4])[:, 1], in_r, rtol=1e-8)


@pytest.mark.parametrize(("key", "n_rows"), [("all_rows", None), ("first_60_rows", 60)])
def test_bayesian_logistic_regression_matches_arm(read_data, r_figures, key, n_rows):
    births = read_data("cattaneo2")[:n_rows]
    model = BayesianGLMClassifier().fit(births[COVARIATES], births["mbsmoke"])
    assert_allclose(coefficients(model), list(r_figures["bayes_glm"][key].values()), rtol=1e-5)


def test_bayesian_least_squares_is_close_to_arm(read_data):
    births = read_data("cattaneo2")
    model = BayesianGLMRegressor().fit(births[COVARIATES], births["bweight"] / 1000)
    in_r = [3.0024378613, 0.0017873481, 0.0114917997, 0.0211634757, 0.2009501724]
    assert_allclose(coefficients(model), in_r, rtol=1e-3)


def test_three_classes_give_the_multinomial_fit():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = (X + rng.gumbel(size=X.shape)).argmax(axis=1)
    peer = LogisticRegression(C=np.inf, tol=1e-12, max_iter=1000).fit(X, y)
    assert_allclose(coefficients(GLMClassifier().fit(X, y)), coefficients(peer), atol=1e-6)


def test_interactions_equal_weighted_least_squares_on_the_products():
    rng = np.random.default_rng(0)
    X, y = rng.normal(3, 1, size=(300, 9)), rng.normal(size=300)
    products = PolynomialFeatures(interaction_only=True).fit_transform(X)
    folds = np.arange(300) % 5 != np.arange(5)[:, None]
    root = rng.uniform(0.5, 2, 300)
    fits = InteractionGLMRegressor()._fit_subsets(X, y, folds, root**2)
    for i, rows in enumerate(folds):
        expected = products @ np.linalg.lstsq((products * root[:, None])[rows], (y * root)[rows])[0]
        assert_allclose(fits.predict(i, np.arange(300)), expected, atol=1e-9)


@pytest.mark.parametrize("learner", [GLMRegressor, GLMClassifier])
@pytest.mark.parametrize(("degree", "tolerance"), [(2, 1e-8), (3, 1e-5)])
def test_powers_of_a_calendar_year_lose_no_accuracy(learner, degree, tolerance):
    rng = np.random.default_rng(0)
    year = rng.integers(2000, 2021, size=(1000, 1)).astype(float)
    y = rng.random(1000) < expit(((year[:, 0] - 2008) / 6) ** 2 - 1)
    powers, folds = np.arange(1, degree + 1), np.arange(1000) % 5 != np.arange(5)[:, None]
    raw, centred = (
        learner()._fit_subsets(base**powers, y, folds).predict(0, np.arange(1000))
        for base in (year, year - 2010)
    )
    assert_allclose(raw, centred, atol=tolerance)


@pytest.mark.parametrize("learner", [GLMRegressor, GLMClassifier])
def test_an_indicator_that_is_zero_throughout_a_subset_has_no_effect(learner):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(200, 2)), np.arange(200) < 5])
    y, subset = rng.random(200) < expit(X[:, 0]), np.arange(200) >= 20
    shared = learner()._fit_subsets(X, y, subset[None]).model(0)
    without = learner().fit(X[subset, :2], y[subset])
    assert_allclose(coefficients(shared), [*coefficients(without), 0], atol=1e-8)


def test_a_category_with_no_events_leaves_the_other_rows_fit_alone():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=300), np.arange(300) < 10])
    y = (rng.random(300) < expit(X[:, 0])) & (X[:, 1] == 0)
    fitted = GLMClassifier().fit(X, y).predict_proba(X)[:, 1]
    others = GLMClassifier().fit(X[10:, :1], y[10:]).predict_proba(X[10:, :1])[:, 1]
    assert_allclose(fitted, np.append(np.zeros(10), others), atol=1e-7)


def test_a_long_fit_started_from_a_sample_solves_the_score_equations():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(100_000, 2)), np.arange(100_000) % 2000 == 1])
    y = rng.random(len(X)) < expit(X @ [1, -1, 2] - 2)
    residuals = y - GLMClassifier().fit(X, y).predict_proba(X)[:, 1]
    assert_allclose(residuals @ X, 0, atol=1e-4)


def test_too_many_interactions_are_refused():
    with pytest.raises(ValueError, match="expands to 20,101 terms"):
        InteractionGLMRegressor().fit(np.zeros((50, 200)), np.zeros(50))
