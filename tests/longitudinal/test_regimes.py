"""Regimes against hand formulas and known truths, under the options in combination."""

import json
import pickle
import warnings

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import sktransport as skt
from benchmarks.suites.longitudinal_designs import KEOGH_NEVER, keogh, periods_of
from sktransport import Period, plots
from sktransport.datasets import make_longitudinal
from sktransport.report import render_report
from tests.simulated import TEXTBOOK, least_squares, logistic, with_glms

BOTH = [skt.LongitudinalTMLE, skt.LongitudinalDR]
REGIMES = {"never": 0, "always": 1, "when high": lambda past, k: past[f"L{k + 1}"] > 0}
RULES = [lambda health: 0, lambda health: 1, lambda health: health > 0]
TWO = [Period(["L1"], "A1"), Period(["L2"], "A2", "C2")]


def glms(cls, data, **options):
    return with_glms(
        cls, **{"baseline": data.baseline, "periods": data.periods, "regimes": REGIMES} | options
    )


@pytest.fixture(scope="module")
def followers():
    """Three periods of a large cohort under each of the regimes."""
    return [make_longitudinal(300_000, 3, regime=rule, random_state=1).X for rule in RULES]


def two_periods(n, seed=0, shift=0.0):
    """Under always, the mean is 2 + 2.5 E[W]; under never, 1.5 E[W]."""
    rng = np.random.default_rng(seed)
    w = rng.normal(shift, 1, n)
    l1 = w + rng.normal(size=n)
    a1 = rng.binomial(1, expit(0.6 * l1))
    l2 = 0.5 * l1 + a1 + rng.normal(size=n)
    a2 = rng.binomial(1, expit(0.6 * l2 - 0.3))
    followed = rng.binomial(1, expit(2 - 0.5 * l2))
    y = np.where(followed, w + l2 + a2 * (1 + w) + rng.normal(size=n), np.nan)
    return pd.DataFrame({"W": w, "L1": l1, "A1": a1, "L2": l2, "A2": a2, "C2": followed}), y


def test_the_sequentially_doubly_robust_rule_is_the_formula_in_the_methods():
    (wide, y), (target, _) = two_periods(500), two_periods(300, 1, 0.4)
    stays = wide.C2 == 1

    def regress(fit, names, response, rows=slice(None)):
        treated = wide[names].assign(**dict.fromkeys({names[-1]} & {"A1", "A2"}, 1))
        return fit(wide[names][rows], response[rows])(treated)

    past = ["W", "L1", "A1", "L2", "A2"]
    m2 = regress(least_squares, past, y, stays)
    chance = regress(logistic, past[:4], wide.A2) * regress(logistic, past, wide.C2)
    phi = m2 + wide.A2 * stays / chance * np.nan_to_num(y - m2)
    limits = np.nanmin(y), np.nanmax(y)
    m1 = regress(least_squares, past[:3], phi).clip(*limits)
    phi = m1 + wide.A1 / regress(logistic, past[:2], wide.A1) * (phi - m1)
    m0 = least_squares(wide[["W"]], phi)
    odds = logistic(np.r_[wide.W, target.W][:, None], np.repeat([0, 1], [500, 300]))(wide[["W"]])
    weighted = odds / (1 - odds) * 5 / 3 * (phi - m0(wide[["W"]]).clip(*limits))

    model = with_glms(
        skt.LongitudinalDR, baseline=["W"], periods=TWO, regimes={"always": 1}, **TEXTBOOK
    )
    inside, outside = model.fit(wide, y).estimate(), model.estimate(target[["W"]])
    assert (inside.estimate, inside.std_error) == pytest.approx(
        (phi.mean(), phi.std(ddof=0) / np.sqrt(500))
    )
    predicted = m0(target[["W"]]).clip(*limits)
    assert outside.estimate == pytest.approx(predicted.mean() + weighted.mean())
    assert outside.std_error**2 == pytest.approx(predicted.var() / 300 + weighted.var(ddof=0) / 500)


def test_a_pooled_regression_is_right_after_a_wrong_one_whose_weights_are_right():
    rng = np.random.default_rng(0)
    w = rng.normal(size=40_000)
    a1, a2 = rng.binomial(1, [np.where(w > 0.5, 0.85, 0.2), np.full(len(w), 0.5)])
    wide, y = pd.DataFrame({"W": w, "A1": a1, "A2": a2}), w + 6 * w * (1 - a2) + rng.normal(0 * w)
    periods = [Period([], "A1"), Period([], "A2")]
    model = with_glms(skt.LongitudinalDR, baseline=["W"], periods=periods, regimes={1: 1}, cv=1)
    with warnings.catch_warnings(action="ignore", category=skt.InputWarning):
        result = model.fit(wide, y).estimate()
    assert abs(result.estimate) < 3 * result.std_error < 0.6  # the bias if it is left uncorrected


