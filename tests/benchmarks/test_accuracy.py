from collections import Counter
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import cells, methods, reference
from benchmarks.accuracy.__main__ import main
from benchmarks.accuracy.metrics import measure
from benchmarks.accuracy.store import Store
from benchmarks.accuracy.targets import judge
from benchmarks.competition import OURS, lay_out, score


def simulate(directory, *arguments):
    places = ["--runs", str(directory), "--results", str(directory)]
    main(["--designs", "mean-OR0-PS0", "--methods", "DR0", "--jobs", "1", *places, *arguments])
    with closing(Store(directory)) as store:
        return store.rows()


def test_a_resumed_run_keeps_its_rows_and_equals_an_unbroken_parallel_one(tmp_path):
    first = simulate(tmp_path / "resumed", "--replicates", "2")
    resumed = simulate(tmp_path / "resumed", "--replicates", "4")
    unbroken = simulate(tmp_path / "unbroken", "--replicates", "4", "--jobs", "2")
    pd.testing.assert_frame_equal(resumed[:2], first, check_exact=True)
    pd.testing.assert_frame_equal(resumed.drop(columns="seconds"), unbroken.drop(columns="seconds"))
    assert resumed.estimate.nunique() == 4
    table = (tmp_path / "resumed" / "transport-mean.md").read_text()
    assert f"| OR0-PS0 | DR0 | 4 (0) | {(resumed.estimate - resumed.truth).mean():.3f} " in table


def test_redo_discards_only_the_methods_named(tmp_path):
    both = ["--methods", "DR0", "IM"]
    simulate(tmp_path, *both, "--replicates", "3")
    rows = simulate(tmp_path, *both, "--replicates", "1", "--redo", "DR*")
    assert Counter(rows.method) == {"IM": 3, "DR0": 1}


def test_a_stopped_run_has_the_same_share_of_every_cell():
    chosen = [cells.Cell("transport", "a", "IM", 100), cells.Cell("transport", "b", "IM", 20)]
    first_half = cells.schedule(chosen, done=set())[:60]
    assert Counter(cell.design for cell, _ in first_half) == {"a": 50, "b": 10}


def test_the_competition_scores_the_sample_effect_and_covers_the_population_effect():
    settings = pd.DataFrame(
        {"setting": [1, 2], "sample_att": [1, 2], "population_att": [1.5, 2], "sd_y": [1, 2]}
    )
    answers = pd.DataFrame(
        {"method": [OURS, OURS, "other", "other"], "setting": [1, 2, 2, 1]}
        | {"estimate": [1.3, 2.8, 4, 2], "low": [1.2, 1, 3, 0], "high": [1.6, 3, 5, 4]}
    )
    scores = score(answers, settings)
    assert scores.rmse.to_dict() == pytest.approx({OURS: (0.25 / 2) ** 0.5, "other": 1})
    assert scores.loc[OURS, ["sample", "population"]].tolist() == [0.5, 1]
    assert "0.35 of the best entrant's (0.6 or less): met" in lay_out(scores, 2)


def test_a_refusal_is_a_failure_and_any_other_error_stops_the_run(monkeypatch):
    def fail(sample, seed):
        raise (ValueError, KeyError)[seed]("no overlap")

    monkeypatch.setitem(methods.METHODS, "DR0", fail)
    cell = cells.Cell("transport", "mean-OR0-PS0", "DR0", 2)
    assert cells.run_replicate(cell, 0)["failure"] == "no overlap"
    with pytest.raises(KeyError):
        cells.run_replicate(cell, 1)


@pytest.mark.parametrize(
    ("gain", "designs", "verdict"),
    [(2.1, 4, "met"), (1.9, 4, "**missed**"), (3, 2, "2 of 4 cells")],
)
def test_a_target_is_met_only_on_its_figure_and_with_all_its_cells(gain, designs, verdict):
    names = [name for name, method in reference.TRANSPORT if "OR1" in name and method == "DR2"]
    summary = pd.DataFrame({"design": names[:designs], "suite": "transport", "method": "default"})
    summary["rmse"] = [reference.TRANSPORT[name, "DR2"].rmse / gain for name in summary.design]
    summary = summary.assign(
        rmse_error=0.01, failures=0, share_run=1, coverage=0.95, se_ratio=1, width=0.3
    )
    (row,) = (row for row in judge(summary) if row["What"].endswith("OR1"))
    assert (row["Measured"][:4], row["Verdict"]) == (f"{gain:.2f}", verdict)


@pytest.mark.parametrize(
    ("design", "method", "replicates"),
    [
        ("mean-OR0-PS0", "glm", 120),
        ("small_trial", "glm", 120),
        ("school_trial", "glm", 40),
        ("cancer-1000", "glm", 80),
        ("mean-OR1-PS1", "default", 30),
    ],
)
@pytest.mark.monte_carlo
def test_standard_errors_match_the_spread_of_the_estimates(design, method, replicates):
    cell = cells.Cell("tuning", design, method, replicates)
    figures = measure(pd.DataFrame(cells.run_replicate(cell, r) for r in range(replicates)))
    assert figures["failures"] == 0
    # Three Monte Carlo errors of a log SD, and of a share.
    assert abs(np.log(figures["se_ratio"])) < 3 / np.sqrt(2 * replicates)
    assert figures["coverage"] > 0.95 - 3 * np.sqrt(0.95 * 0.05 / replicates)
