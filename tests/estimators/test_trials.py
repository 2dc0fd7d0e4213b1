"""Covariate adjustment in a randomised trial."""

import warnings

import numpy as np
import pytest

import sktransport as skt
from sktransport.report import render_report
from tests.simulated import (
    OBSERVATIONAL,
    TEXTBOOK,
    censored_trial,
    changed,
    least_squares,
    run,
    trial,
)


@pytest.mark.parametrize("given", [0.5, "observed", {0: 0.5, 1: 0.5}])
def test_the_estimate_is_lin_s_with_the_textbook_variance(given):
    data = trial()
    result = run(skt.AIPW("glm", treatment_probability=given, **TEXTBOOK), data)
    share = data.treatment.mean() if given == "observed" else 0.5
    values = []
    for arm, chance in enumerate((1 - share, share)):
        own = data.treatment == arm
        predicted = least_squares(data.X[own], data.y[own])(data.X)
        values.append(predicted + own * (data.y - predicted) / chance)
    effects = values[1] - values[0]
    assert result.estimate == pytest.approx(effects.mean())
    assert result.std_error == pytest.approx(effects.std() / 20)
    plain = sum(
        data.y[data.treatment == a].var(ddof=1) / (data.treatment == a).sum() for a in (0, 1)
    )
    assert result.relative_efficiency() == pytest.approx(plain / result.std_error**2)
    assert f"were {result.relative_efficiency():.2f} times the size" in " ".join(
        str(result).split()
    )
    assert result.to_dict()["relative_efficiency"] == [result.relative_efficiency()]


@pytest.mark.parametrize("cls", OBSERVATIONAL)
@pytest.mark.parametrize("kind", ["complete", "gaps", "times"])
def test_a_trial_has_no_propensity_model_and_no_word_of_confounding(cls, kind):
    data = censored_trial() if kind == "times" else trial()
    if kind == "gaps":
        data = changed(data, y=np.where(np.arange(400) % 7, data.y, np.nan))
    with warnings.catch_warnings(action="error"):
        result = run(cls(treatment_probability=0.5, n_bootstrap=20, n_repeats=1), data)
    text = f"{result} {result.methods} {result.diagnostics}"
    assert "randomised" in text
    assert "confound" not in text
    assert "ropensity" not in text
    assert ("missing at random" in text) == (kind == "gaps")


def test_the_report_of_a_trial_has_table_1_and_no_hidden_confounder():
    page = render_report(run(skt.TMLE("glm", treatment_probability=0.5), trial()))
    assert "Baseline characteristics" in page
    assert "Precision gained" in page
    assert "Sensitivity" not in page


@pytest.mark.monte_carlo
def test_intervals_cover_in_a_trial_of_many_small_centres():
    covered = []
    for seed in range(200):
        data, rng = trial(200, 2, seed), np.random.default_rng([seed, 1])
        centre = rng.integers(30, size=200)
        X = data.X.assign(centre=[f"c{c}" for c in centre])
        model = skt.TMLE("glm", treatment_probability=0.5, n_repeats=1)
        result = model.fit(X, data.y + np.sin(centre), data.treatment).estimate()
        covered.append(result.conf_int()[0] < 1 < result.conf_int()[1])
    assert np.mean(covered) >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 200)


def test_data_that_were_not_so_randomised_are_pointed_out():
    with pytest.warns(skt.InputWarning, match="differs from the rest in 'age'"):
        run(skt.TMLE("glm", treatment_probability="observed"), trial(confounded=True))
    with pytest.warns(skt.InputWarning, match=r"treatment_probability gives \[0.33, 0.67\]"):
        run(skt.TMLE("glm", treatment_probability=2 / 3), trial())


def test_contradictions_are_refused():
    for model, message in (
        (skt.TMLE("glm", "glm", treatment_probability=0.5), "but not both"),
        (skt.TMLE(treatment_probability="half"), "or 'observed'"),
        (skt.TMLE(treatment_probability=50), "between 0 and 1"),
    ):
        with pytest.raises(skt.InputError, match=message):
            run(model, trial())
    with pytest.raises(skt.InputError, match="only in a randomised trial"):
        run(skt.TMLE("glm", "glm"), trial()).relative_efficiency()
    data, school = trial(), np.arange(400) // 20
    model = skt.TMLE("glm", treatment_probability=0.5)
    model.fit(data.X.assign(school=[f"s{s}" for s in school]), data.y, school % 2, school)
    with pytest.raises(skt.InputError, match="Whole levels of 'school'"):
        model.estimate()
