import dataclasses
import json
import re

import numpy as np
import pytest
from scipy import stats

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms


def shown(text, label):
    """The numbers printed after a label, on its line."""
    (line,) = [line for line in str(text).splitlines() if line.startswith(label)]
    line = line.removeprefix(label).replace("95%", "").replace(",", "")
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", line)]


def row(estimate):
    """A mean has no p-value."""
    p_value = np.nan if getattr(estimate, "measure", "") == "mean" else estimate.p_value
    return [estimate.estimate, estimate.std_error, *estimate.conf_int(), p_value]


def printed(estimate, decimals=3):
    *figures, p_value = row(estimate)
    rounded = [round(value, decimals) for value in figures]
    return rounded if np.isnan(p_value) else [*rounded, max(round(p_value, 3), 0.001)]


@pytest.fixture(scope="module")
def result():
    return run(with_glms(skt.TransportTMLE), trial(900, binary=True))


def test_every_printed_and_exported_cell_is_its_attribute(result):
    quantities = {
        "Mean (0)": result.mean(0),
        "Mean (1)": result.mean(1),
        "Difference (1 vs 0)": result,
        "Risk ratio (1 vs 0)": result.ratio(),
        "Odds ratio (1 vs 0)": result.odds_ratio(),
    }
    frame, exported = result.to_frame(), json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert list(frame.index) == list(exported["quantities"]) == list(quantities)
    for name, estimate in quantities.items():
        assert shown(result, name) == printed(estimate)
        np.testing.assert_array_equal(frame.loc[name], row(estimate))
        assert exported["quantities"][name]["conf_int"] == list(estimate.conf_int())
    assert (exported["estimate"], exported["std_error"]) == (result.estimate, result.std_error)
    estimate, error, low, high, p = printed(result.unadjusted)
    assert shown(result, "Unadjusted difference (1 vs 0):") == [estimate, low, high, error, p]
    sizes, counts = result.diagnostics.effective_sample_size, result.diagnostics.weights["rows"]
    assert shown(result, "Effective sample size:") == [
        round(sizes[0], 1),
        counts[0],
        0,
        round(sizes[1], 1),
        counts[1],
        1,
    ]
    assert shown(result, "Study:") == [900, 600]


def test_every_cell_of_the_diagnostics_is_printed_as_it_is_held():
    diagnostics = run(skt.TMLE(), trial(confounded=True)).diagnostics
    for table in (
        diagnostics.weights,
        diagnostics.propensity,
        diagnostics.balance,
        diagnostics.nuisances,
        diagnostics.learners,
    ):
        assert str(table) in str(diagnostics)
        for line, cells in zip(str(table).splitlines()[1:], table, strict=True):
            for text, value in zip(re.split(r"\s{2,}", line.strip()), cells.values(), strict=False):
                if isinstance(value, str):
                    assert text == value
                else:
                    number = float(text.rstrip("%")) / (100 if "%" in text else 1)
                    assert number == pytest.approx(value, rel=6e-4, abs=6e-4)
    assert shown(diagnostics, "SD of the estimate over")[1] == pytest.approx(
        diagnostics.repeat_sd, rel=6e-4
    )


def test_ratios_use_the_delta_method_on_the_joint_covariance(result):
    risks, covariance = np.array([result.mean(arm).estimate for arm in (0, 1)]), result.covariance
    for estimate, terms, slopes in (
        (result.ratio(), risks, 1 / risks),
        (result.odds_ratio(), risks / (1 - risks), 1 / (risks * (1 - risks))),
    ):
        gradient, log = slopes * [-1, 1], np.log(terms[1] / terms[0])
        error = np.sqrt(gradient @ covariance @ gradient)
        assert estimate.conf_int(0.9) == pytest.approx(np.exp(stats.norm.interval(0.9, log, error)))
        assert estimate.p_value == pytest.approx(2 * stats.norm.sf(abs(log) / error))
    assert result.ratio(0, 1).estimate == pytest.approx(1 / result.ratio().estimate)


