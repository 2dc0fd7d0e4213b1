"""``estimate`` through pipelines and searches, and tuning from outside."""

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.linear_model import Lasso, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder

import sktransport as skt
from tests.simulated import run, trial, with_glms


@pytest.fixture
def data():
    data = trial(600, 600, confounded=True)
    for X in (data.X, data.X_target):
        X["age"] = 60 + 10 * X.age
    return data


def piped(model, *steps):
    return Pipeline([*((f"step{i}", step) for i, step in enumerate(steps)), ("model", model)])


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.AIPW])
def test_preprocessing_reaches_the_target(data, cls, output):
    pipeline = piped(piped(with_glms(cls), PCA()), StandardScaler(), "passthrough").set_output(
        transform=output
    )
    pipeline.fit(data.X, data.y, model__model__treatment=data.treatment)
    target = data.X_target.iloc[:, ::-1].assign(extra=1) if cls is skt.TransportDR else None
    assert skt.estimate(pipeline, target).estimate == pytest.approx(
        run(with_glms(cls), data).estimate
    )


def test_skipping_the_preprocessing_is_refused(data):
    pipeline = piped(with_glms(skt.TransportDR), StandardScaler()).fit(data.X, data.y)
    with pytest.raises(ValueError, match=r"overlap.*sktransport\.estimate"):
        pipeline[-1].estimate(data.X_target.to_numpy())


def test_by_may_name_a_raw_target_column(data):
    pipeline = piped(with_glms(skt.TransportDR), StandardScaler(), PCA())
    pipeline.fit(data.X, data.y, model__treatment=data.treatment)
    direct = run(with_glms(skt.TransportDR), data, by="female")
    results = skt.estimate(pipeline, data.X_target, by="female")
    assert {k: r.estimate for k, r in results.items()} == pytest.approx(
        {k: r.estimate for k, r in direct.items()}
    )


class Undeclared(TransformerMixin, BaseEstimator):
    def __init__(self, use_outcome=True):
        self.use_outcome = use_outcome

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        self.scale_ = np.cov(np.asarray(X)[:, 0], y)[0, 1] if self.use_outcome else 2
        return self

    def transform(self, X):
        return X * self.scale_


class MeanByLevel(TransformerMixin, BaseEstimator):
    """Needs a named column, and works without y."""

    def fit(self, X, outcome=None):
        self.means_ = {k: k if outcome is None else outcome[X.female == k].mean() for k in (0, 1)}
        return self

    def transform(self, X):
        return X.assign(female=X.female.map(self.means_))


class Doubler(StandardScaler):
    def fit(self, X, y=None):
        del y
        return super().fit(X)

    def transform(self, X):
        return 2 * super().transform(X)


@pytest.mark.parametrize(
    "step",
    [
        SelectKBest(f_regression, k=2),
        SelectFromModel(Lasso(0.01)),
        make_column_transformer((TargetEncoder(), ["female"]), remainder="passthrough"),
        make_pipeline(StandardScaler(), SelectKBest(f_regression, k=2)),
        Undeclared(),
        MeanByLevel(),
        make_pipeline(MeanByLevel(), StandardScaler()),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.AIPW])
def test_a_step_that_learns_from_the_outcome_is_refused(data, cls, step):
    pipeline = piped(with_glms(cls), clone(step)).fit(data.X, data.y)
    with pytest.raises(ValueError, match=r"'step0'.*learns from y.*outcome_learner=make_pipeline"):
        skt.estimate(pipeline, data.X_target if cls is skt.TransportDR else None)


def test_a_step_of_ones_own_that_never_reads_the_outcome_needs_no_target(data):
    pipeline = piped(with_glms(skt.AIPW), Doubler())
    pipeline.fit(data.X, data.y, model__treatment=data.treatment)
    assert skt.estimate(pipeline).estimate == pytest.approx(run(with_glms(skt.AIPW), data).estimate)


def test_steps_that_ignore_the_outcome_are_accepted(data):
    pipeline = piped(
        with_glms(skt.TransportDR), Undeclared(False), FunctionTransformer(np.negative)
    )
    pipeline.fit(data.X, data.y, model__treatment=data.treatment)
    expected = run(with_glms(skt.TransportDR), data).estimate
    assert skt.estimate(pipeline, data.X_target).estimate == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TMLE, skt.IPTWRA])
