import numpy as np
import pytest
from sklearn.pipeline import Pipeline

from sktransport.learners import make_library


def stack(classifier, X, y, plain=False, **fit_params):
    learner = make_library("lasso-forest", classifier=classifier)
    forest = dict(learner.estimators)["forest"].set_params(forest__n_estimators=50)
    members = [("forest", Pipeline(forest.steps) if plain else forest)]
    return learner.set_params(estimators=members, cv=5).fit(X, y, **fit_params)


@pytest.mark.parametrize("classifier", [False, True])
def test_out_of_bag_risk_is_the_cross_validated_risk_of_the_same_forest(classifier):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.abs(X[:, 0]) + rng.normal(size=1000)
    y = np.array(["a", "b", "c"])[np.digitize(y, [0, 1])] if classifier else y
    bagged, plain = (stack(classifier, X, y, plain) for plain in (False, True))
    assert bagged.cv_risks_ != plain.cv_risks_
    assert bagged.cv_risks_ == pytest.approx(plain.cv_risks_, rel=0.05)
    assert (bagged.predict(X) == plain.predict(X)).all()


def test_a_forest_gets_no_credit_for_learning_clusters_by_heart():
    rng = np.random.default_rng(0)
    groups = np.arange(600) // 10
    X, y = rng.normal(size=(60, 3))[groups], rng.normal(size=60)[groups]
    assert stack(False, X, y, groups=groups).cv_risks_[0] > 0.9 * y.var()
