import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import StackingClassifier, VotingClassifier, VotingRegressor
from sklearn.feature_selection import RFE, RFECV, SelectFromModel, SequentialFeatureSelector
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

from sktransport.learners import SuperLearnerRegressor
from sktransport.learners._fitting.routing import fit_learner

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2))
Y = X[:, 0] + rng.normal(size=120)
WEIGHTS = rng.exponential(size=120)
GROUPS = np.arange(120) % 30

WRAPPERS = {
    "pipeline": lambda learner: make_pipeline(StandardScaler(), learner),
    "search": lambda learner: GridSearchCV(learner, {}, cv=2),
    "super": lambda learner: SuperLearnerRegressor([("only", learner)], cv=2),
}


@pytest.fixture(autouse=True, params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield


class Witness(RegressorMixin, BaseEstimator):
    """Predicts the weighted mean, and insists on whole groups."""

    def fit(self, X, y, sample_weight=None, groups=None):
        assert set(np.unique(groups, return_counts=True)[1]) == {4}
        self.mean_ = np.average(y, weights=sample_weight)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outer", WRAPPERS)
@pytest.mark.parametrize("inner", WRAPPERS)
def test_weights_and_whole_groups_reach_any_nesting(outer, inner):
    model = fit_learner(WRAPPERS[outer](WRAPPERS[inner](Witness())), X, Y, WEIGHTS, GROUPS)
    assert_allclose(model.predict(X[:1]), np.average(Y, weights=WEIGHTS))
    for part in (model, getattr(model, "best_estimator_", model)):
        assert any(isinstance(value, Witness) for value in part.get_params().values())


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_a_search_scores_with_the_weights(scoring):
    y = (np.arange(120) % 4 == 0).astype(float)
    pipeline = Pipeline([("guess", DummyRegressor(strategy="constant"))])
    search = GridSearchCV(pipeline, {"guess__constant": [0, 1]}, scoring=scoring)
    assert fit_learner(clone(search), X, y).best_params_ == {"guess__constant": 0}
    assert fit_learner(search, X, y, 1 + 9 * y).best_params_ == {"guess__constant": 1}


@pytest.mark.parametrize("cv", [None, 3, KFold(3, shuffle=True, random_state=0), GroupKFold(3)])
def test_copies_of_a_row_cannot_reward_memorising(cv):
    search = GridSearchCV(DecisionTreeRegressor(), {"min_samples_leaf": [1, 40]}, cv=cv)
    noise = np.random.default_rng(1).normal(size=30)
    fit_learner(search, X[GROUPS], noise[GROUPS], groups=GROUPS)
    assert search.best_params_ == {"min_samples_leaf": 40}
    assert search.cv is cv


def test_a_self_tuning_learner_gets_folds_of_whole_groups():
    wide = np.random.default_rng(1).normal(size=(30, 41))[GROUPS]
    leaky = LassoCV(tol=0.01).fit(wide[:, 1:], wide[:, 0])
    grouped = fit_learner(LassoCV(tol=0.01), wide[:, 1:], wide[:, 0], groups=GROUPS)
    assert grouped.mse_path_.mean(axis=1).min() > 10 * leaky.mse_path_.mean(axis=1).min()


@pytest.mark.parametrize("wrap", [lambda learner: learner, *WRAPPERS.values()])
def test_a_learner_without_weights_is_refused_unless_they_are_equal(wrap):
    with pytest.raises(ValueError, match="KNeighborsRegressor cannot take sample_weight"):
        fit_learner(wrap(KNeighborsRegressor()), X, Y, WEIGHTS)
    model = fit_learner(wrap(KNeighborsRegressor()), X, Y, np.full(120, 3.0))
    assert_allclose(model.predict(X), fit_learner(wrap(KNeighborsRegressor()), X, Y).predict(X))


def test_keyword_arguments_count_only_where_weights_are_passed_on():
    class Swallows(RegressorMixin, BaseEstimator):
        def fit(self, X, y, **ignored):
            return self

    with pytest.raises(ValueError, match="Swallows cannot take sample_weight"):
        fit_learner(Swallows(), X, Y, WEIGHTS)
    vote = fit_learner(VotingRegressor([("line", LinearRegression())]), X, Y, WEIGHTS)
    assert_allclose(vote.predict(X), LinearRegression().fit(X, Y, WEIGHTS).predict(X))


def test_a_classifier_needs_probabilities_once_it_is_fitted():
    with pytest.raises(ValueError, match=r"LinearSVC.* has no predict_proba"):
        fit_learner(LinearSVC(), X, Y > 0)
    stack = fit_learner(StackingClassifier([("logit", LogisticRegression())]), X, Y > 0)
    assert stack.predict_proba(X).shape == (120, 2)


class Shares(ClassifierMixin, BaseEstimator):
    """Predicts the weighted class shares, and insists on weights and whole groups."""

    def fit(self, X, y, sample_weight=None, groups=None):
        assert set(np.unique(groups, return_counts=True)[1]) == {4}
        assert set(sample_weight) <= set(WEIGHTS)
        self.classes_ = np.unique(y)
        self.shares_ = np.bincount(y, sample_weight) / sample_weight.sum()
        return self

    def predict_proba(self, X):
        return np.tile(self.shares_, (len(X), 1))

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


def equal_importance(model):
    return np.ones(2)


METAS = {
    "calibrated": lambda learner: CalibratedClassifierCV(learner, cv=2),
    "calibrated once": lambda learner: CalibratedClassifierCV(learner, cv=2, ensemble=False),
    "one against the rest": OneVsRestClassifier,
    "elimination": lambda learner: RFECV(learner, cv=2, importance_getter=equal_importance),
    "vote": lambda learner: VotingClassifier([("a", learner), ("b", "drop")], voting="soft"),
    "stack": lambda learner: StackingClassifier([("a", learner)], cv=2),
    "stack's final": lambda learner: StackingClassifier([("a", Shares())], learner, cv=2),
    "threshold": lambda learner: TunedThresholdClassifierCV(learner, cv=2),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outer", [lambda learner: learner, WRAPPERS["search"]])
@pytest.mark.parametrize("meta", [name for name in METAS if name != "threshold"])
@pytest.mark.parametrize("inner", ["pipeline", "search", "vote"])
def test_weights_and_whole_groups_pass_through_meta_estimators(outer, meta, inner):
    learner = outer(METAS[meta]((WRAPPERS | METAS)[inner](Shares())))
    before, y = repr(learner), (Y > 0).astype(int)
    model = pickle.loads(pickle.dumps(fit_learner(learner, X, y, WEIGHTS, GROUPS)))
    assert model.predict_proba(X)[0, 1] == pytest.approx(np.average(y, weights=WEIGHTS), abs=0.1)
    assert repr(learner) == before


@pytest.mark.parametrize("meta", ["one against the rest", "vote", "threshold", "elimination"])
def test_a_meta_estimator_of_one_pipeline_is_the_weighted_fit(meta):
    inner = make_pipeline(FunctionTransformer(), LogisticRegression())
    learner = METAS[meta](inner)
    if meta == "elimination":
        learner.set_params(min_features_to_select=2)
    expected = LogisticRegression().fit(X, Y > 0, WEIGHTS).predict_proba(X)
    assert_allclose(fit_learner(learner, X, Y > 0, WEIGHTS).predict_proba(X), expected)


@pytest.mark.parametrize("meta", METAS)
def test_no_meta_estimator_drops_the_weights_of_a_learner_that_cannot_take_them(meta):
    search = GridSearchCV(METAS[meta](KNeighborsClassifier()), {}, cv=2)
    with pytest.raises(ValueError, match="KNeighborsClassifier cannot take sample_weight"):
        fit_learner(search, X, (Y > 0).astype(int), WEIGHTS, GROUPS)


def test_a_selector_among_the_steps_gets_folds_of_whole_groups():
    selector = RFECV(DecisionTreeRegressor(random_state=0), cv=3)
    noise = np.random.default_rng(1).normal(size=30)
    fit_learner(make_pipeline(selector, DummyRegressor()), X[GROUPS], noise[GROUPS], groups=GROUPS)
    assert selector.cv_results_["mean_test_score"].max() < 0  # memorised copies would score 1


@pytest.mark.parametrize(
    "learner",
    [
        *(meta(LogisticRegression()) for name, meta in METAS.items() if name != "stack's final"),
        *(
            make_pipeline(selector, LogisticRegression())
            for selector in (
                SelectFromModel(LassoCV()),
                RFE(LogisticRegression()),
                SequentialFeatureSelector(LogisticRegression(), cv=2),
            )
        ),
    ],
)
def test_without_weights_a_meta_estimator_is_scikit_learns_own(learner):
    y = (X @ [1, 0.5] + Y > 0).astype(int)
    expected = clone(learner).fit(X, y).predict_proba(X)
    assert_allclose(fit_learner(clone(learner), X, y).predict_proba(X), expected)


def test_a_transformed_target_keeps_its_weights():
    learner = TransformedTargetRegressor(make_pipeline(StandardScaler(), LinearRegression()))
    expected = LinearRegression().fit(X, Y, WEIGHTS).predict(X)
    assert_allclose(fit_learner(learner, X, Y, WEIGHTS, GROUPS).predict(X), expected)
