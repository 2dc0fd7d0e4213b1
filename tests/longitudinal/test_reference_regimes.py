"""Figures from R's ltmle and lmtp, and the estimators for a treatment that is given once."""

import numpy as np
import pandas as pd
import pytest

import sktransport as skt
from sktransport import Period
from tests.simulated import TEXTBOOK, trial, with_glms

AS_LTMLE = TEXTBOOK | {"max_weight": 100}
SUSTAINED = {"control": 0, "treatment": 1}
PANEL = [Period([f"L{k}"], f"A{k}", f"C{k}", f"Y{k}") for k in (1, 2, 3, 4)]


def ltmle(wide, baseline, periods, regimes=SUSTAINED, y=None, **options):
    model = with_glms(
        skt.LongitudinalTMLE,
        baseline=baseline,
        periods=periods,
        regimes=regimes,
        **AS_LTMLE | options,
    )
    return model.fit(wide, y).estimate()


def check(result, figures, n):
    found = {name: result.mean(name) for name in SUSTAINED}
    found |= {"ATE": result.difference(), "RR": result.ratio(), "OR": result.odds_ratio()}
    for name, expected in figures["tmle"].items():
        # ltmle divides by n - 1.
        own = found[name].estimate, found[name].std_error * np.sqrt(n / (n - 1))
        assert own == pytest.approx((expected["estimate"], expected["se"]), rel=1e-5)


def when_high(past, k):
    return past[f"L{k + 1}"] > 0


@pytest.mark.parametrize(
    ("entry", "regime", "options"),
    [
        ("static", 1, {}),
        ("dynamic", when_high, {}),
        ("static_stratified", [1, 1, 1, 1], {"arms": "separate"}),
        ("dynamic_stratified", when_high, {"arms": "separate"}),
        ("dynamic_bound_0.1", when_high, {"max_weight": 10}),
    ],
)
def test_a_panel_with_drop_out_and_deaths(
    entry, regime, options, read_follow_up, follow_up_figures
):
    regimes = {"control": 0, "treatment": regime}
    curves = ltmle(read_follow_up("panel_sim"), ["W1", "W2"], PANEL, regimes, **options)
    check(curves.risk(4), follow_up_figures[f"panel_sim.ltmle_{entry}"], 2000)


def test_one_fit_gives_every_period(read_follow_up, follow_up_figures):
    curves = ltmle(read_follow_up("panel_sim"), ["W1", "W2"], PANEL)
    for period in (1, 2, 3):
        check(
            curves.risk(period), follow_up_figures[f"panel_sim.ltmle_static_period{period}"], 2000
        )
    last = ltmle(read_follow_up("panel_sim"), ["W1", "W2"], PANEL, whole_curves=False)
    check(last, follow_up_figures["panel_sim.ltmle_static"], 2000)
    assert "Risk by 4 (treatment)" in str(last)
    assert last.unadjusted.covariance == pytest.approx(curves.unadjusted.risk(4).covariance)


def test_ltmle_s_own_sample_has_no_drop_out(read_follow_up):
    # From ltmle 1.3.0 on the first two periods. The third has one event, which the covariates
    # separate, so its regression is wherever a program stops.
    expected = {
        "treatment": {"estimate": 0.0574368986, "se": 0.0237410745},
        "control": {"estimate": 0.1134801887, "se": 0.0393953061},
        "ATE": {"estimate": -0.0560432901, "se": 0.0453507117},
    }
    periods = [Period([f"CD4_{k}"], f"A{k}", event=f"Y{k + 1}") for k in range(3)]
    curves = ltmle(read_follow_up("ltmle_sample"), ["male", "age"], periods)
    check(curves.risk(2), {"tmle": expected}, 200)


def test_a_drug_given_once_with_drop_out_that_depends_on_later_values(
    read_follow_up, follow_up_figures
):
    periods = [
        Period([f"logbili{k}", f"albumin{k}"], "drug", f"C{k}", f"Y{k}") for k in (1, 2, 3, 4)
    ]
    result = ltmle(
        read_follow_up("pbcseq_wide"), ["age", "female", "edema"], periods, whole_curves=False
    )
    check(result, follow_up_figures["pbcseq.ltmle"], 312)


