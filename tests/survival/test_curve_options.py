"""Curves under every estimator and option, and in combination."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sktransport as skt
from tests.simulated import (
    OBSERVATIONAL,
    TRANSPORT,
    censored_trial,
    changed,
    event_rate,
    run,
    with_glms,
)

pytestmark = pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
ALL = TRANSPORT + OBSERVATIONAL


def true_risk(X, arm, horizon, competing=0.0):
    rate = event_rate(X, arm)
    return np.mean(rate / (rate + competing) * -np.expm1(-horizon * (rate + competing)))


def check_proper(curves):
    frame = curves.to_frame("risk")
    for _, own in frame.groupby(["quantity", "arm"], dropna=False):
        assert own.estimate.is_monotonic_increasing
    ordered = frame[["band_low", "ci_low", "estimate", "ci_high", "band_high"]].to_numpy()
    assert (np.diff(ordered, prepend=0, append=1) >= -1e-12).all()
    assert frame.groupby(["arm", "time"], dropna=False).estimate.sum().max() <= 1 + 1e-12


@pytest.mark.parametrize("cls", ALL)
def test_every_estimator_gives_proper_curves_that_agree_with_their_parts(cls):
    data = censored_trial(causes=2, arms=3)
    curves = run(cls(n_bootstrap=30, n_repeats=1), data)
    check_proper(curves)
    risk, X = curves.risk(3, cause=1), data.X_target if cls in TRANSPORT else data.X
    assert risk.mean(2).estimate == pytest.approx(
        true_risk(X, 2, 3, 0.08), abs=3.5 * risk.mean(2).std_error
    )
    row = curves.to_frame(cause=1, times=[1, 3]).query("arm == 2 and time == 3").iloc[0]
    assert [row.estimate, row.ci_low, row.ci_high] == pytest.approx(
        [risk.mean(2).estimate, *risk.mean(2).conf_int()]
    )
    row = (
        curves.to_frame("difference", cause=1, times=[1, 3]).query("arm == 2 and time == 3").iloc[0]
    )
    assert (row.ci_low, row.ci_high) == pytest.approx(risk.difference(2).conf_int())
    parts = [curves.survival(3), risk, curves.risk(3, cause=2)]
    assert sum(part.mean(0).estimate for part in parts) == pytest.approx(1)
    assert curves.survival(3).covariance == pytest.approx(curves.risk(3).covariance)
    own = curves.to_frame("survival").query("arm == 1 and time < 3")
    area = own.estimate @ np.diff(own.time, append=3)
    assert curves.rmst(3).mean(1).estimate == pytest.approx(area)
    assert curves.time_lost(3).mean(1).estimate == pytest.approx(3 - area)
    ratio = curves.hazard_ratio(3, 1, cause=1)
    assert np.log(ratio.estimate) == pytest.approx(-0.45, abs=3.5 * ratio.std_error)
    assert risk.unadjusted.covariance == pytest.approx(curves.unadjusted.risk(3, 1).covariance)
    assert risk.sensitivity(arm=1).bounds[0] < risk.difference(1).estimate
    assert "Risk of cause 2 by" in str(curves)
    assert json.loads(json.dumps(curves.to_dict()))["causes"] == [1, 2]
    assert str(pickle.loads(pickle.dumps(curves))) == str(curves)


@pytest.mark.parametrize(("cls", "seed"), list(product(ALL, range(2))))
def test_options_in_combination(cls, seed):
    data, rng = censored_trial(500, seed=seed, causes=1 + seed), np.random.default_rng(seed)
    X = data.X.assign(
        score=data.X.score.mask(rng.random(500) < 0.1), ward=rng.choice(list("abc"), 500)
    )
    target = data.X_target.assign(ward=rng.choice(list("abc"), 500))
    fit = {"sample_weight": rng.uniform(0.5, 2, 500), "clusters": np.arange(500) // 5}
    options = {"estimand": ["ATT", "ATC"][seed]}
    if cls in TRANSPORT:
        options = {"nested": bool(seed), "clusters": 100 + np.arange(500) // 4}
    model = with_glms(cls, n_imputations=3, cv=2 + seed, n_bootstrap=30)
    groups = run(model, changed(data, X=X, X_target=target), fit, by="female", **options)
    risks = groups.risk(3, cause=1)
    for level, curves in groups.items():
        check_proper(curves)
        own, rows = (
            risks[level].mean(0),
            [data.X] * (seed or cls in OBSERVATIONAL) + [target] * (cls in TRANSPORT),
        )
        truth = true_risk(pd.concat(rows).query(f"female == {level}"), 0, 3, 0.08 * seed)
        assert own.estimate == pytest.approx(truth, abs=4 * own.std_error)
        assert own.std_error == pytest.approx(curves.risk(3, 1).mean(0).std_error)
        assert 0.02 < own.std_error < 0.1
    assert 0 < risks.heterogeneity().p_value < 1
    assert "Hazard ratio" in str(groups)
    assert len(json.loads(json.dumps(groups.to_dict()))["subgroups"]) == 2
    assert set(groups.to_frame(times=[1]).subgroup) == {0, 1}


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TMLE, skt.GFormula, skt.IPTW, skt.IPTWRA])
def test_many_small_sites_do_not_confound(cls):
    rng = np.random.default_rng(0)
    site, frailty = np.arange(1200) % 60, rng.normal(0, 1, 60)
    treatment = rng.binomial(1, 1 / (1 + np.exp(-frailty[site] * (cls in OBSERVATIONAL))))
    time, end = rng.exponential(np.exp(-frailty[site])), rng.uniform(0, 4, 1200)
    X = pd.DataFrame({"site": site.astype(str), "age": rng.normal(size=1200)}).astype(
        {"site": "category"}
    )
    data = changed(
        censored_trial(),
        X=X,
        X_target=X,
        y=np.minimum(time, end),
        treatment=treatment,
        event=time < end,
    )
    curves = run(with_glms(cls, n_bootstrap=20, n_repeats=1), data)
    assert "site" in curves.methods.partition("model")[2]
    assert abs(curves.risk(1).estimate) < 3 * curves.risk(1).std_error < 0.2
    check_proper(curves)


@pytest.mark.parametrize("cls", [skt.AIPW, skt.IPTW, skt.GFormula])
def test_neither_the_units_of_time_nor_the_scale_of_the_weights_matter(cls):
    data, weights = censored_trial(), np.random.default_rng(0).uniform(1, 3, 400)
    years = run(with_glms(cls), data, {"sample_weight": weights})
    days = run(with_glms(cls), changed(data, y=365 * data.y), {"sample_weight": 70 * weights})
    assert days.rmst(730).conf_int() == pytest.approx(np.multiply(365, years.rmst(2).conf_int()))
    assert days.hazard_ratio().conf_int() == pytest.approx(years.hazard_ratio().conf_int())


def test_copies_within_clusters_add_no_information():
    data = censored_trial()
    model, twice = with_glms(skt.AIPW, cv=1, inference="influence"), np.repeat(np.arange(400), 2)
    parts = {name: getattr(data, name)[twice] for name in ("y", "event", "treatment")}
    doubled = run(model, changed(data, X=data.X.iloc[twice], **parts), {"clusters": twice})
    assert doubled.rmst(4).covariance == pytest.approx(run(model, data).rmst(4).covariance)


def test_the_bootstrap_agrees_with_the_influence_function():
    data = censored_trial()
    plain, drawn = (
        run(with_glms(skt.AIPW, cv=1, inference=inference, n_bootstrap=150), data)
        for inference in ("influence", "bootstrap")
    )
    assert drawn.rmst(4).std_error == pytest.approx(plain.rmst(4).std_error, rel=0.2)
    assert drawn.hazard_ratio(4).std_error == pytest.approx(
        plain.hazard_ratio(4).std_error, rel=0.2
    )


class Exponential(BaseEstimator):
    """Has scikit-survival's interface, and knows the true hazard."""

    def fit(self, X, y):
        assert y.dtype.names == ("event", "time")
        self.scale_ = y["event"].sum() / (y["time"] @ np.exp(0.7 * X[:, 0] + 0.4 * X[:, 2]))
        return self

    def predict_survival_function(self, X):
        rates = self.scale_ * np.exp(0.7 * X[:, 0] + 0.4 * X[:, 2])
        return [lambda times, rate=rate: np.exp(-rate * times) for rate in rates]


