import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from sktransport.learners import LassoClassifier, LassoRegressor

rng = np.random.default_rng(0)
X = scale(rng.normal(size=(200, 12)))
Y = X[:, 0] - X[:, 1] + rng.normal(size=200)


@pytest.mark.parametrize("estimator", [LassoRegressor(), LassoClassifier()])
def test_scikit_learn_accepts_the_defaults(estimator):
    check_estimator(estimator, on_skip=None)


def test_the_regressor_is_lasso_cv_in_any_units():
    expected = LassoCV(alphas=20, cv=KFold(5)).fit(X, Y)
    shifted = np.column_stack([X * np.geomspace(1e-3, 1e3, 12) + 2000, np.full(200, 0.1)])
    model = LassoRegressor(cv=KFold(5)).fit(shifted, Y)
    assert model.alpha_ == pytest.approx(expected.alpha_)
    assert_allclose(model.predict(shifted), expected.predict(X), atol=1e-3)


def test_the_weighted_classifier_meets_the_optimality_conditions():
    shares = np.random.default_rng(1).dirichlet(np.ones(200))
    model = LassoClassifier().fit(X, Y > 1, sample_weight=shares)
    residuals = shares * ((Y > 1) - model.predict_proba(X)[:, 1])
    scores = residuals @ X / np.sqrt(np.cov(X.T, aweights=shares, ddof=0).diagonal())
    kept = model.coef_[0] != 0
    assert kept[:2].all()
    assert residuals.sum() == pytest.approx(0, abs=1e-5)
    assert_allclose(scores[kept], model.alpha_ * np.sign(model.coef_[0, kept]), atol=1e-4)
    assert (np.abs(scores[~kept]) < model.alpha_).all()


def test_grouped_copies_choose_the_same_penalty():
    rows = np.repeat(np.arange(200), 5)
    copies = LassoRegressor().fit(X[rows], Y[rows], groups=rows)
    assert copies.alpha_ == pytest.approx(LassoRegressor().fit(X, Y).alpha_)


@pytest.mark.filterwarnings("error")
def test_one_event_gives_its_own_rate_on_average():
    model = LassoClassifier().fit(X, np.arange(200) == 0)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(1 / 200, rel=1e-3)
