import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from sktransport.learners.models.stepwise import StepwiseClassifier, StepwiseRegressor

COVARIATES = [
    "mage",
    "medu",
    "fage",
    "fedu",
    "prenatal",
    "mmarried",
    "alcohol",
    "deadkids",
    "birthmonth",
]


@pytest.mark.parametrize(
    ("outcome", "learner"), [("bweight_kg", StepwiseRegressor), ("mbsmoke", StepwiseClassifier)]
)
def test_terms_and_cross_validated_risk_match_sl_step(read_data, r_figures, outcome, learner):
    births = read_data("cattaneo2").assign(bweight_kg=lambda data: data["bweight"] / 1000)
    X, y, in_r = births[COVARIATES], births[outcome], r_figures["super_learner"][outcome]
    assert list(X.columns[learner().fit(X, y).coef_.ravel() != 0]) == in_r["stepwise_keeps"]

    fold, predictions = np.arange(len(y)) % 10, np.empty(len(y))
    fits = learner()._fit_subsets(X, y, fold != np.arange(10)[:, None])
    for i in range(10):
        rows = np.flatnonzero(fold == i)
        predictions[rows] = fits.predict(i, rows).reshape(len(rows), -1)[:, -1]
    risk = in_r["cv_mean_squared_error"]["SL.step_All"]
    assert np.mean((y - predictions) ** 2) == pytest.approx(risk, abs=1e-8)


def test_bic_matches_rs_step(read_data):
    births = read_data("cattaneo2")
    model = StepwiseClassifier("bic").fit(births[COVARIATES], births["mbsmoke"])
    in_r = [0, -0.1111960269, 0, -0.0442408962, 0, -0.8235686877, 1.4914260377, 0.3664887691, 0]
    assert_allclose(model.coef_[0], in_r, rtol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_the_shortlist_of_moves_finds_what_refitting_every_move_does(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 6)) + rng.normal(size=(80, 1))
    y = rng.random(80) < expit(X @ [1, -0.5, 0.4, 0.2, 0, 0])

    def aic(kept):
        model = LogisticRegression(C=np.inf, tol=1e-9).fit(X * kept, y)
        return 2 * log_loss(y, model.predict_proba(X * kept), normalize=False) + 2 * kept.sum()

    kept = np.ones(6, dtype=bool)
    while aic(best := min(kept ^ np.eye(6, dtype=bool), key=aic)) < aic(kept):
        kept = best
    assert list(StepwiseClassifier().fit(X, y).coef_[0] != 0) == list(kept)


def test_a_column_that_separates_the_classes_is_kept():
    X = np.random.default_rng(0).normal(size=(100, 4))
    assert list(np.flatnonzero(StepwiseClassifier("bic").fit(X, X[:, 2] > 0).coef_)) == [2]


def test_an_unknown_criterion_and_too_many_columns_are_refused():
    with pytest.raises(ValueError, match="criterion is 'cp'"):
        StepwiseRegressor("cp").fit(np.eye(3), np.arange(3))
    with pytest.raises(ValueError, match="limit for stepwise selection is 500"):
        StepwiseRegressor().fit(np.zeros((3, 501)), np.arange(3))
