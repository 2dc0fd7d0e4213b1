"""The likelihoods of many fits at once: normal, logistic and multinomial."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.special import log_softmax

from sktransport._typing import Bools, Floats, Ints
from sktransport.learners.models._numerics.levels import Levels
from sktransport.learners.models._numerics.linalg import (
    TIE,
    TINY,
    apply,
    combine,
    cross_products,
    inner,
    project,
    row_chunks,
    sampled_cross_products,
    subset_cross_products,
)

MAX_LOG_ODDS = 300.0  # the square of the odds is still finite
LEAST_UNEXPLAINED, LEAST_FREEDOM = 1e-5, 1e-3  # shares that keep an exact fit's variance positive


@dataclass(frozen=True)
class Quadratic:
    """A weighted least-squares problem for each fit: exact, or a likelihood's working model."""

    gram: Floats
    moment: Floats
    total: Floats | None = None
    """The outcome's sum of squares; None where the residual variance is known to be one."""
    size: Floats | None = None
    """The sum of the weights, given along with `total`."""

    def variance(self, coef: Floats, n_fitted: Floats | float) -> Floats:
        """Estimate the residual variance from a (penalised) solution."""
        if self.total is None or self.size is None:
            return np.ones(len(coef))
        left = np.maximum(
            self.total - inner(coef, self.moment), LEAST_UNEXPLAINED * self.total + TINY
        )
        return left / np.maximum(self.size - n_fitted, LEAST_FREEDOM * self.size)

    def take(self, fits: Ints | Bools) -> "Quadratic":
        """Keep these fits."""
        if self.total is None or self.size is None:
            return Quadratic(self.gram[fits], self.moment[fits])
        return Quadratic(self.gram[fits], self.moment[fits], self.total[fits], self.size[fits])


