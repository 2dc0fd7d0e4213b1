import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy.metrics import against_published, measure, seed_dependence


def replicates(estimate, std_error=1.0):
    rows = pd.DataFrame({"estimate": estimate, "std_error": std_error, "truth": 1.0})
    margin = 2 * rows.std_error
    return rows.assign(
        lower=rows.estimate - margin, upper=rows.estimate + margin, replicate=rows.index
    )


def test_measures_match_a_hand_calculation_that_leaves_out_failures():
    figures = measure(replicates([0, 2, 4, np.nan], [1, np.nan, 1.2, np.nan]))
    expected = {"replicates": 4, "failures": 1, "intervals": 2, "bias": 1, "sd": 2}
    expected |= {"rmse": np.sqrt(11 / 3), "se_ratio": 0.55, "coverage": 0.5}
    assert {name: figures[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bias", "sd", "rmse", "se_ratio", "coverage"])
def test_monte_carlo_errors_match_the_spread_of_heavy_tailed_simulations(name):
    draws = np.random.default_rng(0).laplace(1.2, size=(200, 500))
    runs = pd.DataFrame([measure(replicates(run)) for run in draws])
    assert runs[f"{name}_error"].mean() == pytest.approx(runs[name].std(), rel=0.15)


def test_z_scores_allow_for_chance_in_both_simulations():
    ours = {"bias": 0.1, "bias_error": 1000**-0.5, "sd": 1.1, "sd_error": 0.055, "successes": 1000}
    expected = {"bias_z": 0.1 / np.sqrt(0.002), "sd_z": np.log(1.1) / (0.05 * np.sqrt(2))}
    assert against_published(ours, bias=0, sd=1) == pytest.approx(expected)


def test_seed_dependence_ignores_differences_between_data_sets():
    figures = seed_dependence(replicates([0, 1, 2, 50, 50, 50], 10), seeds_per_data_set=3)
    expected = {"data_sets": 2, "seed_share": np.sqrt(0.005), "worst_seed_share": 0.1}
    assert figures == pytest.approx(expected)
