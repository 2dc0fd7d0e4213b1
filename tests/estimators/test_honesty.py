"""Intervals at the edge, doubtful models, and what a result says of itself."""

import json
import re
import warnings

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsRegressor

import sktransport as skt
from sktransport.learners import make_library
from sktransport.report import render_report
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms

ALL = TRANSPORT + OBSERVATIONAL
ROWS = np.arange(400)


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
@pytest.mark.parametrize("events", [0, 3, 397, 400])
@pytest.mark.parametrize("cls", ALL)
def test_a_risk_s_interval_has_some_width_and_stays_between_0_and_1(cls, events):
    options = {"inference": "influence"} if cls in (skt.AIPW, skt.TransportTMLE) else {}
    result = run(with_glms(cls, **options), changed(trial(), y=events > ROWS))
    for means in (result, result.unadjusted):
        for arm in (0, 1):
            low, high = means.mean(arm).conf_int()
            assert 0 <= low <= means.mean(arm).estimate <= high <= 1
            assert high - low > 1e-3


def test_a_constant_outcome_is_refused_and_a_constant_arm_has_an_interval():
    data = trial()
    with pytest.raises(skt.InputError, match="5 in every row"):
        run(with_glms(skt.GFormula), changed(data, y=np.full(400, 5)))
    y = np.abs(data.y) * data.treatment
    high = run(with_glms(skt.GFormula), changed(data, y=y)).mean(0).conf_int()[1]
    assert high == pytest.approx(3 * y.max() / (data.treatment == 0).sum(), rel=0.02)


def test_a_published_target_has_the_rule_of_three_for_an_arm_without_events():
    data = trial()
    model = skt.TransportWeighting().fit(
        data.X, (data.y > 3) & (data.treatment == 0), data.treatment
    )
    result = model.estimate(skt.TargetSummary(200, {"age": 0.5}))
    size = result.diagnostics.effective_sample_size[1]
    assert result.mean(1).conf_int() == pytest.approx((0, 3 / size), rel=0.02)


@pytest.mark.parametrize("learner", ["glm", skt.EntropyBalancing()])
def test_weighting_towards_a_mean_beyond_the_study_s_range_is_refused(learner):
    data = trial()
    data.X["age"] = data.X.age.clip(-1, 1)
    data.X_target["age"] = 2 * data.X_target.age + 0.3
    with pytest.raises(skt.InputError, match=r"cannot reach.*'age'"):
        run(skt.TransportWeighting(learner, n_bootstrap=2), data)


class Backwards(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        self.classes_ = self.model_.classes_
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)[:, ::-1]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (skt.IPTW(Backwards(), n_bootstrap=2), "further from the population in 'age'"),
        (skt.TransportWeighting(Backwards(), n_bootstrap=2), "further from the population"),
        (skt.AIPW("glm", Backwards()), "propensity model predicts worse than a constant"),
        (skt.AIPW(KNeighborsRegressor(1), "glm"), r"outcome \(0\) model predicts worse"),
    ],
)
def test_a_model_that_does_harm_is_pointed_out(model, message):
    data = trial(2000, 2000, confounded=True)
    data.y = np.random.default_rng([1, 0]).normal(size=2000)
    with pytest.warns(skt.InputWarning) as caught:
        result = run(model, data)
    for text in (" ".join(str(w.message) for w in caught), " ".join(str(result).split())):
        assert re.search(message, text)
    assert result.to_dict()["cautions"]
    assert all(warning.filename.endswith("simulated.py") for warning in caught)


@pytest.mark.parametrize("cls", ALL)
def test_sound_models_raise_no_caution(cls):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for seed in range(10):
            data = trial(200, seed=seed, binary=seed % 2, confounded=cls in OBSERVATIONAL)
            assert not run(with_glms(cls, n_bootstrap=2), data).diagnostics.cautions


@pytest.mark.parametrize("binary", [False, True])
def test_the_default_library_is_the_same_by_name_and_as_an_estimator(binary):
    data = trial(binary=binary)
    data.X["female"], data.X_target["female"] = (
        np.where(X.female, "F", "M") for X in (data.X, data.X_target)
    )
    built = (make_library("auto", classifier=kind) for kind in (binary, True))
    first, second = (run(skt.TransportDR(*pair, n_repeats=2), data) for pair in (built, ()))
    assert (first.estimate, first.std_error) == (second.estimate, second.std_error)


def test_the_methods_paragraph_names_what_ran_and_nothing_else():
    data = trial()
    search = RandomizedSearchCV(BaggingRegressor(Ridge(), 2), {"max_samples": [0.9]}, n_iter=1)
    methods = run(skt.AIPW(search, "glm", cv=KFold(2), n_repeats=3), data).methods
    assert "BaggingRegressor of Ridge, tuned by RandomizedSearchCV" in methods
    assert "the bound's estimated bias" in methods
    assert "the bound" not in run(with_glms(skt.AIPW, max_weight=None), data).methods
    assert "repeated" not in methods
    assert "missingness" not in methods
    methods = run(with_glms(skt.TransportImputation, propensity_learner="glm"), data).methods
    assert "propensity" not in methods
    assert "outcome" not in run(with_glms(skt.IPTW), data).methods.partition("Weights were")[2]


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
def test_shared_output_withholds_a_cell_of_a_few_people():
    data = trial()
    data.X["kind"] = np.where(ROWS < 9, "rare", np.where(ROWS % 2, "odd", "even"))
    results = run(with_glms(skt.AIPW), data, by="kind")
    secret = f"{results['rare'].unadjusted.mean(1).estimate:.4f}"[:-2]
    shared = results.to_dict()
    assert secret in repr(results["rare"].unadjusted)
    assert secret not in json.dumps(shared["subgroups"][2]).replace(secret + "0", "")
    assert [bool(part["quantities"]) for part in shared["subgroups"]] == [True, True, False]
    assert shared["heterogeneity"]["df"] == 1
    page = render_report(results)
    assert "withheld" in page
    assert ">rare<" not in page
    with pytest.raises(skt.InputError, match="withheld"):
        render_report(results["rare"])


def test_no_label_can_drive_the_terminal():
    data = trial()
    data.X = data.X.rename(columns={"age": "age\x1b[2J\x9b\u202e"})
    result = run(with_glms(skt.AIPW), data)
    printed = str(result) + str(result.diagnostics) + str(result.sensitivity()) + result.methods
    assert not {"\x1b", "\x9b", "\u202e"} & set(printed)


def test_a_result_at_another_level_shows_that_level_everywhere():
    results = run(with_glms(skt.AIPW), trial(), by="female")
    narrow, expected = results.at_level(0.8), results[1].conf_int(0.8)
    assert narrow[1].conf_int() == tuple(narrow[1].to_dict()["conf_int"]) == expected
    assert tuple(narrow.to_frame().loc[1].iloc[2][["ci_low", "ci_high"]]) == expected
    for text in (str(narrow), str(narrow[1]), render_report(narrow)):
        assert "80% CI" in text
        assert "95% " not in text