def numbers(learner):
    return make_pipeline(
        make_column_transformer(("passthrough", ["age", "score", "female"])), learner
    )


LEARNERS = {
    "survival model": numbers(Exponential()),
    "logistic": LogisticRegression(),
    "no weights": make_pipeline(StandardScaler(), KNeighborsClassifier(150)),
    "search": GridSearchCV(LogisticRegression(), {"C": [0.1, 10]}, scoring="neg_log_loss", cv=2),
    "library": "glm-gam-tree",
}


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_any_classifier_or_survival_model_gives_the_hazards(learner):
    data = censored_trial(2000)
    curves = run(skt.TransportImputation(learner, n_bootstrap=2), data)
    truth, before = true_risk(data.X_target, 0, 3), true_risk(data.X, 0, 3)
    assert abs(curves.risk(3).mean(0).estimate - truth) < 0.4 * (truth - before)
    assert curves.diagnostics.nuisances["explained"][0] > 0.02
    robust = (
        run(skt.TransportDR(learner, "glm", 2, censoring_learner=learner), data).risk(3).mean(0)
    )
    assert robust.estimate == pytest.approx(truth, abs=3 * robust.std_error)


def test_the_default_hazard_model_follows_an_effect_that_reverses_in_time():
    rng = np.random.default_rng(0)
    frail = rng.integers(2, size=4000)
    time = rng.weibull(np.where(frail, 0.6, 2.5))
    model = skt.TransportImputation("auto", n_bootstrap=2).fit(frail[:, None], time, event=time > 0)
    cox = skt.TransportImputation(n_bootstrap=2).fit(frail[:, None], time, event=time > 0)
    errors = [
        own.estimate(np.ones((9, 1))).risk(0.5).estimate - (1 - np.exp(-(0.5**0.6)))
        for own in (model, cox)
    ]
    assert abs(errors[0]) < 0.03 < 0.1 < abs(errors[1])


