"""Published and peer figures on real data."""

import numpy as np
import pandas as pd
import pytest
from causaldata import cps_mixtape, nsw_mixtape
from scipy.special import expit

import sktransport as skt
from sktransport.learners import GLMClassifier, GLMRegressor
from tests.simulated import RAW, TEXTBOOK, on_columns

ELTMLE_COLUMNS = ["mage", "medu", "prenatal", "mmarried"]
DRAWS = 400


def five_digits(value):
    return pytest.approx(value, rel=1e-5)


def bootstrap_error(value):
    return pytest.approx(value, rel=3 / np.sqrt(2 * DRAWS))


@pytest.fixture(scope="module")
def births(read_data):
    return read_data("cattaneo2").assign(low=lambda d: d.bweight < 2500)


@pytest.mark.parametrize("outcome", ["bweight", "low"])
@pytest.mark.parametrize("fluctuation", ["weighted", "covariate"])
def test_tmle_matches_r(births, r_figures, outcome, fluctuation):
    model = skt.TMLE("glm", "glm", fluctuation=fluctuation, **TEXTBOOK)
    result = model.fit(births[ELTMLE_COLUMNS], births[outcome], births.mbsmoke).estimate()
    # R divides the influence values' sum of squares by n - 1.
    bessel = np.sqrt(len(births) / (len(births) - 1))
    ours = {
        "mean_treated": result.mean(1).estimate,
        "mean_control": result.mean(0).estimate,
        "difference": result.estimate,
        "difference_se": result.std_error * bessel,
    }
    if outcome == "low":
        for name, value in (("risk_ratio", result.ratio()), ("odds_ratio", result.odds_ratio())):
            ours |= {name: value.estimate, f"log_{name}_se": value.std_error * bessel}
    assert ours == five_digits(r_figures["tmle"][outcome][f"{fluctuation}_fluctuation"])


def eltmle(births, outcome, fluctuation="covariate"):
    options = TEXTBOOK | {"arms": "pooled", "max_weight": 40, "fluctuation": fluctuation}
    model = skt.TMLE("glm-step-interaction", "glm-step-interaction", **options)
    return model.fit(births[ELTMLE_COLUMNS], births[outcome], births.mbsmoke).estimate()


def test_birth_weight_matches_eltmle_within_a_tenth_of_a_standard_error(births):
    result, tenth = eltmle(births, "bweight"), np.sqrt(600.9) / 10
    assert result.estimate == pytest.approx(-229.70, abs=tenth)
    assert result.conf_int() == pytest.approx((-277.75, -181.66), abs=tenth)
    assert result.std_error == pytest.approx(np.sqrt(615.0), abs=tenth)
    assert [result.mean(arm).estimate for arm in (1, 0)] == pytest.approx(
        [3172.4, 3402.1], abs=tenth
    )
    assert round(result.ratio().estimate, 2) == 0.93
    (propensity,) = result.diagnostics.propensity
    assert (propensity["mean"], propensity["sd"]) == pytest.approx((0.1861, 0.1108), abs=1e-3)


def test_low_birth_weight_matches_r_and_is_near_eltmle(births):
    recipe = eltmle(births, "low")
    assert recipe.estimate == pytest.approx(0.0523, abs=recipe.std_error / 5)
    result = eltmle(births, "low", "weighted")  # R's default
    # R's tmle 2.1.1 with this set-up, on two seeds: 0.05456 and 0.05459.
    assert result.estimate == pytest.approx(0.0546, abs=result.std_error / 10)
    assert round(result.std_error, 4) == 0.0122
    # eltmle 4.0.3 is a fifth of a standard error from R itself; see docs/from_r_and_stata.md.
    assert result.estimate == pytest.approx(0.0523, abs=result.std_error / 5)
    published = {"ratio": (2.00, 1.54, 2.60), "odds_ratio": (2.11, 1.59, 2.82)}
    for measure, figures in published.items():
        ours, theirs = getattr(result, measure)(), skt.Estimate.from_interval(*figures, "log")
        assert abs(np.log(ours.estimate / theirs.estimate)) < ours.std_error / 4
        assert ours.std_error == pytest.approx(theirs.std_error, rel=0.05)


