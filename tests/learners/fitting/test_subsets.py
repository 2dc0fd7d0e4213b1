import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sktransport.learners import GLMClassifier, GLMRegressor, SuperLearnerRegressor, make_library
from sktransport.learners._fitting.subsets import fit_subsets, shares_work

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
Y = X[:, 0] + rng.normal(size=60)
ROWS = np.arange(60)
SUBSETS = np.arange(3)[:, None] != ROWS % 3


@pytest.mark.parametrize("learner", [LinearRegression(), GLMRegressor()])
def test_each_fit_is_weighted_least_squares_on_its_subset(learner):
    weights = 1.0 + ROWS % 4
    fits = fit_subsets(learner, X.tolist(), Y, SUBSETS, sample_weight=weights)
    for i, subset in enumerate(SUBSETS):
        expected = LinearRegression().fit(X[subset], Y[subset], weights[subset]).predict(X)
        assert_allclose(fits.predict(i, ROWS), expected)
        assert_allclose(fits.model(i).predict(X), expected)
    assert not hasattr(learner, "n_features_in_")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_reaches_the_learner_as_a_frame(library):
    frame = library.DataFrame({"note": ["a"] * 60, "age": X[:, 0]})
    learner = make_pipeline(
        FunctionTransformer(lambda rows: rows[["age"]].to_numpy()), LinearRegression()
    )
    expected = np.polyval(np.polyfit(X[SUBSETS[1], 0], Y[SUBSETS[1]], 1), X[:, 0])
    assert_allclose(fit_subsets(learner, frame, Y, SUBSETS).predict(1, ROWS), expected)


@pytest.mark.parametrize("learner", [LogisticRegression(), GLMClassifier()])
def test_classes_that_a_subset_lacks_get_probability_zero(learner):
    y = np.array(["a", "b", "c"])[ROWS % 3]
    fits = fit_subsets(learner, X, y, np.array([y == "c", y != "b"]))
    assert_array_equal(fits.predict(0, ROWS[:2]), [[0, 0, 1], [0, 0, 1]])
    assert_array_equal(fits.model(0).predict(X[:1]), ["c"])
    probabilities = fits.predict(1, ROWS)
    assert_allclose(probabilities[:, 1], 0, atol=1e-6)
    assert_allclose(probabilities[y != "b"].mean(axis=0), [0.5, 0, 0.5], atol=1e-3)


def test_rows_without_weight_do_not_make_an_outcome_vary():
    y = (ROWS < 5).astype(int)
    fits = fit_subsets(LogisticRegression(), X, y, SUBSETS, sample_weight=1.0 - y)
    assert_array_equal(fits.predict(0, ROWS[:1]), [[1, 0]])


@pytest.mark.parametrize("parent", [GLMRegressor, SuperLearnerRegressor])
def test_a_subclass_override_is_honoured(parent):
    class Renamed(parent):
        pass

    class Shifted(parent):
        def predict(self, X):
            return super().predict(X) + 100

    assert shares_work(parent())
    assert shares_work(Renamed())
    expected = parent().fit(X[SUBSETS[0]], Y[SUBSETS[0]]).predict(X) + 100
    assert_allclose(fit_subsets(Shifted(), X, Y, SUBSETS).predict(0, ROWS), expected)


def test_an_outcome_that_ends_another_fold_s_constancy_does_not_reach_its_own_fit():
    X, rows = np.random.default_rng(0).normal(size=(200, 2)), np.arange(200)
    subsets, library = np.arange(5)[:, None] != rows % 5, make_library("auto", classifier=True)
    y = (rows % 5 == 0) & (X[:, 0] > 0.5)
    before, after = (fit_subsets(library, X, events, subsets) for events in (y, y | (rows == 1)))
    assert not before.predict(0, rows)[:, 1].any()
    assert after.predict(1, rows) == pytest.approx(before.predict(1, rows), abs=1e-9)
