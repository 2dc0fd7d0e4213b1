"""The figures are those of R's survey 4.5 on `survey()`, with survey.lonely.psu = "adjust"."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import sktransport as skt
from sktransport.datasets import make_longitudinal
from tests.simulated import OBSERVATIONAL, TEXTBOOK, TRANSPORT, run, trial, with_glms

PLAIN = {"cv": 1, "inference": "influence", "max_weight": None}


@pytest.fixture(scope="module")
def survey():
    """Cluster numbers restart in each stratum, one stratum has one, and some lack the old."""
    rng = np.random.default_rng(0)
    stratum = np.repeat(np.arange(8), [2, 2, 3, 2, 4, 2, 1, 3])
    cluster = np.concatenate([np.arange(n) for n in np.bincount(stratum)])
    unit = np.repeat(np.arange(len(stratum)), 20)
    x, arm = rng.normal(size=380), rng.binomial(1, 0.5, 380)
    y = stratum[unit] / 2 + rng.normal(size=19)[unit] + x + arm * (1 + x) + rng.normal(size=380)
    design = {"stratum": stratum[unit], "cluster": cluster[unit], "weight": rng.uniform(1, 4, 380)}
    ended = {"time": np.exp(-y / 4), "event": rng.binomial(1, 0.7, 380)}
    old = (x > 0.3) & (unit % 4 > 0)
    return pd.DataFrame(design | ended | {"x": x, "arm": arm, "y": y, "old": old * 1})


def design(survey, clustered=True):
    clusters = survey.cluster if clustered else None
    return {"sample_weight": survey.weight, "strata": survey.stratum, "clusters": clusters}


@pytest.mark.parametrize(
    ("clustered", "of_mean", "of_difference", "of_domains", "df"),
    [
        (True, 0.3454390406, 0.2215349547, [0.4350042435, 0.3521439169, 0.4879881571], (11, 6)),
        (False, 0.1240759772, 0.2711532593, [0.1404845792, 0.2062838517, 0.26194822], (np.inf, 99)),
    ],
)
def test_means_differences_and_domains_match_r(
    survey, clustered, of_mean, of_difference, of_domains, df
):
    model = skt.AIPW("glm", **PLAIN).fit(
        survey[["x", "old"]], survey.y, **design(survey, clustered)
    )
    for mean in (model.estimate().mean(), model.estimate().unadjusted.mean()):
        assert (mean.estimate, mean.std_error) == pytest.approx((2.671230394, of_mean))
        assert mean.df == pytest.approx(df[0])
    by = model.estimate(by="old")
    assert [by[0].std_error, by[1].std_error, by.contrast(1, 0).std_error] == pytest.approx(
        of_domains
    )
    assert by[1].mean().df == pytest.approx(df[1])

    model = skt.AIPW(DummyRegressor(), treatment_probability="observed", **PLAIN)
    result = model.fit(survey[["x"]], survey.y, survey.arm, **design(survey, clustered)).estimate()
    for own in (result, result.unadjusted):
        assert (own.estimate, own.std_error) == pytest.approx((0.7271304716, of_difference))


def test_a_target_s_error_and_a_curve_s_match_r(survey):
    study = pd.DataFrame(np.random.default_rng(0).normal(0, 2, (200, 2)), columns=["a", "b"])
    model = skt.TransportDR("glm", "glm", **TEXTBOOK).fit(study, study.a + study.b)
    result = model.estimate(survey.assign(a=survey.x / 2, b=survey.x / 2), **design(survey))
    assert (result.estimate, result.std_error) == pytest.approx((-0.02477184978, 0.06286316915))
    assert "380 rows in 19 clusters in 8 strata" in str(result)
    curve = skt.kaplan_meier(survey.time, survey.event, **design(survey)).survival(0.6)
    assert (curve.estimate, curve.std_error) == pytest.approx((0.5090838658, 0.0512881832))


def test_the_bootstrap_draws_within_strata(survey):
    model = skt.GFormula(n_bootstrap=1000).fit(survey[["x"]], survey.y, **design(survey))
    mean = model.estimate().mean()
    assert mean.std_error == pytest.approx(0.3454390406, rel=3 / np.sqrt(2 * 1000))
    assert mean.df == pytest.approx(11)


@pytest.mark.parametrize("cls", [skt.TMLE, skt.TransportDR])
@pytest.mark.parametrize("clusters", [None, np.arange(400) // 10])
def test_one_stratum_changes_nothing(cls, clusters):
    plain, stratified = (
        run(with_glms(cls), trial(), {"clusters": clusters, "strata": strata})
        for strata in (None, np.zeros(400))
    )
    assert stratified.estimate == plain.estimate
    assert stratified.std_error == pytest.approx(plain.std_error)


@pytest.mark.parametrize("cls", [*OBSERVATIONAL, *TRANSPORT])
def test_cluster_numbers_may_restart_and_rows_of_weight_zero_may_hold_anything(cls):
    data, cluster = trial(), np.arange(400) // 10
    weights, strata = np.r_[0, np.ones(399)], np.r_[np.nan, cluster[1:] // 2]
    restarting, distinct = (
        run(with_glms(cls), data, {"clusters": own, "strata": strata, "sample_weight": weights})
        for own in (cluster % 2, cluster)
    )
    assert restarting.difference() == distinct.difference()
    source = "study" if "study" in restarting.workings.components else "bootstrap"
    assert restarting.workings.components[source].df == pytest.approx(20)


@pytest.mark.parametrize("clustered", [True, False])
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportImputation])
def test_a_nested_trial_s_strata_are_those_of_the_one_cohort(survey, clustered, cls):
    """The covariates give the outcome exactly, so the estimate is the cohort's mean of it."""
    inside, X = survey.arm == 1, survey[["x"]].assign(rest=survey.y + 9 * survey.x)
    analytic = cls is skt.TransportDR
    model = with_glms(cls, **PLAIN if analytic else {"n_bootstrap": 500})
    model.fit(X[inside], survey.y[inside], **design(survey[inside], clustered))
    result = model.estimate(X[~inside], nested=True, **design(survey[~inside], clustered))
    expected = 0.3454390406 if clustered else 0.1240759772
    assert result.std_error == pytest.approx(expected, rel=1e-6 if analytic else 3 / np.sqrt(1000))


