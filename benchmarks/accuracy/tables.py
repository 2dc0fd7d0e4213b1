"""One Markdown table for each part of the results."""

from math import floor, isfinite, log10

from benchmarks.accuracy import reference
from benchmarks.accuracy.cells import BROAD, DESIGNS, SEEDS_PER_DATA_SET
from benchmarks.accuracy.methods import DEFAULTS
from benchmarks.markdown import table, verdict

_NOTE = "Monte Carlo standard errors are in brackets. Failed runs are left out of the figures."
_SUBSET = (
    "Bootstrap intervals, and their standard errors, come from the number of runs given after "
    "the coverage."
)


def with_error(row, name, decimals):
    value, error = row[name], row[f"{name}_error"]
    return f"{value:.{decimals}f} ({error:.{decimals}f})" if isfinite(value + error) else ""


def _runs(row):
    return f"{row.replicates} ({row.failures})"


def _performance(row):
    decimals = max(0, 2 - floor(log10(row.rmse))) if row.rmse > 0 else 3
    if row.suite in ("transport", "observational"):
        decimals = 3
    subset = f", {row.intervals} runs" if 0 < row.intervals < row.successes else ""
    return {
        "Runs (failed)": _runs(row),
        "Bias": with_error(row, "bias", decimals),
        "SD": with_error(row, "sd", decimals),
        "RMSE": with_error(row, "rmse", decimals),
        "Mean SE / SD": with_error(row, "se_ratio", 2),
        "Coverage": with_error(row, "coverage", 3) + subset,
    }


def _transport(summary):
    rows = []
    for _, row in summary.iterrows():
        line = {"Design": row.design.partition("-")[2], "Method": row.method, **_performance(row)}
        published = reference.TRANSPORT[row.design, row.method]
        line["Published bias / SD / coverage"] = " / ".join(f"{x:.3f}" for x in published)
        line["z of bias / SD"] = f"{row.bias_z:.1f} / {row.sd_z:.1f}"
        rows.append(line)
    outside = (summary.bias_z.abs() > 3) | (summary.sd_z.abs() > 3)
    return table(
        rows,
        f"{_NOTE} {_SUBSET} Published figures are those of Cappiello, Zhang, Cui and Shen (2020); "
        "z is our difference from them in Monte Carlo errors of both runs, allowing for heavy "
        f"tails. {(~outside).sum()} of {len(rows)} are within 3: {verdict(not outside.any())}.",
    )


def _observational(summary):
    rows = [
        {"Design": row.design.partition("-")[0], "Method": row.method, **_performance(row)}
        for _, row in summary.iterrows()
    ]
    return table(
        rows,
        f"{_NOTE} {_SUBSET} `main` and `stepwise` are logistic models with raw weights and no "
        "sample splitting.",
    )


def _defaults(summary):
    rows = []
    for design, group in summary.groupby("design", sort=False):
        for _, row in group.iterrows():
            rows.append({"Design": design, "Method": row.method, **_performance(row)})
        if peer := reference.R_TMLE.get(design):
            figures = {"Bias": peer["bias"], "RMSE": peer["rmse"], "Coverage": peer["coverage"]}
            method = {"Method": "R's tmle 2.1.1", "Runs (failed)": peer["replicates"]}
            rows.append({"Design": design, **method, **figures})
    return table(
        rows,
        f"{_NOTE} {_SUBSET} Each estimator has no arguments. `default` is `TransportDR` where "
        "there is a target, and `TMLE` elsewhere.",
    )


def _broad(summary):
    rows = []
    for design, group in summary.groupby("design", sort=False):
        description = f"`{design}`: {DESIGNS[design].__doc__.rstrip('.')}"
        for _, row in group.iterrows():
            rows.append({"Design": description, "Learners": row.method, **_performance(row)})
            description = ""
    return table(
        rows,
        f"{_NOTE} The estimator is `TransportDR` where there is a target, and `TMLE` elsewhere.",
    )


def _seeds(summary):
    rows = [
        {
            "Design": row.design,
            "Data sets": int(row.data_sets),
            "Runs (failed)": _runs(row),
            "SD over seeds / SE": f"{row.seed_share:.3f}",
            "Worst data set": f"{row.worst_seed_share:.3f}",
        }
        for _, row in summary.iterrows()
    ]
    return table(
        rows,
        f"The default estimator with {SEEDS_PER_DATA_SET} values of `random_state` on each data "
        "set. The pooled figure is the root mean square over the data sets.",
    )


def scenarios(summary):
    """Group the double-robustness cells by family and wrong model, each in order of size."""
    parts = summary.design.str.extract(r"(?P<family>\w+)-wrong-(?P<wrong>\w+)-(?P<n>\d+)")
    return summary.join(parts.astype({"n": int})).groupby(["family", "wrong"], sort=False)


def _robustness(summary):
    rows = [
        {"Family": family, "Wrong model": wrong}
        | {
            f"n = {row.n:,}": f"{with_error(row, 'bias', 4)}; {_runs(row)}"
            for _, row in group.iterrows()
        }
        for (family, wrong), group in scenarios(summary)
    ]
    return table(
        rows,
        "Bias (Monte Carlo standard error); runs (failed). `TransportDR` and `TMLE` with GLM "
        "learners and default weights. With both models wrong the bias should stay.",
    )


def tables(summary):
    """Map a file's name to its text, for each part that has results."""
    default = summary.method.isin(DEFAULTS)
    transport = summary[(summary.suite == "transport") & ~default]
    observational = summary[(summary.suite == "observational") & ~default]
    published = summary.suite.isin(["transport", "observational"])
    parts = {
        "published-defaults": (_defaults, summary[published & default]),
        **{
            f"transport-{name}": (_transport, transport[transport.design.str.startswith(name)])
            for name in ("mean", "effect")
        },
        **{
            f"observational-{n}": (
                _observational,
                observational[observational.design.str.endswith(f"-{n}")],
            )
            for n in (1000, 10_000)
        },
        **{f"broad-{part}": (_broad, summary[summary.suite == part]) for part in BROAD},
        "seeds": (_seeds, summary[summary.suite == "seeds"]),
        "robustness": (_robustness, summary[summary.suite == "robustness"]),
    }
    return {name: lay_out(rows) for name, (lay_out, rows) in parts.items() if len(rows)}
