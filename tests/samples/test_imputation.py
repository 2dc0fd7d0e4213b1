import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from sktransport.samples.imputation import impute
from sktransport.samples.imputers import _is_predictable
from sktransport.samples.reading import Design, read_study


def test_draws_restore_the_joint_distribution_in_each_arm():
    rng, n = np.random.default_rng(0), 20_000
    arm, dose, kind = rng.integers(2, size=n), rng.normal(size=n), rng.integers(3, size=n)
    y = arm * (2 * dose + kind) + rng.normal(size=n)
    full = pd.DataFrame({"dose": dose, "kind": np.array(list("abc"))[kind], "n": rng.poisson(2, n)})
    X = full.mask(rng.random(full.shape) < expit(y / 3 - 1)[:, None])
    study = read_study(X, y, arm, None, Design())
    completed = impute(study, rng).covariates.values
    known = ~np.isnan(study.covariates.values)
    assert (completed[known] == study.covariates.values[known]).all()
    assert set(completed[:, 2]) <= set(full.n)
    for rows in (arm == 0, arm == 1):
        truth = np.column_stack([dose, kind, full.n, y])[rows]
        drawn = np.column_stack([completed, y])[rows]
        assert drawn.mean(axis=0) == pytest.approx(truth.mean(axis=0), abs=0.05)
        assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(truth.T), abs=0.05)


@pytest.mark.parametrize("cause", ["covariate", "outcome"])
def test_draws_keep_a_u_shaped_tie_to_the_outcome(cause):
    rng, n = np.random.default_rng(0), 20_000
    z = rng.normal(size=n)
    x = 0.4 * z + rng.normal(size=n)
    y = x**2 + z + rng.normal(size=n)
    gaps = rng.random(n) < expit(0.5 * (z if cause == "covariate" else y / 2) - 1.3)
    study = read_study(np.column_stack([np.where(gaps, np.nan, x), z]), y, None, None, Design())
    drawn = impute(study, rng).covariates.values[:, 0]
    slopes = np.linalg.lstsq(np.column_stack([np.ones(n), drawn, drawn**2, z]), y)[0]
    assert slopes == pytest.approx([0, 0, 1, 1], abs=0.05)


@pytest.mark.parametrize("spread", [1, 3])
def test_rows_that_tie_are_all_donors_however_the_data_are_sorted(spread):
    rng, n = np.random.default_rng(0), 20_000
    male = rng.integers(2, size=n)
    age = np.sort(rng.normal(size=n)) * np.where(male, spread, 1) + male
    gaps = rng.random(n) < 0.3
    study = read_study(
        np.column_stack([np.where(gaps, np.nan, age), male]),
        rng.integers(2, size=n),
        None,
        None,
        Design(),
    )
    drawn = impute(study, rng).covariates.values[:, 0]
    for rows in (gaps & (male == 0), gaps & (male == 1)):
        scale = age[rows].std()
        assert drawn[rows].mean() == pytest.approx(age[rows].mean(), abs=0.1 * scale)
        assert drawn[rows].std() == pytest.approx(scale, rel=0.1)


@pytest.mark.parametrize("shape", [(200, 6), (200, 40), (12, 20)])
def test_the_test_of_spread_agrees_with_least_squares_on_aliased_predictors(shape):
    rng, verdicts = np.random.default_rng(0), []
    for slope in np.linspace(0, 1, 200):
        X = rng.normal(0.2, 1, shape)
        X[:, 1], X[:, 2], X[:, 3] = 0, X[:, 0], X[:, 4] / 3 - X[:, 5]
        values = slope * X[:, 0] + rng.normal(size=len(X))
        design, centred = X - X.mean(axis=0), values - values.mean()
        slopes, _, rank, _ = np.linalg.lstsq(design, centred)
        statistic = len(X) * (centred @ design @ slopes) / (centred @ centred)
        verdicts.append(statistic > rank + 3 * np.sqrt(2 * rank))
        assert _is_predictable(values, X) == verdicts[-1]
    assert set(verdicts) == {False, len(X) > X.shape[1]}


@pytest.mark.parametrize("n_columns", [0, 2])
def test_nothing_is_predictable_without_a_predictor_that_varies(n_columns):
    assert not _is_predictable(np.arange(20.0), np.zeros((20, n_columns)))
