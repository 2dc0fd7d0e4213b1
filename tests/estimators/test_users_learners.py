"""Users' own learners give the right answer, or are refused with the cause and a remedy."""

from copy import deepcopy
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pygam
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from scipy.stats import uniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import sktransport as skt
from sktransport.learners import SuperLearnerClassifier, SuperLearnerRegressor

rng = np.random.default_rng(0)
X = rng.normal(5, 2, size=(300, 2))
TARGET = rng.normal(5.5, 2, size=(300, 2))
ARM = (rng.random(300) < expit(0.3 * X[:, 0] - 2)).astype(int)
Y = X[:, 0] + 2 * ARM + rng.normal(size=300)
FRAME = pd.DataFrame(X, columns=["age", "bmi"])
BALANCED = LogisticRegression(class_weight="balanced")
STEPS = Pipeline([("scale", StandardScaler()), ("model", LogisticRegression())])


def tmle(outcome="glm", propensity="glm", X=X, arm=ARM, **options):
    return skt.TMLE(outcome, propensity, cv=2, n_repeats=1, **options).fit(X, Y, arm)


@pytest.mark.parametrize(
    ("learner", "setting"),
    [
        (RandomForestClassifier(class_weight="balanced_subsample"), "class_weight"),
        (LogisticRegression(class_weight={1: 5}), "class_weight"),
        (LGBMClassifier(scale_pos_weight=3), "scale_pos_weight"),
        (make_pipeline(StandardScaler(), LGBMClassifier(is_unbalance=True)), "is_unbalance"),
        (VotingClassifier([("a", BaggingClassifier(BALANCED))], voting="soft"), "class_weight"),
        (SuperLearnerClassifier([("a", BALANCED)]), "class_weight"),
        (GridSearchCV(STEPS, [{}, {"model__class_weight": [None, "balanced"]}]), "class_weight"),
        (GridSearchCV(STEPS, {"model": [CalibratedClassifierCV(), BALANCED]}), "class_weight"),
        (RandomizedSearchCV(LGBMClassifier(), {"scale_pos_weight": uniform(1, 5)}), "scale_pos"),
    ],
)
def test_class_weights_are_refused_at_any_depth(learner, setting):
    with pytest.raises(ValueError, match=f"propensity_learner.*{setting}.*CalibratedClassifierCV"):
        tmle(propensity=learner)


@pytest.mark.parametrize(
    "learner",
    [
        CalibratedClassifierCV(BALANCED),
        GridSearchCV(CalibratedClassifierCV(BALANCED), {"estimator__class_weight": ["balanced"]}),
        LogisticRegression(class_weight={0: 1, 1: 1}),
        make_pipeline(SelectFromModel(BALANCED), LogisticRegression()),
        make_pipeline(StandardScaler(), StackingClassifier([("a", LogisticRegression())])),
    ],
)
def test_classifiers_whose_probabilities_are_sound_are_accepted(learner):
    assert tmle(propensity=learner).estimate().estimate == pytest.approx(2, abs=0.3)


def double_in_place(X):
    X *= 2
    return X


IN_PLACE = {
    "scaler": (StandardScaler(copy=False), StandardScaler()),
    "function": (FunctionTransformer(double_in_place), FunctionTransformer(lambda X: 2 * X)),
    "union": tuple(
        make_union(StandardScaler(copy=copy), PolynomialFeatures()) for copy in (False, True)
    ),
}
NESTINGS = {
    "alone": lambda learner: learner,
    "super": lambda learner: SuperLearnerRegressor([("a", learner), ("b", Ridge(50))], cv=2),
    "vote": lambda learner: VotingRegressor([("a", learner), ("b", Ridge(50))]),
    "stack": lambda learner: StackingRegressor([("a", learner), ("b", Ridge(50))], cv=2),
}


@pytest.mark.parametrize("table", [np.array, partial(pd.DataFrame, columns=["a", "b"], copy=True)])
@pytest.mark.parametrize("nest", NESTINGS)
@pytest.mark.parametrize("kind", IN_PLACE)
def test_a_learner_that_works_in_place_gives_the_answer_of_one_that_copies(kind, nest, table):
    study, target, found = table(X), table(TARGET), []
    for step in IN_PLACE[kind]:
        model = skt.TransportDR(NESTINGS[nest](make_pipeline(step, Ridge())), "glm", cv=1)
        model.fit(study, Y, ARM)
        found += [model.estimate(target).estimate for _ in range(2)]
    assert found == pytest.approx([found[-1]] * 4)
    assert np.array_equal(study, X)
    assert np.array_equal(target, TARGET)


@pytest.mark.parametrize("kind", ["scaler", "function"])
def test_a_step_ahead_that_works_in_place_leaves_the_target(kind):
    target, found = TARGET.copy(), []
    for step in deepcopy(IN_PLACE[kind]):
        model = make_pipeline(step, skt.TransportDR("glm", "glm", n_repeats=1))
        model.fit(X.copy(), Y, transportdr__treatment=ARM)
        found.append(
            (skt.make_nuisance_scorer(target)(model), skt.estimate(model, target).estimate)
        )
    assert found[0] == pytest.approx(found[1])
    assert np.array_equal(target, TARGET)


