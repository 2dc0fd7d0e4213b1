"""The curves against hand formulas and known truths."""

import numpy as np
import pytest
from scipy.optimize import brentq, minimize
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier

import sktransport as skt
from sktransport.datasets import make_survival
from sktransport.inference.risk_curves import proper_jumps
from sktransport.samples.follow_up import Timeline
from tests.simulated import TEXTBOOK, censored_trial, changed, event_rate, logistic, run, with_glms


def cox_hazards(X, time, event, grid, at_risk, new):
    """Fit Cox's model by a general optimiser, and give the hazards (rows, grid) of other rows."""

    def loss(slopes):
        scores = X @ slopes
        sums = (time >= time[event, None]) @ np.exp(scores)
        return (np.log(sums) - scores[event]).sum()

    slopes = minimize(loss, np.zeros(X.shape[1]), tol=1e-12, method="BFGS", jac="3-point").x
    baseline = grid / np.maximum(np.exp(X @ slopes) @ at_risk, 1e-300)
    return [np.exp(rows @ slopes)[:, None] * baseline for rows in new]


def test_the_one_step_rule_is_the_formula_in_the_methods():
    data = censored_trial(200, 150, causes=2)
    data = changed(data, y=np.ceil(data.y * 4) / 4, treatment=None)
    X, target, time, cause = (
        data.X.to_numpy(float),
        data.X_target.to_numpy(float),
        data.y,
        data.event,
    )
    grid, horizon = np.unique(time[cause > 0]), 3
    followed, ends = time[:, None] >= grid, time[:, None] == grid
    events = [ends & (cause == k)[:, None] for k in (1, 2)]
    hazards = np.array(
        [cox_hazards(X, time, cause == k + 1, events[k].sum(0), followed, [X])[0] for k in (0, 1)]
    )
    in_target = np.array(
        [
            cox_hazards(X, time, cause == k + 1, events[k].sum(0), followed, [target])[0]
            for k in (0, 1)
        ]
    )
    assert np.all(np.diff(grid[grid <= horizon]) == 0.25)  # so censoring falls on the grid too
    censored = (cause == 0) & (time < time.max())
    open_to_it = followed & ~events[0] & ~events[1]
    (leaving,) = cox_hazards(X, time, censored, (ends & censored[:, None]).sum(0), open_to_it, [X])

    def curves(hazards):
        hazards = (hazards / np.maximum(hazards.sum(axis=0), 1))[..., grid <= horizon]
        survival = np.cumprod(1 - hazards.sum(axis=0), axis=1)
        before = np.column_stack([np.ones(len(survival)), survival[:, :-1]])
        return hazards, survival, np.cumsum(before * hazards[0], axis=1)

    hazards, survival, risk = curves(hazards)
    steps = hazards.shape[2]
    uncensored = np.column_stack([np.ones(200), np.cumprod(1 - leaving, axis=1)])[:, :steps]
    martingales = np.array(events)[..., :steps] - followed[:, :steps] * hazards
    later = (risk[:, -1:] - risk) / survival
    residuals = ((martingales[0] - later * martingales.sum(axis=0)) / uncensored).sum(axis=1)
    chance = logistic(np.vstack([X, target]), np.repeat([0, 1], [200, 150]))(X)
    weighted, predicted = chance / (1 - chance) * 200 / 150 * residuals, curves(in_target)[2][:, -1]

    result = run(with_glms(skt.TransportDR, **TEXTBOOK), data).risk(horizon, cause=1)
    assert result.estimate == pytest.approx(predicted.mean() + weighted.mean(), rel=1e-5)
    variance = weighted.var() / 200 + predicted.var() / 150
    assert result.std_error == pytest.approx(np.sqrt(variance), rel=1e-5)


@pytest.mark.parametrize("cls", [skt.AIPW, skt.TMLE, skt.IPTW])
def test_with_no_censoring_the_risk_is_that_of_a_binary_outcome(cls):
    data = censored_trial()
    data = changed(data, event=np.ones(400, dtype=int))
    options = {"outcome_learner": DummyClassifier(), **TEXTBOOK} if cls is not skt.IPTW else {}
    curves = run(with_glms(cls, **options), data)
    binary = run(with_glms(cls, **options), changed(data, y=1 * (data.y <= 2), event=None))
    assert curves.risk(2).workings.estimates == pytest.approx(binary.workings.estimates)
    assert curves.risk(2).std_error == pytest.approx(binary.std_error, rel=0.01)
    restricted = np.minimum(data.y, 5)[data.treatment == 1]
    assert curves.unadjusted.rmst(5).mean(1).estimate == pytest.approx(restricted.mean())
    assert curves.unadjusted.quantile(0.5, 1).estimate == np.median(data.y[data.treatment == 1])


