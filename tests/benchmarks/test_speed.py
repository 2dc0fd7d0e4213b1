import sys

import numpy as np
import pytest

from benchmarks.speed import data, double_ml, ours, process
from benchmarks.speed.__main__ import compare, main


def test_we_and_double_ml_are_timed_on_the_same_computation():
    arrays = data.cohort(np.random.default_rng(0), None, 2000) | {"folds": np.arange(2000) % 5}
    assert ours.aipw(**arrays)() == pytest.approx(double_ml.aipw(**arrays)(), abs=1e-4)


def test_peak_memory_is_that_of_the_program_measured():
    def peak(size):
        return process.run([sys.executable, "-c", f"b'x' * {size}"], threads=1)[1]

    # A child's peak is never below that of the process that starts it.
    size = peak(0)
    assert peak(size + 2**28) - peak(size + 2**27) == pytest.approx(2**27, rel=0.05)
    assert peak(0) < size + 2**27


def test_speed_and_memory_are_judged_against_their_targets():
    mine = {"seconds": 2, "estimate": 1, "peak": 500, "idle": 150, "data": 100}
    timings = {("aipw_large", "ours"): mine, ("aipw_large", "double_ml"): mine | {"seconds": 9}}
    assert [row["Ours (target)"] for row in compare(["aipw_large"], timings)] == [
        "memory 3.5 times the data (under 4): met",
        "4.50 times as fast (8): **missed**",
    ]


def test_a_stopped_peer_gives_a_bound_and_a_job_is_judged_against_its_baseline():
    assert process.run([sys.executable, "-c", "import signal; signal.pause()"], 1, 0.1)[0] is None
    mine = {"seconds": 5, "estimate": 1, "peak": 3e9}
    timings = {
        ("forest", "ours"): mine,
        ("forest", "R"): {"seconds": 45, "stopped": True, "peak": 1},
        ("levels_100", "ours"): mine | {"seconds": 2},
        ("levels_1000", "ours"): mine,
    }
    assert [row["Ours (target)"] for row in compare(["forest", "levels_1000"], timings)][1:] == [
        "more than 9.00 times as fast (5): met",
        "under 2 GB: **missed**; 2.50 times as long as a tenth of the levels (3 or less): met",
    ]


def test_thread_variables_are_set_or_cleared(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    program = [sys.executable, "-c", "import os; print(os.getenv('OMP_NUM_THREADS'))"]
    assert [process.run(program, threads)[0] for threads in (2, None)] == ["2\n", "None\n"]


def test_an_absent_r_is_skipped_with_a_message(tmp_path, capsys):
    places = ["--rscript", str(tmp_path / "Rscript"), "--results", str(tmp_path)]
    with pytest.raises(SystemExit, match="Nothing was timed"):
        main(["--jobs", "dr2", "--sides", "R", *places])
    assert "Skipping R on dr2" in capsys.readouterr().out
