import json

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms


@pytest.mark.parametrize("cls", TRANSPORT + OBSERVATIONAL)
def test_a_name_a_function_and_labels_define_the_same_subgroups(cls):
    data = trial()
    labels = (data.X_target if cls in TRANSPORT else data.X).female.map({0: "M", 1: "F"})
    named, called, labelled = (
        run(with_glms(cls), data, by=by) for by in ("female", lambda X: X.female == 1, labels)
    )
    assert named[1].conf_int() == called[True].conf_int() == labelled["F"].conf_int()
    assert named[0].estimate != named[1].estimate


def test_subgroups_of_a_saturated_analysis_equal_separate_analyses():
    data = trial(2000, 1500)
    data.X, data.X_target = (
        X.assign(age=X.age > 0)[["age", "female"]] for X in (data.X, data.X_target)
    )
    model = skt.TransportDR("saturated", "saturated", cv=1, inference="influence")
    results = run(model, data, by="female")
    for level, result in results.items():
        rows = (data.X.female == level).to_numpy()
        target = data.X_target[data.X_target.female == level]
        alone = run(
            model,
            changed(
                data,
                X=data.X[rows],
                y=data.y[rows],
                treatment=data.treatment[rows],
                X_target=target,
            ),
        )
        assert result.conf_int() == pytest.approx(alone.conf_int())
    gap = results[1].difference().versus(results[0].difference())
    assert results.contrast(1, 0).conf_int() == pytest.approx(gap.conf_int())
    assert results.heterogeneity().p_value == pytest.approx(gap.p_value)
    assert json.loads(json.dumps(results.to_dict()))["heterogeneity"]["df"] == 1
    assert results.to_frame().loc[(1, "Difference (1 vs 0)"), "estimate"] == results[1].estimate


def test_subgroups_that_share_clusters_are_correlated():
    rng = np.random.default_rng(0)
    clusters, half = np.repeat(np.arange(30), 2), np.tile([0, 1], 30)
    y = rng.normal(0, 5, 30)[clusters] + 0.3 * half + rng.normal(size=60)
    results = skt.AIPW("glm", cv=1).fit(half[:, None], y, clusters=clusters).estimate(by=0)
    paired = stats.ttest_rel(y[1::2], y[::2])
    assert results.heterogeneity().statistic == pytest.approx(paired.statistic**2)
    assert results.heterogeneity().p_value == pytest.approx(paired.pvalue)


@pytest.mark.monte_carlo
def test_the_test_of_heterogeneity_holds_its_level_and_finds_a_modifier():
    p_values = [
        run(with_glms(skt.AIPW, n_repeats=1), trial(seed=s), by="female").heterogeneity().p_value
        for s in range(200)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.001
    assert run(with_glms(skt.AIPW), trial(), by=lambda X: X.age > 0).heterogeneity().p_value < 1e-6


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("sex", "not a covariate"),
        ("age", "limit is 100"),
        (np.arange(600) % 2, "not determined by the covariates"),
        (lambda X: X.age > 3, "in subgroup True"),
    ],
)
def test_bad_subgroups_are_refused(by, message):
    with pytest.raises(ValueError, match=message):
        run(with_glms(skt.TransportDR), trial(), by=by)


def test_a_function_that_would_mislabel_rows_is_refused():
    data = trial()
    with pytest.raises(ValueError, match="fixed cut"):
        run(with_glms(skt.TransportDR), data, by=lambda X: X.age > X.age.median())
    data.X_target.loc[:50, "age"] = np.nan
    boosting = HistGradientBoostingRegressor(max_iter=2)
    model = skt.TransportImputation(boosting, n_bootstrap=2, missing_covariates="passthrough")
    with pytest.raises(ValueError, match="'age', which has 51 missing"):
        run(model, data, by=lambda X: X.age > 0)
    assert list(run(model, data, by=lambda X: X.score > 0)) == [False, True]


def test_labels_that_the_covariates_only_nearly_determine_are_refused():
    data = trial(400, 5000)
    noisy = (data.X_target.female == 1) ^ (np.arange(5000) % 25 == 0)
    with pytest.raises(ValueError, match="not determined"):
        run(with_glms(skt.TransportDR), data, by=noisy)


def test_target_rows_of_no_weight_bring_no_level_of_their_own():
    data, inside = trial(), np.arange(600) >= 100
    data.X["site"] = np.where(data.X.female, "a", "b")
    data.X_target["site"] = np.where(inside, np.where(data.X_target.female, "a", "b"), "c")
    model = with_glms(skt.TransportDR, cv=1)
    weighted = run(model, data, sample_weight=inside, by="site")
    cut = model.estimate(data.X_target[inside], by="site")
    assert list(weighted) == ["a", "b"]
    assert weighted["a"].conf_int() == pytest.approx(cut["a"].conf_int())
