"""Our side of each job."""

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import PredefinedSplit

from benchmarks.suites.longitudinal_designs import periods_of
from sktransport import AIPW, TMLE, LongitudinalDR, LongitudinalTMLE, TransportDR
from sktransport.learners import make_library

TEXTBOOK = {"normalize_weights": False, "inference": "influence", "n_repeats": 1}


def dr2(X, y, X_target, folds):
    library = "glm-gam-tree"
    model = TransportDR(library, library, cv=PredefinedSplit(folds), max_weight=None, **TEXTBOOK)
    return lambda: model.fit(X, y).estimate(X_target).estimate


def tmle(X, y, treatment, folds, library="glm-step-interaction"):
    model = TMLE(library, library, cv=1, arms="pooled", max_weight=40, **TEXTBOOK)
    return lambda: model.fit(X, y, treatment=treatment).estimate().estimate


def forest(**arrays):
    return tmle(**arrays, library="lasso-forest")


def aipw(X, y, treatment, folds, learners=("glm", "glm")):
    # DoubleML keeps propensities within 0.01 and 0.99.
    model = AIPW(*learners, cv=PredefinedSplit(folds), max_weight=100, **TEXTBOOK)
    return lambda: model.fit(X, y, treatment=treatment).estimate().estimate


def boosting(**arrays):
    kinds = HistGradientBoostingRegressor, HistGradientBoostingClassifier
    return aipw(**arrays, learners=[kind(random_state=0) for kind in kinds])


def defaults(X, y, X_target, folds, treatment=None):
    return lambda: TransportDR().fit(X, y, treatment).estimate(X_target).estimate


def default_tmle(X, y, treatment, folds, estimand="ATE"):
    X = pd.DataFrame(X)
    return lambda: TMLE().fit(X, y, treatment).estimate(estimand=estimand).estimate


def att(**arrays):
    return default_tmle(**arrays, estimand="ATT")


def cox(X, y, treatment, event, folds):
    model = AIPW(
        "glm", "glm", 1, censoring_learner="glm", arms="pooled", max_weight=None, **TEXTBOOK
    )

    def call():
        curves = model.fit(X, y, treatment, event=event).estimate()
        return [curves.risk(1825 * k / 20).difference() for k in range(1, 21)][-1].estimate

    return call


def rmst(X, y, treatment, event, folds):
    return lambda: TMLE().fit(X, y, treatment, event=event).estimate().rmst(1825).estimate


def regimes(X, y, folds, kind=LongitudinalTMLE, **options):
    wide, sustained = pd.DataFrame(X), {"never": 0, "always": 1}
    model = kind(
        baseline=["W1", "W2"],
        periods=periods_of(wide),
        regimes=sustained,
        whole_curves=False,
        **options,
    )
    return lambda: model.fit(wide).estimate().estimate


def _small(**options):
    learner = make_library("glm-gam-tree", classifier=True).set_params(cv=5)
    roles = ("outcome_learner", "propensity_learner", "censoring_learner")
    return dict.fromkeys(roles, learner) | TEXTBOOK | options


def ltmle(**arrays):
    return regimes(**arrays, **_small(cv=1, max_weight=100))


def sdr(**arrays):
    return regimes(**arrays, kind=LongitudinalDR, **_small())


def estimate(X, y, X_target, folds):
    # The fit does not see the target, and would hide how the time grows with it.
    model = TransportDR().fit(X, y)
    return lambda: model.estimate(X_target).estimate
