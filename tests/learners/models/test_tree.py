import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from sktransport.learners.models.tree import TreeClassifier, TreeRegressor


def test_leaves_match_rpart(read_data):
    births = read_data("cattaneo2")
    X = births[["mage", "medu", "prenatal", "mmarried", "mbsmoke"]]
    leaves = np.unique(TreeRegressor().fit(X, births["bweight"]).predict(X))
    assert_allclose(leaves, [3137.6597222, 3258.9254526, 3463.8425502])


def test_class_shares_match_rparts_tree_of_the_indicator(read_data):
    births = read_data("cattaneo2")
    X = births[["mage", "medu", "prenatal", "mmarried", "fedu", "alcohol"]]
    leaves = np.unique(TreeClassifier().fit(X, births["mbsmoke"]).predict_proba(X)[:, 1])
    assert_allclose(leaves, [0.062937062937, 0.185074626870, 0.306990881460, 0.653846153850])


def test_a_deep_tree_matches_scikit_learns_under_the_same_rules():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=500)
    peer = DecisionTreeRegressor(
        min_samples_split=20, min_samples_leaf=7, min_impurity_decrease=0.002 * y.var()
    )
    ours = TreeRegressor(complexity=0.002, max_bins=500).fit(X, y)
    assert_allclose(ours.predict(X), peer.fit(X, y).predict(X))


def test_three_classes_split_on_gini_impurity():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(900, 3))
    y = (X + rng.gumbel(size=X.shape)).argmax(axis=1)
    gini = 1 - np.sum((np.bincount(y) / len(y)) ** 2)
    peer = DecisionTreeClassifier(
        min_samples_split=20, min_samples_leaf=7, min_impurity_decrease=0.01 * gini
    )
    ours = TreeClassifier().fit(X, y)
    assert_allclose(ours.predict_proba(X), peer.fit(X, y).predict_proba(X), atol=1e-12)


def test_a_bad_rule_is_named():
    with pytest.raises(ValueError, match="min_samples_leaf is 0"):
        TreeRegressor(min_samples_leaf=0).fit(np.eye(3), np.arange(3))