@pytest.mark.parametrize("cls", BOTH)
def test_drop_out_at_random_costs_what_it_does_in_kaplan_meier_s_curve(cls):
    rng, n = np.random.default_rng(0), 3000
    wide = pd.DataFrame({"W": rng.normal(size=n), "A": rng.binomial(1, 0.5, n)})
    lost, dead = np.zeros((2, n), dtype=bool)
    for k in range(4):
        lost |= ~dead & (rng.random(n) < 0.35)
        dead |= ~lost & (rng.random(n) < 0.2)
        wide[f"C{k}"], wide[f"Y{k}"] = ~lost, np.where(lost, np.nan, dead)
    periods = [Period([], "A", f"C{k}", f"Y{k}") for k in range(4)]
    model = with_glms(cls, baseline=["W"], periods=periods, cv=1, censoring_learner=None)
    risk = model.fit(wide).estimate().risk(4)
    assert risk.std_error == pytest.approx(risk.unadjusted.std_error, rel=0.05)


WRONG = {
    "regressions": {"outcome_learner": DummyRegressor()},
    "weights": dict.fromkeys(
        ["propensity_learner", "censoring_learner", "density_ratio_learner"], DummyClassifier()
    ),
}


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize("wrong", ["regressions", "weights", "both"])
def test_either_side_of_the_models_may_be_wrong_in_a_target(cls, wrong):
    (wide, y), (target, _) = two_periods(20_000), two_periods(20_000, 1, 0.4)
    options = WRONG.get(wrong, WRONG["regressions"] | WRONG["weights"])
    model = with_glms(cls, baseline=["W"], periods=TWO, arms="separate", cv=2, **options)
    result = model.fit(wide, y).estimate(target[["W"]])
    errors = [
        (result.mean(arm).estimate - truth) / result.mean(arm).std_error
        for arm, truth in enumerate([0.6, 3])
    ]
    assert (np.abs(errors).max() < 3) == (wrong != "both")
    assert result.mean(1).std_error < 0.1