def test_a_structured_outcome_is_the_time_and_the_event():
    data = censored_trial()
    y = np.rec.fromarrays([data.event > 0, data.y], names="dead,days")
    structured = run(with_glms(skt.AIPW), changed(data, y=y, event=None))
    assert structured.risk(2).estimate == run(with_glms(skt.AIPW), data).risk(2).estimate


def test_pipelines_searches_and_comparisons():
    data = censored_trial()
    inner = with_glms(skt.TransportDR, n_repeats=1)
    plain = run(inner, data)
    pipeline = make_pipeline(StandardScaler(), inner)
    given = {"transportdr__treatment": data.treatment, "transportdr__event": data.event}
    piped = skt.estimate(pipeline.fit(data.X, data.y, **given), data.X_target)
    assert piped.risk(2).estimate == pytest.approx(plain.risk(2).estimate)

    def search(role, **options):
        grid = {role: [DummyClassifier(), "glm"]}
        return GridSearchCV(inner, grid, cv=2, **options).fit(
            data.X, data.y, treatment=data.treatment, event=data.event
        )

    for role in ("outcome_learner", "censoring_learner"):
        assert search(role, scoring=skt.make_nuisance_scorer()).best_params_ == {role: "glm"}
    with config_context(enable_metadata_routing=True):
        routed = search("outcome_learner")
    assert routed.best_params_ == {"outcome_learner": "glm"}
    with pytest.warns(UserWarning, match="cannot be scored without event|non-finite"):
        blind = search("outcome_learner")
    with pytest.raises(skt.InputError, match="make_nuisance_scorer"):
        skt.estimate(blind, data.X_target)

    table = skt.compare(routed, plain, X_target=data.X_target, horizon=2)
    assert table.quantity == "Difference in risk by 2 (1 vs 0)"
    assert table.estimates["Unadjusted"].estimate == pytest.approx(
        plain.unadjusted.risk(2).estimate
    )
    with pytest.raises(skt.InputError, match="different things"):
        skt.compare(plain.risk(2), plain.survival(2))
    with pytest.raises(skt.InputError, match="horizon must be a time"):
        skt.compare(plain)


def test_predictions_are_restricted_means():
    data = censored_trial(3000)
    model = skt.GFormula().fit(data.X, data.y, data.treatment, event=data.event)
    rates = event_rate(data.X_target, 1)
    errors = model.predict(data.X_target, 1) + np.expm1(-8 * rates) / rates
    assert np.abs(errors).mean() < 0.2


def test_a_regressor_cannot_model_a_hazard():
    with pytest.raises(skt.InputError, match="models a hazard, which LinearRegression cannot"):
        run(skt.AIPW(LinearRegression()), censored_trial())
