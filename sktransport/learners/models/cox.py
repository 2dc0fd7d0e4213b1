"""Cox's proportional hazards model, fitted to many subsets at once."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from sktransport._typing import Bools, Floats, Ints
from sktransport.learners._fitting.subsets import SeparateFits
from sktransport.learners.models._numerics.likelihood import Likelihood
from sktransport.learners.models._numerics.linalg import (
    TINY,
    check_n_terms,
    cross_products,
    inner,
)
from sktransport.learners.models._numerics.scaling import standardise, whiten
from sktransport.learners.models._numerics.solver import SEPARATION_PENALTY, maximise

_LARGEST_SCORE = 30.0  # a log hazard ratio that only a monotone likelihood reaches


@dataclass(frozen=True)
class PartialLikelihood(Likelihood):
    """With Breslow's handling of ties. The latest row is first, and there is no intercept."""

    first_tied: Ints
    last_tied: Ints

    def objective(self, coef: Floats) -> tuple[Floats, Floats]:
        """Give minus the log likelihood, and the log likelihood's gradient."""
        scores, _, at_risk, expected = self._sums(coef)
        events = self.weights * self.targets
        return inner(events, np.log(at_risk) - scores), (events - expected) @ self.design.T

    def information(self, coef: Floats) -> Floats:
        """Give the sum, over the events, of the terms' covariance among those at risk."""
        _, risks, at_risk, expected = self._sums(coef)
        products, rows = cross_products(self.design, expected), np.flatnonzero(self.targets[0])
        for fit, risk in enumerate(risks):
            sums = np.cumsum(self.design * risk, axis=1)[:, self.last_tied[rows]]
            products[fit] -= cross_products(
                sums / at_risk[fit, rows], self.weights[[fit]][:, rows]
            )[0]
        return products

    def _sums(self, coef: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Give each row's score, its weighted risk, its risk set's, and its expected events."""
        scores = np.where(self.weights > 0, coef @ self.design, -np.inf)
        scores = np.maximum(scores - scores.max(axis=1, keepdims=True), np.log(TINY) / 2)
        risks = self.weights * np.exp(scores)
        at_risk = np.cumsum(risks, axis=1)[:, self.last_tied] + TINY
        baseline = np.cumsum((self.weights * self.targets / at_risk)[:, ::-1], axis=1)[:, ::-1]
        return scores, risks, at_risk, risks * baseline[:, self.first_tied]


class CoxRegression(BaseEstimator):
    """Main terms and no penalty. ``y`` has the fields ``event`` and ``time``."""

    coef_: Floats
    centre_: Floats

    def predict(self, X: Floats) -> Floats:
        """Give each row's hazard over that of a row at the covariates' means."""
        return np.asarray(
            np.exp(((X - self.centre_) @ self.coef_).clip(-_LARGEST_SCORE, _LARGEST_SCORE))
        )

    def _fit_subsets(
        self, X: Floats, y: Any, subsets: Bools, sample_weight: Any = None, groups: Any = None
    ) -> SeparateFits:
        check_n_terms(min(X.shape))
        order = np.argsort(-y["time"], kind="stable")
        weight = np.ones(len(y)) if sample_weight is None else sample_weight[order]
        scaling, design = standardise(X[order], weight)
        design, transform = whiten(design, weight)
        earlier, weights = -y["time"][order], subsets[:, order] * weight
        ties = np.searchsorted(earlier, earlier), np.searchsorted(earlier, earlier, "right") - 1
        likelihood = PartialLikelihood(design[1:], y["event"][order][None] * 1.0, weights, *ties)
        coef = np.zeros((len(subsets), len(design) - 1))
        if coef.size:
            ridge = SEPARATION_PENALTY * likelihood.size[:, None, None] * np.eye(coef.shape[1])
            coef = maximise(likelihood, ridge, coef)
        models = {fit: copy.copy(self) for fit in range(len(subsets))}
        for model, slopes in zip(models.values(), coef @ transform[1:, 1:], strict=True):
            model.coef_, model.centre_ = slopes * scaling.multiplier, scaling.centre
        return SeparateFits(models, X, None)
