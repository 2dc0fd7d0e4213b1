import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_predict

from sktransport.learners import LearnerFailedWarning, SuperLearnerClassifier, SuperLearnerRegressor

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 4))
Y = 0.4 * X[:, 0] + rng.normal(size=80)
MEMBERS = [("mean", DummyRegressor()), ("line", LinearRegression())]


def test_the_table_is_scikit_learns_nested_cross_validation():
    model = SuperLearnerRegressor(MEMBERS, cv=KFold(3))
    table = model.risk_table(X, Y, cv=KFold(4)).to_frame()
    learners = [model, clone(model).set_params(combination="discrete"), *dict(MEMBERS).values()]
    losses = np.array([(cross_val_predict(m, X, Y, cv=KFold(4)) - Y) ** 2 for m in learners])
    assert list(table.index) == ["super learner", "discrete super learner", "mean", "line"]
    assert_allclose(table["risk"], losses.mean(axis=1))
    assert_allclose(table["std_error"], losses.std(axis=1, ddof=1) / np.sqrt(80))
    assert table["weight"].sum() == pytest.approx(1)


def test_grouped_copies_leave_the_standard_errors_unchanged():
    model, rows = SuperLearnerRegressor(MEMBERS), np.repeat(np.arange(80), 5)
    copies = model.risk_table(X[rows], Y[rows], groups=rows)
    assert_allclose(copies.std_errors, model.risk_table(X, Y).std_errors)


def test_a_failed_member_is_shown_as_failed():
    model = SuperLearnerRegressor([*MEMBERS, ("bad", Ridge(alpha=-1))])
    with pytest.warns(LearnerFailedWarning):
        table = model.risk_table(X, Y)
    assert str(table).splitlines()[-1].split() == ["bad", "failed", "0.000"]


def test_a_training_set_without_events_predicts_none():
    members = [("prior", DummyClassifier()), ("logit", LogisticRegression())]
    model = SuperLearnerClassifier(members, loss="squared_error")
    table = model.risk_table(X, np.arange(80) == 0, cv=KFold(2))
    assert table.risks[2] == pytest.approx((1 + 40 / 40**2) / 80)
