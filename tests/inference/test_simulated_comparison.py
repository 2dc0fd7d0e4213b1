"""Simulated treatment comparison, and its doubly robust form."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.dummy import DummyRegressor

import sktransport as skt
from sktransport.samples.population import Population
from sktransport.samples.published import stand_in, with_derived
from sktransport.samples.reading import Design, read_study
from tests.simulated import censored_trial, event_rate, least_squares, trial, with_glms

MODELLED = [skt.TransportImputation, skt.TransportDR, skt.TransportTMLE]


def mixed(n, rng):
    z = rng.multivariate_normal(np.zeros(5), 0.5 * np.eye(5) + 0.5, n)
    stage = np.array(["late", "early", "middle"])[np.digitize(z[:, 3], [-0.5, 0.5])]
    numbers = {"age": 50 + 10 * z[:, 0], "cost": np.exp(z[:, 1]), "bmi": 27 + 4 * z[:, 4]}
    return pd.DataFrame(numbers | {"male": (z[:, 2] > 0) * 1, "stage": stage})


def simulated(X, summary):
    study = read_study(X, np.arange(len(X)), None, None, Design())
    population = with_derived(study, Population("summary", summary=summary))
    rows = stand_in(study, population, False, True, np.random.default_rng(0)).target.covariates
    return rows.encoding.restore(rows.values, {})


def test_the_rows_have_the_table_s_margins_and_the_study_s_correlations():
    X, shares = mixed(3000, np.random.default_rng(0)), {"male": 0.7, "stage": {"late": 0.1}}
    means, sds = {"age": 61, "cost": 0.7}, {"age": 6, "cost": 1.1}
    rows = simulated(X, skt.TargetSummary(100, means, sds, shares, {"bmi": 30, "age": 60}))
    assert rows[["age", "cost"]].mean().to_dict() == pytest.approx(means)
    assert rows[["age", "cost"]].std().to_dict() == pytest.approx(sds, rel=1e-3)
    assert rows[["bmi", "age"]].median().tolist() == pytest.approx([30, 60], abs=0.02)
    assert (rows.male.mean(), (rows.stage == "late").mean()) == (0.7, 0.1)
    assert rows.cost.min() > 0
    assert stats.spearmanr(rows.age, rows.cost)[0] == pytest.approx(0.48, abs=0.04)

    alike = simulated(X, skt.TargetSummary(100, {"age": X.age.mean()}))
    ours, theirs = (pd.get_dummies(own).astype(float).corr("spearman") for own in (alike, X))
    assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), abs=0.05)


def test_with_a_linear_model_it_is_the_regression_on_the_published_covariates():
    data = trial()
    summary = skt.TargetSummary(300, {"age": 0.5}, proportions={"female": 0.6})
    X = data.X.assign(score=data.X.score + data.X.age)
    result = skt.TransportImputation(n_bootstrap=2).fit(X, data.y).estimate(summary)
    by_hand = least_squares(X[["age", "female"]], data.y)([[0.5, 0.6]])[0]
    assert result.estimate == pytest.approx(by_hand)
    assert "simulated from the others: score" in result.methods
    assert "a published table of 300 people" in str(result)


@pytest.mark.parametrize("cls", MODELLED)
def test_the_odds_ratio_is_marginal(cls):
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(40_000, 1)), rng.integers(2, size=40_000)
    y = rng.binomial(1, expit(2 * x[:, 0] + arm))
    model = with_glms(cls, n_bootstrap=2, n_repeats=1).fit(x, y, arm)
    found = model.estimate(skt.TargetSummary(1000, {0: 0.3}, {0: 0.9})).odds_ratio().estimate
    risks = [stats.norm(0.3, 0.9).expect(lambda x, a=a: expit(2 * x + a)) for a in (0, 1)]
    assert found == pytest.approx(risks[1] / (1 - risks[1]) * (1 - risks[0]) / risks[0], rel=0.06)


def test_with_a_useless_outcome_model_the_doubly_robust_form_is_maic():
    data, summary = trial(), skt.TargetSummary(80, {"age": 0.5}, {"age": 0.9})
    maic, robust = (
        model.fit(data.X, data.y, data.treatment).estimate(summary)
        for model in (
            skt.TransportWeighting(),
            skt.TransportDR(DummyRegressor(), cv=1, max_weight=None, inference="influence"),
        )
    )
    assert robust.estimate == pytest.approx(maic.estimate)
    # The table's own part is read off different rows.
    ours, theirs = (own.workings.components["study"].covariance for own in (robust, maic))
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(("n_study", "n_published"), [(150, 3000), (600, 40)])
@pytest.mark.monte_carlo
def test_intervals_count_both_samples_and_a_covariate_that_was_not_published(n_study, n_published):
    results = []
    for seed in range(200):
        data = trial(n_study, n_published, seed)
        summary = skt.TargetSummary(n_published, data.X_target[["age", "female"]].mean())
        model = skt.TransportDR("glm", n_repeats=1).fit(data.X, data.y + 2 * data.X.score)
        results.append(model.estimate(summary))
    error = np.sqrt(np.mean([result.std_error**2 for result in results]))
    assert error == pytest.approx(np.std([r.estimate for r in results]), rel=3 / np.sqrt(2 * 200))


@pytest.mark.parametrize("cls", MODELLED)
def test_curves_with_gaps_weights_and_clusters_reach_a_table(cls):
    data, rows = censored_trial(1500, 20_000), np.arange(1500)
    X = data.X.assign(score=data.X.score.mask(rows % 20 == 0))
    summary = skt.TargetSummary(500, data.X_target.mean(), data.X_target.std())
    model = with_glms(cls, n_imputations=2, n_repeats=1, n_bootstrap=20)
    model.fit(X, data.y, data.treatment, rows // 5, event=data.event, sample_weight=1 + rows % 2)
    risk = model.estimate(summary).risk(3).mean(1)
    truth = 1 - np.exp(-3 * event_rate(data.X_target, 1)).mean()
    assert abs(risk.estimate - truth) < 3 * risk.std_error < 0.15


def test_a_table_in_other_units_is_refused_and_a_far_one_warns():
    data = trial()
    model = skt.TransportImputation(n_bootstrap=2).fit(data.X, data.y)
    with pytest.raises(skt.InputError, match=r"no overlap.*'age'"):
        model.estimate(skt.TargetSummary(100, {"age": 60}))
    with pytest.warns(skt.OverlapWarning, match="'age'"):
        model.estimate(skt.TargetSummary(100, {"age": 2.8}))


def test_a_heap_at_a_floor_or_a_ceiling_stays_there():
    rng = np.random.default_rng(0)
    X = mixed(1000, rng).assign(packs=rng.gamma(2, 10, 1000) * (rng.random(1000) < 0.4))
    X["score"] = (X.age + rng.normal(30, 10, 1000)).clip(upper=100)
    rows = simulated(X, skt.TargetSummary(300, {"age": 55, "packs": 10}, {"packs": 14.1}))
    assert (rows.packs == 0).mean() == pytest.approx(0.5, abs=0.05)
    assert rows.packs.mean() == pytest.approx(10, rel=0.01)
    assert rows.score.max() == 100
    assert (rows.score == 100).mean() > (X.score == 100).mean()


FORMULAS = {
    "square": lambda X: X.age**2,
    "cube": lambda X: (X.age - 50) ** 3,
    "rounded square": lambda X: ((X.age / 10 - 5) ** 2).round(2),
    "logarithm": lambda X: np.log(X.cost),
    "hinge": lambda X: (X.age - 55).clip(lower=0),
    "other units": lambda X: 12 * X.age,
    "product": lambda X: X.age * X.male,
    "product with a level": lambda X: X.age * (X.stage == "early"),
    "product with one unpublished": lambda X: (X.age - 50) * X.bmi,
    "square of one unpublished": lambda X: (X.bmi - 27) ** 2,
    "difference": lambda X: X.age - X.bmi,
}
TABLE = skt.TargetSummary(300, {"age": 55, "cost": 1.5}, {"age": 6}, {"male": 0.7})


@pytest.mark.parametrize("name", FORMULAS)
def test_a_column_that_was_computed_from_others_follows_them(name):
    X = mixed(500, np.random.default_rng(0)).assign(own=FORMULAS[name])
    rows = simulated(X, TABLE)
    assert (rows.own - FORMULAS[name](rows)).abs().mean() < 0.01 * rows.own.std()
    assert (rows.age.mean(), rows.age.std()) == pytest.approx((55, 6), rel=1e-3)


@pytest.mark.parametrize("name", ["square", "rounded square", "hinge", "product"])
@pytest.mark.parametrize("sd", [False, True])
def test_a_computed_column_that_was_published_keeps_its_formula_and_its_figure(name, sd):
    rng = np.random.default_rng(0)
    X, target = mixed(500, rng), mixed(5000, rng)
    target = target.assign(age=20 + 0.7 * target.age).assign(own=FORMULAS[name])
    means, sds = target[["age", "male", "own"]].mean(), {"age": target.age.std(ddof=0)}
    X, summary = X.assign(own=FORMULAS[name]), skt.TargetSummary(300, means, sds if sd else None)
    rows = simulated(X, summary)
    assert (rows.own - FORMULAS[name](rows)).abs().mean() < 0.01 * rows.own.std()
    assert ((rows[means.index].mean() - means).abs() < 0.02 * rows[means.index].std()).all()
    model = skt.TransportImputation(n_bootstrap=20).fit(
        X, X.own / X.own.std() + rng.normal(size=500)
    )
    result = model.estimate(summary)
    assert abs(result.estimate - means.own / X.own.std()) < 3 * result.std_error < 0.35


def test_a_product_s_zeros_are_exact_and_so_within_the_study_s_range():
    X = mixed(500, np.random.default_rng(0))
    rows = simulated(X.assign(own=(X.cost * X.male).round(3)), TABLE)
    assert (rows.own[rows.male == 0] == 0).all()


def test_bands_and_chains_of_formulas_follow_in_any_order():
    def band(X):
        return np.array(["young", "middle", "old"])[np.digitize(X.age, [45, 60])]

    X = mixed(500, np.random.default_rng(0))
    X = X.assign(age=X.age.round()).assign(band=band, old=lambda X: X.age >= 60)
    X = X.assign(square=X.bmi**2, product=X.bmi**2 * X.male, months=12 * X.age)
    for own in (X, X.iloc[:, ::-1]):
        rows = simulated(own, TABLE)
        below, above = (band(rows.assign(age=own(rows.age))) for own in (np.floor, np.ceil))
        assert ((rows.band == below) | (rows.band == above)).all()
        assert (rows.old == (rows.band == "old")).all()
        assert rows.months.to_numpy() == pytest.approx(12 * rows.age)
        assert rows.square.to_numpy() == pytest.approx(rows.bmi**2, rel=0.01)
        assert (rows["product"] - rows.square * rows.male).abs().mean() < 0.01 * rows.square.std()


def test_a_band_of_whole_numbers_moves_smoothly_with_their_mean():
    years = np.repeat(np.arange(1, 26), 20)
    X = pd.DataFrame({"years": years, "degree": years >= 12})
    for shift in (0.2, 0.4, 0.6):
        rows = simulated(X, skt.TargetSummary(300, {"years": 13 + shift}))
        assert rows.degree.mean() == pytest.approx((14 + shift) / 25, abs=0.003)


@pytest.mark.parametrize("n", [20, 60, 3000])
def test_no_formula_is_found_among_columns_that_are_only_related(n):
    for seed in range(20):
        rng, cluster = np.random.default_rng(seed), np.arange(n) % 20
        X = mixed(n, rng).assign(rare=np.arange(n) < 2, region=rng.normal(size=20)[cluster])
        X = X.assign(size=rng.normal(size=20)[cluster], again=X.age + rng.normal(0, 5, n))
        X["site"] = pd.Categorical(cluster * (n > 20))
        study = read_study(X.sort_values("bmi"), np.arange(n), None, None, Design())
        assert not with_derived(study, Population("summary", summary=TABLE)).derived.formulas


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("cls", MODELLED)
def test_three_arms_whose_effects_are_curved_reach_a_table_through_a_square(cls, gaps):
    rng = np.random.default_rng(0)
    age, arm = rng.normal(55, 10, 3000), rng.integers(3, size=3000)
    y = arm * ((age - 55) / 10) ** 2 + age / 10 + rng.normal(size=3000)
    X = pd.DataFrame({"age": age, "square": age**2})
    X.iloc[: 30 * gaps] = np.nan
    model = with_glms(cls, n_bootstrap=20, n_repeats=1, n_imputations=2).fit(X, y, arm)
    result = model.estimate(skt.TargetSummary(3000, {"age": 60}, {"age": 6}))
    for own in (1, 2):
        found = result.difference(own)
        assert abs(found.estimate - own * (0.5**2 + 0.6**2)) < 3 * found.std_error < 0.3


def staged(n, shares, rng):
    stage = rng.choice(4, n, p=shares)
    indicators = {f"stage_{own}": (stage == own) * 1.0 for own in range(4)}
    return pd.DataFrame({"age": rng.normal(55 + 2 * stage, 10)} | indicators)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("published", [{}, {"stage_3": 0.4}, {"stage_1": 0.2, "stage_2": 0.75}])
def test_indicators_of_one_category_are_never_on_together(first, published):
    X = staged(400, [0.25] * 4, np.random.default_rng(0)).drop(columns=["stage_0"][:first])
    rows = simulated(X, skt.TargetSummary(300, {"age": 60}, proportions=published))
    assert set(rows.filter(like="stage").sum(axis=1)) == {1, 1 - first}
    assert rows[list(published)].mean().to_dict() == pytest.approx(published, abs=1e-3)
    assert rows.age.corr(rows.stage_3) > 0 > rows.age.corr(rows.stage_1)


def test_indicators_are_found_as_text_and_apart():
    X = staged(400, [0.25] * 4, np.random.default_rng(0))[["stage_1", "age", "stage_2"]]
    X = X.assign(male=np.arange(400) % 2, stage_3=np.where(X.stage_1 + X.stage_2, "no", "yes"))
    rows = simulated(X, skt.TargetSummary(300, proportions={"stage_3": {"yes": 0.3}}))
    assert (rows.stage_1 + rows.stage_2 + (rows.stage_3 == "yes") == 1).all()
    assert (rows.stage_3 == "yes").mean() == pytest.approx(0.3, abs=1e-3)


def test_shares_of_one_category_that_add_to_more_than_one_are_refused():
    X = staged(400, [0.25] * 4, np.random.default_rng(0))
    with pytest.raises(skt.InputError, match=r"no weights match all the figures for .*stage_"):
        simulated(X, skt.TargetSummary(300, proportions={"stage_1": 0.6, "stage_2": 0.6}))


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("cls", MODELLED)
def test_a_risk_reaches_a_table_through_a_category_s_indicators(cls, gaps):
    def risk(X):
        return expit((X.age - 55) / 20 - 2 + 1.5 * X.stage_1 + 2.5 * X.stage_2 + 3.5 * X.stage_3)

    rng = np.random.default_rng(0)
    X, target = (
        staged(20_000, shares, rng).drop(columns="stage_0")
        for shares in ([0.25] * 4, [0.1, 0.2, 0.3, 0.4])
    )
    y = rng.binomial(1, risk(X))
    X.iloc[: 500 * gaps, 1:] = np.nan
    model = with_glms(cls, n_bootstrap=20, n_imputations=2).fit(X, y)
    result = model.estimate(skt.TargetSummary(20_000, target.mean(), {"age": target.age.std()}))
    assert abs(result.estimate - risk(target).mean()) < 3 * result.std_error < 0.02
