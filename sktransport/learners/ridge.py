"""Linear models whose slopes are shrunk by as much as the data ask for."""

from sktransport._typing import Floats
from sktransport.learners._base import BaseClassifier, BaseRegressor, Batch
from sktransport.learners._linear import LinearLearner
from sktransport.learners._ridge import RidgeTerms

__all__ = ["ShrunkenGLMClassifier", "ShrunkenGLMRegressor"]


class _ShrunkenGLM(LinearLearner):
    def _learn_basis(self, X: Floats, weight: Floats) -> RidgeTerms:
        return RidgeTerms.learn(X, weight)

    def _fit_batch(self, basis: RidgeTerms, targets: Floats, weights: Floats) -> Batch:
        return Batch(basis.functions(basis.fit(targets, weights, self._binary)))


class ShrunkenGLMRegressor(_ShrunkenGLM, BaseRegressor):
    """Ridge regression on standardised columns, with the penalty chosen by REML.

    It is close to least squares where rows are plentiful, and to the mean where the columns say
    nothing.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Slopes, in the columns' own units.
    intercept_ : float
        The intercept.
    """


class ShrunkenGLMClassifier(_ShrunkenGLM, BaseClassifier):
    """Ridge logistic regression on standardised columns, with the penalty chosen by REML.

    With more than two classes, each is fitted against the rest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        Slopes, in the columns' own units.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    """
