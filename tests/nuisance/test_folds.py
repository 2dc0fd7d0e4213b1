import numpy as np
import pytest

import sktransport as skt
from sktransport.nuisance.folds import split_study, split_target
from sktransport.samples.population import Population
from sktransport.samples.reading import Design, read_study, read_target
from sktransport.samples.resampling import resample
from tests.simulated import changed, run, trial

ROWS = np.arange(400)


def one_fold_each(units, folds):
    return len(set(zip(units, folds, strict=True))) == len(set(units))


def test_a_rare_arm_is_spread_over_the_folds_and_clusters_stay_whole():
    data, clusters = trial(), ROWS // 10
    study = read_study(data.X, data.y, (ROWS % 100 == 0) * 1, None, Design(clusters=clusters))
    for seed in range(20):
        label = split_study(study, 4, np.random.default_rng(seed)).label
        assert sorted(label[study.arm == 1]) == [0, 1, 2, 3]
        assert one_fold_each(clusters, label)


def test_copies_of_a_unit_share_a_fold_across_both_samples_of_a_nested_trial():
    data, rng = trial(), np.random.default_rng(0)
    study = read_study(data.X, data.y, data.treatment, None, Design(clusters=ROWS // 10))
    target = read_target(data.X_target, study, Design(clusters=np.arange(600) // 10 + 20))
    drawn, population, rows = resample(study, Population.of(study, target, True), rng)
    folds = split_study(study, 5, rng).take(rows)
    label = np.r_[folds.label, split_target(population, drawn, folds, rng)]
    assert one_fold_each(np.r_[drawn.groups, population.target.groups], label)
    assert len(set(np.r_[drawn.units, population.target.units])) == 80


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
@pytest.mark.parametrize("scarce", ["events", "arm", "category", "clusters"])
def test_scarce_things_do_not_break_the_default_learners(scarce):
    data, fit = trial(binary=True), {}
    if scarce == "events":
        data = changed(data, y=(ROWS < 3) * 1.0)
    elif scarce == "arm":
        data = changed(data, treatment=(ROWS < 6) * 1)
    elif scarce == "category":
        data.X["kind"] = np.where(ROWS == 0, "rare", "common")
        data.X_target["kind"] = np.where(np.arange(600) < 2, "rare", "common")
    else:
        fit = {"clusters": ROWS % 3}
    result = run(skt.TransportTMLE(), data, fit)
    assert abs(result.estimate - result.unadjusted.estimate) < 3 * result.std_error < 2
