"""The estimators as scikit-learn objects, and other libraries' learners inside them."""

from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_estimator

import sktransport as skt
from sktransport.learners import GAMClassifier, GAMRegressor, GLMRegressor
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, least_squares, run, trial, with_glms


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_default_estimators_pass_scikit_learn_s_checks(cls):
    assert all(check["status"] != "failed" for check in check_estimator(cls()))


LIGHT = {
    "n_estimators": 30,
    "num_leaves": 4,
    "subsample": 0.7,
    "subsample_freq": 1,
    "verbose": -1,
    "n_jobs": 1,
}
BOOSTED = {"max_iter": 30, "max_depth": 2, "max_features": 0.7}
NETWORK = {"hidden_layer_sizes": (4,), "solver": "lbfgs", "alpha": 3, "max_iter": 30}
LEARNERS = {
    "lightgbm": (LGBMRegressor(**LIGHT), LGBMClassifier(**LIGHT)),
    "boosting": (
        HistGradientBoostingRegressor(**BOOSTED),
        HistGradientBoostingClassifier(**BOOSTED),
    ),
    "network": tuple(
        make_pipeline(StandardScaler(), cls(**NETWORK)) for cls in (MLPRegressor, MLPClassifier)
    ),
    "pygam": (GAMRegressor(), GAMClassifier()),
} | {
    name: (name, name)
    for name in ("glm-gam-tree", "glm-step-interaction", "bayes-gam", "lasso-forest")
}


def risk_difference():
    """Average the simulation's own risks over a large target."""
    X = trial(2, 400_000).X_target
    control = (X.age + 0.5 * X.score + X.female - 1) / 2
    return (expit(control + (1 + X.age) / 2) - expit(control)).mean()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", LEARNERS)
def test_other_learners_find_the_truth_and_repeat_themselves(name, binary):
    data = trial(800, 500, binary=binary)
    truth = risk_difference() if binary else data.truth
    model = skt.TransportDR(LEARNERS[name][binary], LEARNERS[name][1], cv=2, n_repeats=1)
    result = run(model.set_params(inference="influence"), data)
    assert abs(result.estimate - truth) < 3 * result.std_error < (0.25 if binary else 0.6)
    if name != "lasso-forest":  # seeded like the other libraries, and slow
        assert run(clone(model), data).estimate == result.estimate


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_user_s_learner_gets_the_frame_with_its_names_and_text(library):
    data = trial()
    frames = [X.assign(female=np.where(X.female, "F", "M")) for X in (data.X, data.X_target)]
    encoder = make_column_transformer(
        (OneHotEncoder(drop="first", sparse_output=False), ["female"]), remainder="passthrough"
    )
    model = skt.TransportDR(make_pipeline(encoder, LinearRegression()), "glm", arms="pooled")
    result = run(model, changed(data, X=library(frames[0]), X_target=library(frames[1])))
    assert result.estimate == pytest.approx(
        run(with_glms(skt.TransportDR, arms="pooled"), data).estimate
    )
    assert list(model.feature_names_in_) == ["age", "score", "female"]


def test_passthrough_leaves_gaps_to_the_learners():
    data = trial(1500)
    data.X.loc[::5, "score"] = np.nan
    result = run(
        skt.TransportDR(*LEARNERS["boosting"], cv=2, missing_covariates="passthrough"), data
    )
    assert abs(result.estimate - data.truth) < 3 * result.std_error
    assert "passed to the learners" in str(result)
    assert np.isfinite(result.diagnostics.balance["smd_after"]).all()


class Recorder(Ridge):
    """Notes what it is fitted on. The first column is the cluster and the second the weight."""

    calls: ClassVar = []

    def fit(self, X, y, sample_weight=None):
        self.calls.append((np.asarray(X), sample_weight))
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("routing", [False, True])
def test_weights_and_clusters_reach_a_search_inside_each_training_fold(routing):
    rng, clusters = np.random.default_rng(0), np.tile(np.arange(24), 5)
    X = np.column_stack([clusters, rng.uniform(1, 3, 120)])
    search = GridSearchCV(
        make_pipeline("passthrough", Recorder()), {"recorder__alpha": [1, 2]}, cv=2
    )
    Recorder.calls.clear()
    with sklearn.config_context(enable_metadata_routing=routing):
        skt.AIPW(search, cv=3, n_repeats=1).fit(
            X, rng.normal(size=120), None, clusters, sample_weight=X[:, 1]
        )
    assert sorted(len(rows) for rows, _ in Recorder.calls) == [40] * 12 + [80] * 3
    for rows, weights in Recorder.calls:
        assert set(np.unique(rows[:, 0], return_counts=True)[1]) == {5}
        assert np.ptp(weights / rows[:, 1]) < 1e-12


def test_a_subclass_s_override_is_honoured_in_place_of_shared_work():
    class Shifted(GLMRegressor):
        def predict(self, X):
            return super().predict(X) + 100

    data = changed(trial(), treatment=None)
    plain, shifted = (
        run(with_glms(skt.TransportImputation, outcome_learner=m), data) for m in ("glm", Shifted())
    )
    assert shifted.estimate == pytest.approx(plain.estimate + 100)


def test_an_estimator_can_be_subclassed_with_a_signature_of_its_own():
    class Linear(skt.AIPW):
        def __init__(self, cv=2):
            super().__init__("glm", "glm", cv)

    assert (
        run(clone(Linear(3)), trial()).estimate == run(skt.AIPW("glm", "glm", 3), trial()).estimate
    )


def test_predict_gives_each_arm_s_model_or_their_average():
    data = trial()
    model = skt.GFormula().fit(data.X, data.y, data.treatment)
    arms = [data.treatment == arm for arm in (0, 1)]
    by_hand = np.column_stack([least_squares(data.X[r], data.y[r])(data.X) for r in arms])
    assert model.predict(data.X, treatment=1) == pytest.approx(by_hand[:, 1])
    assert model.predict(data.X.iloc[:, ::-1]) == pytest.approx(by_hand @ np.mean(arms, axis=1))
    own = by_hand[np.arange(400), data.treatment]
    assert model.score(data.X, data.y, data.treatment) == pytest.approx(
        1 - np.var(data.y - own) / data.y.var()
    )


def test_routing_takes_the_treatment_to_score_without_any_request():
    data = trial()

    def score(routing):
        with sklearn.config_context(enable_metadata_routing=routing):
            scores = cross_validate(
                with_glms(skt.AIPW), data.X, data.y, params={"treatment": data.treatment}
            )
        return scores["test_score"].mean()

    assert score(True) > score(False) + 0.05 > 0.5
    assert not sklearn.get_config()["enable_metadata_routing"]


def test_a_nested_parameter_of_a_library_s_name_says_what_to_do():
    with pytest.raises(ValueError, match="make_library"):
        skt.TransportDR().set_params(outcome_learner__cv=3)
    model = skt.TransportDR().set_params(outcome_learner=Ridge(), outcome_learner__alpha=3)
    assert clone(model).outcome_learner.alpha == 3
    assert "Ridge" in estimator_html_repr(model)
