"""Figures from R's survival, survRM2, riskRegression and maicplus."""

import numpy as np
import pandas as pd
import pytest

import sktransport as skt
from tests.simulated import RAW, TEXTBOOK, logistic

SHARED = ["age", "meno", "size2", "size3", "lnodes", "lpgr", "ler"]
ALL = [*SHARED[:4], "grade3", *SHARED[4:]]


def close(value, rel=1e-6):
    return pytest.approx(value, rel=rel)


def derived(women):
    return women.assign(
        size2=1 * (women.size_group == 2),
        size3=1 * (women.size_group == 3),
        grade3=1 * (women.grade == 3),
        lnodes=np.log(women.nodes),
        lpgr=np.log1p(women.pgr),
        ler=np.log1p(women.er),
    )


@pytest.fixture(scope="module")
def gbsg(read_follow_up):
    return derived(read_follow_up("gbsg"))


@pytest.fixture(scope="module")
def rotterdam(read_follow_up):
    return derived(read_follow_up("rotterdam").query("nodes > 0"))


def check_curves(curves, figures, errors=True):
    for row in pd.DataFrame(figures["curve"]).itertuples():
        arm = next(arm for arm in curves.arms if row.group.endswith(f"={arm}"))
        found = curves.survival(row.time).mean(arm)
        assert found.estimate == close(row.survival)
        assert not errors or found.std_error == close(row.se)
    for arm, row in zip(curves.arms, pd.DataFrame(figures["rmst"]).itertuples(), strict=True):
        found = curves.rmst(row.tau).mean(arm)
        assert found.estimate == close(row.estimate)
        assert not errors or found.std_error == close(row.se)
        if row.median > 0:
            assert curves.quantile(0.5, arm).estimate == close(row.median)


def check_cox(curves, figures, name, errors=True):
    for ties in ("efron", "breslow"):
        terms = pd.DataFrame(figures[f"{name}_{ties}"]["terms"])
        for arm, term in zip(curves.arms[1:], terms.itertuples(), strict=True):
            found = curves.hazard_ratio(arm=arm, ties=ties)
            assert found.estimate == close(term.hazard_ratio)
            assert not errors or found.std_error == close(term.robust_se)


def test_kaplan_meier_rmst_and_cox_in_a_trial(gbsg, follow_up_figures):
    curves = skt.kaplan_meier(gbsg.rfstime, gbsg.status, gbsg.hormon)
    check_curves(curves, follow_up_figures["gbsg.km"])
    check_cox(curves, follow_up_figures, "gbsg.cox_marginal")
    contrasts, rmst = follow_up_figures["gbsg.rmst"]["contrasts"], curves.rmst(1825)
    for place, found in enumerate(
        [rmst.difference(), rmst.ratio(), curves.time_lost(1825).ratio()]
    ):
        assert found.conf_int() == close([contrasts["lower"][place], contrasts["upper"][place]])
    at_risk = curves.to_frame(times=[365, 730, 1095, 1460, 1825]).at_risk
    assert at_risk.tolist() == follow_up_figures["gbsg.km"]["curve"]["at_risk"]


def test_three_arms(read_follow_up, follow_up_figures):
    colon = read_follow_up("colon")
    curves = skt.kaplan_meier(colon.time, colon.status, colon.rx, control="Obs")
    check_curves(curves, follow_up_figures["colon.km"])
    check_cox(curves, follow_up_figures, "colon.cox_marginal")
    with pytest.raises(skt.InputError, match="does not reach"):
        curves.quantile(0.5, "Lev+5FU")


def check_incidence(curves, figures):
    for row in pd.DataFrame(figures).to_dict("records"):
        arm = next(arm for arm in curves.arms if row["group"].endswith(f"={arm}"))
        found = {f"cause{k}": curves.risk(row["time"], k) for k in (1, 2)}
        for name, means in (found | {"event_free": curves.survival(row["time"])}).items():
            own = means.mean(arm)
            assert (own.estimate, own.std_error) == close((row[name], row[f"{name}_se"]))


