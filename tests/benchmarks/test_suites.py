import numpy as np
import pandas as pd
import pytest

import sktransport as skt
from benchmarks.suites import analyses, longitudinal, survival


@pytest.mark.parametrize("name", ["crossing", "competing"])
def test_a_design_s_true_risks_are_what_its_data_show(name):
    design = survival.DESIGNS[name]
    study, target = design.draw(np.random.default_rng(0), 20)
    observational = design.propensity is not None
    cls = skt.IPTW if observational else skt.TransportWeighting
    curves = cls(n_bootstrap=2, censoring_learner="glm").fit(**study).estimate(*target)
    for arm, truth in enumerate(design.risk(design.horizon)):
        assert curves.risk(design.horizon, 1).mean(arm).estimate == pytest.approx(truth, abs=0.03)


def test_errors_are_compared_on_the_same_data_sets():
    ours = pd.DataFrame({"error": [0.1, -0.1, 9], "covers 0": [True, True, False]})
    theirs = pd.DataFrame({"error": [0.2, 0.2]})
    table = longitudinal.tables({("panel", "TMLE"): ours, ("panel", "ltmle"): theirs})
    assert "| ltmle | 2 | 0.2000 | 0.2000 | 0.50 |" in table
    assert "0.667" in table


@pytest.mark.parametrize("name", ["trial_500_binary", "overlap_curved", "survey", "table_curved"])
def test_a_design_s_truth_is_what_its_replicates_average(name):
    method = next(iter(analyses.methods(name)))
    runs = pd.DataFrame([analyses.replicate(name, method, seed)[0] for seed in range(5)])
    assert abs(runs.error.mean()) < 3 * runs.std_error.mean() / np.sqrt(5)
    assert f"(`{name}`) | {method} | 5 |" in analyses.tables({(name, method): runs})