def test_the_marginal_hazard_ratio_solves_its_equation_with_the_delta_method_s_error():
    data = censored_trial(causes=2)
    model = with_glms(skt.AIPW, **TEXTBOOK)

    def ratio(weights):
        flat = changed(data, X=0 * data.X)
        return run(model, flat, {"sample_weight": weights}).hazard_ratio(4, cause=1)

    curves = skt.kaplan_meier(data.y, data.event, data.treatment)
    times = np.r_[0, np.sort(data.y[data.y <= 4])]
    risk = curves.to_frame("risk", cause=1, times=times).estimate.to_numpy().reshape(2, -1)
    s0, s1 = curves.to_frame("survival", times=times).estimate.to_numpy().reshape(2, -1)[:, :-1]
    d0, d1 = np.diff(risk)
    expected = brentq(lambda r: ((s0 * d1 - r * s1 * d0) / (s0 + r * s1)).sum(), 0.1, 10)
    assert ratio(None).estimate == pytest.approx(expected)
    # A random direction in the weights moves the estimate by its influence values along it.
    directions = np.random.default_rng(0).choice([-1e-5, 1e-5], (60, 400))
    moves = [np.log(ratio(1 + own).estimate / expected) / 1e-5 for own in directions]
    assert np.sqrt(np.mean(np.square(moves))) == pytest.approx(ratio(None).std_error, rel=0.2)


WRONG = {
    "hazards": {"outcome_learner": DummyClassifier()},
    "weights": {"density_ratio_learner": DummyClassifier(), "censoring_learner": None},
}


@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportTMLE])
@pytest.mark.parametrize("wrong", ["hazards", "weights", "both"])
def test_either_side_of_the_models_may_be_wrong(cls, wrong):
    data = censored_trial(20_000, 20_000)
    options = WRONG.get(wrong, WRONG["hazards"] | WRONG["weights"])
    risk = run(with_glms(cls, cv=2, **options), data).risk(5).mean(1)
    truth = 1 - np.exp(-5 * event_rate(data.X_target, 1)).mean()
    assert (abs(risk.estimate - truth) < 3 * risk.std_error) == (wrong != "both")
    assert risk.std_error < 0.01


def test_pooling_a_large_study_s_times_changes_little():
    data = censored_trial(30_000)
    data = changed(data, X=0 * data.X, y=np.where(data.y < 0.3, 0, data.y))
    curves = run(with_glms(skt.AIPW, **TEXTBOOK), data)
    assert len(curves.to_frame()) < 500
    for name, horizon in [("risk", 0), ("risk", 0.777), ("risk", 6.1), ("rmst", 8)]:
        pooled, exact = (getattr(own, name)(horizon).mean(0) for own in (curves, curves.unadjusted))
        assert pooled.estimate == pytest.approx(exact.estimate, abs=exact.std_error / 8)
        assert pooled.std_error == pytest.approx(exact.std_error, rel=0.01)


def test_pooling_keeps_a_rare_outcome_s_early_rise():
    rng = np.random.default_rng(0)
    time = rng.exponential(np.where(rng.random(40_000) < 0.008, 2, 100_000))
    end = rng.uniform(0, 3650, 40_000)
    model = skt.GFormula(n_bootstrap=2).fit(
        np.zeros((40_000, 1)), np.minimum(time, end), event=time < end
    )
    curves = model.estimate()
    for day in (1, 3, 7, 14):
        exact = curves.unadjusted.risk(day)
        assert curves.risk(day).estimate == pytest.approx(exact.estimate, abs=exact.std_error / 4)