def test_one_search_finds_the_best_value_for_each_nuisance(data, cls, routing):
    second, target = (
        ("density_ratio", data.X_target) if cls is skt.TransportDR else ("propensity", None)
    )
    grid = {
        "model__outcome_learner__alpha": [1e6, 1e3, 1],
        f"model__{second}_learner__C": [1e-7, 1e-3, 1],
    }
    pipeline = piped(
        cls(Ridge(), LogisticRegression(), n_repeats=1, n_bootstrap=2), StandardScaler()
    )
    search = GridSearchCV(
        pipeline, grid, scoring=skt.make_nuisance_scorer(target), cv=2, error_score="raise"
    )
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(
            data.X, data.y, **{"treatment" if routing else "model__treatment": data.treatment}
        )
        result = skt.estimate(search, target)
    assert set(search.best_params_.values()) == {1}
    best = pipeline.set_params(**search.best_params_).fit(
        data.X, data.y, model__treatment=data.treatment
    )
    assert result.estimate == skt.estimate(best, target).estimate


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_inside_a_pipeline_tunes_an_estimator_that_has_no_score(data, routing):
    model = skt.IPTW(LogisticRegression(), n_bootstrap=2)
    scoring = {"nuisances": skt.make_nuisance_scorer()}
    search = RandomizedSearchCV(
        model, {"propensity_learner__C": [1e-7, 1]}, n_iter=2, scoring=scoring, refit="nuisances"
    )
    prefix, scaler = "" if routing else "model__", StandardScaler()
    with sklearn.config_context(enable_metadata_routing=routing):
        scaler = scaler.set_fit_request(sample_weight=False) if routing else scaler
        metadata = {
            f"{prefix}treatment": data.treatment,
            f"{prefix}sample_weight": 1 + np.arange(600) % 2,
        }
        pipeline = piped(search, scaler).fit(data.X, data.y, **metadata)
    assert search.best_params_ == {"propensity_learner__C": 1}
    assert "survey-weighted" in str(skt.estimate(pipeline))


@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error", skt.make_nuisance_scorer()])
@pytest.mark.parametrize(
    "grid",
    [
        {"model__density_ratio_learner__C": [1e-7, 1]},
        {"model__density_ratio_learner": ["glm", LogisticRegression()]},
        {"model": [skt.TransportDR("glm", "glm"), skt.TransportDR("glm", LogisticRegression())]},
    ],
)
def test_a_search_that_could_not_see_what_it_varied_is_refused(data, grid, scoring):
    pipeline = piped(skt.TransportDR("glm", LogisticRegression(), n_repeats=1), StandardScaler())
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=2).fit(data.X, data.y)
    with pytest.raises(
        ValueError, match=r"density_ratio_learner.*make_nuisance_scorer\(X_target\)"
    ):
        skt.estimate(search, data.X_target)


def test_default_scoring_may_tune_the_outcome_model(data):
    search = GridSearchCV(
        skt.TransportDR(Ridge(), "glm"), {"outcome_learner__alpha": [1e7, 1]}, cv=2
    )
    result = skt.estimate(search.fit(data.X, data.y, treatment=data.treatment), data.X_target)
    assert result.estimate == run(skt.TransportDR(Ridge(1), "glm"), data).estimate


def test_estimate_says_what_it_needs(data):
    with pytest.raises(ValueError, match="needs a target"):
        skt.estimate(with_glms(skt.TransportDR).fit(data.X, data.y))
    with pytest.raises(ValueError, match="takes no X_target"):
        skt.estimate(with_glms(skt.AIPW).fit(data.X, data.y), data.X_target)
    with pytest.raises(TypeError, match="found Ridge"):
        skt.estimate(Ridge())


def test_the_scorer_compares_separate_and_shared_outcome_models_fairly(data):
    y = data.y + 1.5 * data.X.score**2
    grid = {"outcome_learner": ["glm", "auto"]}
    search = GridSearchCV(
        with_glms(skt.AIPW, n_repeats=1), grid, scoring=skt.make_nuisance_scorer(), cv=2
    )
    assert search.fit(data.X, y, treatment=data.treatment).best_params_ == {
        "outcome_learner": "auto"
    }


def test_a_function_as_by_never_sees_preprocessed_rows(data):
    pipeline = piped(with_glms(skt.AIPW), StandardScaler()).fit(data.X, data.y)
    with pytest.raises(ValueError, match=r"by=function\(X\)"):
        skt.estimate(pipeline, by=lambda X: X.age > 60)
    assert list(skt.estimate(pipeline, by=data.X.age > 60)) == [False, True]


def test_a_search_over_an_option_that_no_scoring_sees_is_refused():
    data = trial()
    search = GridSearchCV(skt.AIPW("glm", "glm"), {"max_weight": [5, None]}, cv=2)
    search.fit(data.X, data.y, treatment=data.treatment)
    with pytest.raises(skt.InputError, match="max_weight"):
        skt.estimate(search)
