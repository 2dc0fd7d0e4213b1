"""Bias, standard errors and coverage over hundreds of simulated studies."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyRegressor

import sktransport as skt
from benchmarks.accuracy.reference import FIRST_WIDTHS
from sktransport.datasets import make_observational, make_transport
from tests.simulated import changed, run, trial, with_glms

pytestmark = pytest.mark.monte_carlo


def assert_calibrated(results, truth, widest=None):
    """Unbiased, honest in width and covering, each to three Monte Carlo errors.

    Where the study is thin the interval allows for bias too, and its limit is a median width.
    """
    n = len(results)
    estimates = np.array([result.estimate for result in results])
    covered = np.mean([low < truth < high for low, high in (r.conf_int() for r in results)])
    spread = estimates.std(ddof=1)
    assert abs(estimates.mean() - truth) < 3 * spread / np.sqrt(n)
    excess = np.mean([r.std_error for r in results]) / spread - 1
    assert (excess if widest else -abs(excess)) > -3 / np.sqrt(2 * n)
    assert not widest or np.median([np.ptp(r.conf_int()) for r in results]) < widest
    assert covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / n)


@pytest.mark.parametrize("samples", [["X"], ["X_target"], ["X", "X_target"]])
def test_a_modifier_missing_at_random_leaves_no_bias_and_intervals_cover(samples):
    results = []
    for seed in range(400):
        data, rng = trial(600, 400, seed), np.random.default_rng([1, seed])
        for name in samples:
            X = getattr(data, name)
            cause = (data.y - 3) / 3 if name == "X" else X.score
            X.loc[rng.random(len(X)) < expit(-0.9 + 0.6 * cause), "age"] = np.nan
        results.append(run(with_glms(skt.TransportDR, cv=1, random_state=seed), data))
    assert_calibrated(results, 1.5)
    assert "multiple imputation" in str(results[0])


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
@pytest.mark.parametrize(("n", "n_target"), [(800, 80), (300, 3000)])
def test_default_variance_is_calibrated_at_unequal_sizes(n, n_target):
    model = with_glms(skt.TransportDR, n_repeats=1)
    assert_calibrated([run(model, trial(n, n_target, seed)) for seed in range(300)], 1.5)


def test_default_variance_is_calibrated_with_few_randomised_clusters():
    results, clusters = [], np.arange(480) // 20
    for seed in range(300):
        data, rng = trial(480, 400, seed), np.random.default_rng([1, seed])
        arm = clusters % 2
        y = data.y + (arm - data.treatment) * (1 + data.X.age) + rng.normal(size=24)[clusters]
        model = with_glms(skt.TransportDR, n_repeats=1)
        results.append(run(model, changed(data, y=y, treatment=arm), {"clusters": clusters}))
    assert_calibrated(results, 1.5)


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
def test_default_learners_are_calibrated_on_a_published_transport_design():
    samples = [
        make_transport(outcome_model="OR1", selection_model="PS1", random_state=s)
        for s in range(400)
    ]
    results = [run(skt.TransportDR(n_repeats=1), data) for data in samples]
    assert_calibrated(results, samples[0].truth, 1.15 * FIRST_WIDTHS["mean-OR1-PS1"])


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
def test_default_learners_are_calibrated_on_a_published_design_with_poor_overlap():
    samples = [make_observational(random_state=seed) for seed in range(400)]
    results = [run(skt.TMLE(n_repeats=1), data) for data in samples]
    assert_calibrated(results, samples[0].truth, 1.15 * FIRST_WIDTHS["tutorial-1000"])


def test_default_variance_is_calibrated_when_survey_weights_follow_the_arm():
    results = []
    for seed in range(200):
        data = trial(seed=seed)
        weights = {"sample_weight": np.where(data.treatment, 1, 19)}
        results.append(run(with_glms(skt.TransportDR, n_repeats=1), data, weights))
    assert_calibrated(results, 1.5)


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
def test_intervals_cover_when_a_few_target_rows_carry_the_weight():
    results = []
    for seed in range(400):
        weights = np.random.default_rng([1, seed]).lognormal(0, 1.5, 100)
        results.append(
            run(with_glms(skt.TransportDR, cv=1), trial(2000, 100, seed), sample_weight=weights)
        )
    assert np.mean([low < 1.5 < high for low, high in (r.conf_int() for r in results)]) > 0.92


def test_a_gap_in_a_cluster_s_covariate_is_one_gap_and_not_many():
    clusters, results = np.arange(600) // 20, []
    model = skt.TransportDR("glm", "glm", cv=1).fit(
        x := np.linspace(-9, 9, 500)[:, None], 3 * x[:, 0] + np.resize([0.1, -0.1], 500)
    )
    for seed in range(200):
        rng = np.random.default_rng(seed)
        size = np.where(rng.random(30) < 0.4, np.nan, rng.normal(size=30))
        results.append(model.estimate(size[clusters, None], clusters=clusters))
    assert_calibrated(results, 0)


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
def test_the_interval_counts_the_bias_of_a_bound_where_the_outcome_model_needs_the_weights():
    covered = {"auto": 0, "influence": 0}
    for seed in range(150):
        data = make_transport(random_state=seed)
        for inference in covered:
            model = skt.TransportDR(DummyRegressor(), "glm", n_repeats=1, inference=inference)
            low, high = run(model, data).conf_int()
            covered[inference] += (low < data.truth < high) / 150
    assert covered["influence"] < 0.95 - 3 * np.sqrt(0.95 * 0.05 / 150) < covered["auto"]