def test_strata_that_are_also_a_covariate_keep_their_degrees_of_freedom():
    data, cluster = trial(600), np.arange(600) // 20
    X = data.X.assign(region=pd.Categorical(cluster // 2))
    model = with_glms(skt.TransportDR).fit(X, data.y, data.treatment, cluster, strata=cluster // 2)
    target = data.X_target.assign(region=X.region)
    assert 10 < model.estimate(target).difference().df <= 15
    assert model.estimate(target, strata=cluster % 3).std_error > 0


def test_regimes_take_strata():
    data = make_longitudinal(800, 2, random_state=0)
    model = with_glms(skt.LongitudinalTMLE, baseline=data.baseline, periods=data.periods)
    cluster = np.arange(800) // 20
    curves = model.fit(data.X, clusters=cluster % 2, strata=cluster // 2).estimate()
    assert curves.risk(2).workings.components["study"].df == pytest.approx(20)
    assert curves.unadjusted.risk(2).difference().df == pytest.approx(20)
    assert np.isfinite(curves.table()["band_low"]).all()


def test_bad_strata_name_their_cause():
    data, model = trial(), with_glms(skt.TransportDR)
    for strata, message in (
        (np.arange(400), "Each of the 400 strata has a single row"),
        (np.r_[np.nan, np.zeros(399)], "strata has 1 missing"),
        (np.zeros(3), "strata has 3 values"),
    ):
        with pytest.raises(skt.InputError, match=message):
            run(model, data, {"strata": strata})
    with pytest.raises(skt.InputError, match="give strata for both"):
        run(model, data, {"strata": np.arange(400) % 4}, nested=True)
