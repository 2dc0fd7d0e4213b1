"""Our side of each job."""

from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import PredefinedSplit

from sktransport import AIPW, TMLE, TransportDR

TEXTBOOK = {"normalize_weights": False, "inference": "influence", "n_repeats": 1}


def dr2(X, y, X_target, folds):
    library = "glm-gam-tree"
    model = TransportDR(library, library, cv=PredefinedSplit(folds), max_weight=None, **TEXTBOOK)
    return lambda: model.fit(X, y).estimate(X_target).estimate


def tmle(X, y, treatment, folds):
    library = "glm-step-interaction"
    model = TMLE(library, library, cv=1, arms="pooled", max_weight=40, **TEXTBOOK)
    return lambda: model.fit(X, y, treatment=treatment).estimate().estimate


def aipw(X, y, treatment, folds, learners=("glm", "glm")):
    # DoubleML keeps propensities within 0.01 and 0.99.
    model = AIPW(*learners, cv=PredefinedSplit(folds), max_weight=100, **TEXTBOOK)
    return lambda: model.fit(X, y, treatment=treatment).estimate().estimate


def boosting(**arrays):
    kinds = HistGradientBoostingRegressor, HistGradientBoostingClassifier
    return aipw(**arrays, learners=[kind(random_state=0) for kind in kinds])


def defaults(X, y, X_target, folds):
    return lambda: TransportDR().fit(X, y).estimate(X_target).estimate


def target_1m(X, y, X_target, folds):
    # The fit does not see the target, and would hide how the time grows with it.
    model = TransportDR().fit(X, y)
    return lambda: model.estimate(X_target).estimate


aipw_large = aipw
target_10m = target_1m