def test_aalen_johansen_with_heavy_ties(read_follow_up, follow_up_figures):
    mgus = read_follow_up("mgus2")
    curves = skt.kaplan_meier(mgus.time, mgus.cause, mgus.sex, control="F")
    check_incidence(curves, follow_up_figures["mgus2.aalen_johansen"])
    states = [curves.rmst(240), curves.time_lost(240, 1), curves.time_lost(240, 2)]
    found = [state.mean(sex) for state in states for sex in "FM"]
    expected = follow_up_figures["mgus2.time_in_state"]
    assert [own.estimate for own in found] == close(expected["estimate"])
    assert [own.std_error for own in found[::2]] == close(expected["se"][::2])
    # No man's follow-up ends at 240, so there R interpolates between two standard errors.
    assert [own.std_error for own in found[1::2]] == close(expected["se"][1::2], 1e-4)


@pytest.mark.parametrize("estimator", [skt.AIPW, skt.TMLE])
def test_with_no_covariates_a_doubly_robust_rule_is_aalen_johansen(
    estimator, read_follow_up, follow_up_figures
):
    mgus = read_follow_up("mgus2")
    model = estimator("glm", "glm", censoring_learner="glm", control="F", **TEXTBOOK)
    curves = model.fit(np.zeros((len(mgus), 1)), mgus.time, mgus.sex, event=mgus.cause).estimate()
    check_incidence(curves, follow_up_figures["mgus2.aalen_johansen"])
    check_incidence(curves.unadjusted, follow_up_figures["mgus2.aalen_johansen"])


def test_inverse_probability_weighted_curves(rotterdam, follow_up_figures):
    X, time, arm = rotterdam[ALL], rotterdam.rfstime, rotterdam.hormon
    model = skt.IPTW(max_weight=None, n_bootstrap=2).fit(X, time, arm, event=rotterdam.status)
    check_curves(model.estimate(), follow_up_figures["rotterdam.km_weighted"], errors=False)
    check_cox(model.estimate(), follow_up_figures, "rotterdam.cox_weighted", errors=False)
    check_curves(model.estimate().unadjusted, follow_up_figures["rotterdam.km_crude"])

    # R's standard errors take the weights as fixed.
    propensity = logistic(X, arm)(X)
    weights = arm / propensity + (1 - arm) / (1 - propensity)
    fixed = skt.kaplan_meier(time, rotterdam.status, arm, sample_weight=weights)
    check_curves(fixed, follow_up_figures["rotterdam.km_weighted"])
    check_cox(fixed, follow_up_figures, "rotterdam.cox_weighted")
    fixed = skt.kaplan_meier(time, rotterdam.cause, arm, sample_weight=weights)
    check_incidence(fixed, follow_up_figures["rotterdam.aalen_johansen_weighted"])


def test_a_trial_weighted_to_a_registry(gbsg, rotterdam, follow_up_figures):
    model = skt.TransportWeighting(n_bootstrap=2)
    curves = model.fit(gbsg[SHARED], gbsg.rfstime, gbsg.hormon, event=gbsg.status).estimate(
        rotterdam
    )
    check_curves(curves, follow_up_figures["transport.km_weighted"], errors=False)
    check_cox(curves, follow_up_figures, "transport.cox_weighted", errors=False)


@pytest.mark.parametrize(("nested", "name"), [(True, "all"), (False, "outside")])
def test_a_nested_trial(nested, name, read_follow_up, follow_up_figures):
    pbc = read_follow_up("pbc")
    X = pbc[["age", "sex", "edema", "albumin"]].assign(lbili=np.log(pbc.bili))
    own = pbc[inside := pbc.randomised == 1]
    model = skt.TransportWeighting(n_bootstrap=2).fit(
        X[inside], own.time, own.drug, event=own.death
    )
    curves = model.estimate(X[~inside], nested=nested)
    check_curves(curves, follow_up_figures[f"pbc.km_weighted_{name}"], errors=False)
    expected = follow_up_figures[f"pbc.cox_weighted_{name}"]["terms"]["hazard_ratio"]
    assert [curves.hazard_ratio(ties="breslow").estimate] == close(expected)


