"""Values that are not what they seem: blanks, codes, typing errors and two ways of recording."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import PredefinedSplit

import sktransport as skt
from sktransport.samples.far_values import find_far_values
from sktransport.samples.rounding import Rounding
from sktransport.samples.table import Table
from tests.simulated import OBSERVATIONAL, TRANSPORT, changed, run, trial, with_glms

ALL = TRANSPORT + OBSERVATIONAL
ROWS = np.arange(400)


@pytest.fixture
def data():
    """A trial with ages in years."""
    data = trial()
    for X in (data.X, data.X_target):
        X["age"] = (55 + 10 * X.age).round()
    return data


def figures(result):
    return result.estimate, result.std_error


# Imputing what was never seen


@pytest.mark.parametrize("seen", [0, 3, 15])
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.GFormula])
def test_a_covariate_that_one_arm_hardly_shows_is_refused(data, cls, seen):
    data.X.loc[np.flatnonzero(data.treatment == 0)[seen:], "score"] = np.nan
    with pytest.raises(skt.InputError, match=f"'score'.* only {seen} value.* arm 0"):
        run(with_glms(cls), data)


def test_a_covariate_that_the_target_hardly_shows_is_refused(data):
    data.X_target.loc[10:, "score"] = np.nan
    with pytest.raises(skt.InputError, match=r"'score' of X_target has only 10"):
        run(with_glms(skt.TransportDR), data)


@pytest.mark.parametrize(("yes", "blank"), [("x", " "), (1, np.nan), (True, None)])
@pytest.mark.parametrize("sample", ["X", "X_target"])
def test_a_column_of_yes_or_blank_is_refused(data, sample, yes, blank):
    no = {"x": "no", 1: 0}[yes]
    for name in ("X", "X_target"):
        X = getattr(data, name)
        X["smoker"] = [yes if s > 0.5 else blank if name == sample else no for s in X.score]
    with pytest.raises(skt.InputError, match=f"'smoker' of {sample} is either .* or blank"):
        run(with_glms(skt.TransportDR), data)


def test_a_target_of_one_sex_may_have_a_few_gaps(data):
    data.X_target["female"] = np.where(np.arange(600) < 4, np.nan, 1)
    filled = changed(data, X_target=data.X_target.fillna(1))
    model = with_glms(skt.TransportDR, cv=1)
    assert run(model, data).estimate == pytest.approx(run(model, filled).estimate)


def test_passthrough_imputes_neither_sample():
    rng = np.random.default_rng(0)
    X, target = (
        np.where(rng.random((1500, 1)) < share, np.nan, rng.normal(size=(1500, 1)))
        for share in (0.2, 0.5)
    )
    learners = (
        HistGradientBoostingRegressor(max_iter=30),
        HistGradientBoostingClassifier(max_iter=5),
    )
    model = skt.TransportTMLE(*learners, cv=2, n_repeats=2, missing_covariates="passthrough")
    result = model.fit(X, 4 * np.isnan(X[:, 0]) + rng.normal(size=1500)).estimate(target)
    assert result.estimate == pytest.approx(4 * np.isnan(target).mean(), abs=0.15)
    assert "imputation" not in result.methods


# Far values

FAR = [("age", 999, 1), ("age", 9999, 150), ("age", -99, 1), ("age", 550, 1), ("female", 9, 5)]


@pytest.mark.parametrize(("column", "value", "rows"), FAR)
@pytest.mark.parametrize("sample", ["X", "X_target"])
@pytest.mark.parametrize("cls", [skt.TransportDR, skt.TransportImputation, skt.TransportWeighting])
def test_far_values_are_refused_by_name(data, cls, sample, column, value, rows):
    getattr(data, sample).loc[: rows - 1, column] = value
    with pytest.raises(skt.InputError, match=f"'{column}' of {sample} has {rows} far.* {value}"):
        run(with_glms(cls), data)


def test_a_far_value_in_a_tiny_target_or_in_the_outcome_is_refused(data):
    target = data.X_target[:4].assign(age=[50, 61, 57, 570])
    with pytest.raises(skt.InputError, match=r"'age' of X_target.*570"):
        run(with_glms(skt.TransportDR), changed(data, X_target=target))
    with pytest.raises(skt.InputError, match=r"y has 3 far.*-999"):
        run(with_glms(skt.AIPW), changed(data, y=np.where(ROWS < 3, -999, data.y)))


def test_a_row_of_totals_is_refused_even_where_every_tail_is_heavy():
    wealth = np.random.default_rng(0).pareto(1.5, 300)
    assert find_far_values(wealth) is None
    assert find_far_values(np.r_[wealth, wealth.sum()]).nearest == wealth.sum()


def test_far_values_that_are_real_can_be_kept(data):
    data.X.loc[0, "age"] = 550
    fit = np.polynomial.Polynomial.fit(data.X.age, data.y, 1)
    model = skt.TransportImputation(far_values="keep", n_bootstrap=2).fit(data.X[["age"]], data.y)
    assert model.estimate(data.X_target).estimate == pytest.approx(fit(data.X_target.age.mean()))


HEAVY = {
    "wealth": lambda rng, n: rng.pareto(1.2, n),
    "costs": lambda rng, n: rng.lognormal(8, 2, n) * (rng.random(n) < 0.6),
    "returns": lambda rng, n: rng.standard_t(3, n),
    "visits": lambda rng, n: rng.negative_binomial(0.3, 0.05, n) * 1.0,
    "log income": lambda rng, n: rng.normal(10, 0.5, n) * (rng.random(n) < 0.9),
    "doses": lambda rng, n: rng.choice([0.0, 1, 10, 100], n, p=[0.4, 0.3, 0.2, 0.1]),
}


@pytest.mark.parametrize("name", HEAVY)
@pytest.mark.parametrize("n", [400, 30_000])
def test_truly_heavy_tails_are_hardly_ever_far(name, n):
    rng = np.random.default_rng(0)
    assert np.mean([find_far_values(HEAVY[name](rng, n)) is None for _ in range(200)]) >= 0.99


# One quantity, recorded two ways


@pytest.mark.parametrize("heaped", ["study", "target"])
@pytest.mark.parametrize("step", [5, 2.54 * 4])
def test_rounding_in_one_sample_does_not_move_the_weights(heaped, step):
    rng = np.random.default_rng(0)
    exact = {
        "study": rng.normal(150, 15, 3000).round(),
        "target": rng.normal(145, 14, 3000).round(),
    }
    y = exact["study"] / 40 + rng.normal(size=3000)
    rounded = (exact[heaped] / step).round() * step
    recorded = exact | {heaped: np.where(rng.random(3000) < 0.8, rounded, exact[heaped])}
    first, second = (
        skt.TransportDR(n_repeats=1).fit(x["study"][:, None], y).estimate(x["target"][:, None])
        for x in (exact, recorded)
    )
    assert np.corrcoef(first.rows.weights[:, 0], second.rows.weights[:, 0])[0, 1] > 0.9
    assert second.std_error < 1.05 * first.std_error
    assert "rounded alike" in second.methods
    assert "rounded" not in first.methods


def test_the_values_of_a_few_clusters_are_neither_heaps_nor_far():
    rng, rows, refused = np.random.default_rng(0), np.arange(1200), []
    for _ in range(50):
        volume = np.repeat(rng.lognormal(5, 0.8, 60), 20)
        refused.append(find_far_values(volume) is not None)
        assert not Rounding.learn(Table.read(volume[:, None]), rows // 600, rows // 20).heaps
    assert not any(refused)


def test_historical_controls_whose_ages_were_rounded_still_overlap():
    rng, arm = np.random.default_rng(0), np.arange(3000) % 2
    age = rng.normal(60 + 2 * arm, 12).round()
    y = age / 10 + arm + rng.normal(size=3000)
    recorded = np.where(arm, age, 5 * (age / 5).round())
    result = skt.TMLE(n_repeats=1).fit(recorded[:, None], y, arm).estimate()
    assert min(result.diagnostics.effective_sample_size.values()) > 1400
    assert result.estimate == pytest.approx(1, abs=3 * result.std_error)


@pytest.mark.parametrize("single", ["X", "X_target", "one arm"])
def test_single_and_double_precision_give_one_answer(data, single):
    rng = np.random.default_rng(0)
    for X in (data.X, data.X_target):
        X["dose"] = rng.choice([0.1, 0.3, 0.7], len(X))
    model = skt.TransportDR(n_repeats=1, propensity_learner="auto")
    expected = figures(run(model, data))
    X = data.X_target if single == "X_target" else data.X
    rows = data.treatment == 1 if single == "one arm" else slice(None)
    X.loc[rows, "dose"] = X.dose[rows].astype("float32").astype(float)
    assert figures(run(model, data)) == pytest.approx(expected, rel=1e-4)


# Outcome codes

CODED = {
    "values 1 and 2": lambda event: event + 1,
    "values -1 and 1": lambda event: 2 * event - 1,
    "values 0 and 100": lambda event: 100 * event,
    "values 0, 1, 99": lambda event: np.where(ROWS == 0, 99, event),
    "values -1, 0, 1": lambda event: np.where(ROWS < 9, -1, event),
    "values 1, 2, 8, 9": lambda event: np.where(ROWS < 30, 8 + ROWS % 2, event + 1),
    "values 0, 1, 9": lambda event: np.where(ROWS < 100, 9, event * (ROWS > 380)),
}


@pytest.mark.parametrize("message", CODED)
@pytest.mark.parametrize("arrays", [False, True])
def test_other_codes_for_a_binary_outcome_are_refused_unless_declared(data, message, arrays):
    data = changed(data, y=CODED[message]((data.y > 3) * 1))
    if arrays:
        data = changed(data, X=data.X.to_numpy(), treatment=None)
    with pytest.raises(skt.InputError, match=f"{message}.*outcome_type='continuous'"):
        run(with_glms(skt.AIPW), data)
    result = run(with_glms(skt.AIPW, outcome_type="continuous"), data)
    observed = data.y if arrays else data.y[data.treatment == 1]
    assert not result.binary
    assert result.unadjusted.mean(result.arms[-1]).estimate == pytest.approx(observed.mean())


@pytest.mark.parametrize("values", [[0, 1, 2], [-1, 0, 1], [1, 2, 3, 4, 5]])
def test_a_short_scale_is_a_quantity(data, values):
    y = np.random.default_rng(0).choice(values, 400)
    assert not run(with_glms(skt.AIPW), changed(data, y=y)).binary


COPIES = {
    "rounded pounds": lambda y: (y, (y * 2.2046).round(1)),
    "logarithm": lambda y: (np.exp(y / 4), -y),
    "with gaps": lambda y: (y, np.where(ROWS % 9, y - 32, np.nan)),
    "as text": lambda y: (y > 3, np.where(y > 3, "dead", "alive")),
    "before it was cut": lambda y: (y > 3, y),
}


@pytest.mark.parametrize("form", COPIES)
def test_the_outcome_in_another_form_is_no_covariate(data, form):
    y, copy = COPIES[form](data.y)
    with pytest.raises(skt.InputError, match=r"'again'.*copy of the outcome"):
        run(with_glms(skt.AIPW), changed(data, X=data.X.assign(again=copy), y=y))


def test_a_copy_of_the_outcome_is_found_in_a_single_arm_s_array(data):
    X = np.column_stack([data.X, data.y])
    with pytest.raises(skt.InputError, match=r"'x3'.*copy of the outcome"):
        with_glms(skt.TransportDR).fit(X, data.y).estimate(X)


def test_a_baseline_value_that_is_very_like_the_outcome_is_a_covariate(data):
    baseline = np.random.default_rng(0).normal(170, 10, 400)
    y = baseline + data.treatment + np.random.default_rng(1).normal(0, 0.2, 400)
    result = run(with_glms(skt.AIPW), changed(data, X=data.X.assign(height=baseline), y=y))
    assert result.estimate == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize("cls", ALL)
def test_nothing_in_a_row_of_weight_zero_matters(data, cls):
    weights = np.where(ROWS < 8, 0, 1 + ROWS % 3)
    data.X["site"] = np.array(["a", "b"])[ROWS % 2]
    data.X_target["site"] = np.array(["a", "b"])[np.arange(600) % 2]
    options = {"by": "female"}
    kept = changed(data, X=data.X[8:], y=data.y[8:], treatment=data.treatment[8:])
    expected = run(with_glms(cls), kept, {"sample_weight": weights[8:]}, **options)

    data.X.loc[:7, ["age", "score", "site"]] = [np.inf, np.nan, "nowhere"]
    data = changed(
        data, y=np.r_[[np.inf] * 8, data.y[8:]], treatment=np.r_[[7] * 8, kept.treatment]
    )
    if cls in TRANSPORT:
        data.X_target = pd.concat([data.X_target, data.X[:8]], ignore_index=True)
        options["sample_weight"] = np.arange(608) < 600
    found = run(with_glms(cls), data, {"sample_weight": weights}, **options)
    assert figures(found[1]) == pytest.approx(figures(expected[1]))


def test_rows_and_given_folds_still_line_up_with_the_input_after_rows_of_weight_zero(data):
    def rows(data, fold, weights):
        model = with_glms(skt.AIPW, cv=PredefinedSplit(fold))
        return run(model, data, {"sample_weight": weights}).rows

    kept = changed(data, X=data.X[7:], y=data.y[7:], treatment=data.treatment[7:])
    found, expected = rows(data, ROWS % 3, ROWS >= 7), rows(kept, ROWS[7:] % 3, None)
    assert found.initial[7:] == pytest.approx(expected.initial)
    assert not found.weights[:7].any()
    assert (found.influence**2).mean() / 400 == pytest.approx((expected.influence**2).mean() / 393)


# Ordinary input


@pytest.mark.parametrize(
    "levels", [["<5", "5-9", ">9"], [*map(str, range(15)), "15+"], [f"{k:02}" for k in range(22)]]
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_labels_that_look_like_numbers_are_categories(data, levels, library):
    X = library(data.X.assign(band=np.array(levels)[ROWS % len(levels)]))
    balance = run(with_glms(skt.GFormula), changed(data, X=X)).diagnostics.balance
    assert {f"band={level}" for level in levels} < set(balance["covariate"])


@pytest.mark.parametrize("cls", TRANSPORT)
@pytest.mark.parametrize("rows", [2, 3])
@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
def test_a_tiny_target_gets_its_own_people_s_effect(data, cls, rows):
    result = run(cls(n_bootstrap=30), changed(data, X_target=data.X_target[:rows]))
    low, high = result.conf_int()
    assert low < 1 + (data.X_target.age[:rows].mean() - 55) / 10 < high


@pytest.mark.parametrize("by", ["female", lambda X: X.female > 0.5])
def test_rows_with_a_gap_in_by_join_the_subgroup_that_is_imputed(by):
    data = trial(4000, 4000)
    data.y += 2 * data.treatment * data.X.female.to_numpy()
    model = with_glms(skt.TransportDR, cv=1)
    expected = run(model, data, by=by)
    for X in (data.X, data.X_target):
        X["female"] = X.female.where(np.arange(4000) % 10 > 0)
    for level, result in run(model, data, by=by).items():
        assert result.estimate == pytest.approx(expected[level].estimate, abs=result.std_error)


def test_arrow_columns_and_sparse_matrices_are_read(data):
    expected = figures(run(with_glms(skt.AIPW), data))
    y, treatment = (pa.chunked_array([v[:100], v[100:]]) for v in (data.y, data.treatment))
    other = changed(data, X=sparse.csr_array(data.X.to_numpy()), y=y, treatment=treatment)
    assert figures(run(with_glms(skt.AIPW), other)) == pytest.approx(expected)


# The same faults, slightly disguised


def test_a_copy_of_the_outcome_is_found_though_a_row_was_corrected(data):
    data.X["pounds"] = np.r_[0, 2.2 * data.y[1:]]
    with pytest.raises(skt.InputError, match="'pounds' of X is a copy of the outcome"):
        skt.TMLE().fit(data.X, data.y, data.treatment)


def test_a_category_that_gives_the_outcome_away_is_found_in_any_order(data):
    dead = data.y > np.median(data.y)
    data.X["status"] = np.where(dead, "dead", np.where(ROWS % 2, "alive", "moved"))
    with pytest.raises(skt.InputError, match="'status' of X is a copy of the outcome"):
        skt.TMLE().fit(data.X, dead, data.treatment)


@pytest.mark.parametrize("stray", ["Yes", "no"])
def test_one_stray_answer_does_not_excuse_yes_or_blank(data, stray):
    data.X["diabetes"] = [stray, *np.where(ROWS[1:] % 3, "yes", "")]
    with pytest.raises(skt.InputError, match="'diabetes' of X is either 'yes' or blank"):
        skt.TMLE().fit(data.X, data.y, data.treatment)


def test_a_study_of_women_may_have_a_gap_in_sex(data):
    columns = (["F"] * 400, [None] + ["F"] * 399)
    whole, gap = (run(with_glms(skt.AIPW), changed(data, X=data.X.assign(g=c))) for c in columns)
    assert gap.estimate == pytest.approx(whole.estimate, abs=whole.std_error / 2)


@pytest.mark.parametrize("code", [999, -9, -99, -1])
def test_a_common_code_needs_no_gap(code):
    triglycerides = np.random.default_rng(0).lognormal(4.9, 0.5, 3000).round()
    assert find_far_values(triglycerides) is None
    triglycerides[:100] = code
    assert find_far_values(triglycerides).nearest == code


def test_calling_the_outcome_continuous_does_not_excuse_its_far_values(data):
    data.y[:10] = 999
    with pytest.raises(skt.InputError, match="y has 10 far value"):
        skt.TMLE(outcome_type="continuous").fit(data.X, data.y, data.treatment)


def test_admissions_among_costs_and_small_counts_are_not_far():
    rng = np.random.default_rng(0)
    costs = np.r_[rng.gamma(3, 100, 380), rng.lognormal(9.5, 0.5, 20)]
    loads = np.r_[rng.integers(20, 50, 360), 10 ** rng.normal(4, 1, 40)]
    for column in (costs, loads, np.r_[1, 1, 2, np.zeros(397)], np.r_[[-1.0, 0, 1] * 99, 1, 1]):
        assert find_far_values(column) is None


def test_values_below_a_limit_are_not_to_be_marked_as_missing(data):
    data.X["crp"] = np.where(ROWS % 30, (5 + ROWS % 30).astype(str), "<5")
    with pytest.raises(skt.InputError, match=r"'<5'.*such as the limit"):
        skt.TMLE().fit(data.X, data.y, data.treatment)


def test_subgroups_given_as_a_column_with_gaps_are_those_given_by_its_name(data):
    data.X["group"] = np.where(ROWS < 3, None, np.where(ROWS % 3, "F", "M"))
    model = with_glms(skt.AIPW).fit(data.X, data.y, data.treatment)
    named, given = (model.estimate(by=by)["F"] for by in ("group", data.X.group))
    assert figures(given) == figures(named)


def test_drop_out_may_have_other_causes_in_each_arm():
    rng = np.random.default_rng(0)
    age, arm = rng.normal(size=6000), rng.integers(2, size=6000)
    y = age + arm * (1 + age) + rng.normal(size=6000)
    y[rng.logistic(size=6000) < age * arm - 1] = np.nan
    model = skt.TransportWeighting().fit(pd.DataFrame({"age": age}), y, arm)
    result = model.estimate(skt.TargetSummary(10**6, {"age": 0.4}))
    assert abs(result.estimate - 1.4) < 3 * result.std_error < 0.4
    assert "missingness model, fitted in each arm," in result.methods