@pytest.mark.parametrize("cls", BOTH)
def test_no_outcome_reaches_its_own_fold_s_regressions(cls):
    wide, y = two_periods(300)
    row, folds = int(np.nanargmin(np.abs(y) + 99 * (wide.A1 + wide.A2))), KFold(3)
    model = with_glms(
        cls,
        baseline=["W"],
        periods=TWO,
        cv=folds,
        outcome_learner=DecisionTreeRegressor(max_depth=4),
    )
    fits = [model.fit(wide, own)._fitted.fits[0] for own in (y, y + (np.arange(300) == row))]
    moved = (fits[0].predictions != fits[1].predictions).any(axis=(0, 1, 2))
    assert moved.any()
    assert not moved[fits[0].folds.label == fits[0].folds.label[row]].any()


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize("nested", [None, False, True])
def test_options_in_combination(cls, nested, followers):
    data, rng = make_longitudinal(1500, 3, random_state=2), np.random.default_rng(0)
    wide = data.X.assign(W1=data.X.W1.mask(rng.random(1500) < 0.1))
    weights = rng.uniform(0.5, 2, 1500) * (np.arange(1500) > 4)
    model = glms(cls, data, cv=2, n_imputations=2).fit(
        wide, clusters=np.arange(1500) // 5, sample_weight=weights
    )
    target, options = None, {}
    if nested is not None:
        target = pd.DataFrame({"W2": rng.integers(2, size=800), "W1": rng.normal(0.4, 1, 800)})
        options = {"nested": nested, "clusters": 1000 + np.arange(800) // 4}
    groups = model.estimate(target, by="W2", **options)
    share = {None: 0, False: 1, True: 800 / (800 + weights.sum())}[nested]
    for level, curves in groups.items():
        for name, people in zip(REGIMES, followers, strict=True):
            people = people[level == people.W2]
            truth = np.average(
                people.Y3, weights=1 - share + share * np.exp(0.4 * people.W1 - 0.08)
            )
            own = curves.risk(3).mean(name)
            assert own.estimate == pytest.approx(truth, abs=3.5 * own.std_error)
            assert 0.01 < own.std_error < 0.09
        frame = curves.to_frame("risk").query("arm == 'always'").set_index("time")
        assert frame.estimate.is_monotonic_increasing
        assert frame.loc[2, ["ci_low", "ci_high"]].tolist() == pytest.approx(
            curves.risk(2).mean("always").conf_int()
        )
        assert curves.rmst(3).mean("always").estimate == pytest.approx(
            3 - frame.estimate[[1, 2]].sum()
        )
    assert 0 < groups.risk(2).heterogeneity().p_value < 1
    assert "Hazard ratio to 3 (always vs never)" in str(pickle.loads(pickle.dumps(groups)))
    assert json.loads(json.dumps(groups.to_dict()))["subgroups"][0]["arms"] == list(REGIMES)


LEARNERS = [
    LogisticRegression(),
    LinearRegression(),
    KNeighborsClassifier(60),
    "glm-gam-tree",
    "auto",
]


@pytest.mark.parametrize("cls", BOTH)
@pytest.mark.parametrize("learner", LEARNERS, ids=str)
def test_any_learner_takes_the_pseudo_outcomes(cls, learner, followers):
    data = make_longitudinal(1500, 3, random_state=3)
    model = glms(cls, data, outcome_learner=learner, cv=2, n_repeats=1, whole_curves=False)
    result = model.fit(data.X).estimate()
    for name, people in zip(REGIMES, followers, strict=True):
        assert result.mean(name).estimate == pytest.approx(
            people.Y3.mean(), abs=3 * result.mean(name).std_error
        )


def test_three_named_treatments_in_a_polars_frame():
    rng, n = np.random.default_rng(0), 4000
    drugs, columns, y = np.array(["none", "low", "high"]), {}, rng.normal(size=n)
    for k in (1, 2):
        marker = rng.normal(size=n)
        dose = np.digitize(marker + rng.logistic(size=n), [-0.7, 0.7])
        columns |= {
            f"stage{k}": np.where(marker > 0, "late", "early"),
            f"L{k}": marker,
            f"drug{k}": drugs[dose],
        }
        y += marker + k * dose
    periods = [Period([f"stage{k}", f"L{k}"], f"drug{k}") for k in (1, 2)]
    regimes = {
        "step up": ["low", "high"],
        "none": "none",
        "when late": lambda past, k: np.where(past[f"stage{k + 1}"] == "late", "high", "none"),
    }
    model = with_glms(
        skt.LongitudinalTMLE, periods=periods, regimes=regimes, control="none", n_repeats=1
    )
    result = model.fit(pl.DataFrame(columns), y).estimate()
    assert model.arms_ == result.arms == ("none", "step up", "when late")
    assert [result.mean(arm).estimate for arm in result.arms] == pytest.approx([0, 5, 3], abs=0.3)


def test_the_bootstrap_agrees_with_the_influence_function():
    data = make_longitudinal(800, 2, random_state=0)
    plain, drawn = (
        glms(skt.LongitudinalDR, data, cv=1, regimes=None, inference=kind, n_bootstrap=100)
        .fit(data.X)
        .estimate()
        for kind in ("influence", "bootstrap")
    )
    assert drawn.risk(2).std_error == pytest.approx(plain.risk(2).std_error, rel=0.2)


def test_keogh_s_never_is_the_published_curve_and_almost_no_one_follows_always():
    wide = keogh(5000, np.random.default_rng(0))
    model = with_glms(
        skt.LongitudinalTMLE, periods=periods_of(wide), regimes={"never": 0, "always": 1}, cv=2
    )
    with pytest.warns(skt.OverlapWarning, match="almost no one follows the regime 'always'"):
        curves = model.fit(wide).estimate()
    with warnings.catch_warnings(action="ignore", category=skt.OverlapWarning):
        survival = [curves.survival(time) for time in range(1, 6)]
    for own, published in zip(survival, KEOGH_NEVER, strict=True):
        assert own.mean("never").estimate == pytest.approx(
            published, abs=3 * own.mean("never").std_error
        )
        assert own.mean("never").std_error < 0.012
    low, high = survival[-1].mean("always").conf_int()
    assert low < 0.119 < 0.25 < high
    assert "almost no one follows the regime 'always'" in str(curves)
    assert not any("never" in concern for concern in curves.diagnostics.concerns)
    assert not curves.risk(1).diagnostics.concerns


def test_followers_by_period_are_counted_and_weighed():
    wide, y = two_periods(1000)
    result = (
        with_glms(skt.LongitudinalDR, baseline=["W"], periods=TWO, **TEXTBOOK)
        .fit(wide, y)
        .estimate()
    )
    table = result.diagnostics.periods.to_frame().set_index(["regime", "period"])
    assert table.followers["1"].tolist() == [wide.A1.sum(), (wide.A1 * wide.A2 * wide.C2).sum()]
    weights = 1 / logistic(wide[["W", "L1"]], wide.A1)(wide[["W", "L1"]])[wide.A1 == 1]
    expected = weights.sum() ** 2 / (weights**2).sum(), weights.max() / weights.mean()
    assert table.loc[("1", 1), ["effective_size", "largest_weight"]].tolist() == pytest.approx(
        expected
    )
    kept = (wide.A1 + wide.A2 == 0) & (wide.C2 == 1)
    assert result.unadjusted.mean(0).estimate == pytest.approx(y[kept].mean())


def test_plots_and_the_report():
    matplotlib.use("agg")
    data = make_longitudinal(800, 3, random_state=0)
    curves = glms(skt.LongitudinalTMLE, data, cv=1).fit(data.X).estimate()
    drawn = plots.plot_followers(curves).lines[0].get_ydata()
    assert list(drawn) == curves.diagnostics.periods["followers"][:3]
    assert plots.plot_survival(curves).get_xlabel() == "Period"
    matplotlib.pyplot.close("all")
    page = render_report(curves)
    assert 'alt="Followers"' in page
    assert 'alt="Curves"' in page
    assert "longitudinal targeted" in page
    wide, y = two_periods(300)
    assert 'alt="Followers"' in render_report(
        with_glms(skt.LongitudinalDR, periods=TWO).fit(wide, y).estimate()
    )


def test_a_search_scores_every_period_s_models_and_compare_takes_the_result():
    data = make_longitudinal(800, 2, random_state=0)
    grid = {"propensity_learner": [DummyClassifier(), "glm"]}
    model = glms(skt.LongitudinalTMLE, data, regimes=None, cv=2, n_repeats=1)
    search = GridSearchCV(model, grid, cv=2, scoring=skt.make_nuisance_scorer()).fit(data.X)
    assert search.best_params_ == {"propensity_learner": "glm"}
    inside = skt.compare(search, horizon=2).estimates["LongitudinalTMLE"]
    outside = skt.estimate(search, data.X).risk(2)
    assert outside.estimate == pytest.approx(inside.estimate, abs=inside.std_error / 2)


def test_with_no_periods_the_estimate_is_a_mean():
    wide, y = two_periods(400)
    ours = with_glms(skt.LongitudinalTMLE, baseline=["W", "L2"]).fit(wide, y).estimate()
    assert ours.conf_int() == pytest.approx(
        with_glms(skt.TMLE).fit(wide[["W", "L2"]], y).estimate().conf_int()
    )


@parametrize_with_checks([with_glms(cls, n_repeats=1, n_imputations=2) for cls in BOTH])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


def test_the_first_period_s_restricted_mean_is_exact_and_no_baseline_shows_no_covariate():
    data = make_longitudinal(500, 2, random_state=0)
    curves = glms(skt.LongitudinalTMLE, data, baseline=None).fit(data.X).estimate()
    assert curves.rmst(1).mean("always").conf_int() == pytest.approx((1, 1))
    assert "constant" not in f"{curves.diagnostics} {curves.risk(2).sensitivity(arm='always')}"
    assert "Followers" in render_report(curves)


def test_a_polars_rule_may_be_an_expression_and_an_unused_column_may_hold_lists():
    data = make_longitudinal(500, 2, random_state=0)
    by_series, by_expression = (
        glms(skt.LongitudinalTMLE, data, regimes={"rule": rule})
        .fit(pl.from_pandas(data.X))
        .estimate()
        for rule in (REGIMES["when high"], lambda past, k: pl.col(f"L{k + 1}") > 0)
    )
    assert by_series.risk(2).mean() == by_expression.risk(2).mean()
    visits = pd.DataFrame({"id": [1, 1], "k": [1, 2], "a": [0, 1], "notes": [["x"], []]})
    assert "notes" not in skt.from_long(visits, id="id", period="k", treatment="a")[0]
    with pytest.raises(skt.InputError, match="'notes' holds lists"):
        skt.from_long(visits, id="id", period="k", treatment="a", baseline=["notes"])
