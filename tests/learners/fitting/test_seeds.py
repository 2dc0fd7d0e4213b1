from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor

from sktransport.learners._fitting.seeds import seeded_clone


def test_every_missing_seed_is_set_in_the_clone_alone():
    grid = {"model": [DecisionTreeRegressor(), DecisionTreeRegressor(random_state=1)]}
    pipeline = Pipeline([("model", RandomForestRegressor())])
    search = RandomizedSearchCV(pipeline, grid, cv=KFold(shuffle=True))

    def seeds(s):
        parts = [s, s.cv, s.estimator[-1], *s.param_distributions["model"]]
        return [part.random_state for part in parts]

    assert seeds(seeded_clone(search, 7)) == [7, 7, 7, 7, 1]
    assert seeds(search) == [None, None, None, None, 1]


def test_frozen_models_and_unshuffled_splitters_are_left_alone():
    tree = DecisionTreeRegressor().fit([[0], [1]], [0, 1])
    seeded_clone(FrozenEstimator(tree), 7)
    assert tree.random_state is None
    assert seeded_clone(KFold(), 7).random_state is None
