"""Consistency against known truths when a model is wrong or data are missing."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor

import sktransport as skt
from benchmarks.accuracy.reference import FIRST_WIDTHS
from sktransport.datasets import make_observational, make_transport
from tests.simulated import changed, run, trial, with_glms

WRONG = {"outcome": (DummyRegressor(), "glm"), "weights": ("glm", DummyClassifier())}


def assert_near(estimate, truth):
    assert estimate.std_error < 0.06
    assert abs(estimate.estimate - truth) < 3.5 * estimate.std_error


@pytest.fixture(scope="module")
def large():
    return trial(40_000, 25_000)


@pytest.fixture(scope="module")
def confounded():
    return trial(40_000, 25_000, confounded=True)


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportTMLE])
@pytest.mark.parametrize("wrong", WRONG)
def test_transport_survives_either_wrong_nuisance(large, cls, wrong):
    assert_near(run(cls(*WRONG[wrong]), large), 1.5)


def test_two_wrong_nuisances_do_give_a_wrong_answer(large):
    assert run(skt.TransportDR(DummyRegressor(), DummyClassifier()), large).estimate < 1.1


@pytest.mark.parametrize("cls", [skt.AIPW, skt.TMLE, skt.IPTWRA])
@pytest.mark.parametrize("wrong", WRONG)
def test_each_estimand_survives_either_wrong_nuisance(confounded, cls, wrong):
    model = cls(*WRONG[wrong], n_bootstrap=20).fit(confounded.X, confounded.y, confounded.treatment)
    effect, treated = 1 + confounded.X.age, confounded.treatment == 1
    for estimand, truth in (("ATE", effect), ("ATT", effect[treated]), ("ATC", effect[~treated])):
        assert_near(model.estimate(estimand=estimand), truth.mean())


@pytest.mark.parametrize(
    ("effect", "ratio"), [(DummyRegressor(), "glm"), ("glm", DummyClassifier())]
)
def test_an_effect_learner_is_doubly_robust_with_the_density_ratio(large, effect, ratio):
    assert_near(run(skt.TransportDR(DummyRegressor(), ratio, effect_learner=effect), large), 1.5)


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportTMLE])
def test_nested_and_subgroup_estimates_survive_a_wrong_outcome_model(large, cls):
    model = cls(*WRONG["outcome"]).fit(large.X, large.y, large.treatment)
    assert_near(model.estimate(large.X_target, nested=True), 1 + 0.5 * 25 / 65)
    for nested in (False, True):
        ages = np.r_[large.X.age if nested else [], large.X_target.age]
        results = model.estimate(large.X_target, nested=nested, by=lambda X: X.age > 0.5)
        for older in (False, True):
            assert_near(results[older], 1 + ages[(ages > 0.5) == older].mean())


def test_a_study_that_was_not_randomised_needs_only_its_propensity(confounded):
    assert_near(run(skt.TransportDR(*WRONG["outcome"], propensity_learner="glm"), confounded), 1.5)


def test_drop_out_is_corrected_even_under_a_wrong_outcome_model(large):
    stays = np.random.default_rng(1).random(40_000) < expit(
        1.5 - 0.7 * large.X.age - large.treatment
    )
    data = changed(large, y=np.where(stays, large.y, np.nan))
    assert_near(run(skt.TransportDR(*WRONG["outcome"], missingness_learner="glm"), data), 1.5)
    assert_near(run(skt.TransportImputation(n_bootstrap=20), data), 1.5)


@pytest.mark.parametrize("wrong", WRONG)
def test_survey_weights_undo_unequal_sampling_of_both_samples(large, wrong):
    rng = np.random.default_rng(1)
    chances = [expit(1 - 0.6 * X.age.to_numpy()) for X in (large.X, large.X_target)]
    mine, theirs = (rng.random(len(chance)) < chance for chance in chances)
    model = skt.TransportDR(*WRONG[wrong])
    model.fit(
        large.X[mine], large.y[mine], large.treatment[mine], sample_weight=1 / chances[0][mine]
    )
    assert_near(model.estimate(large.X_target[theirs], sample_weight=1 / chances[1][theirs]), 1.5)


def test_three_labelled_arms_give_every_contrast():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    arm = (np.outer(x, [0, 0.6, -0.5]) + rng.gumbel(size=(20_000, 3))).argmax(axis=1)
    y = np.array([0, 1, 3])[arm] + x + rng.normal(size=20_000)
    model = skt.TMLE(*WRONG["outcome"], control="placebo")
    result = model.fit(x[:, None], y, np.array(["placebo", "low", "high"])[arm]).estimate()
    assert_near(result.difference("low"), 1)
    assert_near(result.difference("high", "low"), 2)
    with pytest.raises(ValueError, match=r"difference\(arm, reference\)"):
        _ = result.estimate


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


def test_imputation_keeps_a_modifier_that_acts_differently_in_two_subgroups():
    rng, n = np.random.default_rng(0), 20_000
    x, v, arm = rng.normal(size=n), rng.integers(2, size=n), rng.integers(2, size=n)
    y = arm * 2 * x * (2 * v - 1) + rng.normal(size=n)
    X = np.column_stack([np.where(rng.random(n) < 0.3, np.nan, x), v])
    model = with_glms(skt.TransportDR, cv=1).fit(X, y, arm)
    results = model.estimate(np.column_stack([x + 0.5, v]), by=np.int64(1))
    assert_near(results[1], 1)
    assert_near(results[0], -1)


@pytest.mark.parametrize("cls", [skt.GFormula, skt.AIPW, skt.TMLE])
@pytest.mark.parametrize("arms", ["separate", "pooled"])
def test_an_arm_with_no_events_gets_the_rule_of_three_and_no_ratio(cls, arms):
    data = trial()
    y = (data.treatment == 0) & (np.arange(400) < 12)
    result = run(with_glms(cls, arms=arms), changed(data, y=y))
    assert result.mean(1).conf_int()[1] == pytest.approx(3 / data.treatment.sum(), rel=0.1)
    with pytest.raises(ValueError, match="undefined"):
        result.ratio()


@pytest.mark.parametrize(
    "model", [skt.IPTW(n_bootstrap=2), skt.TMLE(*WRONG["outcome"], cv=1)], ids=repr
)
def test_clusters_that_mean_nothing_leave_the_estimate_alone(model):
    data = trial(6000, confounded=True)
    clustered = run(model, data, {"clusters": np.arange(6000) % 20})
    assert clustered.estimate == pytest.approx(run(model, data).estimate)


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


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
@pytest.mark.parametrize("cls", [skt.IPTW, skt.IPTWRA])
def test_the_default_bootstrap_is_the_plain_one_with_the_guards(cls):
    data = make_observational(design="cancer", random_state=0)
    models = (cls(n_bootstrap=20, max_weight=5, inference=i) for i in ("auto", "bootstrap"))
    guarded, plain = (run(model, data) for model in models)
    workings = guarded.workings
    added = guarded.covariance - plain.covariance - workings.components["bound"].covariance
    assert guarded.estimate == plain.estimate
    assert added[0, 1] == pytest.approx(0, abs=1e-12)
    if cls is skt.IPTW:
        own = workings.weights * (data.y[:, None] - workings.estimates) / len(data.y)
        assert added.diagonal() == pytest.approx((own**2).sum(axis=0) * (workings.inflation**2 - 1))
    assert workings.inflation.max() > 1
    heavy = (cls(n_bootstrap=20, inference=i) for i in ("auto", "bootstrap"))
    assert np.less(*(run(model, data).difference().df for model in heavy))


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
def test_the_bootstrap_s_guards_ignore_a_covariate_that_cancels_and_a_separated_fit():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 3))
    arm = rng.random(300) < expit(X[:, 0])
    y, model = arm + rng.normal(size=300), skt.IPTWRA(n_bootstrap=20)
    weak, strong = (model.fit(X, y + c * X[:, 1], arm).estimate(estimand="ATT") for c in (0, 20))
    assert weak.workings.inflation.max() > 1.1
    assert strong.std_error == pytest.approx(weak.std_error)
    separated = model.fit(X, np.where(arm, X[:, 1] > 1.8, y > 0), arm).estimate()
    assert separated.workings.inflation.max() > 100
    assert separated.std_error < 0.1


def test_two_missing_outcomes_cannot_give_any_row_a_large_weight():
    data = trial()
    y = np.where(data.X.age.rank() > 398, np.nan, data.y)
    result = run(with_glms(skt.AIPW, max_weight=None, normalize_weights=False), changed(data, y=y))
    assert (result.rows.weights * result.rows.propensity).max() < 3.1
