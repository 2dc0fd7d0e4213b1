import json
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import sktransport as skt
from sktransport import Estimate, plots
from sktransport.report import render_report
from tests.simulated import censored_trial, trial

SUMMARY = skt.TargetSummary(300, {"age": 0.4})


@pytest.fixture(scope="module")
def result():
    data = trial(binary=True)
    arm = np.where(data.treatment, "<b>B", "A")
    return skt.TransportWeighting(control="A").fit(data.X, data.y, arm).estimate(SUMMARY)


def test_counts_give_clopper_pearson_woolf_and_katz():
    theirs, placebo = Estimate.from_counts(21, 150), Estimate.from_counts(125, 150)
    assert theirs.conf_int() == pytest.approx(tuple(stats.binomtest(21, 150).proportion_ci()))
    odds, ratio = (theirs.versus(placebo, measure) for measure in ("odds_ratio", "ratio"))
    assert odds.estimate == pytest.approx(21 / 129 * 25 / 125)
    assert odds.std_error**2 == pytest.approx(1 / 21 + 1 / 129 + 1 / 125 + 1 / 25)
    assert ratio.estimate == pytest.approx(21 / 125)
    assert ratio.std_error**2 == pytest.approx(1 / 21 + 1 / 125 - 2 / 150)
    assert Estimate.from_counts(0, 50).conf_int() == pytest.approx((0, 3 / 50), rel=1e-4)


def test_an_unanchored_odds_ratio_counts_both_sides_and_says_what_it_assumes(result):
    ours, theirs = result.mean("<b>B"), Estimate.from_counts(60, 150, label="C")
    found, p = ours.versus(theirs, measure="odds_ratio"), ours.estimate
    assert found.estimate == pytest.approx(p / (1 - p) * 90 / 60)
    assert found.std_error**2 == pytest.approx(
        (ours.std_error / p / (1 - p)) ** 2 + 1 / 60 + 1 / 90
    )
    assert found.title == "Unanchored indirect comparison: <b>B vs C"
    assert found.table["quantity"] == ["Mean (<b>B)", "Mean (C)", "Odds ratio (<b>B vs C)"]
    assert "rarely credible" in str(found)
    assert json.loads(json.dumps(found.to_dict()))["sides"][1]["estimate"] == 0.4
    assert len(pickle.dumps(found)) < 2000  # it holds no rows


def test_an_anchored_comparison_prints_plots_and_is_reported(result):
    arms = Estimate.from_counts(60, 150, label="C"), Estimate.from_counts(70, 150, label="A")
    found = result.odds_ratio().versus(arms[0].versus(arms[1], "odds_ratio")).at_level(0.9)
    assert found.title == "Anchored indirect comparison: <b>B vs C"
    assert found.to_frame().ci_low["Ours"] == result.odds_ratio().conf_int(0.9)[0]
    ax = plots.plot_forest(found, ax=Figure().subplots())
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["Ours: <b>B vs A", "Theirs: C vs A", "Indirect: <b>B vs C"]
    assert (ax.get_xlabel(), ax.get_xscale()) == ("Odds ratio, 90% CI", "log")
    for page, whole in (
        (render_report(result, comparison=found), True),
        (render_report(found), False),
    ):
        assert "Anchored indirect comparison: &lt;b&gt;B vs C" in page
        assert "<b>B v" not in page
        assert ("<h2>Methods" in page) == whole


def test_a_hazard_ratio_against_reconstructed_rows_is_labelled_and_can_be_bootstrapped():
    data, other = censored_trial(), censored_trial(150, seed=1)
    comparator = skt.kaplan_meier(other.y, other.event)
    sandwich, bootstrap = (
        skt.TransportWeighting(**own, n_bootstrap=400)
        .fit(data.X, data.y, event=data.event)
        .estimate(SUMMARY)
        .hazard_ratio(versus=comparator)
        for own in ({}, {"inference": "bootstrap"})
    )
    assert sandwich.table["quantity"] == ["Hazard ratio (ours vs theirs)"]
    assert bootstrap.std_error == pytest.approx(sandwich.std_error, rel=0.05)
    assert bootstrap.std_error**2 > 1 / other.event.sum()


def test_unlike_things_are_not_compared(result):
    data, times = trial(), censored_trial()
    amounts = skt.TransportWeighting().fit(data.X, data.y / 10).estimate(SUMMARY).mean()
    nobody = skt.TransportDR("glm").fit(data.X, data.y > 99, data.treatment).estimate(data.X_target)
    curves = skt.kaplan_meier(times.y, times.event)
    risk = Estimate.from_counts(5, 50)
    for attempt, message in (
        (lambda: result.ratio().versus(Estimate(2, 1, "log", measure="odds_ratio")), "like with"),
        (lambda: result.difference().versus(risk), "like with like"),
        (lambda: curves.risk(2).mean().versus(curves.survival(2).mean()), "like with like"),
        (lambda: result.difference().versus(Estimate(0.1, 0.1), "ratio"), "within each study"),
        (lambda: result.ratio().versus(Estimate(2, 1, "log"), "odds_ratio"), "within each study"),
        (lambda: amounts.versus(risk, "odds_ratio"), "needs a binary"),
        (lambda: nobody.mean(1).versus(risk, "ratio"), "every outcome is 0"),
        (lambda: risk.versus(Estimate.from_counts(0, 9), "ratio"), "must be positive"),
        (lambda: Estimate(0.1, 0.1).versus(Estimate(40, 3), "odds_ratio"), "between 0 and 1"),
        (lambda: result.mean("A").versus(Estimate(14, 2.8), "ratio"), "not percentages"),
        (lambda: result.difference().versus(Estimate(0.4, 4)), "between -1 and 1"),
        (lambda: curves.rmst(5).mean().versus(Estimate(36, 1)), "between 0 and 5"),
        (
            lambda: result.ratio().versus(Estimate(2, 1, "log", label="C vs <b>b")),
            "same comparator",
        ),
        (lambda: amounts.versus(Estimate(1, 0.1), "ratio"), "negative values"),
        (lambda: Estimate.from_counts(0.4, 150), "counts of people"),
        (lambda: Estimate.from_counts(150, 21), "at most n"),
        (lambda: Estimate(0.7, 0.1, measure="ratio"), "needs scale='log'"),
    ):
        with pytest.raises(skt.InputError, match=message):
            attempt()


def test_a_trial_s_unnamed_arms_are_never_called_ours(result):
    theirs = Estimate.from_counts(60, 150).versus(Estimate.from_counts(70, 150))
    found = result.difference().versus(theirs)
    assert found.table["quantity"][1:] == ["Difference", "Difference (<b>B vs theirs)"]


def test_a_risk_s_uneven_interval_gives_about_its_binomial_error():
    exact = Estimate.from_counts(12, 100)
    published = Estimate.from_interval(
        0.12, *stats.binomtest(12, 100).proportion_ci(method="wilson"), proportion=True
    )
    assert published.std_error == pytest.approx(exact.std_error, rel=0.02)
