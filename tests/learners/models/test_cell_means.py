import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from sktransport.learners.models.cell_means import CellMeansClassifier, CellMeansRegressor


def test_predictions_are_the_cells_means():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(list("abcd"), 300), "dose": rng.integers(3, size=300)})
    y = pd.Series(rng.integers(2, size=300))
    means = y.groupby([X["site"], X["dose"]]).transform("mean")
    assert_allclose(CellMeansRegressor().fit(X, y).predict(X), means)
    assert_allclose(CellMeansClassifier().fit(X, y).predict_proba(X)[:, 1], means)


def test_an_unseen_cell_sets_aside_the_column_with_the_most_values():
    X, y = [[0, 0], [1, 0], [2, 0], [0, 1], [1, 1]], [1.0, 2.0, 3.0, 10.0, 20.0]
    model = CellMeansRegressor().fit(X, y)
    assert_allclose(model.predict([[2, 1], [7, 0], [0, 5]]), [15, 2, 7.2])


def test_a_cell_outside_a_subset_gets_the_subsets_coarser_mean():
    X, y = np.array([[0, 0], [1, 0], [2, 0], [0, 1]]), np.array([1.0, 2.0, 99.0, 10.0])
    fits = CellMeansRegressor()._fit_subsets(X, y, (y < 99)[None])
    assert_allclose(fits.predict(0, np.array([2])), [1.5])