def test_a_registry_on_a_yearly_grid(read_follow_up, follow_up_figures):
    women = read_follow_up("rotterdam").query("nodes > 0")
    wide = women[["age", "meno", "hormon"]].assign(
        size=women.size_group.astype("category"),
        grade=women.grade,
        nodes=np.log(women.nodes),
        pgr=np.log1p(women.pgr),
        er=np.log1p(women.er),
    )
    for k in range(1, 6):
        dead = (women.rfstime <= 365 * k) & (women.status == 1)
        followed = dead | (women.rfstime >= 365 * k)
        wide[f"C{k}"], wide[f"Y{k}"] = followed, dead.where(followed)
    periods = [Period([], "hormon", f"C{k}", f"Y{k}") for k in range(1, 6)]
    result = ltmle(
        wide, ["age", "meno", "size", "grade", "nodes", "pgr", "er"], periods, whole_curves=False
    )
    check(result, follow_up_figures["rotterdam.ltmle_yearly"], 1546)


def test_a_final_wage_is_near_ltmle_s_whose_regressions_are_logistic(
    read_follow_up, follow_up_figures
):
    men = read_follow_up("wagepan_wide")
    periods = [Period([f"lwage{k}", f"married{k}"], f"union{k + 1}") for k in range(4)]
    baseline = ["educ", "black", "hisp", "exper", "union0"]
    with pytest.warns(skt.OverlapWarning, match="70 through period 4"):
        result = ltmle(men, baseline, periods, y=men.lwage4, far_values="keep")
    for name, expected in follow_up_figures["wagepan.ltmle"]["tmle"].items():
        own = result.difference() if name == "ATE" else result.mean(name)
        assert own.estimate == pytest.approx(expected["estimate"], abs=expected["se"] / 4)
        assert own.std_error == pytest.approx(expected["se"], rel=0.05)


def test_the_sequentially_doubly_robust_rule_is_near_lmtp_s(read_follow_up, follow_up_figures):
    model = with_glms(skt.LongitudinalDR, baseline=["W1", "W2"], periods=PANEL, **TEXTBOOK)
    survival = model.fit(read_follow_up("panel_sim")).estimate().survival(4)
    for level, name in enumerate(["never", "always"]):
        expected = follow_up_figures[f"panel_sim.lmtp_sdr_{name}"]
        assert survival.mean(level).estimate == pytest.approx(
            expected["estimate"], abs=expected["se"] / 2
        )


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("over_time", "once"), [(skt.LongitudinalTMLE, skt.TMLE), (skt.LongitudinalDR, skt.AIPW)]
)
@pytest.mark.parametrize("learners", ["default", "pooled", "textbook"])
def test_one_period_is_the_estimator_for_a_single_treatment(over_time, once, binary, learners):
    data = trial(binary=binary, confounded=True)
    rng, wide = np.random.default_rng(0), data.X.assign(arm=data.treatment)
    y, weights = (
        np.where(rng.random(400) < 0.1 + 0.1 * wide.female, np.nan, data.y),
        rng.uniform(1, 2, 400),
    )
    period = {"baseline": ["age", "score"], "periods": [Period(["female"], "arm")]}
    models = over_time(n_repeats=2, **period), once(n_repeats=2)
    if learners != "default":
        options = {"arms": "pooled"} | (TEXTBOOK if learners == "textbook" else {})
        models = with_glms(over_time, **period, **options), with_glms(once, **options)
    ours = models[0].fit(wide, y, sample_weight=weights).estimate()
    theirs = models[1].fit(data.X, y, data.treatment, sample_weight=weights).estimate()
    pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame(), rtol=1e-6)
    pd.testing.assert_frame_equal(ours.unadjusted.to_frame(), theirs.unadjusted.to_frame())
    assert ours.sensitivity().bounds_interval == pytest.approx(theirs.sensitivity().bounds_interval)