@pytest.mark.parametrize(
    "model",
    [
        skt.TransportWeighting(censoring_learner="glm", n_bootstrap=2),
        skt.TransportDR("glm", "glm", 1, censoring_learner="glm"),
        skt.TransportImputation(n_bootstrap=2),
    ],
)
def test_events_at_visits_with_censoring_between_them(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    time, end = (
        np.ceil(rng.exponential(np.exp(-X[:, 0]) / 0.3)),
        rng.exponential(np.exp(-0.7 * X[:, 0]) / 0.3),
    )
    curves = model.fit(X, np.minimum(time, end), event=time <= end).estimate(X)
    assert curves.risk(1).estimate == pytest.approx(np.mean(time <= 1), abs=0.015)


def test_adjustment_does_not_change_what_ties_do_to_a_hazard_ratio():
    data = censored_trial(3000)
    curves = run(
        with_glms(skt.AIPW, cv=1),
        changed(data, X=0 * data.X, y=np.ceil(data.y / 2), event=np.ones(3000)),
    )
    ratios = [
        own.hazard_ratio(2, ties=t).estimate
        for t in ("efron", "breslow")
        for own in (curves, curves.unadjusted)
    ]
    assert ratios[::2] == pytest.approx(ratios[1::2], rel=0.005)
    assert ratios[0] < 0.97 * ratios[2]


def test_a_learner_that_knows_its_training_rows_does_not_inflate_the_hazard():
    data = censored_trial(1500)
    forest = RandomForestClassifier(20, min_samples_leaf=5)
    curves = (
        skt.GFormula(forest, 2, n_bootstrap=2, n_repeats=1)
        .fit(data.X, data.y, event=data.event)
        .estimate()
    )
    assert curves.risk(6).estimate == pytest.approx(
        1 - np.exp(-6 * event_rate(data.X, data.treatment)).mean(), abs=0.03
    )


def test_the_time_lost_is_the_area_under_pooled_steps():
    timeline = Timeline(np.array([1.0, 2, 5]), np.array([1.0, 4, 9]))
    grid = np.linspace(0, 6, 60_001)
    areas = np.trapezoid(timeline.passed(grid), grid, axis=0)
    assert timeline.time_since(np.array([6.0]))[0] == pytest.approx(areas, abs=1e-4)


def test_a_median_s_limits_are_where_the_curve_reaches_those_of_a_half():
    time = np.arange(1.0, 101)
    median = skt.kaplan_meier(time, np.ones(100)).quantile(0.5)
    assert median.estimate == 50.5
    assert median.conf_int() == (40, 61)  # the order statistics of the sign test
    assert skt.kaplan_meier(time, time < 55).quantile(0.5).conf_int() == (40, np.inf)


def test_with_no_censoring_a_risk_has_the_exact_binomial_limits():
    risk = skt.kaplan_meier(np.arange(1, 401), np.ones(400)).risk(12)
    assert risk.conf_int() == pytest.approx(tuple(binomtest(12, 400).proportion_ci()))


def test_a_wild_tail_does_not_move_the_start_of_a_curve():
    risks = np.array([0.1, 0.2, 0.3, -5.0])[:, None, None]
    variances = np.array([1e-4, 1e-4, 1e-4, 25])[:, None, None]
    found = proper_jumps(risks, variances).cumsum()
    assert found == pytest.approx([0.1, 0.2, 0.3, 0.3], abs=1e-4)


def test_the_expected_cost_of_censoring_is_greenwood_s_over_the_binomial_variance():
    data = censored_trial(3000)
    data = changed(data, X=0 * data.X, treatment=None)
    risk = run(with_glms(skt.AIPW, cv=1), data).risk(7)
    greenwood = risk.unadjusted.std_error**2
    assert risk.workings.expected_powers[0, 0] == pytest.approx(greenwood, rel=0.02)
    assert greenwood > 1.3 * risk.estimate * (1 - risk.estimate) / 3000


def test_imputation_keeps_a_covariate_s_tie_to_the_hazard():
    data = censored_trial(4000)
    gaps = data.X.assign(age=data.X.age.mask(np.random.default_rng(0).random(4000) < 0.4))
    model = skt.TransportImputation(n_bootstrap=4, n_imputations=2)
    complete, imputed = (
        run(model, own).risk(3).mean(0).estimate for own in (data, changed(data, X=gaps))
    )
    before = run(model, data).unadjusted.risk(3).mean(0).estimate
    assert abs(imputed - complete) < 0.15 * (complete - before)


def test_a_band_has_the_critical_value_of_a_brownian_bridge():
    time = np.arange(1.0, 2001)
    frame = skt.kaplan_meier(time, np.ones(2000)).to_frame("risk", times=np.arange(200, 1801, 4))
    middle = frame[frame.time == 1000].iloc[0]
    multiplier = (middle.band_high - 0.5) / middle.std_error
    assert multiplier == pytest.approx(3.05, abs=0.12)  # Nair's, for the range from 0.1 to 0.9


def test_the_simulated_trial_has_its_published_truth():
    data = make_survival(50_000, 10, random_state=0)
    assert data.true_survival(20) == pytest.approx([0.426, 0.531], abs=1e-3)
    model = with_glms(skt.AIPW, cv=1).fit(data.X, data.time, data.treatment, event=data.event)
    in_the_trial = model.estimate().rmst(20)
    assert in_the_trial.estimate == pytest.approx(2.94, abs=3 * in_the_trial.std_error)
