"""Judge the results against the project's accuracy targets."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.accuracy import reference
from benchmarks.accuracy.cells import BROAD, CELLS
from benchmarks.accuracy.methods import BOOTSTRAP_DEFAULTS
from benchmarks.accuracy.tables import scenarios, with_error
from benchmarks.designs.thin import THIN
from benchmarks.markdown import table, verdict


def _published_dr2(summary):
    return summary.design.map(lambda design: reference.TRANSPORT[design, "DR2"].rmse)


def _gain(summary):
    gain = np.exp(np.log(_published_dr2(summary) / summary.rmse).mean(skipna=False))
    error = gain * np.linalg.norm(summary.rmse_error / summary.rmse) / len(summary)
    return gain >= 2, f"{gain:.2f} ({error:.2f}) times"


def _within(summary, name, low, high, decimals=3):
    values = summary[name]
    outside = summary[~values.between(low, high)]
    others = [f"{row.design} {with_error(row, name, decimals)}" for _, row in outside.iterrows()]
    span = " to ".join(dict.fromkeys(f"{end:.{decimals}f}" for end in (values.min(), values.max())))
    return outside.empty, _naming(span, others)


def _relative_rmse(summary, peer, limit):
    ratio = summary.assign(ratio=summary.rmse / peer, ratio_error=summary.rmse_error / peer)
    return _within(ratio, "ratio", 0, limit, decimals=2)


def _against_dr2(summary):
    return _relative_rmse(summary, _published_dr2(summary), 1.05)


def _against_r(summary):
    return _relative_rmse(summary, summary.design.map(lambda d: reference.R_TMLE[d]["rmse"]), 1)


def _against_glm(summary):
    glm = summary[summary.method == "glm"].set_index("design").rmse
    defaults = summary[summary.method == "default"]
    return _relative_rmse(defaults, defaults.design.map(glm), 1.1)


def _widening(summary):
    ratios = summary.width / summary.design.map(reference.FIRST_WIDTHS)
    others = [f"{d} {r:.2f}" for d, r in zip(summary.design, ratios, strict=True) if r > 1.15]
    text = f"{ratios.min():.2f} to {ratios.max():.2f}, median {ratios.median():.2f}"
    return not others, _naming(text, others)


def _kang_schafer(summary):
    row = summary.iloc[0]
    text = f"{with_error(row, 'coverage', 3)}; {with_error(row, 'rmse', 2)}"
    return row.coverage >= 0.88 and row.rmse <= 0.85, text


def _gaps(summary):
    row = summary.iloc[0]
    text = f"{with_error(row, 'coverage', 3)}; {abs(row.bias) / row.sd:.2f}"
    return row.coverage >= 0.93 and abs(row.bias) < row.sd / 3, text


def _seeds(summary):
    shares = summary.seed_share
    others = [f"{r.design} {r.seed_share:.2f}" for r in summary[~(shares < 0.2)].itertuples()]
    return not others, _naming(f"{shares.min():.2f} to {shares.max():.2f}", others)


def _robustness(summary):
    met, figures = True, []
    for (family, wrong), group in scenarios(summary):
        first, last = group.iloc[0], group.iloc[-1]
        met &= abs(last.bias) <= max(abs(first.bias) / 4, 3 * last.bias_error)
        figures.append(f"{family}, {wrong}: {first.bias:.3f} to {with_error(last, 'bias', 3)}")
    return met, "; ".join(figures)


def _naming(text, exceptions):
    return f"{text}; outside: {', '.join(exceptions)}" if exceptions else text


def _default(*suites, design=""):
    return lambda cell: cell.method == "default" and cell.suite in suites and design in cell.design


def _default_on(*designs):
    return lambda cell: cell.method == "default" and cell.design in designs


def _published(cell):
    at_published_size = cell.suite == "transport" or cell.design in reference.R_TMLE
    return at_published_size and _default("transport", "observational")(cell)


_WIDTH = partial(_within, name="se_ratio", low=0.85, high=1.15, decimals=2)
_BROAD_COVERAGE = partial(_within, name="coverage", low=0.92, high=1)

# What is measured, its target, the cells it concerns, and the judgement.
TARGETS = (
    (
        "Published DR2's RMSE over the default's, OR1",
        "geometric mean 2 or more",
        _default("transport", design="OR1"),
        _gain,
    ),
    (
        "Default RMSE over published DR2's, OR0",
        "1.05 or less",
        _default("transport", design="OR0"),
        _against_dr2,
    ),
    (
        "Default RMSE over that of R's tmle",
        "1 or less",
        lambda cell: _published(cell) and cell.design in reference.R_TMLE,
        _against_r,
    ),
    (
        "Coverage, published designs",
        "0.935 to 0.98",
        _published,
        partial(_within, name="coverage", low=0.935, high=0.98),
    ),
    ("Median width over 0.1.0's, published designs", "1.15 or less", _published, _widening),
    (
        "Coverage where the study is thin",
        "0.92 or more",
        _default_on(*(draw.__name__ for draw in THIN)),
        _BROAD_COVERAGE,
    ),
    (
        "Kang and Schafer: coverage; RMSE",
        "0.88 or more; 0.85 or less",
        _default_on("kang_schafer"),
        _kang_schafer,
    ),
    (
        "A U-shaped confounder with gaps: coverage; bias / SD",
        "0.93 or more; under a third",
        _default_on("u_shaped_gaps"),
        _gaps,
    ),
    (
        "Coverage, `staged_disease` and `triage_rules`",
        "0.93 or more",
        _default_on("staged_disease", "triage_rules"),
        partial(_within, name="coverage", low=0.93, high=1),
    ),
    (
        "Coverage of the G-formula, IPTW and IPTW-RA under poor overlap",
        "0.92 or more",
        lambda cell: cell.method in BOOTSTRAP_DEFAULTS and cell.design in reference.R_TMLE,
        _BROAD_COVERAGE,
    ),
    (
        "Default RMSE over that with GLM learners",
        "1.1 or less",
        lambda cell: cell.suite in BROAD,
        _against_glm,
    ),
    ("Coverage, tuning half", "0.92 or more", _default("tuning"), _BROAD_COVERAGE),
    ("Coverage, held-out half", "0.92 or more", _default("held-out"), _BROAD_COVERAGE),
    ("Mean SE / SD, both halves", "0.85 to 1.15", _default("tuning", "held-out"), _WIDTH),
    ("Mean SE / SD, published designs", "0.85 to 1.15", _published, _WIDTH),
    ("SD over `random_state` / SE", "under 0.2", _default("seeds"), _seeds),
    (
        "Bias with one model wrong, smallest to largest n",
        "falls to a quarter, or within 3 Monte Carlo errors of zero",
        lambda cell: cell.suite == "robustness" and "both" not in cell.design,
        _robustness,
    ),
)


def judge(summary):
    """Give a row for each target. One gets a verdict only when all of its cells have results."""
    keys = pd.MultiIndex.from_frame(summary[["suite", "design", "method"]])
    rows = []
    for what, target, concerns, judgement in TARGETS:
        needed = [cell.key for cell in CELLS if concerns(cell)]
        results = summary[keys.isin(needed)]
        row = {"What": what, "Target": target, "Measured": "", "Verdict": "not run"}
        if len(results):
            met, row["Measured"] = judgement(results)
            if failures := results.failures.sum():
                row["Measured"] += f"; {failures} runs failed"
            complete = len(results) == len(needed)
            row["Verdict"] = verdict(met) if complete else f"{len(results)} of {len(needed)} cells"
            if (share := results.share_run.min()) < 1:
                row["Verdict"] += f", on {share:.1%} of the runs"
        rows.append(row)
    return rows


def targets_table(summary):
    return table(
        judge(summary),
        "Monte Carlo standard errors are in brackets. Coverage, width and RMSE are judged on the "
        "measured figure, with no allowance for that error.",
    )
