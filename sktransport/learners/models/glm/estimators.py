"""Generalised linear models: main terms, two-way interactions, and weakly informative priors.

On nested folds they are 17 times as fast as LinearRegression, and 10 as LogisticRegression.
"""

from dataclasses import dataclass

import numpy as np

from sktransport._typing import Floats
from sktransport.learners.models._base import BaseClassifier, BaseLearner, BaseRegressor, Batch
from sktransport.learners.models._linear import Linear, LinearLearner, MainTerms
from sktransport.learners.models._numerics.likelihood import likelihood_of
from sktransport.learners.models._numerics.linalg import check_design_size, check_n_terms, inner
from sktransport.learners.models._numerics.scaling import Scaling, standardise, whiten
from sktransport.learners.models.glm.cauchy import fit_under_cauchy_priors
from sktransport.learners.models.glm.unpenalised import WhiteDesign


@dataclass(frozen=True)
class _Basis(WhiteDesign):
    scaling: Scaling


class _GLM(LinearLearner):
    _fits_classes_jointly = True

    def _learn_basis(self, X: Floats, weight: Floats) -> _Basis:
        check_n_terms(1 + min(X.shape))
        scaling, design = standardise(X, weight)
        return _Basis(*whiten(design, weight), scaling)

    def _fit_batch(self, basis: _Basis, targets: Floats, weights: Floats) -> Batch:
        coef = basis.fit(targets, weights, self._binary)
        return Batch(Linear.from_standardised(coef, basis.scaling, len(basis.scaling.columns)))


class GLMRegressor(_GLM, BaseRegressor):
    """Least squares with an intercept and no penalty.

    Collinear columns share their effect, and a constant column has none.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Slopes, in the columns' own units. For a frame, ``encoding_.feature_names`` names them.
    intercept_ : float
        The intercept.

    Examples
    --------
    >>> GLMRegressor().fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([2.])
    """


class GLMClassifier(_GLM, BaseClassifier):
    """Logistic regression with no penalty; multinomial for more than two classes.

    Where the classes are separated, the log odds stop near 20 and the fit stays finite.
    Collinear columns share their effect, and a constant column has none.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        Slopes, in the columns' own units. With more than two classes they sum to zero over the
        classes. For a frame, ``encoding_.feature_names`` names them.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.

    Examples
    --------
    >>> model = GLMClassifier().fit([[0], [0], [1], [1], [1]], [0, 1, 0, 1, 1])
    >>> model.predict_proba([[1]]).round(3)
    array([[0.333, 0.667]])
    """


@dataclass(frozen=True)
class _Interactions:
    scaling: Scaling
    intercept: Floats
    slopes: Floats
    products: Floats
    """Upper triangular, one matrix an output."""

    def __call__(self, X: Floats) -> Floats:
        terms = self.scaling(X)
        varying_slopes = self.products @ terms + self.slopes[:, :, None]
        return self.intercept[:, None] + inner(varying_slopes.transpose(0, 2, 1), terms.T)


class _InteractionGLM(BaseLearner):
    _fits_classes_jointly = True

    def _learn_basis(self, X: Floats, weight: Floats) -> _Basis:
        n_rows, n_columns = X.shape
        n_terms = 1 + n_columns * (n_columns + 1) // 2
        check_n_terms(n_terms)
        check_design_size(n_terms, n_rows)
        design = np.empty((n_terms, n_rows))
        scaling, design[: 1 + n_columns] = standardise(X, weight)
        products = design[1 + n_columns :]
        for product, a, b in zip(products, *np.triu_indices(n_columns, 1), strict=True):
            np.multiply(design[1 + a], design[1 + b], out=product)
        means = products @ weight / weight.sum()
        products -= means[:, None]
        design, transform = whiten(design, weight)
        transform[:, 0] -= transform[:, 1 + n_columns :] @ means
        return _Basis(design, transform, scaling)

    def _fit_batch(self, basis: _Basis, targets: Floats, weights: Floats) -> Batch:
        coef = basis.fit(targets, weights, self._binary)
        n_columns = len(basis.scaling.columns)
        products = np.zeros((*coef.shape[:2], n_columns, n_columns))
        products[:, :, *np.triu_indices(n_columns, 1)] = coef[:, :, 1 + n_columns :]
        parts = zip(coef[:, :, 0], coef[:, :, 1 : 1 + n_columns], products, strict=True)
        return Batch([_Interactions(basis.scaling, *part) for part in parts])


class InteractionGLMRegressor(_InteractionGLM, BaseRegressor):
    """Least squares on the columns and all their two-way products: R's ``y ~ .^2``.

    The limits are 4,000 terms (88 columns) and 10^9 terms times rows.

    Examples
    --------
    >>> model = InteractionGLMRegressor().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> model.predict([[2, 3]]).round(6)
    array([6.])
    """


class InteractionGLMClassifier(_InteractionGLM, BaseClassifier):
    """Logistic or multinomial regression on the columns and all their two-way products.

    The limits are 4,000 coefficients (88 columns with two classes) and 10^9 terms times rows.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    """


class _BayesianGLM(LinearLearner):
    def _learn_basis(self, X: Floats, weight: Floats) -> MainTerms:
        return MainTerms.learn(X, weight)

    def _fit_batch(self, basis: MainTerms, targets: Floats, weights: Floats) -> Batch:
        likelihood = likelihood_of(basis.design, targets, weights, self._binary)
        return basis.batch(fit_under_cauchy_priors(likelihood, basis.scaling))


class BayesianGLMRegressor(_BayesianGLM, BaseRegressor):
    """Linear regression under the weakly informative priors of Gelman et al. (2008).

    Each slope has a Cauchy prior of scale 2.5 once the outcome and the continuous columns have a
    standard deviation of one half and the two-valued columns a range of one. The intercept's
    prior is flat. R's ``arm::bayesglm`` drops the columns' scaling for a continuous outcome, so
    its answer depends on their units and differs a little from this one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Slopes, in the columns' own units.
    intercept_ : float
        The intercept.
    """


class BayesianGLMClassifier(_BayesianGLM, BaseClassifier):
    """Logistic regression under the priors of Gelman et al. (2008), as R's ``arm::bayesglm``.

    Each slope has a Cauchy prior of scale 2.5 once the continuous columns have a standard
    deviation of one half and the two-valued columns a range of one; the intercept's has scale
    10. With more than two classes, each is fitted against the rest.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        Slopes, in the columns' own units.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts.
    """