def test_raw_balance_matches_eltmle(births):
    model = skt.AIPW("glm", "glm").fit(births[ELTMLE_COLUMNS], births.bweight, births.mbsmoke)
    balance = model.estimate().diagnostics.balance
    assert balance["smd_before"] == five_digits([-0.300179, -0.547436, 0.233992, -0.595301])
    assert balance["variance_ratio_before"] == five_digits([0.881803, 0.731585, 1.774373, 1.335944])


@pytest.mark.parametrize(
    ("name", "estimand", "published", "error"),
    [
        ("GFormula", "ATE", -239.639211, 23.824),
        ("GFormula", "ATT", -223.3017, 22.742),
        ("IPTW", "ATE", -232.127875, 23.93),
        ("IPTW", "ATT", -220.788716, 23.36),
        ("IPTWRA", "ATE", -233.179152, 24.89),
        ("IPTWRA", "ATT", -220.902021, 23.36),
        ("AIPW", "ATE", -233.773743, 24.56),
    ],
)
def test_estimates_and_bootstrap_errors_match_teffects(births, name, estimand, published, error):
    X = births[["prenatal1", "mmarried", "mage", "fbaby", "medu"]].to_numpy()
    outcome, propensity = (
        on_columns([0, 1, 2, 3], GLMRegressor()),
        on_columns([1, 2, 3, 4], GLMClassifier()),
    )
    model = {
        "GFormula": skt.GFormula(outcome),
        "IPTW": skt.IPTW(propensity),
        "IPTWRA": skt.IPTWRA(outcome, propensity),
        "AIPW": skt.AIPW(outcome, propensity, cv=1, inference="bootstrap", **RAW),
    }[name].set_params(n_bootstrap=DRAWS)
    result = model.fit(X, births.bweight, births.mbsmoke).estimate(estimand=estimand)
    assert result.estimate == five_digits(published)
    assert result.std_error == bootstrap_error(error)


def test_rhc_matches_the_tutorial(read_data):
    rhc = read_data("rhc")

    def effect(model, columns=("sex", "age", "edu", "race", "carcinoma")):
        model.set_params(control="No", n_bootstrap=2)
        return model.fit(rhc[list(columns)], rhc.death_d30, rhc.rhc).estimate()

    assert effect(skt.GFormula()).estimate == five_digits(0.083929)
    assert effect(skt.IPTW()).estimate == five_digits(0.083294)
    assert effect(skt.GFormula("saturated"), ["sex"]).estimate == five_digits(0.073692)
    for cls in (skt.AIPW, skt.TMLE):
        result = effect(cls("glm", "glm", **TEXTBOOK))
        assert result.estimate == five_digits(0.083796)
        assert round(result.std_error, 5) == 0.01288


def test_nhefs_matches_hernan_and_robins_with_and_without_drop_out(read_data):
    data = read_data("nhefs")
    curved = data[["age", "smokeintensity", "smokeyrs", "wt71"]]
    kinds = data[["education", "exercise", "active"]].astype("category")
    X = pd.concat([data[["sex", "race"]], kinds, curved, (curved**2).add_suffix("2")], axis=1)
    rows = data.wt82_71.notna()
    complete = (
        skt.IPTW(n_bootstrap=DRAWS).fit(X[rows], data.wt82_71[rows], data.qsmk[rows]).estimate()
    )
    assert complete.estimate == five_digits(3.440535)
    assert complete.std_error == bootstrap_error(0.487)
    everyone = skt.IPTW(n_bootstrap=2).fit(X, data.wt82_71, data.qsmk).estimate()
    assert everyone.estimate == five_digits(3.496493)
    assert "missing for 63 of 1,629" in str(everyone)
    assert "missing at random" in str(everyone)