def ate(figures, estimator):
    rows = pd.DataFrame(figures["risk"])
    return rows[rows.estimator == estimator].itertuples()


def test_the_g_formula_of_risk_regression(rotterdam, follow_up_figures):
    model = skt.GFormula(arms="pooled", n_bootstrap=2)
    model.fit(rotterdam[ALL], rotterdam.rfstime, rotterdam.hormon, event=rotterdam.status)
    curves = model.estimate()
    for row in ate(follow_up_figures["rotterdam.ate_product_limit"], "GFORMULA"):
        assert curves.risk(row.time).mean(int(row.treatment)).estimate == close(row.estimate)
    slopes = model._fitted.fits[0].events[0].fits[0].parts[0][0].coef_
    assert np.roll(slopes, 1) == close(
        follow_up_figures["rotterdam.outcome_model"]["terms"]["coef"]
    )


def test_the_g_formula_with_a_competing_cause(rotterdam, follow_up_figures):
    model = skt.GFormula(arms="pooled", n_bootstrap=2)
    model.fit(rotterdam[ALL], rotterdam.rfstime, rotterdam.hormon, event=rotterdam.cause)
    curves = model.estimate()
    for row in ate(follow_up_figures["rotterdam.ate_cause1"], "GFORMULA"):
        assert curves.risk(row.time, 1).mean(int(row.treatment)).estimate == close(row.estimate)


@pytest.mark.parametrize(
    ("status", "entry"), [("status", "ate_product_limit_known_nuisance"), ("cause", "ate_cause1")]
)
def test_the_augmented_estimator_of_risk_regression(status, entry, rotterdam, follow_up_figures):
    # R keeps a tied event at risk of censoring, and divides by the curves just before each step.
    # Both change an estimate by about one row's share of one step.
    model = skt.AIPW("glm", "glm", censoring_learner="glm", arms="pooled", **TEXTBOOK)
    model.fit(rotterdam[ALL], rotterdam.rfstime, rotterdam.hormon, event=rotterdam[status])
    curves = model.estimate()
    for row in ate(follow_up_figures[f"rotterdam.{entry}"], "AIPTW"):
        risk, arm = curves.risk(row.time, 1), int(row.treatment)
        assert risk.workings.estimates[0, arm] == pytest.approx(row.estimate, abs=2e-5)
        # A monotone curve differs a little more.
        assert risk.mean(arm).estimate == pytest.approx(row.estimate, abs=5e-4)
        assert status == "cause" or risk.mean(arm).std_error == pytest.approx(row.se, abs=1e-5)


def test_standardised_cox_curves_in_a_registry(gbsg, rotterdam, follow_up_figures):
    # survfit gives exp(-cumulative hazard), where ours is the product limit.
    model = skt.TransportImputation(n_bootstrap=2)
    curves = model.fit(gbsg[SHARED], gbsg.rfstime, gbsg.hormon, event=gbsg.status).estimate(
        rotterdam
    )
    for arm in (0, 1):
        figures = follow_up_figures[f"transport.cox_standardised_arm{arm}"]
        found = [curves.survival(time).mean(arm).estimate for time in figures["time"]]
        assert found == pytest.approx(figures["survival"], abs=2e-3)


def test_the_default_carries_the_trial_to_the_node_positive_registry(gbsg, read_follow_up):
    registry, columns = (
        read_follow_up("rotterdam"),
        ["age", "meno", "size_group", "nodes", "pgr", "er"],
    )
    model = skt.TransportDR().fit(gbsg[columns], gbsg.rfstime, gbsg.hormon, event=gbsg.status)
    curves = model.estimate(registry[registry.nodes > 0])
    assert not curves.diagnostics.concerns
    low, high = curves.survival(1825).conf_int()
    assert 0 < low < 0.605 - 0.416 < high  # genRCT's doubly robust estimates
    with pytest.warns(skt.OverlapWarning, match="48% in 'nodes'"):
        model.estimate(registry)


