"""Score `TMLE()` beside the entrants to the 2016 Atlantic Causal Inference Conference."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

import sktransport as st
from benchmarks import markdown

OURS, SHOWN = "`TMLE()`", 8
LEAD, COVERAGE = 0.6, 0.93


def enter(setting, X, y, treatment):
    with warnings.catch_warnings(action="ignore", category=st.OverlapWarning):
        result = st.TMLE().fit(X, y, treatment=treatment).estimate(estimand="ATT")
    return OURS, setting, result.estimate, *result.conf_int()


def score(answers, settings):
    """Rank the methods by the RMSE of their sample ATT, in standard deviations of the outcome."""
    rows = answers.merge(settings, on="setting")
    figures = {
        "squares": ((rows.estimate - rows.sample_att) / rows.sd_y) ** 2,
        "width": (rows.high - rows.low) / rows.sd_y,
        "sample": rows.sample_att.between(rows.low, rows.high),
        "population": rows.population_att.between(rows.low, rows.high),
    }
    means = pd.DataFrame(figures).groupby(rows.method).mean()
    return means.assign(rmse=np.sqrt(means.squares)).sort_values("rmse")


def lay_out(scores, n_settings):
    ours, entrants = scores.loc[OURS], scores.drop(OURS)
    lead = ours.rmse / entrants.rmse.iloc[0]
    rows = [
        {
            "Rank": rank,
            "Method": row.Index,
            "RMSE": f"{row.rmse:.4f}",
            "Mean width": f"{row.width:.3f}",
            "Covers the sample ATT": f"{row.sample:.2f}",
            "Covers the population ATT": f"{row.population:.2f}",
        }
        for rank, row in enumerate(scores.itertuples(), start=1)
        if rank <= SHOWN or row.Index == OURS
    ]
    return markdown.table(
        rows,
        f"The best of {len(entrants)} entrants, on one replicate of {n_settings} settings. Errors "
        "and widths are in standard deviations of the outcome. The error is in the sample ATT, as "
        "in the competition; our interval is for the population ATT. "
        f"Our RMSE is {lead:.2f} of the best entrant's ({LEAD} or less): "
        f"{markdown.verdict(lead <= LEAD)}. Coverage of {COVERAGE} or more: "
        f"{markdown.verdict(ours.population >= COVERAGE)}.",
    )


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.competition", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=Path("../shared/data"), help="where the public data are")
    add("--jobs", type=int, default=-1, help="worker processes")
    add("--results", type=Path, default=markdown.RESULTS, help="where competition.md is written")
    options = parser.parse_args(arguments)
    folder = options.data / "acic2016"
    X, settings, entrants = (
        pd.read_csv(folder / f"{name}.csv") for name in ("covariates", "settings", "entrants")
    )
    with np.load(folder / "sets.npz") as sets:
        tasks = zip(settings.setting, sets["y"], sets["treatment"], strict=True)
    answers = Parallel(options.jobs, return_as="generator")(
        delayed(enter)(setting, X, y, treatment) for setting, y, treatment in tasks
    )
    ours = pd.DataFrame(
        tqdm(answers, total=len(settings)), columns=["method", "setting", "estimate", "low", "high"]
    )
    text = lay_out(score(pd.concat([entrants, ours]), settings), len(settings))
    markdown.write(options.results, "competition", text)
    print(text)


if __name__ == "__main__":
    main()