def test_the_unadjusted_difference_is_welch_s():
    data = trial()
    unadjusted = run(with_glms(skt.AIPW), data).unadjusted
    welch = stats.ttest_ind(
        data.y[data.treatment == 1], data.y[data.treatment == 0], equal_var=False
    )
    assert unadjusted.estimate / unadjusted.std_error == pytest.approx(welch.statistic)


def test_a_result_is_immutable(result):
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.arms = ()
    with pytest.raises(AttributeError):
        result.estimate = 0
    with pytest.raises(ValueError, match="read-only"):
        result.rows.weights[0] = 0


def test_labels_stay_text_in_every_html_repr():
    data, attack = trial(), "<script>x</script>"
    data = changed(
        data,
        X=data.X.rename(columns={"age": attack}),
        treatment=np.array(["a", attack])[data.treatment],
    )
    result = run(model := with_glms(skt.AIPW, control="a"), data)
    for shown_object in (
        result,
        result.diagnostics,
        result.sensitivity(),
        skt.compare(result),
        model.estimate(by="female"),
    ):
        html = shown_object._repr_html_()
        assert "<script>" not in html
        assert "&lt;script&gt;" in html


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_the_methods_paragraph_names_only_what_was_run(cls):
    methods = run(with_glms(cls, cv=1), trial()).methods
    params = cls().get_params()
    for role in ("outcome", "density_ratio", "propensity"):
        assert (f"The {role.replace('_', ' ')} model" in methods) == bool(
            params.get(f"{role}_learner")
        )
    assert "missingness" not in methods
    assert "no sample splitting" in methods
    assert ("10 bootstrap" in methods) == (params["cv"] == 1)


def test_a_published_figure_is_rebuilt_from_its_interval_and_compared():
    published = skt.Estimate.from_interval(0.8, 0.64, 1.0, scale="log")
    assert published.conf_int() == pytest.approx((0.64, 1.0))
    assert published.p_value == pytest.approx(0.05)
    versus = skt.Estimate(0.4, 0.3, "log").versus(skt.Estimate(0.8, 0.4, "log"))
    assert (versus.estimate, versus.std_error) == pytest.approx((0.5, 0.5))
    with pytest.raises(ValueError, match="scale"):
        published.versus(skt.Estimate(1, 1))
    with pytest.raises(ValueError, match="scale='log'"):
        skt.Estimate.from_interval(2, 1.1, 9)
    with pytest.raises(ValueError, match="ratio itself"):
        skt.Estimate(-0.2, 0.1, "log")
    with pytest.raises(ValueError, match="level"):
        published.conf_int(95)


def test_compare_lines_up_models_and_results_after_the_unadjusted_one(result):
    data = trial(900, binary=True)
    flipped = with_glms(skt.TransportDR, control=1).fit(data.X, data.y, data.treatment)
    published = skt.Estimate(1.2, 0.1, "log")
    comparison = skt.compare(result, flipped, published, X_target=data.X_target, measure="ratio")
    expected = {
        "Unadjusted": result.unadjusted.ratio(),
        "TransportTMLE": result.ratio(),
        "TransportDR": flipped.estimate(data.X_target).ratio(1, 0),
        "Published": published,
    }
    assert comparison.estimates == expected
    for name, estimate in expected.items():
        assert shown(comparison, name) == printed(estimate)
    assert list(skt.compare({"a": result, "b": result}).to_frame().index) == [
        "Unadjusted",
        "a",
        "b",
    ]


def test_the_summary_names_the_variables_and_a_mostly_empty_covariate_warns():
    data = trial()
    X = data.X.assign(
        score=data.X.score.where(np.arange(400) % 4 == 0), gain=data.y, drug=data.treatment
    )
    with pytest.warns(UserWarning, match="'score' of X is missing in 75%"):
        model = with_glms(skt.AIPW).fit(X[["age", "score"]], X.gain, X.drug)
    assert "Outcome: gain. Treatment: drug." in str(model.estimate())
    assert "300 study rows (score 300)" in model.estimate().methods
