"""Score an estimator's nuisance models, so that a search can tune them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest

from sktransport._messages import InputError
from sktransport._typing import Data
from sktransport.compose.wrappers import transform, unwrap
from sktransport.diagnostics.nuisance_fit import assess
from sktransport.engine.fit import fit
from sktransport.nuisance.density_ratio import fit_classifiers
from sktransport.samples.imputation import impute
from sktransport.samples.population import Population
from sktransport.samples.reading import NO_DESIGN, Design, read_target

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False)
class NuisanceScorer:
    """The scorer that :func:`make_nuisance_scorer` makes."""

    X_target: Data = None
    design: Design = NO_DESIGN

    def __call__(
        self, estimator: Any, X: Data = None, y: Data = None, sample_weight: Data = None
    ) -> float:
        """Score a fitted estimator on its own cross-fitting; the other arguments are not used."""
        chain = unwrap(estimator)
        fitted = chain.estimator._fitted_study()
        settings = fitted.settings
        if len(fitted.fits[0].folds) == 1:
            settings = replace(settings, cv=_FOLDS, n_repeats=1)
            fitted = fit(fitted.study, settings)
        population, fits = Population("ATE"), fitted.fits
        if self.X_target is not None and settings.learners.density_ratio is not None:
            rows = transform(chain.steps, self.X_target)
            target = read_target(rows, fitted.study, self.design, new_levels=True)
            if settings.n_imputations:
                target = impute(target, np.random.default_rng(settings.seed))
            population = Population.of(fitted.study, target)
        choice = settings.learners.density_ratio
        splits = zip(fits, fit_classifiers(fits, population, choice, settings.workers), strict=True)
        scores = [s for own, classifier in splits for s in assess(own, population, classifier)]
        if not scores:
            raise InputError(
                f"{settings.estimator} has no model that can be scored without the target. "
                "Use make_nuisance_scorer(X_target)."
            )
        # Logarithms make the sum free of units, so that no model drowns out another.
        risks = [(score.risk, score.null_risk) for score in scores if score.null_risk > 0]
        gains = [np.log(null / max(risk, 1e-12 * null)) for risk, null in risks]
        return float(np.sum(gains) / len(fits))

    def _accept_sample_weight(self) -> bool:
        # A search asks this of every scorer in a dictionary when it is given weights.
        return True

    def get_metadata_routing(self) -> MetadataRequest:
        """Ask for no metadata: the fitted estimator already holds it."""
        return MetadataRequest(owner=type(self).__name__)

    def __repr__(self) -> str:
        return f"make_nuisance_scorer({'' if self.X_target is None else 'X_target'})"


def make_nuisance_scorer(
    X_target: Data = None, *, sample_weight: Data = None, clusters: Data = None, strata: Data = None
) -> NuisanceScorer:
    """Make a ``scoring`` for a search that sees every nuisance model, and never the estimate.

    The score is the sum, over the models, of the logarithm of a constant's risk over the model's
    cross-fitted risk. Each model's term depends only on its own learner, so one search tunes
    them all. The risks come from the estimator's own folds (five, if it has ``cv=1``) within the
    search's training rows, which is why treatment, weights and clusters count whether or not
    metadata routing is on.

    Parameters
    ----------
    X_target : frame or array, optional
        The raw target rows. Needed to score ``density_ratio_learner``.
    sample_weight, clusters, strata : array-like of shape (n_target,), optional
        The target's survey weights, clusters and strata.

    Returns
    -------
    callable
        A scorer; larger is better.
    """
    return NuisanceScorer(X_target, Design(sample_weight, clusters, strata))
