"""Very wide tables, where each fit sees only the columns that its own rows recommend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import sktransport as skt
from sktransport.learners import SplineRegressor, SurfaceRegressor
from sktransport.learners.models._numerics.screening import screen


def signal(X):
    return 4 * X[:, 7] + X[:, 300] ** 2 + 0.6 * X[:, 599]


@pytest.fixture
def wide():
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 300, 600))
    return X, signal(X) + rng.normal(size=300), new


def test_a_square_and_a_weak_line_are_kept_beside_a_strong_one(wide):
    X, y, _ = wide
    (kept,) = screen(X, y[None], np.ones((1, 300)))
    assert {7, 300, 599} <= set(kept)
    assert len(kept) == 3 * int(np.sqrt(300) / 2)


@pytest.mark.parametrize("learner", [SplineRegressor, SurfaceRegressor])
def test_a_screened_learner_finds_the_signal_from_its_own_rows_alone(learner, wide):
    X, y, new = wide
    assert np.mean((learner().fit(X, y).predict(new) - signal(new)) ** 2) < 1
    subsets, rows = np.arange(2)[:, None] != np.arange(300) % 5, np.arange(300)
    changed = np.where(subsets[0], y, 1e3 * X[:, 50])
    before, after = (learner()._fit_subsets(X, outcome, subsets) for outcome in (y, changed))
    assert_allclose(after.predict(0, rows), before.predict(0, rows), atol=1e-7)


def test_the_default_estimator_finds_the_confounders_among_many_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1000))
    arm = rng.random(400) < expit(0.8 * X[:, 500] - 0.8 * X[:, 900])
    y = 2 * X[:, 500] - 2 * X[:, 900] + arm + rng.normal(size=400)
    result = skt.TMLE(n_repeats=1).fit(X, y, arm).estimate()
    assert result.unadjusted.estimate > 3
    assert abs(result.estimate - 1) < 3 * result.std_error < 0.5
