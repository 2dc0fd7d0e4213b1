"""Consistency against known truths when a model is wrong or data are missing."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.dummy import DummyClassifier, DummyRegressor

import sktransport as skt
from sktransport.datasets import make_observational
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