@pytest.fixture(scope="module")
def match(read_follow_up):
    shares = {"SEX_MALE": 147 / 300, "ECOG0": 105 / 300, "SMOKE": 58 / 300, "HEAVY": 0.5}
    table = skt.TargetSummary(300, {"AGE": 51}, {"AGE": 3.25}, shares)

    def matched(name, **options):
        rows = read_follow_up(name).eval("HEAVY = N_PR_THER > 2")
        arms = rows.ARM if rows.ARM.nunique() > 1 else None
        model = skt.TransportWeighting(control=None if arms is None else "C")
        model.fit(rows[["AGE", *shares]], rows.TIME, arms, event=rows.EVENT, **options)
        return model.estimate(table), rows

    return matched


def test_an_anchored_comparison_matches_maicplus(match, read_follow_up, follow_up_figures):
    (curves, rows), theirs = match("maic_anchored_ipd"), read_follow_up("maic_anchored_pseudo")
    figures = follow_up_figures["maic.anchored"]
    comparator = skt.kaplan_meier(theirs.TIME, theirs.EVENT, theirs.ARM, control="C").hazard_ratio()
    before, after = curves.unadjusted.hazard_ratio(), curves.hazard_ratio()
    found = [before, after, comparator, before.versus(comparator), after.versus(comparator)]
    assert [own.estimate for own in found] == close(figures["summary"]["HR"], 1e-5)
    weights = curves.risk(90).rows.weights.sum(axis=1)
    fixed = skt.kaplan_meier(rows.TIME, rows.EVENT, rows.ARM, control="C", sample_weight=weights)
    robust = figures["cox"]["model_after_ipd"]["terms"]["robust_se"][0]
    assert fixed.hazard_ratio().std_error == close(robust, 1e-4)
    assert after.std_error == close(robust, 0.1)


@pytest.mark.parametrize("scale", [1, 1000])
def test_an_unanchored_comparison_matches_maicplus_at_any_scale(
    scale, match, read_follow_up, follow_up_figures
):
    curves, _ = match("maic_unanchored_ipd", sample_weight=np.full(500, scale))
    theirs = read_follow_up("maic_unanchored_pseudo")
    comparator = skt.kaplan_meier(theirs.TIME, theirs.EVENT)
    figures = follow_up_figures["maic.unanchored_weights_sum_to_n"]
    found = [own.hazard_ratio(versus=comparator) for own in (curves.unadjusted, curves)]
    assert [own.estimate for own in found] == close(figures["summary"]["HR"], 1e-5)
    assert found[1].std_error == close(figures["cox"]["model_after"]["terms"]["robust_se"][0], 0.1)
    figures = follow_up_figures["maic.km_unanchored"]
    survival = [curves.survival(time).estimate for time in (90, 180, 365)]
    assert survival == close(figures["curve"]["survival"][:3], 1e-5)
    assert curves.rmst(365).estimate == close(figures["rmst"]["estimate"][0], 1e-5)
    assert curves.quantile(0.5).estimate == close(figures["rmst"]["median"][0])


def test_weighting_for_censoring_matches_risk_regression(rotterdam, follow_up_figures):
    # Ours is fitted in each arm, where R's has one baseline.
    model = skt.IPTW(censoring_learner="glm", n_bootstrap=2, **RAW)
    model.fit(rotterdam[ALL], rotterdam.rfstime, rotterdam.hormon, event=rotterdam.status)
    curves = model.estimate()
    for row in ate(follow_up_figures["rotterdam.ate_product_limit"], "IPTW"):
        found = curves.risk(row.time).mean(int(row.treatment)).estimate
        assert found == pytest.approx(row.estimate, abs=row.se / 5)