@pytest.mark.parametrize(
    "nest",
    [
        *NESTINGS.values(),
        lambda frozen: make_pipeline(StandardScaler(), frozen),
        lambda frozen: GridSearchCV(Pipeline([("model", Ridge())]), {"model": [Ridge(), frozen]}),
    ],
)
@pytest.mark.parametrize(
    ("learner", "words"),
    [(FrozenEstimator(Ridge().fit(X, Y)), "FrozenEstimator"), (pygam.LinearGAM(), "GAMRegressor")],
    ids=["frozen", "pygam"],
)
def test_a_model_that_cannot_be_refitted_is_refused_at_any_depth(learner, words, nest):
    with pytest.raises(ValueError, match=f"outcome_learner.*{words}"):
        tmle(nest(learner))


def test_a_frozen_step_is_accepted_only_if_it_never_saw_an_outcome():
    scaled = make_pipeline(FrozenEstimator(StandardScaler().fit(X)), LinearRegression())
    assert tmle(scaled).estimate().estimate == pytest.approx(tmle().estimate().estimate)
    selector = FrozenEstimator(SelectKBest(f_regression, k=1).fit(X, Y))
    with pytest.raises(ValueError, match="FrozenEstimator"):
        tmle(make_pipeline(selector, Ridge()))


@pytest.mark.parametrize(
    "labels", [("5 mg, oral", 'drug: "B" [new]'), ("a,b", "a:b"), ("a b", "a_b"), ("{x}", "y\n")]
)
def test_any_arm_labels_suit_lightgbm(labels):
    codes, learner = np.arange(300) % 3, LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1)
    plain, odd = (
        tmle(learner, X=FRAME, arm=np.array(names)[codes], arms="pooled", control="none").estimate()
        for names in (("none", "p", "q"), ("none", *labels))
    )
    assert odd.difference(labels[0]).estimate == pytest.approx(plain.difference("p").estimate)


@pytest.mark.parametrize("names", [[0, 1], [2, 1], [1990, 2000], [0.5, 3.0]])
def test_columns_may_be_named_by_numbers_where_the_arm_is_a_feature(names):
    options = {"arm": np.arange(300) % 3, "arms": "pooled"}
    numbered = tmle(LinearRegression(), X=FRAME.set_axis(names, axis=1), **options).estimate()
    expected = tmle(**options).estimate()
    assert numbered.difference(2).estimate == pytest.approx(expected.difference(2).estimate)


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_progress_is_shown_under_any_backend(backend, capsys):
    with joblib.parallel_config(backend=backend):
        found = tmle(n_jobs=2, verbose=True).estimate().estimate
    assert found == pytest.approx(tmle().estimate().estimate)
    assert "Fitting" in capsys.readouterr().err


@pytest.mark.parametrize(
    "columns",
    [make_column_selector("age"), lambda X: ["age"], partial(lambda X, name: [name], name="age")],
)
def test_a_search_is_judged_by_the_values_of_what_it_left_alone(columns):
    scale = make_column_transformer((StandardScaler(), columns))
    propensity = make_pipeline(scale, LogisticRegression(random_state=np.random.RandomState(0)))
    model = skt.TMLE(Ridge(), propensity, cv=2, n_repeats=1)
    search = GridSearchCV(model, {"outcome_learner__alpha": [1, 1e6]}, cv=2)
    found = skt.estimate(search.fit(FRAME, Y, treatment=ARM))
    assert found.estimate == model.fit(FRAME, Y, ARM).estimate().estimate


def test_a_search_that_varied_a_column_selector_unseen_is_refused():
    scales = [
        make_column_transformer((StandardScaler(), make_column_selector(name))) for name in FRAME
    ]
    model = skt.TMLE(Ridge(), STEPS, cv=2, n_repeats=1)
    search = GridSearchCV(model, {"propensity_learner__scale": scales}, cv=2)
    with pytest.raises(ValueError, match="varied propensity_learner"):
        skt.estimate(search.fit(FRAME, Y, treatment=ARM))


def test_a_result_has_the_column_names_that_the_steps_give():
    steps = StandardScaler(), PolynomialFeatures(interaction_only=True, include_bias=False)
    model = skt.TransportDR(Ridge(), "glm", arms="pooled", n_repeats=1)
    pipeline = make_pipeline(*steps, model).fit(FRAME, Y, transportdr__treatment=ARM)
    target = pd.DataFrame(TARGET, columns=FRAME.columns)
    result = skt.estimate(pipeline, target)
    assert "age bmi" in result.methods
    assert result.estimate == model.estimate(pipeline[:-1].transform(target)).estimate


def test_a_step_ahead_may_give_a_sparse_matrix():
    study, target = (
        pd.DataFrame({"band": np.digitize(rows[:, 0], [3, 4, 5, 6, 7])}) for rows in (X, TARGET)
    )
    found = []
    for sparse in (True, False):
        steps = OneHotEncoder(sparse_output=sparse), skt.TransportDR("glm", "glm", n_repeats=1)
        model = make_pipeline(*steps).fit(study, Y, transportdr__treatment=ARM)
        found.append(skt.estimate(model, target).estimate)
    assert found[0] == pytest.approx(found[1])
