import numpy as np
import pytest

import sktransport as skt
from tests.simulated import trial


def test_the_tsd_18_example_matches(read_data):
    patients, table = read_data("maic_tsd18_ipd"), read_data("maic_tsd18_aggregate").iloc[0]
    summary = skt.TargetSummary(300, {"age": table["age.mean"]}, {"age": table["age.sd"]})
    model = skt.TransportWeighting(control="A").fit(
        patients[["age", "gender"]], patients.y, patients.trt
    )
    result = model.estimate(summary)
    assert result.diagnostics.pooled_effective_sample_size == pytest.approx(178.5609, rel=1e-6)
    assert np.log(result.odds_ratio().estimate) == pytest.approx(-3.385924, rel=1e-6)
    assert "not adjusted for: gender" in str(result)
    published = skt.Estimate(
        21 / 129 / (125 / 25), np.sqrt(1 / 21 + 1 / 129 + 1 / 125 + 1 / 25), "log"
    )
    anchored = result.odds_ratio().versus(published)
    assert np.log(anchored.estimate) == pytest.approx(
        -3.385924 - np.log(published.estimate), abs=1e-5
    )
    assert anchored.std_error == pytest.approx(
        np.hypot(result.odds_ratio().std_error, published.std_error)
    )


@pytest.fixture
def model():
    data = trial()
    X = data.X.assign(site=np.array(["a", "b", "c"])[np.arange(400) % 3], twice=2 * data.X.age)
    return skt.TransportWeighting().fit(X, data.y), X


def test_weights_reproduce_every_kind_of_figure(model):
    model, X = model
    shares = {"female": 1.0, "site": {"a": 0.5, "b": 0.25, "c": 0.25}}
    result = model.estimate(
        skt.TargetSummary(100, {"age": 0.3}, {"age": 0.8}, shares, {"score": -0.2})
    )
    figures = [X.age, (X.age - 0.3) ** 2, X.female, X.site == "a", X.site == "c", X.score > -0.2]
    found = np.average(figures, axis=1, weights=result.rows.weights[:, 0])
    assert found == pytest.approx([0.3, 0.64, 1, 0.5, 0.25, 0.5], abs=1e-5)
    balance = result.diagnostics.balance
    assert balance["covariate"] == ["age", "score (median)", "female", "site=a", "site=b", "site=c"]
    assert balance["smd_after"] == pytest.approx([0] * 6, abs=1e-5)
    assert balance["variance_ratio_after"][0] == pytest.approx(1, abs=1e-5)
    assert balance["smd_before"][1] == pytest.approx(((X.score > -0.2).mean() - 0.5) / 0.5)
    assert result.sensitivity().bounds[0] < result.estimate


@pytest.mark.parametrize("n_published", [40, 5000])
@pytest.mark.parametrize("n_study", [150, 600])
@pytest.mark.monte_carlo
def test_intervals_cover_for_small_and_large_published_samples(n_study, n_published):
    results = []
    for seed in range(600):
        data = trial(n_study, n_published, seed)
        summary = skt.TargetSummary(n_published, data.X_target.mean().to_dict())
        results.append(
            skt.TransportWeighting().fit(data.X, data.y, data.treatment).estimate(summary)
        )
    assert np.mean([low < 1.5 < high for low, high in (r.conf_int() for r in results)]) >= 0.93
    spread = np.std([r.estimate for r in results])
    error = np.sqrt(np.mean([r.std_error**2 for r in results]))
    assert error == pytest.approx(spread, rel=3 / np.sqrt(2 * 600))


def test_the_standard_error_is_the_jackknife_s_with_the_table_s_own_error():
    data, rows = trial(300), np.arange(300)

    def matched(rows, age=0.4, n=10**12):
        model = skt.TransportWeighting().fit(data.X.iloc[rows], data.y[rows], data.treatment[rows])
        return model.estimate(skt.TargetSummary(n, {"age": age}))

    whole = matched(rows)
    changes = [matched(np.delete(rows, row)).estimate - whole.estimate for row in rows]
    assert whole.std_error == pytest.approx(np.linalg.norm(changes), rel=0.02)

    slope = (matched(rows, 0.401).estimate - matched(rows, 0.399).estimate) / 0.002
    weights = whole.rows.weights @ np.bincount(data.treatment)
    of_table = slope**2 * np.average((data.X.age - 0.4) ** 2, weights=weights) / 50
    assert matched(rows, n=50).std_error ** 2 - whole.std_error**2 == pytest.approx(
        of_table, rel=0.01
    )


