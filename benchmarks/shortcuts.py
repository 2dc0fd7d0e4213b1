"""Time each hand-written learner and numerical shortcut against the call that it replaces."""

import warnings
from functools import partial
from time import process_time
from unittest.mock import patch

import numpy as np
from scipy.interpolate import PPoly
from scipy.special import expit
from sklearn.base import is_classifier
from sklearn.linear_model import (
    BayesianRidge,
    LassoCV,
    LinearRegression,
    LogisticRegression,
    LogisticRegressionCV,
)
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

from benchmarks import markdown
from sktransport import learners as ours
from sktransport.learners._fitting.subsets import fit_subsets
from sktransport.learners.models import _input, ridge
from sktransport.learners.models._numerics import linalg, scaling, shrinkage
from sktransport.learners.models.glm import unpenalised
from sktransport.learners.models.splines.curves import learn_curves

ROUNDS, LEAST_SECONDS = 3, 0.05


def seconds(call):
    start, calls = process_time(), 0
    while (spent := process_time() - start) < LEAST_SECONDS:
        call()
        calls += 1
    return spent / calls


def problem(n_rows, n_columns, n_fits=30):
    """Draw covariates, an outcome and the training sets of nested five-fold cross-validation."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = X[:, 0] + np.abs(X[:, 1]) - 1 + rng.normal(size=n_rows)
    outer, inner = rng.integers(5, size=(2, n_rows))
    return X, y, np.array([(outer != k % 5) & (inner != k // 5) for k in range(n_fits)])


def fits(learner, *shape):
    X, y, subsets = problem(*shape)
    return partial(fit_subsets, learner, X, y > 0 if is_classifier(learner) else y, subsets)


def without(call, module, name, replacement):
    def plain():
        with patch.object(module, name, replacement):
            call()

    return call, plain


def learners():
    decrease = 0.01 * problem(2_000, 10)[1].var()
    tree = DecisionTreeRegressor(
        min_samples_split=20, min_samples_leaf=7, min_impurity_decrease=decrease
    )
    lasso = LogisticRegressionCV(Cs=20, penalty="l1", solver="saga", scoring="neg_log_loss")
    for own, theirs, n_fits in (
        (ours.TreeRegressor(), tree, 30),
        (ours.GLMRegressor(), LinearRegression(), 30),
        (ours.GLMClassifier(), LogisticRegression(C=np.inf), 30),
        (ours.ShrunkenGLMRegressor(), BayesianRidge(), 30),
        (ours.ShrunkenGLMClassifier(), LogisticRegressionCV(scoring="neg_log_loss"), 30),
        (ours.SplineRegressor(), ours.GAMRegressor(n_splines=10), 30),
        (ours.LassoRegressor(), LassoCV(alphas=20), 5),
        (ours.LassoClassifier(), lasso, 5),
    ):
        name = f"{type(own).__name__}, {n_fits} fits of 2,000 x 10"
        calls = (fits(learner, 2_000, 10, n_fits) for learner in (own, theirs))
        yield name, type(theirs).__name__.replace("GAMRegressor", "pygam"), *calls


def products():
    def plain(design, weights):
        return [(scaled := design * np.sqrt(weight)) @ scaled.T for weight in weights]

    for name, shortcut, shape in (
        ("by pairs of terms", linalg.cross_products, (1_000, 6, 30)),
        ("without rows of weight zero", linalg.cross_products, (5_000, 300, 30)),
        ("by cells of rows", linalg.subset_cross_products, (5_000, 60, 30)),
        ("from sampled rows", linalg.sampled_cross_products, (50_000, 80, 5)),
    ):
        X, _, subsets = problem(*shape)
        calls = (partial(f, X.T.copy(), subsets.astype(float)) for f in (shortcut, plain))
        yield f"Cross-products {name}, {shape[0]:,} x {shape[1]}", "matmul", *calls


def paths():
    call = fits(ours.ShrunkenGLMRegressor(), 1_000, 400)
    yield "Tridiagonal ridge, 1,000 x 400", "inv", *without(call, shrinkage, "SHARED_TERMS", 999)
    call = fits(ours.ShrunkenGLMRegressor(), 100, 500)
    yield "Ridge on components, 100 x 500", "the columns", *without(call, ridge, "WIDE", 999)
    call = fits(ours.GLMClassifier(), 20_000, 20)
    plain = without(call, unpenalised, "_pooled_start", lambda model, _: (model.null(), None))
    yield "Pooled start, 20,000 x 20", "a start from zero", *plain

    X, y, _ = problem(20_000, 20)
    ones, terms, levels = np.ones(len(y)), X.T.copy(), np.linspace(0, 1, 9)
    call = partial(scaling.principal_axes, terms, ones)
    yield "Axes from cross-products", "svd", call, partial(np.linalg.svd, X, full_matrices=False)
    calls = (partial(scaling.weighted_quantiles, y, w, levels) for w in (ones, np.abs(y)))
    yield "Quantiles under equal weights", "argsort", *calls
    curves = learn_curves(y, ones, 7)
    edges = np.r_[curves.knots[0], curves.knots, curves.knots[-1] + 1]
    polynomial = PPoly(curves.pieces[::-1].transpose(0, 2, 1), edges)
    yield "Evaluating splines", "PPoly", partial(curves, y), partial(polynomial, y)
    model = ours.GLMClassifier()
    call = partial(model._probabilities, y[None])
    yield "Both classes' probabilities", "expit", call, lambda: expit(np.stack([-y, y]))
    labels = (y[:1_000] > 0).astype(int)
    calls = (partial(model._learn_targets, values, None) for values in (labels, labels + 1))
    yield "Reading 1,000 labels of 0 and 1", "check_classification_targets", *calls
    calls = (partial(read, model, X[:1_000]) for read in (_input.learn_matrix, validate_data))
    yield "Reading 1,000 rows of floats", "validate_data", *calls


def main():
    rows = []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, other, *calls in (*learners(), *products(), *paths()):
            own, theirs = np.min([list(map(seconds, calls)) for _ in range(ROUNDS)], axis=0)
            rows.append(
                {
                    "Ours": name,
                    "CPU time": markdown.duration(own),
                    "Against": other,
                    "Times as fast": f"{theirs / own:.1f}",
                }
            )
    print(markdown.table(rows, markdown.environment("pygam")))


if __name__ == "__main__":
    main()
