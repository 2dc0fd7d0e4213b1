"""The overlap population, and restriction to the study's support."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.model_selection import KFold

import sktransport as skt
from sktransport.datasets import make_longitudinal
from sktransport.report import render_report
from tests.simulated import (
    OBSERVATIONAL,
    TEXTBOOK,
    TRANSPORT,
    censored_trial,
    changed,
    least_squares,
    logistic,
    run,
    trial,
    with_glms,
)


def test_the_ato_follows_the_hand_calculation():
    data = trial(confounded=True)
    a, y, g = data.treatment, data.y, logistic(data.X, data.treatment)(data.X)
    m0, m1 = (least_squares(data.X[a == arm], y[a == arm])(data.X) for arm in (0, 1))
    weights = (a - g) ** 2
    residuals = (a - g) * (y - np.where(a, m1, m0))
    plug_in = np.average(m1 - m0, weights=weights)
    parts = weights * (m1 - m0 - plug_in) + residuals - residuals.mean()
    result = run(skt.AIPW("glm", "glm", **TEXTBOOK), data, estimand="ATO")
    assert result.estimate == pytest.approx(plug_in + residuals.sum() / weights.sum())
    assert result.std_error == pytest.approx(np.linalg.norm(parts) / weights.sum())
    assert "(ATO)" in result.title

    weighted = run(skt.IPTW(n_bootstrap=5), data, estimand="ATO")
    li = np.average(y, weights=a * (1 - g)) - np.average(y, weights=(1 - a) * g)
    assert weighted.estimate == pytest.approx(li)
    assert weighted.diagnostics.balance["smd_after"] == pytest.approx([0] * 3, abs=1e-6)


@pytest.mark.parametrize("cls", [skt.TMLE, skt.AIPW, skt.IPTW, skt.IPTWRA])
def test_three_arms_with_weights_and_subgroups_find_the_overlap_population(cls):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=20_000), "z": rng.integers(2, size=20_000)})
    g = np.exp(np.column_stack([0 * X.x, 2 * X.x - 1, X.x + X.z]))
    g /= g.sum(axis=1, keepdims=True)
    arm, survey = (rng.random((20_000, 1)) > g.cumsum(axis=1)).sum(axis=1), 1 + X.x.abs()
    y = X.x + arm * (1 + X.x) + rng.normal(size=20_000)
    model = with_glms(cls).fit(X, y, arm, sample_weight=survey)
    for z, result in model.estimate(estimand="ATO", by="z").items():
        truth = 2 * np.average(1 + X.x, weights=survey * (X.z == z) / (1 / g).sum(axis=1))
        assert result.difference(2).estimate == pytest.approx(truth, abs=0.15)


def test_the_ato_serves_where_the_ate_warns_and_for_curves():
    data, rng = censored_trial(1500), np.random.default_rng(1)
    data = changed(data, treatment=rng.binomial(1, expit(5 * data.X.age)))
    with pytest.warns(skt.OverlapWarning):
        run(with_glms(skt.TMLE), data)
    with warnings.catch_warnings(action="error"):
        low, high = run(with_glms(skt.TMLE), data, estimand="ATO").risk(3).conf_int()
    assert low < 0 < high
    with pytest.raises(skt.InputError, match="defined by the propensity"):
        run(skt.GFormula(), data, estimand="ATO")


def with_age_limit(data):
    young = (data.X.age < 0.6).to_numpy()
    rows = {k: v[young] for k, v in vars(data).items() if k in ("X", "y", "treatment", "event")}
    return changed(data, **rows)


@pytest.mark.parametrize("cls", TRANSPORT)
def test_a_restricted_result_is_that_of_the_rows_that_were_kept(cls):
    data, weights = with_age_limit(trial(900)), np.r_[0, np.arange(599) % 3 + 1.0]
    with pytest.warns(skt.OverlapWarning, match="restrict=True"):
        run(with_glms(cls), data, sample_weight=weights)
    with warnings.catch_warnings(action="error"):
        result = run(with_glms(cls), data, sample_weight=weights, restrict=True)
    left_out, old = result.left_out, (data.X_target.age > data.X.age.max()) & (weights > 0)
    assert (left_out.target == old).all()
    assert not left_out.study.any()
    assert left_out.share == pytest.approx(np.average(old, weights=weights))
    assert left_out.reasons == (
        f"{left_out.share:.1%} with age above about {data.X.age.max():.3g}",
    )
    means = [np.average(data.X_target.age, weights=weights * own) for own in (~old, old)]
    assert left_out.characteristics.rows[1][2:] == pytest.approx(means)
    by_hand = run(with_glms(cls), data, sample_weight=weights * ~old)
    assert result.difference() == by_hand.difference()
    assert "part of the target" in result.title
    assert "1 rows of weight zero" in result.methods
    assert result.to_dict()["share_left_out"] == pytest.approx(left_out.share)


@pytest.mark.parametrize("cls", OBSERVATIONAL)
def test_every_estimator_leaves_out_those_who_are_always_treated_and_refits(cls):
    data = trial(1500, confounded=True)
    always = (data.X.age > 1).to_numpy()
    treatment, noise = data.treatment | always, np.random.default_rng(1).normal(size=1500)
    data = changed(data, treatment=treatment, y=data.X.age + treatment * (1 + 5 * always) + noise)
    model = with_glms(cls, n_bootstrap=30)
    result = run(model, data, restrict=True)
    kept = ~result.left_out.study
    assert not kept[always].any()
    assert abs(result.estimate - 1) < 3 * result.std_error
    assert len(result.rows.weights if result.rows.initial is None else result.rows.initial) == 1500
    assert model.estimate().left_out is None
    assert result.difference() == run(model, data, {"sample_weight": kept * 1.0}).difference()
    assert (kept == ~run(skt.AIPW("glm", "glm"), data, restrict=True).left_out.study).all()


def test_those_whom_only_the_covariates_together_set_apart_are_left_out():
    data = trial(1000, 1000)
    X = data.X.assign(score=data.X.age + 0.4 * data.X.score)
    apart = np.arange(1000) < 300
    target = X.assign(score=np.where(apart, -X.score, X.score))
    model = skt.TransportDR().fit(X, data.y, data.treatment)
    with warnings.catch_warnings(action="error"):
        left_out = model.estimate(target, restrict=True).left_out
    distance = (target.score - target.age).abs() / 0.4
    assert left_out.target[distance > 5].mean() > 0.9
    assert left_out.target[distance < 2].mean() < 0.02


def test_many_controls_support_most_of_a_few_unusual_treated():
    from causaldata import cps_mixtape, nsw_mixtape

    survey, experiment = (own.load_pandas().data for own in (cps_mixtape, nsw_mixtape))
    both = pd.concat([experiment[experiment.treat == 1], survey], ignore_index=True)
    model = skt.TMLE("glm", "glm").fit(both.loc[:, "age":"re75"], both.re78, both.treat)
    assert model.estimate(estimand="ATT", restrict=True).to_dict()["share_left_out"] < 0.5


@pytest.mark.parametrize("cls", [skt.TMLE, skt.TransportDR])
def test_good_overlap_leaves_no_one_out(cls):
    data = trial()
    restricted = run(with_glms(cls), data, restrict=True)
    assert restricted.left_out is None
    assert restricted.difference() == run(with_glms(cls), data).difference()


def test_a_category_that_the_study_lacks_is_left_out_unless_it_looks_misspelt():
    data = trial()
    X = data.X.assign(stage=np.array(["I", "II"])[np.arange(400) % 2])
    model = with_glms(skt.TransportDR).fit(X, data.y, data.treatment)
    stage = np.array(["I", "II", "IV"])[np.arange(600) % 3]
    results = model.estimate(data.X_target.assign(stage=stage), restrict=True, by="stage")
    assert list(results) == ["I", "II"]
    assert results.left_out.reasons == ("33.3% with stage = IV",)
    assert results.left_out.characteristics["Left out"][-2:] == [0, 0]
    assert "Who was left out" in render_report(results)
    with pytest.raises(skt.InputError, match="only in letter case"):
        model.estimate(
            data.X_target.assign(stage=np.where(stage == "IV", "ii", stage)), restrict=True
        )


def test_other_units_and_other_codes_are_still_refused():
    data = trial()
    for change in ({"age": data.X_target.age + 50}, {"female": data.X_target.female + 1}):
        with pytest.raises(skt.InputError, match="essentially no overlap"):
            run(
                with_glms(skt.TransportDR),
                changed(data, X_target=data.X_target.assign(**change)),
                restrict=True,
            )


@pytest.mark.parametrize("nested", [False, True])
def test_restriction_works_with_curves_gaps_clusters_strata_and_fixed_splits(nested):
    data = with_age_limit(censored_trial(900))
    data.X = data.X.assign(score=data.X.score.mask(np.arange(len(data.X)) % 20 == 0))
    ours, theirs = np.arange(len(data.X)) // 8, np.arange(500) // 8 + 200
    model = with_glms(skt.TransportDR, n_imputations=2, n_repeats=1)
    design = {"clusters": theirs, "strata": theirs % 4, "nested": nested}
    curves = run(model, data, {"clusters": ours, "strata": ours % 4}, restrict=True, **design)
    assert (curves.left_out.target >= (data.X_target.age > 0.6)).all()
    assert curves.risk(3).left_out is curves.left_out
    assert not curves.diagnostics.concerns

    data = censored_trial(900)
    data = changed(data, treatment=data.treatment | (data.X.age > 0.8))
    curves = run(with_glms(skt.TMLE, cv=list(KFold(3).split(data.X))), data, restrict=True)
    assert curves.left_out.study[data.X.age > 0.8].all()


def test_a_regime_s_target_can_be_restricted():
    data = make_longitudinal(1000, 2, random_state=0)
    model = with_glms(skt.LongitudinalTMLE, baseline=data.baseline, periods=data.periods)
    target = data.X[data.baseline]
    curves = model.fit(data.X[target.W1 < 0.5]).estimate(target, restrict=True)
    assert (curves.left_out.target == (target.W1 >= 0.5)).all()


@pytest.mark.parametrize("shares", [[0.3, 0.3, 0.4], [0.4, 0.3, 0.3]])
def test_a_gap_does_not_hide_someone_who_could_only_be_treated(shares):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=4000), "g": rng.choice(list("abc"), 4000, p=shares)})
    always, gaps = (X.g == "c").to_numpy(), np.arange(4000) % 10 == 0
    arm = (rng.random(4000) < 0.5) | always
    y = X.x + arm + 3 * always + rng.normal(size=4000)
    model = with_glms(skt.TMLE, n_imputations=2).fit(X.assign(g=X.g.mask(gaps)), y, arm)
    result = model.estimate(restrict=True)
    assert (result.left_out.study == always | gaps).all()
    assert result.left_out.reasons[1] == "10.0% with g missing"
    assert abs(result.estimate - 1) < 3 * result.std_error


def test_one_cut_of_the_weights_does_not_lead_to_another_and_another():
    for seed in range(4):
        data, rng = trial(seed=seed), np.random.default_rng(seed)
        X = data.X.assign(site=rng.choice(list("abc"), 400))
        site = np.where(data.X_target.female & (rng.random(600) < 0.5), "b", "a")
        model = with_glms(skt.TransportDR).fit(X, data.y, data.treatment)
        result = model.estimate(data.X_target.assign(site=site), restrict=True)
        assert result.to_dict()["share_left_out"] < 1 / 3


def test_in_a_trial_the_overlap_population_is_everyone():
    model, data = skt.TMLE("glm", treatment_probability="observed"), trial()
    data = changed(data, treatment=np.arange(400) % 6 > 0)
    ate, ato = (run(model, data, estimand=own) for own in ("ATE", "ATO"))
    assert (ato.estimate, ato.std_error) == pytest.approx((ate.estimate, ate.std_error))
