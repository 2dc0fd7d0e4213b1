"""DoubleML's side of each job. Building its data object is not timed."""

import numpy as np
import pandas as pd
from doubleml import DoubleMLData, DoubleMLIRM
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit


def _interactive_model(outcome_learner, propensity_learner, X, y, treatment, folds, score="ATE"):
    data = DoubleMLData.from_arrays(X, y, treatment)
    splits = list(PredefinedSplit(folds).split())

    def call():
        model = DoubleMLIRM(
            data, outcome_learner, propensity_learner, score=score, draw_sample_splitting=False
        )
        return model.set_sample_splitting(splits).fit().coef[0]

    return call


def aipw(**arrays):
    # Newton's method beats the default solver on cattaneo2, and ties with it on a million rows.
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky")
    return _interactive_model(LinearRegression(), logistic, **arrays)


def boosting(**arrays):
    regressor = HistGradientBoostingRegressor(random_state=0)
    return _interactive_model(regressor, HistGradientBoostingClassifier(random_state=0), **arrays)


def att(X, **arrays):
    X = pd.get_dummies(pd.DataFrame(X)).to_numpy(float)
    # With any other n_jobs, LightGBM ignores OMP_NUM_THREADS.
    learners = (kind(n_jobs=0, verbose=-1) for kind in (LGBMRegressor, LGBMClassifier))
    return _interactive_model(*learners, X, **arrays, score="ATTE")
