"""Mistakes that must not become numbers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

import sktransport as skt
from sktransport.learners import GLMRegressor
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, on_columns, run, trial, with_glms

ROWS = np.arange(400)


@pytest.fixture
def data():
    data = trial()
    data.X["site"] = np.array(["North", "South", "West"])[ROWS % 3]
    data.X_target["site"] = np.array(["North", "South"])[np.arange(600) % 2]
    return data


def first(values, value):
    return np.array([value, *values[1:]], dtype=object if isinstance(value, str | None) else float)


STUDY_COLUMNS = {
    "infinity": first(ROWS, np.inf),
    r"stored as text, because of '\.'": first(ROWS.astype(str), "."),
    "because of 'NA'": first((ROWS % 2).astype(str), "NA"),
    "because of 'unknown'": first((ROWS % 50).astype(str), "unknown"),
    "decimal comma": [f"{v % 9},5" for v in ROWS],
    "stored as text, such as": (ROWS % 60).astype(str),
    "identifier": [f"P{v}" for v in ROWS],
    "dates or times": pd.date_range("2020-01-01", periods=400),
    "dates or": [f"2020-01-{v % 9 + 1:02}" for v in ROWS],
    "dates": [f"{v % 9 + 1}/1/2020" for v in ROWS],
    "wholly empty": [None] * 400,
}


@pytest.mark.parametrize("message", STUDY_COLUMNS)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_bad_covariate_is_named_with_its_cause(data, library, message):
    X = library(data.X.assign(culprit=STUDY_COLUMNS[message]))
    with pytest.raises(ValueError, match=f"'culprit'.*{message}"):
        skt.TransportDR().fit(X, data.y, data.treatment)


@pytest.mark.parametrize(
    "levels", [["1", "2", "3"], ["0", "1", "2+"], ["<50", "50-64", "65+"], ["None", "Some"]]
)
def test_real_categories_that_look_like_numbers_are_accepted(data, levels):
    X = data.X.assign(kind=np.array(levels)[ROWS // 7 % len(levels)])
    balance = run(with_glms(skt.AIPW), changed(data, X=X)).diagnostics.balance
    assert {f"kind={level}" for level in levels} < set(balance["covariate"])


TARGETS = {
    r"lacks the column\(s\) \['age'\]": lambda X: X.drop(columns="age"),
    "'age' differs from 'Age ' only in letter case": lambda X: X.rename(columns={"age": "Age "}),
    "'age' of X_target is wholly empty": lambda X: X.assign(age=np.nan),
    "'site' of X_target is wholly empty": lambda X: X.assign(site=None),
    "'site' of X_target has the category 'East', which the study lacks. ": lambda X: X.assign(
        site="East"
    ),
    "'north' differs from 'North' only in letter case": lambda X: X.assign(site=X.site.str.lower()),
    "'female' of X_target holds text": lambda X: X.assign(female="yes"),
    "'age' of X_target holds numbers stored as text": lambda X: X.assign(age=first(X.age, ".")),
    "'age' of X_target contains infinity": lambda X: X.assign(age=np.inf),
    "no overlap: column 'age'": lambda X: X.assign(age=X.age * 10 + 60),
    "no overlap: column 'score'": lambda X: X.assign(score=X.score * 10),
    "no overlap: column 'female'": lambda X: X.assign(female=X.female + 1),
    "X_target is empty": lambda X: X[:0],
    "at least 2 rows": lambda X: X[:1],
}


@pytest.mark.parametrize("message", TARGETS)
@pytest.mark.parametrize("cls", TRANSPORT)
def test_a_bad_target_is_named_with_its_cause(data, cls, message):
    with pytest.raises(ValueError, match=message):
        run(with_glms(cls), changed(data, X_target=TARGETS[message](data.X_target)))


ARGUMENTS = {
    "y has 399 values": lambda d: {"y": d.y[1:]},
    "treatment has 399 values": lambda d: {"treatment": d.treatment[1:]},
    "y contains infinity": lambda d: {"y": first(d.y, np.inf)},
    "y holds text": lambda d: {"y": np.where(d.y > 2, "dead", "alive")},
    "y holds numbers stored as text": lambda d: {"y": first(d.y, ".")},
    "treatment has 1 missing": lambda d: {"treatment": first(d.treatment, np.nan)},
    "only one value": lambda d: {"treatment": np.ones(400)},
    "400 different values": lambda d: {"treatment": d.y},
    "limit is 50": lambda d: {"treatment": ROWS % 51},
    r"\['a', 'b'\].*control=": lambda d: {"treatment": np.array(["a", "b"])[d.treatment]},
    r"\[1, 2\].*control=": lambda d: {"treatment": d.treatment + 1},
    "treatment takes the values themselves": lambda d: {"treatment": "arm"},
    "arm 1 has 0 row": lambda d: {"y": np.where(d.treatment, np.nan, d.y)},
    "arm 1 has 1 cluster": lambda d: {"clusters": np.where(d.treatment, -1, ROWS)},
    "clusters has 1 missing": lambda d: {"clusters": first(ROWS, None)},
    "indexes of X and y disagree": lambda d: {"y": pd.Series(d.y)[::-1]},
    "1 negative": lambda d: {"sample_weight": first(ROWS, -1)},
    "sample_weight has 1 missing": lambda d: {"sample_weight": first(ROWS, np.nan)},
    "all zero": lambda d: {"sample_weight": np.zeros(400)},
    "'arm' of X is a copy of the treatment": lambda d: {
        "X": d.X.assign(arm=np.where(d.treatment, "x", "y"))
    },
    "'after' of X is a copy of the outcome": lambda d: {"X": d.X.assign(after=d.y)},
    "too few for cv=5": lambda d: {"X": d.X[["age"]][:4], "y": d.y[:4], "treatment": None},
}


@pytest.mark.parametrize("message", ARGUMENTS)
def test_a_bad_argument_of_fit_is_named_with_its_cause(data, message):
    arguments = {"X": data.X, "y": data.y, "treatment": data.treatment} | ARGUMENTS[message](data)
    with pytest.raises(ValueError, match=message):
        skt.TMLE().fit(**arguments)


OPTIONS = {
    "LinearSVC.*predict_proba": skt.TransportDR(density_ratio_learner=LinearSVC()),
    "propensity_learner.*predict_proba": skt.AIPW(propensity_learner=LinearRegression()),
    "is a classifier": skt.AIPW(LogisticRegression()),
    "glm-gam-tree": skt.AIPW("gml"),
    "control='none' is empty": skt.AIPW(control="none"),
    "arms must be": skt.AIPW(arms="joint"),
    "cv must be": skt.AIPW(cv=0),
    "n_jobs cannot be 0": skt.AIPW(n_jobs=0),
    "n_repeats must be": skt.AIPW(n_repeats=1.5),
    "pass 40": skt.AIPW(max_weight=0.025),
    "exactly once": skt.AIPW(cv=ShuffleSplit()),
    "do not index": skt.AIPW(cv=[([0], [400])]),
    "only for doubly robust": skt.IPTW(inference="influence"),
    "add to 1": skt.TransportDR("glm", treatment_probability=50),
    "not both": skt.TransportDR(treatment_probability=0.5, propensity_learner="glm"),
    "the same under every arm": skt.GFormula(on_columns(["age"], GLMRegressor()), arms="pooled"),
    "ColumnEncoder": skt.GFormula(LinearRegression()),
}


@pytest.mark.parametrize("message", OPTIONS)
def test_a_bad_option_is_named_with_its_cause(data, message):
    with pytest.raises(ValueError, match=message):
        OPTIONS[message].fit(data.X, data.y, data.treatment)


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_there_is_no_estimate_before_a_fit_or_after_a_failed_one(data, cls):
    model, target = with_glms(cls), [data.X_target] * (cls in TRANSPORT)
    with pytest.raises(NotFittedError):
        model.estimate(*target)
    with pytest.raises(ValueError, match="y has"):
        model.fit(data.X, data.y).fit(data.X, data.y[1:])
    with pytest.raises(NotFittedError):
        model.estimate(*target)


def test_fit_takes_no_other_extra_than_sample_weight(data):
    with pytest.raises(TypeError, match="groups"):
        skt.AIPW().fit(data.X, data.y, groups=ROWS)


def test_a_splitter_may_not_split_clusters(data):
    with pytest.raises(ValueError, match="GroupKFold"):
        with_glms(skt.AIPW, cv=KFold()).fit(data.X, data.y, clusters=ROWS % 20)
    model = with_glms(skt.AIPW, cv=GroupKFold()).fit(data.X, data.y, clusters=ROWS % 20)
    assert model.estimate().estimate == pytest.approx(data.y.mean())


def test_a_learner_that_takes_no_weights_is_refused_them():
    data = trial()
    with pytest.raises((ValueError, TypeError), match="KNeighborsRegressor"):
        skt.AIPW(KNeighborsRegressor(), "glm").fit(data.X, data.y, sample_weight=1 + ROWS % 2)


def test_an_empty_cell_is_refused_only_where_the_estimand_needs_it(data):
    X = data.X[["site", "female"]]
    treatment = np.where((X.site == "West") & (X.female == 1), 0, data.treatment)
    model = skt.GFormula("saturated", n_bootstrap=2).fit(X, data.y, treatment)
    with pytest.raises(ValueError, match=r"empty cell.*arm 1.*site=West, female=1"):
        model.estimate()
    cells = pd.Series(data.y).where(treatment == 0).groupby([X.site, X.female]).transform("mean")
    assert model.estimate(estimand="ATT").estimate == pytest.approx(
        (data.y - cells)[treatment == 1].mean()
    )


def test_limits_on_categories_and_width_are_enforced():
    codes = np.arange(4000)
    with pytest.raises(ValueError, match=r"'code'.*limit is 1000"):
        skt.AIPW().fit(pd.DataFrame({"code": pd.Categorical(codes % 1001)}), codes)
    wide = pd.DataFrame({f"c{j}": pd.Categorical(codes % 1000) for j in range(11)})
    with pytest.raises(ValueError, match="limit is 10000"):
        skt.AIPW().fit(wide, codes)


def test_gaps_are_not_passed_through_to_a_named_library(data):
    data.X.loc[0, "age"] = np.nan
    with pytest.raises(ValueError, match=r"'age'.*missing_covariates='impute'"):
        skt.AIPW(missing_covariates="passthrough").fit(data.X, data.y, data.treatment)


def test_long_cluster_identifiers_stay_distinct(data):
    for clusters in (ROWS // 2 + 202401010000000000, list(ROWS // 2 + 202401010000000000)):
        assert "in 200 clusters" in str(run(with_glms(skt.AIPW), data, {"clusters": clusters}))


def test_a_control_arm_without_a_treatment_is_refused(data):
    with pytest.raises(ValueError, match="no treatment"):
        skt.TransportDR(control=0).fit(data.X, data.y)
