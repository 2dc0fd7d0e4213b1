"""What holds for every built-in learner."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.utils.estimator_checks import check_estimator

from sktransport import learners
from sktransport.learners.models import _base

PUBLIC = [getattr(learners, name) for name in learners.__all__]
LEARNERS = [cls for cls in PUBLIC if isinstance(cls, type) and issubclass(cls, _base.BaseLearner)]
CLASSIFIERS = [learner for learner in LEARNERS if is_classifier(learner())]
REGRESSORS = [learner for learner in LEARNERS if learner not in CLASSIFIERS]
every_learner = pytest.mark.parametrize("learner", LEARNERS)
every_classifier = pytest.mark.parametrize("learner", CLASSIFIERS)


def draw(learner, n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            rng.normal(size=n),
            rng.lognormal(size=n),
            rng.integers(2, size=n),
            rng.integers(5, size=n),
        ]
    )
    signal = X[:, 0] * (1 + X[:, 2]) - np.log(X[:, 1]) + (X[:, 3] > 2)
    if learner in CLASSIFIERS:
        return X, (rng.random(n) < expit(signal)).astype(int)
    return X, signal + rng.normal(size=n)


def nested_subsets(n):
    outer, inner = np.arange(n) % 3, np.arange(n) // 3 % 3
    return np.array([(outer != a) & (inner != b) for a in range(3) for b in range(4)])


def respond(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


@every_learner
def test_passes_scikit_learns_checks(learner):
    results = check_estimator(learner(), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@every_learner
def test_shared_fits_equal_fits_made_one_at_a_time(learner):
    X, y = draw(learner)
    weight = np.random.default_rng(1).uniform(0.5, 1.5, len(y))
    subsets, rows = nested_subsets(len(y)), np.arange(len(y))
    shared = learner()._fit_subsets(X, y, subsets, weight)
    for i, subset in enumerate(subsets):
        alone = learner()._fit_subsets(X, y, subset[None], weight)
        assert_allclose(shared.predict(i, rows), alone.predict(0, rows), atol=1e-7)
        assert_allclose(shared.predict(i, rows), respond(shared.model(i), X), atol=1e-9)


@pytest.mark.parametrize(
    "learner",
    [cls for cls in LEARNERS if cls.__name__.startswith(("GLM", "Inter", "Bayes", "Step"))],
)
def test_shared_linear_fits_equal_plain_fits_to_the_subsets_rows(learner):
    X, y = draw(learner)
    subsets = nested_subsets(len(y))
    shared = learner()._fit_subsets(X, y, subsets)
    for i, subset in enumerate(subsets):
        plain = learner().fit(X[subset], y[subset])
        assert_allclose(respond(shared.model(i), X), respond(plain, X), atol=1e-7)


@every_learner
def test_fits_split_into_batches_are_the_same(learner, monkeypatch):
    X, y = draw(learner)
    subsets, rows = nested_subsets(len(y))[:4], np.arange(len(y))
    together = learner()._fit_subsets(X, y, subsets)
    monkeypatch.setattr(_base, "BATCH_ENTRIES", 1)
    apart = learner()._fit_subsets(X, y, subsets)
    for i in range(4):
        assert_allclose(apart.predict(i, rows), together.predict(i, rows), atol=1e-7)


@every_learner
@pytest.mark.parametrize("n_noise", [0, 16])
def test_outcomes_outside_a_subset_do_not_reach_its_fit(learner, n_noise):
    X, y = draw(learner, n=150 if n_noise else 400)
    if "Interaction" not in learner.__name__:
        X = np.hstack([X, np.random.default_rng(1).normal(size=(len(y), n_noise))])
    subsets, rows = nested_subsets(len(y)), np.arange(len(y))
    changed = np.where(subsets[0], y, 1 - y if learner in CLASSIFIERS else 1e9 * X[:, 0] ** 2)
    before, after = (learner()._fit_subsets(X, outcome, subsets) for outcome in (y, changed))
    assert_allclose(after.predict(0, rows), before.predict(0, rows), atol=1e-7)


@every_learner
def test_predictions_do_not_depend_on_the_columns_units_or_order(learner):
    X, y = draw(learner)
    new = draw(learner, seed=1)[0]
    # arm's intercept prior, which the Bayesian classifier follows, depends on the columns' zeros.
    shift = 0 if learner is learners.BayesianGLMClassifier else np.array([2000, 0, -3, 1e4])

    def recode(X):
        return (X * [1, 1e-9, 1e7, 12] + shift)[:, [2, 0, 3, 1]]

    expected = respond(learner().fit(X, y), new)
    assert_allclose(respond(learner().fit(recode(X), y), recode(new)), expected, atol=1e-6)


@pytest.mark.parametrize("learner", REGRESSORS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_predictions_follow_the_outcomes_units(learner, unit):
    X, y = draw(learner)
    rescaled = learner().fit(X, (y + 1000) * unit).predict(X) / unit - 1000
    assert_allclose(rescaled, learner().fit(X, y).predict(X), atol=1e-6)


@every_learner
def test_a_weight_counts_as_that_many_rows(learner):
    X, y = draw(learner)
    counts = np.random.default_rng(1).integers(4, size=len(y))
    repeated = learner().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(respond(learner().fit(X, y, counts), X), respond(repeated, X), atol=1e-6)


@every_learner
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_scale_of_sampling_weights_does_not_matter(learner, scale):
    X, y = draw(learner)
    weight = np.random.default_rng(1).lognormal(size=len(y))
    expected = respond(learner().fit(X, y, weight), X)
    assert_allclose(respond(learner().fit(X, y, weight * scale), X), expected, atol=1e-6)


def awkward_data(name):
    rng = np.random.default_rng(2)
    X = rng.normal(size={"wide": (12, 40), "four rows": (4, 3)}.get(name, (80, 3)))
    y = (X[:, 0] > np.median(X[:, 0])).astype(int)  # separated, too
    if name == "collinear":
        X = np.column_stack([X, X[:, 0], X[:, 1] - 2 * X[:, 2], np.full(len(X), 0.1)])
    elif name == "all constant":
        X = np.full_like(X, 0.3)
    elif name == "outlier":
        X[0, 1] = 1e12
    elif name == "mostly zero":
        X[3:, 1:] = 0
    return X, y


@every_learner
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["wide", "four rows", "collinear", "all constant", "outlier", "mostly zero"]
)
def test_awkward_data_give_finite_fits(learner, name):
    X, y = awkward_data(name)
    rows = np.arange(len(y))
    subsets = np.array([rows >= 0, rows > 2, rows == 1, y == 0, y == 1])
    fits = learner()._fit_subsets(X, y, subsets)
    predictions = np.array([fits.predict(i, rows) for i in range(5)])
    assert np.isfinite(predictions).all()
    if learner in CLASSIFIERS:
        assert_allclose(predictions.sum(axis=2), 1)
        assert (predictions[3, y == 0, 0] > 0.7).all()
    else:
        assert_allclose(predictions[3:], [0 * rows, 0 * rows + 1], atol=1e-6)


@every_classifier
def test_a_subset_that_lacks_a_class_still_has_its_column(learner):
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(300, 2)), rng.choice(["c", "a", "b"], 300)
    shares = learner()._fit_subsets(X, y, (y != "b")[None]).predict(0, np.arange(300))
    assert_allclose(shares.mean(axis=0), [0.5, 0, 0.5], atol=0.07)


@every_learner
def test_frames_with_text_fit_as_their_indicators(learner):
    X, y = draw(learner)
    columns = {"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2], "yes", "no"), "d": X[:, 3] > 2}
    from_pandas, from_polars = (
        respond(learner().fit(frame, y), frame)
        for frame in (pd.DataFrame(columns), pl.DataFrame(columns))
    )
    X[:, 2], X[:, 3] = X[:, 2] != np.median(X[:, 2]), X[:, 3] > 2
    assert_allclose(from_polars, from_pandas)
    assert_allclose(from_pandas, respond(learner().fit(X, y), X), atol=1e-3)


@every_learner
def test_shared_fitting_changes_neither_the_learner_nor_the_data(learner):
    X, y = draw(learner)
    X.flags.writeable = y.flags.writeable = False
    unfitted = learner()
    unfitted._fit_subsets(X, y, nested_subsets(len(y)))
    assert vars(unfitted) == vars(learner())


@pytest.mark.parametrize("learner", [c for c in LEARNERS if "Cell" not in c.__name__])
def test_a_fitted_model_pickles_without_its_training_rows(learner):
    X, y = draw(learner, n=5000)
    model = learner()._fit_subsets(X, y, nested_subsets(len(y))[:2]).model(1)
    stored = pickle.dumps(model)
    assert len(stored) < 10_000
    assert_array_equal(respond(pickle.loads(stored), X), respond(model, X))


def test_long_inputs_are_predicted_in_chunks_that_join_up():
    X, y = draw(learners.SplineClassifier)
    model = learners.SplineClassifier().fit(X, y)
    assert_allclose(
        model.predict_proba(np.tile(X, (200, 1))), np.tile(model.predict_proba(X), (200, 1))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1.0, 2.0]}, "y has 2 values but X has 3 rows"),
        ({"y": [1.0, np.nan, 2.0]}, "y contains NaN"),
        ({"X": pd.DataFrame({"a": [1, np.nan, 3]})}, "X contains NaN"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight has . negative"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight is all zero"),
        ({"sample_weight": [1, 1]}, "sample_weight has 2 values"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        learners.GLMRegressor().fit(**{"X": np.eye(3), "y": np.arange(3.0), **arguments})
