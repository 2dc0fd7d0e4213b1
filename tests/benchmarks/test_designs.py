import inspect

import numpy as np
import pytest
from scipy.special import expit

from benchmarks.designs import held_out, misspecified, tuning
from benchmarks.designs.population import Population, category, design, true_value

BROAD = tuning.DESIGNS | held_out.DESIGNS


def test_the_halves_are_of_one_size_and_share_no_design():
    assert len(tuning.DESIGNS) == len(held_out.DESIGNS) == len(BROAD) / 2


def test_the_truth_of_an_exponential_tilt_is_its_shift():
    # Where few are selected the odds are the probability, and they shift a normal by their slope.
    def describe(z):
        return Population({}, z[0] + z[1] ** 2, selection=-20 + 0.5 * z[0])

    assert true_value(describe, 2) == pytest.approx(1.5, abs=5e-4)


@pytest.mark.parametrize("name", BROAD)
def test_a_broad_truth_is_far_more_exact_than_any_estimate(name):
    draw = BROAD[name]
    sample = draw(np.random.default_rng(0))
    another = true_value(inspect.unwrap(draw), latent=8, seed=1)
    least_error = np.nanstd(sample.y) / np.sqrt(len(sample.y))
    assert sample.truth == pytest.approx(another, abs=least_error / 50)


def test_samples_weighted_by_the_true_design_give_the_truth():
    @design(latent=3, n=200_000, n_target=100_000, cluster_size=2, shared=1)
    def draw(z):
        return Population(
            {"x": z[1]},
            z[1],
            2 * z[1] + z[2],
            propensity=0.3,
            selection=0.6 * z[1],
            response=(0.9, expit(1 + z[1])),
            inclusion=0.3 + 0.5 * (z[2] > 0),
        )

    sample = draw(np.random.default_rng(0))
    x, arm, seen = sample.X.x.to_numpy(), sample.treatment, ~np.isnan(sample.y)
    weights = sample.sample_weight * np.exp(0.6 * x) / np.where(arm, expit(1 + x), 0.9)
    control, treated = (
        np.average(sample.y[rows], weights=weights[rows])
        for rows in (seen & (arm == 0), seen & (arm == 1))
    )
    assert treated - control == pytest.approx(sample.truth, abs=0.04)
    target_mean = np.average(sample.X_target.x, weights=sample.target_weight)
    assert target_mean == pytest.approx(sample.truth, abs=0.015)
    assert arm.mean() == pytest.approx(0.3, abs=0.005)


def test_a_school_has_one_arm_and_one_poverty_rate():
    sample = tuning.school_trial(np.random.default_rng(0))
    schools = sample.X.assign(arm=sample.treatment).groupby(sample.clusters)
    assert (schools[["arm", "poverty"]].nunique() == 1).all(axis=None)
    assert 30 < schools.ngroups < 50


def test_categories_have_their_shares():
    labels = category(np.random.default_rng(0).standard_normal(50_000), {"a": 0.7, "b": 0.3})
    assert np.mean(labels == "a") == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("wrong", misspecified.WRONG)
def test_only_the_model_called_wrong_is_bent(wrong):
    line = np.outer([1, 0, 0], np.linspace(-2, 2, 9))
    people = inspect.unwrap(misspecified.misspecified("transport", wrong, 10))(line)
    assert np.allclose(np.diff(people.untreated, 2), 0) == (wrong == "weights")
    assert np.allclose(np.diff(people.selection, 2), 0) == (wrong == "outcome")
