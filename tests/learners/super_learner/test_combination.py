import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktransport.learners.super_learner.combination import choose_weights


def assert_least_on_simplex(weights, gradient):
    """A convex risk is least where no vertex lies downhill."""
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert weights @ gradient - gradient.min() <= 1e-9


@pytest.mark.parametrize("seed", range(40))
def test_convex_weights_meet_the_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    n, k = rng.choice([3, 30, 500]), rng.integers(1, 9)
    shares = rng.dirichlet(np.ones(n))
    truth = rng.random(n)
    y = (rng.random(n) < truth).astype(float)
    # Clipping makes learners that are sure and wrong; drawing columns makes duplicates.
    noisy = np.clip(truth[:, None] + rng.normal(size=(n, k)) * rng.random(k), 0, 1)
    predictions = noisy[:, rng.integers(k, size=k)]

    weights = choose_weights("convex", predictions, y, shares, "squared_error")
    assert_least_on_simplex(weights, shares * (predictions @ weights - y) @ predictions)

    weights = choose_weights("convex", predictions, y, shares, "log_loss")
    likelihoods = np.where(y[:, None], predictions, 1 - predictions).clip(np.finfo(float).eps)
    assert_least_on_simplex(weights, -(shares / (likelihoods @ weights)) @ likelihoods)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_opposite_biases_cancel_in_any_units_beside_a_wild_learner(unit):
    y = np.linspace(0, 1, 50)
    wild = 1e14 * np.cos(np.arange(50))
    predictions = np.column_stack([y + 1, y - 3, wild])
    weights = choose_weights("convex", predictions * unit, y * unit, y * 0 + 0.02, "squared_error")
    assert_allclose(weights, [0.75, 0.25, 0], atol=1e-7)


def test_learners_that_all_point_the_wrong_way_still_get_weights():
    y = np.array([-1.0, 1.0])
    weights = choose_weights("convex", np.outer(y, [-1, -2]), y, np.full(2, 0.5), "squared_error")
    assert_allclose(weights, [1, 0])


@pytest.mark.parametrize("loss", ["log_loss", "squared_error"])
def test_sure_learners_of_three_classes_get_the_class_shares(loss):
    y = np.eye(3)[[0, 0, 0, 1, 1, 2]]
    predictions = np.tile(np.eye(3), (6, 1, 1))
    weights = choose_weights("convex", predictions, y, np.full(6, 1 / 6), loss)
    assert_allclose(weights, [3 / 6, 2 / 6, 1 / 6])