@dataclass(frozen=True)
class Likelihood:
    """One model for each row of `weights`. The design's first term is the intercept."""

    design: Floats
    targets: Floats
    weights: Floats
    levels: Levels | None = field(default=None, kw_only=True)

    def take(self, fits: Ints | Bools) -> Self:
        """Keep these fits."""
        design = self.design if self.design.ndim == 2 else self.design[fits]
        return replace(self, design=design, weights=self.weights[fits])

    @cached_property
    def size(self) -> Floats:
        """Each fit's number of rows."""
        return np.asarray(self.weights.sum(axis=1))

    @cached_property
    def mean(self) -> Floats:
        """Each fit's mean outcome."""
        return inner(self.weights, self.targets[0]) / self.size

    def null(self) -> Floats:
        """Give the coefficients of the model with an intercept alone."""
        raise NotImplementedError

    def objective(self, coef: Floats) -> tuple[Floats, Floats]:
        """Give minus the log likelihood, and the log likelihood's gradient."""
        raise NotImplementedError

    def information(self, coef: Floats) -> Floats:
        """Give the Fisher information."""
        raise NotImplementedError

    def residuals(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Give the weighted residuals and the working weights at a linear predictor."""
        raise NotImplementedError

    def quadratic(self, coef: Floats, rough: bool = False) -> Quadratic:
        """Give the least-squares problem that matches the likelihood at `coef`.

        If `rough`, its gradient is still exact but its curvature may come from a sample of rows.
        """
        residuals, weights = self.residuals(combine(coef, self.design))
        gram = self._multiply(sampled_cross_products if rough else cross_products, weights)
        return Quadratic(gram, apply(gram, coef) + project(residuals, self.design))

    def restore(self, coef: Floats) -> Floats:
        """Turn a solution of `quadratic` into the model's coefficients."""
        return coef

    def _multiply(self, route: Callable[[Floats, Floats], Floats], weights: Floats) -> Floats:
        return (route if self.levels is None else self.levels.cross_products)(self.design, weights)


class Normal(Likelihood):
    """Least squares. Each fit centres the outcome itself, so no other row's outcome reaches it."""

    def null(self) -> Floats:
        return self.restore(np.zeros((len(self.weights), self.design.shape[-2])))

    def residuals(self, predictor: Floats) -> tuple[Floats, Floats]:
        return self.weights * (self.targets - predictor), self.weights

    @cached_property
    def gram(self) -> Floats:
        """The terms' cross-products."""
        return self._multiply(subset_cross_products, self.weights)

    def quadratic(self, coef: Floats, rough: bool = False) -> Quadratic:
        total, moment = np.zeros(len(coef)), np.zeros_like(coef)
        for rows in row_chunks(self.weights.shape[1], 2 * len(coef)):
            centred = self.targets[:, rows] - self.mean[:, None]
            weighted = centred * self.weights[:, rows]
            total += inner(weighted, centred)
            moment += project(weighted, self.design[..., rows])
        # What rounding leaves of a constant outcome is not a signal.
        total = np.maximum(total, self.size * (TIE * self.mean) ** 2)
        return Quadratic(self.gram, moment, total, self.size)

    def restore(self, coef: Floats) -> Floats:
        restored = coef.copy()
        restored[:, 0] += self.mean
        return restored


class Logistic(Likelihood):
    """Logistic regression of a 0/1 outcome."""

    def null(self) -> Floats:
        coef = np.zeros((len(self.weights), self.design.shape[-2]))
        events = self.mean * self.size
        coef[:, 0] = np.log((events + 0.5) / (np.abs(self.size - events) + 0.5))
        return coef

    def objective(self, coef: Floats) -> tuple[Floats, Floats]:
        loss, gradient = np.zeros(len(coef)), np.zeros_like(coef)
        for rows in row_chunks(self.weights.shape[1], 3 * len(coef) + coef.shape[1] // 2):
            # Signed so that small probabilities of the wrong class keep their precision.
            terms, sign = self.design[..., rows], 1 - 2 * self.targets[0, rows]
            odds = combine(coef, terms)
            odds *= sign
            np.exp(np.minimum(odds, MAX_LOG_ODDS, out=odds), out=odds)
            scale = odds + 1
            odds /= scale
            odds *= self.weights[:, rows]
            odds *= sign
            gradient -= project(odds, terms)
            loss += inner(np.log(scale, out=scale), self.weights[:, rows])
        return loss, gradient

    def information(self, coef: Floats) -> Floats:
        return self._multiply(cross_products, self.residuals(combine(coef, self.design))[1])

    def residuals(self, predictor: Floats) -> tuple[Floats, Floats]:
        odds = np.exp(np.minimum(predictor, MAX_LOG_ODDS))
        scale = odds + 1
        odds /= scale
        residuals = self.targets - odds
        residuals *= self.weights
        odds /= scale
        odds *= self.weights
        return residuals, odds


class Multinomial(Likelihood):
    """Multinomial regression on a shared design.

    The coefficients are those of each class but the first, against the first, end to end.
    """

    def null(self) -> Floats:
        return np.zeros((len(self.weights), (len(self.targets) - 1) * len(self.design)))

    def objective(self, coef: Floats) -> tuple[Floats, Floats]:
        logs = self._log_probabilities(coef)
        residuals = (self.targets - np.exp(logs))[:, 1:] * self.weights[:, None]
        loss = -inner((logs * self.targets).sum(axis=1), self.weights)
        return loss, (residuals @ self.design.T).reshape(coef.shape)

    def information(self, coef: Floats) -> Floats:
        shares = np.exp(self._log_probabilities(coef))[:, 1:]
        n_fits, n_odds, n_terms = len(coef), shares.shape[1], len(self.design)
        blocks = np.empty((n_fits, n_odds, n_terms, n_odds, n_terms))
        for a, b in combinations_with_replacement(range(n_odds), 2):
            other, sign = (1 - shares[:, a], 1) if a == b else (shares[:, b], -1)
            block = cross_products(self.design, self.weights * shares[:, a] * other)
            blocks[:, a, :, b] = blocks[:, b, :, a] = sign * block
        return blocks.reshape(n_fits, n_odds * n_terms, -1)

    def _log_probabilities(self, coef: Floats) -> Floats:
        scores = np.zeros((len(coef), *self.targets.shape))
        scores[:, 1:] = coef.reshape(len(coef), -1, len(self.design)) @ self.design
        return np.asarray(log_softmax(scores, axis=1))


def likelihood_of(design: Floats, targets: Floats, weights: Floats, binary: bool) -> Likelihood:
    """Choose the likelihood that suits the targets."""
    family = Normal if not binary else Logistic if len(targets) == 1 else Multinomial
    return family(design, targets, weights)
