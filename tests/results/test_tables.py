"""Tables that need no editing: decimals, Table 1, balance and joint tests."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import sktransport as skt
from sktransport import Estimate, plots
from sktransport.report import render_report
from tests.simulated import censored_trial, changed, logistic, run, trial, with_glms


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(1234567.8, 23456.7), "1,234,568 (95% CI 1,188,594 to 1,280,542; SE 23,457;"),
        (Estimate(-229.7042, 24.61), "-230 (95% CI -278 to -181; SE 25;"),
        (Estimate(-0.00001, 0.0123), "0.000 (95% CI -0.024 to 0.024; SE 0.012;"),
        (Estimate(25.0, 0.5, "log"), "25.00 (95% CI 9.38 to 66.61; SE of log 0.50;"),
        (Estimate(3e-20, 1e-20), "3e-20 (95% CI 1.04e-20 to 4.96e-20; SE 1e-20;"),
        (Estimate(2.5, 0), "2.500 (95% CI 2.500 to 2.500; SE 0;"),
    ],
)
def test_decimals_follow_the_standard_error(estimate, text):
    assert repr(estimate).startswith(text)


def test_decimal_points_line_up_and_each_unit_keeps_its_own_decimals():
    data = censored_trial()
    curves = skt.kaplan_meier(365 * data.y, data.event, data.treatment).at_horizon(1000)
    lines = [line for line in str(curves).splitlines() if line.startswith(("Risk", "Restricted"))]
    starts = [line.index(")") + 1 for line in lines]
    cells = [line[start:].split()[0] for line, start in zip(lines, starts, strict=True)]
    assert [len(cell.partition(".")[2]) for cell in cells] == [3, 3, 0, 0]
    points = {
        line.index(cell, start) + len(cell.partition(".")[0])
        for line, cell, start in zip(lines, cells, starts, strict=True)
    }
    assert len(points) == 1


def test_a_mean_has_no_p_value_and_an_outcome_with_a_sign_no_ratio():
    data = trial()
    signed, positive = (run(with_glms(skt.TMLE), changed(data, y=data.y + c)) for c in (0, 10))
    assert "Ratio" not in str(signed)
    assert "Ratio (1 vs 0)" in positive.to_frame().index
    assert positive.to_frame().p_value.isna().tolist() == [True, True, False, False]
    assert "p" not in repr(signed.mean(1))
    assert "p-value" not in str(run(with_glms(skt.TMLE), changed(data, treatment=None)))


def test_the_joint_test_is_the_weighted_sum_of_squares_between_independent_arms():
    data, arm = trial(900), np.arange(900) % 3
    result = run(with_glms(skt.TMLE), changed(data, treatment=arm, y=data.y + 0.2 * arm))
    by_arm = pd.Series(data.y + 0.2 * arm).groupby(arm)
    precisions = 1 / by_arm.sem() ** 2
    statistic = precisions @ (by_arm.mean() - np.average(by_arm.mean(), weights=precisions)) ** 2
    test = result.unadjusted.joint_test()
    assert (test.statistic, test.df) == (pytest.approx(statistic), 2)
    assert test.p_value == pytest.approx(stats.chi2.sf(statistic, 2))
    assert f"between the arms: {result.joint_test()}" in str(result)
    assert result.to_dict()["joint_test"]["df"] == 2
    two = run(with_glms(skt.TMLE), trial(60))
    assert two.joint_test().p_value == pytest.approx(two.p_value)


def test_a_forest_of_ratios_tests_the_ratios():
    results = run(with_glms(skt.TransportDR), trial(3000, 3000, binary=True), by="female")
    ratios = [results[level].odds_ratio() for level in (0, 1)]
    p_value = ratios[0].versus(ratios[1]).p_value
    assert results.heterogeneity("odds_ratio").p_value == pytest.approx(p_value)
    ax = plots.plot_forest(results, measure="odds_ratio", ax=Figure().subplots())
    assert ax.get_title("left").endswith(f"{p_value:.3f}")


def test_the_report_draws_the_measure_that_was_asked_for(monkeypatch):
    drawn = []
    monkeypatch.setattr("sktransport.plots._forest.set_xlabel", lambda _, text: drawn.append(text))
    render_report(run(with_glms(skt.TMLE), trial(binary=True)).at_level(0.9), measure="odds_ratio")
    assert drawn == ["Odds ratio (1 vs 0), 90% CI"]


def test_table_1_has_each_arm_before_and_after_weighting_and_the_population():
    data = trial(confounded=True)
    X = data.X.assign(site=np.array(["a", "b", "c"])[np.arange(400) % 3])
    model = skt.IPTW(n_bootstrap=2, max_weight=None).fit(X, data.y, data.treatment)
    listing = model.estimate(estimand="ATT").diagnostics.characteristics
    table = listing.to_frame().set_index(["covariate", "statistic"])
    g = logistic(design := pd.get_dummies(X, drop_first=True).astype(float), data.treatment)(design)
    controls = 1 - data.treatment
    groups = {
        "0, before": controls,
        "0, after": controls * g / (1 - g),
        "Population": data.treatment,
    }
    for name, w in groups.items():
        own = table[name]
        assert own["n", "n"] == pytest.approx(w.sum() ** 2 / (w @ w))
        assert own["age", "mean"] == pytest.approx(np.average(X.age, weights=w))
        assert own["age", "SD"] == pytest.approx(np.sqrt(np.cov(X.age, aweights=w)))
        assert own["female", "share"] == pytest.approx(np.average(X.female, weights=w))
        assert own["site=b", "share"] == pytest.approx(np.average(X.site == "b", weights=w))
    treated = X[data.treatment == 1]
    assert f"{treated.age.mean():.2f} ({treated.age.std():.2f})" in repr(listing)
    assert f"{treated.female.mean():.1%}" in listing._repr_html_()


def test_table_1_shows_the_values_on_record_and_only_what_was_published():
    data = trial()
    X = data.X.assign(age=data.X.age.mask(np.arange(400) < 40), lines=np.arange(400) % 3)
    summary = skt.TargetSummary(90, {"age": 0.3}, None, {"lines": {2: 0.5}}, {"score": -0.2})
    result = skt.TransportWeighting(n_imputations=2).fit(X, data.y).estimate(summary)
    table = result.diagnostics.characteristics.to_frame().set_index(["covariate", "statistic"])
    before, after = table["Study, before"], table["Study, after"]
    assert before["age", "mean"] == pytest.approx(X.age.mean())
    assert before["age", "missing"] == 0.1
    assert after["lines=2", "share"] == pytest.approx(0.5)
    assert table.Population.dropna().to_dict() == {
        ("n", "n"): 90,
        ("age", "mean"): 0.3,
        ("score", "median"): -0.2,
        ("lines=2", "share"): 0.5,
    }


def test_equal_means_with_unequal_variances_are_flagged():
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=1000)
    X = pd.DataFrame({"x": rng.normal(0, 1 + arm), "rare": rng.random(1000) < 0.01 + 0.02 * arm})
    model = skt.IPTW(n_bootstrap=2).fit(X, X.x**2 + rng.normal(size=1000), arm)
    with pytest.warns(skt.InputWarning, match="times the population's variance in 'x'"):
        result = model.estimate()
    assert result.diagnostics.balance["poor_balance"] == ["variance", ""]
    ax = plots.plot_balance(result, ax=Figure().subplots())
    ratio = result.diagnostics.balance["variance_ratio_after"][0]
    assert f"variance ratio {ratio:.2f}" in [text.get_text() for text in ax.texts]