def test_cole_et_al_match(read_data):
    data = read_data("cole2023_fusion")
    study, target = data[data.in_study == 1], data[data.in_study == 0]
    for model in (
        skt.TransportWeighting(n_bootstrap=DRAWS),
        skt.TransportImputation(n_bootstrap=DRAWS),
        skt.TransportDR("glm", "glm", **TEXTBOOK),
        skt.TransportTMLE("saturated", "saturated", **TEXTBOOK),
    ):
        result = model.fit(study[["W"]], study.Y).estimate(target)
        assert result.estimate == five_digits(0.267700)
        if model.inference == "influence":
            assert round(result.std_error, 6) == 0.016488
        assert result.std_error == bootstrap_error(0.016488)
        assert round(result.unadjusted.estimate, 2) == 0.33


@pytest.fixture(scope="module")
def earnings():
    survey, experiment = cps_mixtape.load_pandas().data, nsw_mixtape.load_pandas().data
    return survey, experiment, ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]


def test_the_survey_transported_to_the_experiment_agrees_with_its_controls(earnings):
    survey, experiment, columns = earnings
    result = skt.TransportDR().fit(survey[columns], survey.re78).estimate(experiment)
    low, high = result.conf_int()
    assert low < 4555 < high < result.unadjusted.estimate / 2


def test_the_experiment_transported_to_the_survey_is_flagged(earnings):
    survey, experiment, columns = earnings
    model = skt.TransportDR().fit(experiment[columns], experiment.re78, experiment.treat)
    with pytest.warns(skt.OverlapWarning, match="re7[45]"):
        result = model.estimate(survey)
    assert round(result.unadjusted.mean(0).estimate) == 4555
    assert round(result.unadjusted.mean(0).std_error) == 340


def assert_agrees_with_the_held_out_part(X, y, arm, clusters, score, control):
    study = np.random.default_rng(0).random(len(X)) < expit(score.fillna(0))
    model = skt.TransportDR(control=control)
    result = model.fit(X[study], y[study], arm[study], clusters[study]).estimate(X[~study])
    for label in result.arms:
        own, mean = y[~study & (arm == label)], result.mean(label)
        assert abs(mean.estimate - own.mean()) < 3 * np.hypot(mean.std_error, own.sem())
    return result


def test_the_stroke_trial_transports_to_its_own_held_out_part(read_data):
    ist = read_data("ist")
    X = ist[["AGE", "SEX", "RSBP", "RDELAY", "RCONSC", "STYPE", "RATRIAL"]]
    y = ist.OCCODE.map({1: 1, 2: 1, 3: 0, 4: 0})
    score = -(ist.AGE - 70) / 15 - (ist.RCONSC != "F") - 1.5
    result = assert_agrees_with_the_held_out_part(X, y, ist.RXASP, ist.HOSPNUM, score, "N")
    assert result.mean("N").estimate - result.unadjusted.mean("N").estimate > 0.1


def test_star_transports_to_its_own_held_out_part(read_data):
    star = read_data("star_kindergarten")
    X = star[["gender", "ethnicity", "birth", "lunchk", "schoolk"]]
    # The rarest ethnicities stay in the study, since a target may not have categories of its own.
    score = 0.8 - 1.6 * (star.lunchk == "free") + 9 * ~star.ethnicity.isin(["cauc", "afam"])
    y = star.readk + star.mathk
    result = assert_agrees_with_the_held_out_part(
        X, y, star.stark, star.schoolidk, score, "regular"
    )
    whole = y[star.stark == "small"].mean() - y[star.stark == "regular"].mean()
    assert result.difference("small").estimate == pytest.approx(whole, abs=12)  # two errors


def test_rhc_runs_with_default_learners_on_text_columns(read_data):
    rhc = read_data("rhc")
    X = rhc[["sex", "age", "race", "income", "category", "carcinoma", "aps", "meanbp1", "no_resus"]]
    result = skt.TMLE(control="No").fit(X, rhc.death_d30, rhc.rhc).estimate()
    assert 0 < result.estimate < result.unadjusted.estimate
