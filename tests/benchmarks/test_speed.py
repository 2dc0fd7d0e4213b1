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
        "4.50 times as fast (5): **missed**",
    ]


def test_an_absent_r_is_skipped_with_a_message(tmp_path, capsys):
    places = ["--rscript", str(tmp_path / "Rscript"), "--results", str(tmp_path)]
    with pytest.raises(SystemExit, match="Nothing was timed"):
        main(["--jobs", "dr2", "--sides", "R", *places])
    assert "Skipping R on dr2" in capsys.readouterr().out
