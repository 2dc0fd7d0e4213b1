import doubleml
import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TEXTBOOK, TRANSPORT, changed, run, trial, with_glms


def test_bounds_agree_with_doubleml_on_the_same_predictions(read_data):
    births = read_data("cattaneo2")
    columns = ["mage", "medu", "prenatal", "mmarried"]
    model = skt.AIPW("glm", "glm", n_repeats=1, **TEXTBOOK | {"cv": 5})
    result = model.fit(births[columns], births.bweight, births.mbsmoke).estimate()
    rows = result.rows
    peer = doubleml.DoubleMLIRM(
        doubleml.DoubleMLData(births, "bweight", "mbsmoke", columns),
        DummyRegressor(),
        DummyClassifier(),
    )
    given = {
        "ml_g0": rows.initial[:, [0]],
        "ml_g1": rows.initial[:, [1]],
        "ml_m": rows.propensity[:, [1]],
    }
    peer.fit(external_predictions={"mbsmoke": given})
    theirs = peer.sensitivity_analysis(cf_y=0.04, cf_d=0.02, rho=0.8).sensitivity_params
    # DoubleML's 95% limits are one-sided.
    ours = result.sensitivity(0.04, 0.02, rho=0.8, level=0.9)
    bounds, interval = (
        np.r_[theirs[key]["lower"], theirs[key]["upper"]] for key in ("theta", "ci")
    )
    assert ours.bounds == pytest.approx(bounds)
    # DoubleML's scaled score is minus the influence value, which swaps the two margins.
    margins = np.abs(np.subtract(ours.bounds_interval, ours.bounds))
    assert margins == pytest.approx(np.abs(interval - bounds)[::-1])
    assert ours.robustness_value == pytest.approx(theirs["rv"][0], abs=1e-4)
    tipped = result.sensitivity(*[ours.robustness_value_interval] * 2, rho=0.8, level=0.9)
    assert tipped.bounds_interval[1] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("cls", TRANSPORT)
def test_the_bound_at_a_hidden_modifier_s_true_strength_contains_the_truth(cls):
    data = trial(20_000, 20_000)
    result = run(with_glms(cls), changed(data, X=data.X.drop(columns="age")))
    # Age adds 1 and 4 to the two arms' residual variance of 1, and is shifted by half an SD.
    sensitivity = result.sensitivity(c_y=2.5 / 3.5, c_d=1 - np.exp(-0.25))
    assert result.conf_int()[1] < data.truth < sensitivity.bounds[1]
    leverage = 4 * np.exp(0.25**2) * (0.6**2 / 0.4 + 0.4**2 / 0.6)
    assert sensitivity.bias() == pytest.approx(np.sqrt(2.5 * leverage * np.expm1(0.25)), rel=0.05)


def test_a_benchmark_measures_a_covariate_s_true_strength():
    result = run(with_glms(skt.TransportDR), trial(20_000, 20_000))
    score, pair = result.sensitivity(benchmark=["score", ["age", "score"]]).benchmarks
    assert (score["c_y"], score["c_d"]) == pytest.approx((0.25, 1 - np.exp(-(0.25**2))), abs=0.02)
    assert pair["c_d"] == pytest.approx(1 - np.exp(-(0.25**2) - 0.25), abs=0.03)
    assert (score["lower_bound"], score["upper_bound"]) == result.sensitivity(
        score["c_y"], score["c_d"]
    ).bounds
    with pytest.raises(ValueError, match="'height'"):
        result.sensitivity(benchmark="height")


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_each_printed_figure_is_its_attribute_and_follows_its_formula(cls):
    result = run(with_glms(cls), trial(2000, binary=True))
    found = result.sensitivity()
    assert (found.tipping_point, found.tipping_point_interval) == (
        -result.estimate,
        -result.conf_int()[0],
    )
    for e_value, ratio in (
        (found.e_value, result.ratio().estimate),
        (found.e_value_interval, result.ratio().conf_int()[0]),
    ):
        assert e_value**2 / (2 * e_value - 1) == pytest.approx(ratio)
    assert result.sensitivity(*[found.robustness_value] * 2).bounds[0] == pytest.approx(0, abs=1e-9)
    assert result.sensitivity(0, 0).bounds_interval == pytest.approx(result.conf_int())
    numbers = [
        found.tipping_point,
        found.tipping_point_interval,
        *found.bounds,
        *found.bounds_interval,
    ]
    texts = [
        *(f"{number:.3f}" for number in numbers),
        f"{found.robustness_value:.1%}",
        f"{found.robustness_value_interval:.1%}",
    ]
    rest = str(found)
    for text in [
        *texts,
        f"{found.e_value:.2f}",
        f"{found.e_value_interval:.2f}",
        str(found.benchmarks),
    ]:
        rest = rest[rest.index(text) + len(text) :]
    assert found.benchmarks["as_strong_as"][0] in result.diagnostics.balance["covariate"]
