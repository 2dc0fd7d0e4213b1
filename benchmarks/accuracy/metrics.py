"""Performance measures and their Monte Carlo errors."""

import numpy as np
import pandas as pd

from benchmarks.accuracy import reference


def measure(rows):
    """Summarise one cell's replicates, leaving out those that failed."""
    error = (rows.estimate - rows.truth).dropna()
    intervals = rows.dropna(subset="std_error")
    covered = (intervals.lower <= intervals.truth) & (intervals.truth <= intervals.upper)
    sd, rmse, coverage = error.std(), np.sqrt((error**2).mean()), covered.mean()
    # The delta method keeps the fourth moment, so heavy tails widen the errors of SD and RMSE.
    sd_error = ((error - error.mean()) ** 2).sem() / (2 * sd)
    se_ratio = intervals.std_error.mean() / sd
    return {
        "replicates": len(rows),
        "failures": len(rows) - len(error),
        "successes": len(error),
        "intervals": len(intervals),
        "bias": error.mean(),
        "bias_error": error.sem(),
        "sd": sd,
        "sd_error": sd_error,
        "rmse": rmse,
        "rmse_error": (error**2).sem() / (2 * rmse),
        "se_ratio": se_ratio,
        "se_ratio_error": np.hypot(se_ratio * sd_error, intervals.std_error.sem()) / sd,
        "width": (intervals.upper - intervals.lower).median(),
        "coverage": coverage,
        "coverage_error": _share_error(covered.sum(), len(covered)),
    }


def _share_error(hits, trials):
    # Agresti and Coull's adjustment, so that 20 hits in 20 do not look certain.
    share = (hits + 2) / (trials + 4)
    return np.sqrt(share * (1 - share) / (trials + 4))


def against_published(ours, bias, sd):
    """Give z-scores of our bias and SD against published ones, each with its own chance error."""
    count = reference.TRANSPORT_REPLICATES
    # Their tails are not published; the same estimator has ours.
    log_sd_error = ours["sd_error"] / ours["sd"] * np.sqrt(1 + ours["successes"] / count)
    return {
        "bias_z": (ours["bias"] - bias) / np.hypot(ours["bias_error"], sd / np.sqrt(count)),
        "sd_z": np.log(ours["sd"] / sd) / log_sd_error,
    }


def seed_dependence(rows, seeds_per_data_set):
    """Give the SD over seeds as a share of the standard error, pooled and at its worst."""
    data_sets = rows.groupby(rows.replicate // seeds_per_data_set)
    shares = (data_sets.estimate.std() / data_sets.std_error.mean()).dropna()
    return {
        "data_sets": len(shares),
        "seed_share": np.sqrt((shares**2).mean()),
        "worst_seed_share": shares.max(),
    }


def summarise(rows, cells, seeds_per_data_set):
    """Give one row for each cell that has been run three times or more, in the cells' order."""
    groups = dict(list(rows.groupby(["suite", "design", "method"])))
    summaries = []
    for cell in cells:
        if len(group := groups.get(cell.key, ())) < 3:
            continue
        summary = vars(cell) | measure(group) | {"share_run": len(group) / cell.replicates}
        if published := reference.TRANSPORT.get((cell.design, cell.method)):
            summary |= against_published(summary, published.bias, published.sd)
        if cell.suite == "seeds":
            summary |= seed_dependence(group, seeds_per_data_set)
        summaries.append(summary)
    return pd.DataFrame(summaries)