@pytest.mark.parametrize(
    ("figures", "message"),
    [
        ({"means": {"age": 60}}, "cannot reach.*'age'"),
        ({"means": {"age": 0.5, "twice": 0, "score": 0}}, "cannot reach.*'age'"),
        ({"means": {"age": 0}, "sds": {"age": 9}}, "cannot reach.*'age'"),
        ({"means": {}, "proportions": {"site": {"d": 0.1}}}, "cannot reach.*'site'"),
        ({"means": {"height": 1}}, "'height'.*not a covariate"),
        ({"means": {"site": 1}}, "'site' is categorical"),
        ({"means": {}, "proportions": {"female": 45}}, "not percentages"),
        ({"means": {}, "proportions": {"age": 0.5}}, "'age' is not 0/1"),
        ({"means": {"age": 0}, "sds": {"score": 1}}, "'score'.*needs its mean"),
        ({"means": {"age": np.nan}}, "finite"),
    ],
)
def test_a_bad_summary_is_refused_by_column(model, figures, message):
    with pytest.raises(ValueError, match=message):
        model[0].estimate(skt.TargetSummary(100, **figures))


def test_what_needs_the_target_s_rows_says_so(model):
    data, summary = trial(), skt.TargetSummary(100, {"age": 0.3})
    with pytest.raises(ValueError, match="restrict needs the target's rows"):
        skt.TransportDR("glm").fit(data.X, data.y).estimate(summary, restrict=True)
    with pytest.raises(ValueError, match="density_ratio_learner needs the target's rows"):
        skt.TransportWeighting(skt.EntropyBalancing(2)).fit(data.X, data.y).estimate(summary)
    with pytest.raises(ValueError, match="by needs the target's rows"):
        model[0].estimate(summary, by="female")


def test_a_median_among_ties_constrains_only_what_it_says():
    lines = np.repeat([1, 2, 3, 4], [55, 25, 12, 8])
    y = lines + np.r_[0.5, -0.5, 2, -2, np.zeros(96)]
    model = skt.TransportWeighting().fit(lines[:, None], y)
    assert model.estimate(skt.TargetSummary(80, {}, medians={0: 1})).estimate == pytest.approx(1.73)
    consistent = model.estimate(skt.TargetSummary(80, {}, medians={0: 1})).diagnostics
    assert consistent.balance["smd_before"] == [0]
    assert consistent.characteristics.rows[-1][1:] == ("median", 1, 1)
    shifted = model.estimate(skt.TargetSummary(80, {}, medians={0: 2}))
    assert shifted.estimate == pytest.approx((1 + lines[55:].mean()) / 2)


def test_a_frame_s_own_means_and_sds_make_a_summary():
    data = trial()
    summary = skt.TargetSummary(600, data.X_target.mean(), data.X_target.std())
    result = skt.TransportWeighting().fit(data.X, data.X.age + data.X.female).estimate(summary)
    assert result.estimate == pytest.approx((data.X_target.age + data.X_target.female).mean())


@pytest.mark.parametrize("n_published", [40, 5000])
def test_the_bootstrap_counts_the_table_s_people_as_the_sandwich_does(n_published):
    data, shares = trial(600), {"female": 0.55}
    summary = skt.TargetSummary(n_published, {"age": 0.3}, {"age": 1}, shares, {"score": -0.1})
    sandwich, bootstrap = (
        skt.TransportWeighting(**own).fit(data.X, data.y).estimate(summary)
        for own in ({}, {"inference": "bootstrap", "n_bootstrap": 500})
    )
    assert bootstrap.estimate == sandwich.estimate
    assert bootstrap.std_error == pytest.approx(sandwich.std_error, rel=3 / np.sqrt(2 * 500))
