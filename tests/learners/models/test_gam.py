import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pygam import LinearGAM, LogisticGAM, f, s, te
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

from sktransport.learners import GAMClassifier, GAMRegressor
from sktransport.learners._fitting.subsets import fit_subsets

rng = np.random.default_rng(0)
X = rng.uniform(-2, 2, size=(300, 3))
Y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(size=300)


@pytest.mark.filterwarnings("ignore:pygam did not converge")
@pytest.mark.parametrize("estimator", [GAMRegressor(), GAMClassifier()])
def test_scikit_learn_accepts_the_defaults(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_clone_fits_what_pygam_fits(as_text):
    terms = s(0, constraints="monotonic_inc") + te(1, 2, n_splines=5)
    text = "s(0, constraints='monotonic_inc') + te(1, 2, n_splines=5)"
    model = clone(GAMRegressor(text if as_text else terms)).fit(X, Y)
    assert not hasattr(terms[0], "edge_knots_")
    assert_allclose(model.predict(X), LinearGAM(terms).fit(X, Y).predict(X), atol=1e-6)


def test_probabilities_are_pygams_in_two_columns_and_finite_far_away():
    model = GAMClassifier(s(0)).fit(X, np.where(Y > 0, "yes", "no"))
    expected = LogisticGAM(s(0)).fit(X, Y > 0).predict_proba(X)
    assert_allclose(model.predict_proba(X), np.column_stack([1 - expected, expected]), atol=1e-6)
    assert_allclose(model.predict_proba(X * 1e6).sum(axis=1), 1)


def test_set_params_takes_effect_on_a_fitted_model():
    model = GAMRegressor().fit(X, Y).set_params(lam=50, n_splines=7).fit(X, Y)
    assert_allclose(model.predict(X), LinearGAM(lam=50, n_splines=7).fit(X, Y).predict(X))


def test_weights_count_but_their_scale_does_not():
    weights = np.where(X[:, 1] > 0, 3.0, 1.0)
    expected = LinearGAM().fit(X, Y, weights=weights / weights.mean()).predict(X)
    fits = fit_subsets(GAMRegressor(), X, Y, np.ones((1, 300)), sample_weight=weights * 1e6)
    assert_allclose(fits.model(0).predict(X), expected, atol=1e-5)


def test_fewer_rows_than_coefficients_give_the_penalised_solution():
    model = GAMRegressor().fit(X[:12], Y[:12])
    terms = model.gam_.terms
    basis, penalty = terms.build_columns(X[:12]).toarray(), terms.build_penalties().toarray()
    coef = np.linalg.lstsq(basis.T @ basis + penalty, basis.T @ Y[:12])[0]
    assert_allclose(model.predict(X[:12]), basis @ coef, atol=1e-4)


def test_non_convergence_is_a_warning_and_not_a_print(capsys):
    with pytest.warns(ConvergenceWarning):
        GAMClassifier(max_iter=1).fit(X, Y > 0)
    assert capsys.readouterr().out == ""


def test_terms_number_a_frames_own_columns():
    codes = np.arange(300) % 3
    frame = pd.DataFrame({"site": np.array(["a", "b", "c"])[codes], "age": X[:, 0]})
    coded = np.column_stack([codes, X[:, 0]])
    expected = LinearGAM(f(0) + s(1)).fit(coded, Y).predict(coded)
    assert_allclose(GAMRegressor().fit(frame, Y).predict(frame), expected, atol=1e-6)
    with pytest.raises(ValueError, match="consecutive codes"):
        GAMRegressor(f(0)).fit(coded**2, Y)


def test_a_grid_of_terms_works_as_text_and_is_refused_as_objects():
    search = GridSearchCV(GAMRegressor(), {"terms": ["s(0)", "s(0) + te(1, 2)"]}, cv=2)
    assert search.fit(X, Y).best_index_ == 1
    with pytest.raises(ValueError, match="as text"):
        search.set_params(param_grid={"terms": [s(0) + s(1)]}).fit(X, Y)


def test_text_is_never_run_as_code():
    with pytest.raises(ValueError, match="not a sum of pygam's"):
        GAMRegressor("s(len('a'))").fit(X, Y)


@pytest.mark.parametrize("terms", ["auto", "s(0) + l(1)", "s(0) + f(1)", "te(0, 1)"])
@pytest.mark.parametrize("cls", [GAMRegressor, GAMClassifier])
def test_a_column_that_is_constant_among_the_weighted_rows_has_no_effect(cls, terms):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=300), np.r_[9, np.full(299, 3.0)]])
    y = X[:, 0] + rng.normal(size=300) > -1
    model = cls(terms).fit(X, y, sample_weight=X[:, 1] == 3)
    predict = getattr(model, "predict_proba", model.predict)
    found = predict([[0, 3], [0, 4], [0, -50]]).reshape(3, -1)[:, -1]
    assert found == pytest.approx(np.full(3, found[0]))
    assert found[0] == pytest.approx(0.841, abs=0.08)  # the normal probability below one
