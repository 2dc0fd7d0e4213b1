"""Draw the default estimators' error and coverage beside their comparators'."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.accuracy import reference

_COMPARATORS = {
    "transport": "published DR2",
    "observational": "R's tmle",
    "tuning": "GLM learners",
    "held-out": "GLM learners",
    "thin": "GLM learners",
}


def _comparator(row, summary):
    """Give the RMSE and coverage that a default is set against."""
    if row.suite == "transport":
        published = reference.TRANSPORT[row.design, "DR2"]
        return published.rmse, published.coverage
    if peer := reference.R_TMLE.get(row.design):
        return peer["rmse"], peer["coverage"]
    glm = summary[(summary.design == row.design) & (summary.method == "glm")]
    return (glm.rmse.iloc[0], glm.coverage.iloc[0]) if len(glm) else (np.nan, np.nan)


def save_plot(summary, path):
    defaults = summary[(summary.method == "default") & summary.suite.isin(list(_COMPARATORS))]
    if defaults.empty:
        return
    suites = list(defaults.groupby("suite", sort=False))
    figure = Figure(
        figsize=(11, 1 + 0.22 * len(defaults) + 0.4 * len(suites)), layout="constrained"
    )
    heights = [len(rows) for _, rows in suites]
    grid = figure.subplots(
        len(suites), 4, sharex="col", sharey="row", squeeze=False, height_ratios=heights
    )
    for axes, (suite, rows) in zip(grid, suites, strict=True):
        rmse, coverage = np.transpose([_comparator(row, summary) for row in rows.itertuples()])
        panels = [
            (rows.bias / rows.sd, rows.bias_error / rows.sd, 0),
            (rows.rmse / rmse, rows.rmse_error / rmse, 1),
            (rows.se_ratio, rows.se_ratio_error, 1),
            (rows.coverage, rows.coverage_error, 0.95),
        ]
        places = np.arange(len(rows))
        for axis, (value, error, ideal) in zip(axes, panels, strict=True):
            axis.axvline(ideal, color="0.6", linewidth=1)
            axis.errorbar(value, places, xerr=1.96 * error, fmt="o", markersize=4, label="default")
        axes[3].plot(coverage, places, "x", color="C1", label="comparator")
        axes[0].set_yticks(places, rows.design)
        axes[0].set_ylim(len(rows) - 0.5, -0.5)
        axes[0].set_title(f"{suite}, against {_COMPARATORS[suite]}", loc="left", fontsize=10)
    labels = ("Bias / SD", "RMSE / comparator's", "Mean SE / SD", "Coverage of the 95% interval")
    for axis, label in zip(grid[-1], labels, strict=True):
        axis.set_xlabel(label)
    figure.legend(
        *grid[0, 3].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        title="Bars are 95% Monte Carlo intervals",
        frameon=False,
    )
    figure.savefig(path, dpi=110)
