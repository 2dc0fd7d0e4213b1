"""Each estimator against its formula, computed by hand at unequal sample sizes."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.dummy import DummyClassifier, DummyRegressor

import sktransport as skt
from tests.simulated import RAW, TEXTBOOK, changed, least_squares, logistic, run, trial, with_glms


@pytest.fixture(scope="module", params=["continuous", "binary", "single-arm"])
def hand(request):
    data = trial(700, 300, binary=request.param == "binary")
    arms = [data.treatment == 0, data.treatment == 1]
    if request.param == "single-arm":
        data, arms = changed(data, treatment=None), [np.ones(700, dtype=bool)]
    fit = logistic if request.param == "binary" else least_squares
    models = [fit(data.X[rows], data.y[rows]) for rows in arms]
    p = logistic(np.vstack([data.X, data.X_target]), np.r_[np.zeros(700), np.ones(300)])(data.X)
    ratio = p / (1 - p) * 700 / 300
    return SimpleNamespace(
        data=data,
        y=data.y[:, None],
        ratio=ratio,
        w=np.column_stack([ratio * rows / rows.mean() for rows in arms]),
        m=np.column_stack([model(data.X) for model in models]),
        m_target=np.column_stack([model(data.X_target) for model in models]),
    )


def means(result):
    return [result.mean(arm).estimate for arm in result.arms]


def covariance(*samples):
    return sum(np.atleast_2d(np.cov(values.T, ddof=0)) / len(values) for values in samples)


def test_imputation_is_the_target_mean_of_the_predictions(hand):
    result = run(with_glms(skt.TransportImputation), hand.data)
    assert means(result) == pytest.approx(hand.m_target.mean(axis=0))


def test_weighting_is_the_study_mean_of_the_weighted_outcome(hand):
    raw = run(with_glms(skt.TransportWeighting, **RAW), hand.data)
    assert means(raw) == pytest.approx((hand.w * hand.y).mean(axis=0))
    normalized = run(with_glms(skt.TransportWeighting, max_weight=None), hand.data)
    assert means(normalized) == pytest.approx((hand.w * hand.y).sum(axis=0) / hand.w.sum(axis=0))


def test_one_step_and_its_covariance_follow_the_formula(hand):
    result = run(with_glms(skt.TransportDR, **TEXTBOOK), hand.data)
    z = hand.w * (hand.y - hand.m)
    assert means(result) == pytest.approx(hand.m_target.mean(axis=0) + z.mean(axis=0))
    assert result.covariance == pytest.approx(covariance(z, hand.m_target))


def test_bounded_normalised_weights_follow_the_formula(hand):
    options = TEXTBOOK | {"normalize_weights": True, "max_weight": 3}
    result = run(with_glms(skt.TransportDR, **options), hand.data)
    w = np.minimum(hand.w, 3) / np.minimum(hand.w, 3).mean(axis=0)
    b = (w * (hand.y - hand.m)).mean(axis=0)
    assert means(result) == pytest.approx(hand.m_target.mean(axis=0) + b)
    assert result.covariance == pytest.approx(covariance(w * (hand.y - hand.m - b), hand.m_target))
    assert list(result.diagnostics.n_bounded.values()) == list((hand.w > 3).sum(axis=0))


def test_targeting_and_its_covariance_follow_the_formula(hand):
    result = run(with_glms(skt.TransportTMLE, **TEXTBOOK), hand.data)
    low, span = hand.y.min(), np.ptp(hand.y)

    def shifted(m, shift):
        return low + span * expit(logit(np.clip((m - low) / span, 1e-6, 1 - 1e-6)) + shift)

    shifts = [
        brentq(lambda e, w=w, m=m: w @ (hand.data.y - shifted(m, e)), -1, 1)
        for w, m in zip(hand.w.T, hand.m.T, strict=True)
    ]
    target = shifted(hand.m_target, shifts)
    assert means(result) == pytest.approx(target.mean(axis=0))
    z = hand.w * (hand.y - shifted(hand.m, shifts))
    assert result.covariance == pytest.approx(covariance(z, target))


@pytest.mark.parametrize("hand", ["continuous"], indirect=True)
def test_an_effect_learner_follows_the_formula_for_effects_alone(hand):
    data, share = hand.data, hand.data.treatment.mean()
    a, y = data.treatment, data.y
    h = hand.m[:, 1] / share + hand.m[:, 0] / (1 - share)
    pseudo = a * y / share - (1 - a) * y / (1 - share) - (a - share) * h
    z = hand.ratio * (pseudo - pseudo.mean())
    result = run(with_glms(skt.TransportDR, effect_learner=DummyRegressor(), **TEXTBOOK), data)
    assert result.estimate == pytest.approx(pseudo.mean() + z.mean())
    assert result.std_error == pytest.approx(z.std() / np.sqrt(700))
    imputed = run(with_glms(skt.TransportImputation, effect_learner="glm"), data)
    assert imputed.estimate == pytest.approx(least_squares(data.X, pseudo)(data.X_target).mean())
    for method in (result.ratio, lambda: result.mean(1)):
        with pytest.raises(ValueError, match="only the difference"):
            method()


@pytest.mark.parametrize("hand", ["continuous"], indirect=True)
def test_a_known_allocation_replaces_the_arms_shares(hand):
    a, y = hand.data.treatment, hand.data.y
    expected = np.mean(hand.ratio * y * (a / 0.6 - (1 - a) / 0.4))
    for known in (0.6, {0: 0.4, 1: 0.6}):
        model = with_glms(skt.TransportWeighting, treatment_probability=known, **RAW)
        assert run(model, hand.data).estimate == pytest.approx(expected)


@pytest.mark.parametrize("hand", ["single-arm"], indirect=True)
def test_a_nested_trial_counts_each_study_row_once(hand):
    result = run(with_glms(skt.TransportDR, **TEXTBOOK), hand.data, nested=True)
    z = (700 + 300 * hand.ratio) / 1000 * (hand.y - hand.m)[:, 0]
    m = np.r_[hand.m[:, 0], hand.m_target[:, 0]]
    contributions = (m - m.mean()) / 1000 + np.r_[(z - z.mean()) / 700, np.zeros(300)]
    assert result.estimate == pytest.approx(m.mean() + z.mean())
    assert result.std_error == pytest.approx(np.linalg.norm(contributions))


def test_cross_fitting_predicts_each_fold_from_the_others():
    data = trial(confounded=True)
    fold = np.arange(400) % 3
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(3)]
    scores = np.empty(400)
    for train, test in splits:
        X, y, a = data.X.to_numpy(), data.y, data.treatment
        g = logistic(X[train], a[train])(X[test])
        m0, m1 = (
            least_squares(X[r], y[r])(X[test]) for r in (train[a[train] == k] for k in (0, 1))
        )
        y, a = y[test], a[test]
        scores[test] = m1 - m0 + a * (y - m1) / g - (1 - a) * (y - m0) / (1 - g)
    result = run(with_glms(skt.AIPW, **TEXTBOOK | {"cv": splits}), data)
    assert (result.estimate, result.std_error) == pytest.approx((scores.mean(), scores.std() / 20))
    assert np.diff(result.rows.influence)[:, 0] == pytest.approx(scores - scores.mean(), abs=1e-6)


def test_repeats_average_the_estimates_and_add_their_spread():
    result = run(with_glms(skt.AIPW, n_repeats=4, inference="influence"), trial(confounded=True))
    repeats = result.diagnostics.repeat_estimates[:, 0]
    within = np.mean(np.diff(result.rows.influence) ** 2) / 400
    assert len(set(repeats)) == 4
    assert result.estimate == pytest.approx(repeats.mean())
    assert result.std_error**2 == pytest.approx(within + repeats.var(ddof=1) / 4)


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportTMLE, skt.AIPW, skt.TMLE])
def test_intercept_only_learners_give_the_weighted_mean_and_its_sandwich_error(cls):
    data = changed(trial(), treatment=None)
    weights = np.random.default_rng(1).gamma(2, size=400)
    model = cls(DummyRegressor(), DummyClassifier(), cv=1, inference="influence")
    result = run(model, data, fit={"sample_weight": weights})
    mean = np.average(data.y, weights=weights)
    assert result.estimate == pytest.approx(mean)
    assert result.std_error == pytest.approx(
        np.linalg.norm(weights * (data.y - mean)) / weights.sum()
    )


def test_few_clusters_use_cluster_totals_and_a_t_quantile():
    data, clusters = changed(trial(), treatment=None), np.arange(400) % 8
    model = skt.AIPW(DummyRegressor(), cv=1, inference="influence")
    result = run(model, data, fit={"clusters": clusters})
    error = np.linalg.norm(np.bincount(clusters, data.y - data.y.mean())) / 400
    assert result.conf_int() == pytest.approx(stats.t.interval(0.95, 7, data.y.mean(), error))
    cluster_means = np.bincount(clusters, data.y) / 50
    assert result.unadjusted.std_error == pytest.approx(stats.sem(cluster_means))


@pytest.mark.parametrize("nested", [False, True])
def test_bootstrap_errors_agree_with_analytic_ones(nested):
    data = trial(600, 200)
    fit, clusters = {"clusters": np.arange(600) // 3}, np.arange(200) // 2 + 150
    analytic, resampled = (
        run(
            with_glms(skt.TransportDR, cv=1, inference=how, n_bootstrap=300),
            data,
            fit,
            nested=nested,
            clusters=clusters,
        )
        for how in ("influence", "bootstrap")
    )
    assert resampled.estimate == analytic.estimate
    assert resampled.std_error == pytest.approx(analytic.std_error, rel=3 / np.sqrt(600))
