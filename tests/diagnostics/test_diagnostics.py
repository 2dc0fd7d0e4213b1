import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.tree import DecisionTreeClassifier

import sktransport as skt
from sktransport.learners import GLMRegressor
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms


def test_weights_and_balance_follow_their_formulas_with_survey_weights():
    data, rng = changed(trial(), treatment=None), np.random.default_rng(0)
    mine, theirs = rng.gamma(3, size=400), rng.gamma(3, size=600)
    result = run(with_glms(skt.TransportDR), data, {"sample_weight": mine}, sample_weight=theirs)
    diagnostics, final = result.diagnostics, result.rows.weights[:, 0] * mine
    assert diagnostics.effective_sample_size[None] == pytest.approx(
        final.sum() ** 2 / (final @ final)
    )
    assert diagnostics.largest_weight[None] == pytest.approx(final.max() / final.mean())
    goal, goal_variance = (
        np.average(data.X_target.age, weights=theirs),
        np.cov(data.X_target.age, aweights=theirs),
    )
    pooled = np.sqrt((np.cov(data.X.age, aweights=mine) + goal_variance) / 2)
    age = next(iter(diagnostics.balance))
    for when, weights in (("before", mine), ("after", final)):
        assert age[f"smd_{when}"] == pytest.approx(
            (np.average(data.X.age, weights=weights) - goal) / pooled
        )
        assert age[f"variance_ratio_{when}"] == pytest.approx(
            np.cov(data.X.age, aweights=weights) / goal_variance
        )


def test_nuisance_risks_are_those_of_the_cross_fitted_values():
    data = trial(confounded=True)
    result = run(with_glms(skt.AIPW, n_repeats=1), data)
    own = np.arange(400), data.treatment
    squared = (data.y - result.rows.initial[own]) ** 2
    expected = [squared[data.treatment == arm].mean() for arm in (0, 1)]
    assert result.diagnostics.nuisances["risk"] == pytest.approx(
        [*expected, -np.log(result.rows.propensity[own]).mean()]
    )


class Broken(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("out of order")


def test_a_super_learner_s_weights_and_failures_are_reported():
    learner = skt.SuperLearnerRegressor([("glm", GLMRegressor()), ("broken", Broken())])
    with pytest.warns(UserWarning, match="broken"):
        result = run(skt.TransportDR(learner, "glm"), changed(trial(), treatment=None))
    good, bad = result.diagnostics.learners
    assert (good["weight"], good["failure"], bad["weight"]) == (1, "", 0)
    assert "out of order" in bad["failure"]


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_good_data_give_no_warning(cls):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for seed, n in enumerate([60, 60, 150, 150, 400, 2000]):
            assert not run(cls(n_bootstrap=2), trial(n, 300, seed)).diagnostics.concerns


@pytest.mark.parametrize("cls", TRANSPORT)
def test_a_target_partly_outside_the_study_warns_at_the_caller_s_line(cls):
    data = trial(2000)
    data.X["age"] = np.minimum(data.X.age, 1)
    with pytest.warns(skt.OverlapWarning, match="'age'") as caught:
        result = run(with_glms(cls), data)
    assert caught[0].filename.endswith("simulated.py")
    assert result.diagnostics.outside_support == pytest.approx((data.X_target.age > 1).mean())
    assert "Poor overlap" in str(result)


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_covariates_that_only_together_separate_the_groups_are_refused(cls):
    rng, group = np.random.default_rng(0), np.arange(800) % 2
    first = rng.normal(size=800)
    X = pd.DataFrame({"first": first, "second": first + group + rng.normal(0, 0.05, 800)})
    data = changed(trial(), X=X, y=rng.normal(size=800), treatment=group)
    if cls in TRANSPORT:
        data = changed(data, X=X[::2], y=data.y[::2], treatment=None, X_target=X[1::2])
    with pytest.raises(ValueError, match=r"no overlap.*'second'"):
        run(with_glms(cls), data)


def test_a_small_corner_of_a_large_study_is_fine():
    rng = np.random.default_rng(0)
    X, target = rng.random((30_000, 2)), 0.9 + rng.random((300, 2)) / 10
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = (
            skt.TransportDR()
            .fit(X, 4 * X.prod(axis=1) ** 2 + rng.normal(size=30_000))
            .estimate(target)
        )
    assert abs(result.estimate - 4 * ((1 - 0.9**3) / 0.3) ** 2) < 3 * result.std_error < 0.3


def test_a_rare_arm_is_not_bounded_for_being_rare():
    data = trial(5000)
    result = run(with_glms(skt.AIPW), changed(data, treatment=np.arange(5000) < 100))
    assert result.diagnostics.n_bounded == {0: 0, 1: 0}
    assert result.rows.weights.max() > 45


def test_tiny_samples_from_one_population_are_not_refused_but_other_units_are():
    rng, model = np.random.default_rng(0), skt.TransportImputation(n_bootstrap=2)
    for _ in range(30):
        X = rng.normal(size=(10, 3))
        assert not model.fit(X[:5], rng.normal(size=5)).estimate(X[5:]).diagnostics.concerns
    with pytest.raises(ValueError, match="overlap"):
        model.fit(rng.normal(size=(300, 3)), rng.normal(size=300)).estimate(X[:4] + 50)


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
def test_a_classifier_that_is_sure_of_everything_still_gives_a_usable_interval():
    result = run(skt.TransportDR("glm", DecisionTreeClassifier()), trial())
    assert abs(result.estimate - 1.5) < 3 * result.std_error < 1
