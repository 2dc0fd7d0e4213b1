import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, RepeatedKFold

from sktransport.learners import cross_validated_auc

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 1))
Y = X[:, 0] + rng.normal(size=200) > 0
FOLDS = np.arange(200) % 4


def test_r_cv_auc_is_matched(read_data, r_figures):
    births, expected = read_data("cattaneo2"), r_figures["cv_auc"]
    columns = "mage medu fage fedu prenatal mmarried alcohol deadkids birthmonth"
    cv = PredefinedSplit(np.arange(len(births)) % 10)
    auc = cross_validated_auc("glm", births[columns.split()], births["mbsmoke"], cv=cv)
    assert auc.estimate == pytest.approx(expected["auc"], rel=1e-7)
    # Fifteen predictions are tied. cvAUC's influence function counts a tied pair as 0; nudged so
    # that it counts as 1, it gives 0.00898001. We count a half, as the AUC itself does.
    assert auc.std_error == pytest.approx((expected["se"] + 0.00898001) / 2, rel=1e-5)
    assert_allclose(auc.conf_int(), expected["interval"], rtol=1e-6)


def test_without_ties_the_standard_error_is_that_of_r():
    i = np.arange(100)
    auc = cross_validated_auc(y=np.sin(i) + np.cos(7 * i) > 0.5, predictions=np.sin(i), folds=i % 3)
    # From cvAUC 1.1.4's ci.cvAUC.
    assert_allclose([auc.estimate, auc.std_error], [0.8493945667859, 0.0376212554694], rtol=1e-10)
    assert_allclose(auc.conf_int(), [0.7756582610127, 0.9231308725590], rtol=1e-10)


def test_ties_count_half():
    scores = X[:, 0].round()
    auc = cross_validated_auc(y=Y, predictions=scores, folds=FOLDS)
    assert_allclose(auc.fold_aucs, [roc_auc_score(Y[k::4], scores[k::4]) for k in range(4)])
    constant = cross_validated_auc(y=Y, predictions=scores * 0, folds=FOLDS)
    assert (constant.estimate, constant.std_error) == (0.5, 0)


def test_grouped_copies_leave_the_standard_error_unchanged():
    rows = np.repeat(np.arange(200), 5)
    copies = cross_validated_auc("glm", X[rows], Y[rows], groups=rows)
    assert copies.std_error == pytest.approx(cross_validated_auc("glm", X, Y).std_error)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predictions": X[:, 0]}, "Pass either"),
        ({"predictions": X[:, 0], "folds": Y}, "only one class"),
        ({"predictions": X[:, 0], "folds": FOLDS[1:]}, "folds must give a label"),
        ({"predictions": X[:, 0], "folds": FOLDS, "y": FOLDS}, "two classes"),
        ({"learner": LinearRegression(), "X": X}, "must be a classifier"),
        ({"learner": "glm", "X": X, "cv": RepeatedKFold()}, "twice"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cross_validated_auc(**{"y": Y} | arguments)
