import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

from sktransport.learners import (
    GLMClassifier,
    GLMRegressor,
    InteractionGLMClassifier,
    InteractionGLMRegressor,
    LearnerFailedWarning,
    StepwiseClassifier,
    StepwiseRegressor,
    SuperLearnerClassifier,
    SuperLearnerRegressor,
)
from sktransport.learners._fitting.subsets import fit_subsets

rng = np.random.default_rng(0)
X = rng.normal(size=(150, 3))
Y = X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=150)
ROWS = np.arange(150)
SUBSETS = np.arange(3)[:, None] != ROWS % 3
MEMBERS = [
    ("mean", DummyRegressor()),
    ("glm", GLMRegressor()),
    ("tree", DecisionTreeRegressor(max_depth=2)),
]
CLASSIFIERS = [("prior", DummyClassifier()), ("glm", GLMClassifier())]


class Broken(RegressorMixin, BaseEstimator):
    def __init__(self, how="raise"):
        self.how = how

    def fit(self, X, y):
        if self.how == "raise" or (self.how == "refit" and len(y) == len(Y)):
            raise RuntimeError("out of order")
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.full(len(X), np.nan if self.how == "nan" else 0.0)


@pytest.mark.parametrize("estimator", [SuperLearnerRegressor(), SuperLearnerClassifier()])
def test_scikit_learn_accepts_the_defaults(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(("key", "unit"), [("bweight_kg", 1), ("bweight_kg", 1000), ("mbsmoke", 1)])
def test_r_super_learner_is_matched(read_data, r_figures, key, unit):
    births, expected = read_data("cattaneo2"), r_figures["super_learner"][key]
    columns = "mage medu fage fedu prenatal mmarried alcohol deadkids birthmonth"
    W, cv = births[columns.split()], PredefinedSplit(np.arange(len(births)) % 10)
    if key == "mbsmoke":
        learners = DummyClassifier, GLMClassifier, StepwiseClassifier, InteractionGLMClassifier
        members = [(learner.__name__, learner()) for learner in learners]
        model = SuperLearnerClassifier(members, cv=cv, loss="squared_error").fit(W, births[key])
        first = model.predict_proba(W[:5])[:, 1]
    else:
        learners = DummyRegressor, GLMRegressor, StepwiseRegressor, InteractionGLMRegressor
        members = [(learner.__name__, learner()) for learner in learners]
        model = SuperLearnerRegressor(members, cv=cv).fit(W, births["bweight"] / 1000 * unit)
        first = model.predict(W[:5])
    risks = list(expected["cv_mean_squared_error"].values())
    assert_allclose(model.cv_risks_ / unit**2, risks, rtol=1e-6)
    assert_allclose(model.weights_, list(expected["weights"].values()), atol=1e-6)
    assert_allclose(first / unit, expected["first_five_predictions"], rtol=1e-5)


def test_out_of_fold_predictions_and_risks_are_scikit_learns():
    cv = KFold(4, shuffle=True, random_state=1)
    model = SuperLearnerRegressor(MEMBERS[:2], cv=cv).fit(X, Y)
    expected = np.column_stack([cross_val_predict(m, X, Y, cv=cv) for _, m in MEMBERS[:2]])
    assert_allclose(model.oof_predictions_, expected)
    assert_allclose(model.cv_risks_, ((expected.T - Y) ** 2).mean(axis=1))
    assert_allclose(model.predict(X[:1]), model.transform(X[:1]) @ model.weights_)


def test_three_text_classes_have_scikit_learns_log_loss():
    y = np.array(["low", "mid", "high"])[np.digitize(Y, [0, 1.5])]
    model = SuperLearnerClassifier(CLASSIFIERS).fit(X, y)
    assert_allclose(model.cv_risks_, [log_loss(y, model.oof_predictions_[:, k]) for k in (0, 1)])
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.transform(X).shape[1] == len(model.get_feature_names_out()) == 6


def test_a_class_with_one_row_is_no_obstacle():
    model = SuperLearnerClassifier([("logit", LogisticRegression())]).fit(X, ROWS == 7)
    assert model.failures_ == {}
    assert model.oof_predictions_[7] == 0


def test_splits_need_not_partition_the_rows():
    line = [("line", LinearRegression())]
    forward = SuperLearnerRegressor(line, cv=TimeSeriesSplit(4)).fit(X, Y)
    assert_array_equal(np.isnan(forward.oof_predictions_[:, 0]), ROWS < 30)
    splits = list(RepeatedKFold(n_splits=2, n_repeats=2, random_state=0).split(X))
    repeats = [cross_val_predict(line[0][1], X, Y, cv=part) for part in (splits[:2], splits[2:])]
    repeated = SuperLearnerRegressor(line, cv=splits).fit(X, Y)
    assert_allclose(repeated.oof_predictions_[:, 0], np.mean(repeats, axis=0))


def test_the_discrete_choice_and_a_rule_of_ones_own():
    discrete = SuperLearnerRegressor(MEMBERS, combination="discrete").fit(X, Y)
    assert_array_equal(discrete.weights_, discrete.cv_risks_ == discrete.cv_risks_.min())
    model = SuperLearnerRegressor(MEMBERS, combination=lambda p, y, w: [0, 0.5, 0.5]).fit(X, Y)
    assert_allclose(model.predict(X), model.transform(X)[:, 1:].mean(axis=1))


def test_integer_weights_equal_repeated_rows_on_fixed_folds():
    counts, folds = 1 + ROWS % 4, ROWS % 5
    weighted = SuperLearnerRegressor(MEMBERS, cv=PredefinedSplit(folds))
    weighted.fit(X, Y, sample_weight=counts)
    rows = np.repeat(ROWS, counts)
    repeated = SuperLearnerRegressor(MEMBERS, cv=PredefinedSplit(folds[rows])).fit(X[rows], Y[rows])
    assert_allclose(weighted.cv_risks_, repeated.cv_risks_)
    assert_allclose(weighted.predict(X), repeated.predict(X))


def test_grouped_copies_of_each_row_change_nothing():
    rows, model = np.repeat(ROWS, 5), SuperLearnerRegressor(MEMBERS[:2])
    labels = np.array([f"id {i}" for i in rows])
    single = fit_subsets(model, X, Y, SUBSETS)
    copies = fit_subsets(model, X[rows], Y[rows], SUBSETS[:, rows], groups=labels)
    assert_allclose(copies.model(1).cv_risks_, single.model(1).cv_risks_)
    model = SuperLearnerClassifier(CLASSIFIERS)
    expected = model.fit(X, Y > 1).cv_risks_
    assert_allclose(model.fit(X[rows], Y[rows] > 1, groups=labels).cv_risks_, expected, rtol=1e-6)


def test_shared_fits_equal_fits_one_subset_at_a_time():
    model = SuperLearnerRegressor(MEMBERS, cv=KFold(4))
    fits = fit_subsets(model, X, Y, SUBSETS)
    for i, subset in enumerate(SUBSETS):
        alone = clone(model).fit(X[subset], Y[subset])
        assert_allclose(fits.predict(i, ROWS), alone.predict(X))
        assert_allclose(fits.model(i).predict(X), alone.predict(X))
        assert_allclose(fits.model(i).oof_predictions_, alone.oof_predictions_)
    assert vars(model).keys() == model.get_params(deep=False).keys()


@pytest.mark.parametrize(
    ("model", "y"), [(SuperLearnerRegressor(), Y), (SuperLearnerClassifier(), 1.0 * (Y > 1))]
)
def test_no_outcome_outside_a_subset_reaches_its_fit(model, y):
    before = fit_subsets(model, X, y, SUBSETS).predict(0, ROWS)
    after = fit_subsets(model, X, np.where(SUBSETS[0], y, 1 - y), SUBSETS).predict(0, ROWS)
    assert_allclose(after, before, atol=1e-6)


def test_a_failure_in_one_subset_leaves_the_others_alone():
    class Fussy(GLMRegressor):
        def _fit_subsets(self, X, y, subsets, **kwargs):
            if subsets[:, 0].any():
                raise RuntimeError("not row zero")
            return super()._fit_subsets(X, y, subsets, **kwargs)

    model = SuperLearnerRegressor([MEMBERS[0], ("fussy", Fussy())])
    with pytest.warns(LearnerFailedWarning, match="'fussy'"):
        fits = fit_subsets(model, X, Y, SUBSETS)
    assert [list(fits.model(i).failures_) for i in range(3)] == [[], ["fussy"], ["fussy"]]


@pytest.mark.parametrize("how", ["raise", "nan", "refit"])
def test_a_failed_member_is_named_and_gets_no_weight(how):
    with pytest.warns(LearnerFailedWarning, match="'bad' failed"):
        model = SuperLearnerRegressor([("bad", Broken(how)), *MEMBERS]).fit(X, Y)
    assert (model.weights_[0], model.cv_risks_[0], list(model.failures_)) == (0, np.inf, ["bad"])
    assert_allclose(model.predict(X), SuperLearnerRegressor(MEMBERS).fit(X, Y).predict(X))
    with pytest.raises(ValueError, match=r"members failed:\s+bad: "):
        SuperLearnerRegressor([("bad", Broken(how))]).fit(X, Y)


def test_prediction_skips_members_without_weight():
    model = SuperLearnerRegressor([("zero", Broken("no")), *MEMBERS], combination="discrete")
    expected = model.fit(X, Y).predict(X)
    model.named_estimators_.zero.how = "nan"
    assert_array_equal(model.predict(X), expected)
    with pytest.raises(ValueError, match="'zero' predicted NaN"):
        model.transform(X)


def test_duplicate_members_change_nothing():
    twice = SuperLearnerRegressor([*MEMBERS, ("again", GLMRegressor())]).fit(X, Y)
    assert_allclose(twice.predict(X), SuperLearnerRegressor(MEMBERS).fit(X, Y).predict(X))


def test_unseeded_members_and_splitters_give_one_answer_at_any_n_jobs():
    cv = KFold(3, shuffle=True)
    model = SuperLearnerRegressor([*MEMBERS, ("random", ExtraTreeRegressor())], cv=cv)
    serial = model.fit(X, Y).transform(X + 0.1), model.weights_
    model.set_params(n_jobs=2).fit(X, Y)
    assert_array_equal(model.transform(X + 0.1), serial[0])
    assert_array_equal(model.weights_, serial[1])
    assert cv.random_state is None


def test_screening_inside_a_member_finds_no_signal_in_noise():
    noise = np.random.default_rng(1).normal(size=(150, 2000))
    screened = make_pipeline(SelectKBest(f_regression, k=10), GLMRegressor())
    model = SuperLearnerRegressor([MEMBERS[0], ("screened", screened)]).fit(noise, Y)
    assert model.cv_risks_[1] > model.cv_risks_[0]


def test_members_are_parameters():
    members = [(name, clone(member)) for name, member in MEMBERS]
    model = SuperLearnerRegressor(members).set_params(mean="drop", tree__max_depth=1).fit(X, Y)
    assert model.learner_names_ == ["glm", "tree"]
    assert model.named_estimators_.mean == "drop"
    assert model.estimators_[1].get_depth() == model.get_params()["tree__max_depth"] == 1
    assert members[0][1] != "drop"
    first, *rest = SuperLearnerRegressor().fit(X, Y).learner_names_
    assert SuperLearnerRegressor().set_params(**{first: "drop"}).fit(X, Y).learner_names_ == rest


def test_frames_names_diagram_and_pickles():
    frame = pd.DataFrame(X, columns=list("abc"), index=ROWS[::-1])
    by_name = make_pipeline(make_column_transformer(("passthrough", ["a"])), LinearRegression())
    model = SuperLearnerRegressor([("narrow", by_name)]).set_output(transform="pandas")
    output = pickle.loads(pickle.dumps(model.fit(frame, Y))).transform(frame)
    assert list(output) == ["superlearnerregressor_narrow"]
    assert output.index.equals(frame.index)
    assert list(model.feature_names_in_) == list("abc")
    assert "narrow" in estimator_html_repr(model)


def test_routing_needs_no_requests():
    params = {"sample_weight": 1.0 + ROWS % 4, "groups": ROWS // 3}
    expected = SuperLearnerRegressor(MEMBERS).fit(X, Y, **params).weights_
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(SuperLearnerRegressor(MEMBERS), {}, cv=2).fit(X, Y, **params)
    assert_allclose(search.best_estimator_.weights_, expected)


@pytest.mark.parametrize(
    ("params", "fit_params", "message"),
    [
        ({"estimators": DummyClassifier()}, {}, "must be a list"),
        ({"estimators": [(DummyClassifier(), "a")]}, {}, r"not a \(name, estimator\) pair"),
        ({"estimators": CLASSIFIERS * 2}, {}, "'prior' in estimators is repeated"),
        ({"estimators": MEMBERS}, {}, "'mean' should be a classifier"),
        ({"estimators": [*CLASSIFIERS, ("svm", LinearSVC())]}, {}, "no predict_proba"),
        ({"cv": 1}, {}, "at least 2 folds"),
        ({"loss": "hinge"}, {}, "loss='hinge'"),
        ({"combination": "nnls"}, {}, "combination='nnls'"),
        ({"combination": lambda p, y, w: [1]}, {}, "must return 2 finite weights"),
        ({}, {"groups": ROWS[1:]}, "groups has the shape"),
        ({}, {"groups": ROWS * 0}, "groups has one value"),
        ({}, {"groups": np.where(ROWS, ROWS, np.nan)}, "groups has missing"),
        ({}, {"sample_weight": Y}, r"sample_weight has \d+ negative"),
        ({}, {"weights": ROWS}, r"given \['weights'\]"),
    ],
)
def test_bad_input_names_its_cause(params, fit_params, message):
    with pytest.raises((ValueError, TypeError), match=message):
        SuperLearnerClassifier(CLASSIFIERS).set_params(**params).fit(X, Y > 1, **fit_params)
