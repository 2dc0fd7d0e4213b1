"""DR2 from scikit-learn's stacking and pygam, whose smoothing is left untuned to save it time."""

import numpy as np
from pygam import LinearGAM, LogisticGAM
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import StackingClassifier, StackingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

RPART = {"min_samples_split": 20, "min_samples_leaf": 7, "max_depth": 30, "random_state": 0}
SPLINES = 8


class AdditiveRegressor(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LinearGAM(n_splines=SPLINES).fit(X, y)
        return self

    def predict(self, X):
        return self.model_.predict(X)


class AdditiveClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.model_ = LogisticGAM(n_splines=SPLINES).fit(X, y)
        return self

    def predict_proba(self, X):
        probability = self.model_.predict_proba(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X):
        return self.model_.predict(X)


class ConvexBlend(ClassifierMixin, BaseEstimator):
    """Average probabilities with rescaled non-negative least squares, as R's SuperLearner does."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        weights = LinearRegression(positive=True, fit_intercept=False).fit(X, y).coef_
        self.weights_ = weights / weights.sum()
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X @ self.weights_, X @ self.weights_])


def dr2(X, y, X_target, folds):
    # rpart keeps a split that removes a hundredth of the root's impurity.
    regressors = [
        ("glm", LinearRegression()),
        ("gam", AdditiveRegressor()),
        ("tree", DecisionTreeRegressor(min_impurity_decrease=0.01 * y.var(), **RPART)),
    ]
    classifiers = [
        ("glm", LogisticRegression(C=np.inf)),
        ("gam", AdditiveClassifier()),
        ("tree", DecisionTreeClassifier(min_impurity_decrease=0.01 * 0.5, **RPART)),
    ]
    blend = LinearRegression(positive=True, fit_intercept=False)
    outcome = StackingRegressor(regressors, blend, cv=10)
    # A logistic final estimator on probabilities would flatten the large weights.
    membership = StackingClassifier(classifiers, ConvexBlend(), cv=10)

    def call():
        total = 0
        for fold in np.unique(folds):
            # The samples are of one size, so they share fold numbers and the odds are the ratio.
            train, test = folds != fold, folds == fold
            outcome.fit(X[train], y[train])
            membership.fit(np.vstack([X[train], X_target[train]]), np.repeat([0, 1], train.sum()))
            study, target = membership.predict_proba(X[test]).T
            total += outcome.predict(X_target[test]).sum()
            total += (target / study) @ (y[test] - outcome.predict(X[test]))
        return total / len(y)

    return call
