import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sktransport as skt
from sktransport.datasets import make_longitudinal
from sktransport.learners import GLMClassifier, GLMRegressor, SplineRegressor
from tests.simulated import censored_trial, changed, run, trial


def test_a_list_is_the_super_learner_of_its_members():
    members = [("glm", GLMRegressor()), ("gam", SplineRegressor()), ("ridge", Ridge())]
    spelt_out = skt.SuperLearnerRegressor(members, random_state=None)
    listed, explicit = (
        run(clone(skt.TMLE(own, "glm", n_repeats=1)), trial())
        for own in (["SL.glm", "gam", Ridge()], spelt_out)
    )
    assert listed.difference() == explicit.difference()
    assert listed.diagnostics.learners["learner"][:3] == ["glm", "gam", "ridge"]


def test_names_suit_each_role_and_libraries_are_opened():
    data = trial(binary=True)
    data = changed(data, X=data.X.assign(site=np.array(["a", "b"])[np.arange(400) % 2]))
    names = ("glm-gam-tree", "SL.glm", "SL.mean")
    table = run(skt.TMLE(names, names, n_repeats=1), data).diagnostics.learners
    assert table["learner"] == ["glm", "gam", "tree", "mean"] * 3
    assert set(table["loss"]) == {"log loss"}
    assert set(table["failure"]) == {""}


def test_a_super_learner_takes_such_a_list_too():
    data = trial()
    model = skt.SuperLearnerRegressor(["glm", Ridge(), Ridge(9), make_pipeline(LinearRegression())])
    model.set_params(ridge__alpha=3).fit(data.X, data.y)
    assert model.learner_names_ == ["glm", "ridge", "ridge-2", "linearregression"]
    assert model.named_estimators_["ridge"].alpha == 3


@pytest.mark.parametrize("members", [["glm", "mean"], ["glm", KNeighborsClassifier(25)]])
def test_lists_serve_outcomes_over_time(members):
    options = {"n_repeats": 1, "cv": 2, "censoring_learner": members}
    curves = run(skt.TMLE(members, members, **options), censored_trial())
    assert curves.risk(3).conf_int()[1] < 0
    data = make_longitudinal(600, 2, random_state=0)
    model = skt.LongitudinalTMLE(members, members, baseline=data.baseline, periods=data.periods)
    result = model.set_params(**options, whole_curves=False).fit(data.X).estimate()
    assert "super learner" in result.methods
    assert 0 < result.std_error < 0.1


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        ({"outcome_learner": []}, "must be a list of learners"),
        ({"outcome_learner": ["glm", "SL.xgboost"]}, "no library named 'SL.xgboost'"),
        ({"outcome_learner": ["glm", Ridge]}, "an instance of"),
        ({"outcome_learner": ["glm", GLMClassifier()]}, "is a classifier"),
        ({"outcome_learner": [Ridge(), GLMClassifier()]}, "should be a regressor"),
        ({"propensity_learner": ["glm", Ridge()]}, "no predict_proba"),
        ({"propensity_learner": [LogisticRegression(class_weight="balanced")]}, "class_weight"),
    ],
)
def test_a_bad_list_names_its_cause(learners, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(skt.TMLE(**learners), trial())


def test_each_fold_s_choice_is_the_one_that_its_own_rows_give():
    data, grid = trial(), {"alpha": [0.01, 1, 3, 10]}
    splits = [(np.flatnonzero(np.arange(400) % 2 != k), np.arange(k, 400, 2)) for k in (0, 1)]
    ratio = make_pipeline(StandardScaler(), GridSearchCV(LogisticRegression(), {"C": [1e-4, 1]}))
    model = skt.TransportDR(["glm", GridSearchCV(Ridge(), grid)], ratio, cv=splits)
    table = run(model, data).diagnostics.searches.to_frame().set_index(["model", "fold"])
    for arm, fold in np.ndindex(2, 2):
        rows = splits[fold][0][data.treatment[splits[fold][0]] == arm]
        chosen = GridSearchCV(Ridge(), grid).fit(data.X.iloc[rows], data.y[rows]).best_params_
        found = table.loc[f"outcome ({arm})", fold + 1]
        assert (found.learner, {found.parameter: found.value}) == ("ridge", chosen)
    assert table.loc["density ratio"].parameter.tolist() == ["C", "C"]
    assert not len(run(skt.TMLE("glm", "glm"), data).diagnostics.searches)


def test_a_lone_name_is_that_learner_and_the_auc_takes_a_list():
    data = trial(binary=True)
    ours, theirs = (run(skt.TMLE(name, name), data) for name in ("glm", "SL.glm"))
    assert ours.difference() == theirs.difference()
    alone, listed = (skt.cross_validated_auc(own, data.X, data.y) for own in ("glm", ["glm"]))
    assert alone.estimate == pytest.approx(listed.estimate)
