import io
import itertools
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from sktransport import (
    TMLE,
    Estimate,
    GFormula,
    LongitudinalTMLE,
    Period,
    SuperLearnerRegressor,
    TransportDR,
    compare,
    kaplan_meier,
    plots,
)

matplotlib.use("agg")

AWKWARD = r"_cost $\oops$"
ARM = r"_$\dose$"
RNG = np.random.default_rng(0)
X = pd.DataFrame({AWKWARD: RNG.normal(size=300), "sex": RNG.integers(0, 2, 300)})
TREATED = RNG.random(300) < 1 / (1 + np.exp(-0.4 * X[AWKWARD]))
Y = 10 + X[AWKWARD] + TREATED + RNG.normal(size=300)
LEARNER = SuperLearnerRegressor([("line", LinearRegression()), ("mean", DummyRegressor())], cv=2)


@pytest.fixture(scope="module")
def model():
    return TMLE(LEARNER, "glm", cv=1, control="none").fit(X, Y, np.where(TREATED, ARM, "none"))


@pytest.fixture(scope="module")
def result(model):
    return model.estimate()


@pytest.fixture
def ax():
    return Figure().subplots()


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def intervals(ax):
    return np.array([segment[:, 0] for segment in ax.collections[0].get_segments()])


@pytest.mark.parametrize("name", plots.__all__)
def test_each_plot_draws_on_the_axes_given_with_labels_as_text(result, ax, name):
    if name == "plot_survival":
        result = kaplan_meier(
            np.arange(len(Y)), np.ones(len(Y)), np.where(TREATED, ARM, "none"), control="none"
        )
    if name == "plot_followers":
        wide, periods = pd.DataFrame({"A": TREATED}), [Period(treatment="A")]
        model = LongitudinalTMLE("glm", "glm", 1, periods=periods, regimes={ARM: 1})
        result = model.fit(wide, Y).estimate()
    assert getattr(plots, name)(result, ax=ax) is ax
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    assert ARM in svg.getvalue()


def test_a_new_love_plot_has_room_for_fifty_long_names():
    names = [f"{'a_very_long_name_' * 6}{j}" for j in range(60)]
    wide = pd.DataFrame(np.random.default_rng(1).normal(size=(300, 60)), columns=names)
    ax = plots.plot_balance(GFormula(n_bootstrap=2).fit(wide, Y, TREATED).estimate())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    matplotlib.pyplot.close(ax.figure)
    assert len(set(rows(ax))) == 50
    assert "50 largest of 60" in ax.get_xlabel()
    assert min(box.x0 for box in boxes) >= 0
    assert all(upper.y0 >= lower.y1 for upper, lower in itertools.pairwise(boxes))


def test_balance_shows_each_covariates_own_differences(result, ax):
    plots.plot_balance(result, ax=ax)
    table = result.diagnostics.balance.to_frame().set_index("covariate").loc[rows(ax)]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), table.smd_before)
    np.testing.assert_allclose(ax.lines[1].get_xdata(), table.smd_after)


def test_overlap_shows_each_arms_propensities(result, ax):
    plots.plot_overlap(result, ax=ax)
    for patch, members in zip(ax.patches, (~TREATED, TREATED), strict=True):
        percent, edges, _ = patch.get_data()
        counts, _ = np.histogram(result.rows.propensity[members, 1], edges)
        np.testing.assert_allclose(percent, 100 * counts / members.sum())


def test_overlap_of_a_transport_shows_the_density_ratio_on_a_log_axis(ax):
    result = TransportDR("glm", "glm", cv=1).fit(X[~TREATED], Y[~TREATED]).estimate(X[TREATED])
    plots.plot_overlap(result, ax=ax)
    assert ax.get_xscale() == "log"
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["study", "target"]


def test_weights_reach_the_largest_one(result, ax):
    edges = plots.plot_weights(result, ax=ax).patches[0].get_data().edges
    assert edges[-1] == pytest.approx(max(result.diagnostics.largest_weight.values()))


def test_a_forest_of_ratios_has_their_intervals_on_a_log_axis(result, ax):
    plots.plot_forest(compare(result, measure="ratio"), level=0.9, ax=ax)
    assert (rows(ax), ax.get_xscale()) == (["Unadjusted", "TMLE"], "log")
    np.testing.assert_allclose(intervals(ax)[1], result.ratio().conf_int(0.9))


def test_a_forest_of_subgroups_has_a_row_for_each(model, ax):
    results = model.estimate(by="sex")
    plots.plot_forest(results, ax=ax)
    assert rows(ax) == [f"sex = {sex} (n = {(X.sex == sex).sum()})" for sex in (0, 1)]
    assert ax.get_title("left") == f"Test of interaction: p = {results.heterogeneity().p_value:.3f}"
    np.testing.assert_allclose(intervals(ax), [part.conf_int() for part in results.values()])


def test_a_forest_of_three_arms_names_each_contrast(ax):
    result = TMLE("glm", "glm", cv=1).fit(X, Y, np.arange(300) % 3).estimate()
    plots.plot_forest({"ours": result, "paper": Estimate(1, 0.5)}, ax=ax)
    assert rows(ax) == ["ours (1 vs 0)", "ours (2 vs 0)", "paper"]
    np.testing.assert_allclose(intervals(ax)[1], result.difference(2).conf_int())


def test_the_heavy_contour_passes_through_the_robustness_value(result, ax):
    sensitivity = result.sensitivity(null=0.3)
    plots.plot_sensitivity(sensitivity, ax=ax)
    c_d, c_y = ax.collections[-1].get_paths()[0].vertices.T
    crossing = c_d[np.abs(c_d - c_y).argmin()]
    assert crossing == pytest.approx(sensitivity.robustness_value, rel=0.03)
    points = [(row["c_d"], row["c_y"]) for row in sensitivity.benchmarks]
    np.testing.assert_allclose([line.get_xydata()[0] for line in ax.lines], points)


def test_risks_of_a_super_learner_are_relative_to_the_best(ax):
    learner = SuperLearnerRegressor(LEARNER.estimators).fit(X, Y)
    plots.plot_risks(learner, ax=ax)
    assert rows(ax) == ["line", "mean"]
    np.testing.assert_allclose(ax.lines[0].get_xdata(), learner.cv_risks_ / learner.cv_risks_[0])


@pytest.mark.parametrize("name", ["plot_overlap", "plot_weights", "plot_risks"])
def test_a_plot_of_a_model_that_was_not_fitted_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} needs .*GFormula"):
        getattr(plots, name)(GFormula(n_bootstrap=2).fit(X, Y, TREATED).estimate())


def test_the_wrong_object_is_refused_with_the_right_one_named(model, result):
    with pytest.raises(TypeError, match=r"estimate\(\) returns; got TMLE"):
        plots.plot_balance(model)
    with pytest.raises(TypeError, match=r"results\[level\]"):
        plots.plot_overlap(model.estimate(by="sex"))
    with pytest.raises(ValueError, match="cannot share an axis"):
        plots.plot_forest({"ours": result, "paper": Estimate(1.2, 0.1, "log")})


def test_a_missing_extra_names_its_install_command(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"sktransport\[plots\]"):
        plots.plot_weights(result)
