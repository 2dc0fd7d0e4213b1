"""Turn a description of a population into samples and a true value."""

from dataclasses import dataclass
from functools import cache, wraps

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import qmc


@dataclass(frozen=True, eq=False)
class Sample:
    """One simulated data set. An observational one has no target."""

    X: np.ndarray | pd.DataFrame
    y: np.ndarray
    treatment: np.ndarray | None
    truth: float
    X_target: np.ndarray | pd.DataFrame | None = None
    clusters: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    target_clusters: np.ndarray | None = None
    target_weight: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Population:
    """What is true of each person.

    Attributes
    ----------
    covariates
        The columns that the analyst sees.
    untreated, treated
        The expected outcome in each arm. A single-arm study has no `treated`.
    propensity
        The probability of treatment.
    selection
        The log odds of belonging to the target population and not the study's.
    response
        The probabilities that the outcome is seen, if untreated and if treated.
    inclusion
        The probability of entering a survey, whose inverse is the survey weight.
    spread
        The scale of the outcome's noise.
    """

    covariates: dict
    untreated: np.ndarray
    treated: np.ndarray | None = None
    propensity: np.ndarray | float = 0.5
    selection: np.ndarray | None = None
    response: tuple | None = None
    inclusion: np.ndarray | None = None
    spread: np.ndarray | float = 1.0


def normal(rng, mean, spread):
    return rng.normal(mean, spread)


def heavy_tailed(rng, mean, spread):
    return mean + spread * rng.standard_t(5, len(mean))


def binary(rng, mean, spread):
    return rng.binomial(1, mean).astype(float)


def gamma(rng, mean, spread):
    return rng.gamma(1 / spread**2, mean * spread**2)


def overdispersed_count(rng, mean, spread):
    return rng.poisson(gamma(rng, mean, spread)).astype(float)


def true_value(describe, latent, seed=0):
    """Integrate the effect, or a single arm's mean, over 262,144 Sobol points."""
    points = qmc.Sobol(latent, seed=seed, bits=52).random_base2(18)
    people = describe(ndtri(points.T))
    value = people.untreated if people.treated is None else people.treated - people.untreated
    weights = None if people.selection is None else expit(people.selection)
    return float(np.average(value, weights=weights))


def design(*, latent, n, n_target=None, outcome=normal, irrelevant=0, cluster_size=1, shared=0):
    """Make a design of a function from `latent` rows of standard normals to a Population.

    People come in clusters of `cluster_size` that have the first `shared` normals in common.
    `irrelevant` more covariates are correlated with the first normal and tell nothing further.
    """

    def decorate(describe):
        truth = cache(lambda: true_value(describe, latent))

        def recruit(rng, size, *, target):
            z, labels = np.empty((latent, 0)), np.empty(0, dtype=int)
            batch = np.repeat(np.arange(size), cluster_size)
            while len(labels) < size:
                candidates = rng.standard_normal((latent, len(batch)))
                candidates[:shared] = candidates[:shared, batch * cluster_size]
                keep = rng.random(len(batch)) < _entry_probability(describe(candidates), target)
                z = np.hstack([z, candidates[:, keep]])
                labels = np.concatenate([labels, batch[keep] + labels.max(initial=-1) + 1])
            people = describe(z[:, :size])
            extra = 0.4 * z[0, :size] + rng.standard_normal((irrelevant, size))
            X = pd.DataFrame(people.covariates | {f"other{j}": x for j, x in enumerate(extra)})
            clusters = labels[:size] if cluster_size > 1 else None
            return people, X, clusters, None if people.inclusion is None else 1 / people.inclusion

        @wraps(describe)
        def draw(rng):
            people, X, clusters, weight = recruit(rng, n, target=False)
            y, treatment = _follow_up(rng, people, outcome)
            if n_target is None:
                return Sample(X, y, treatment, truth(), None, clusters, weight)
            _, X_target, *target_design = recruit(rng, n_target, target=True)
            return Sample(X, y, treatment, truth(), X_target, clusters, weight, *target_design)

        return draw

    return decorate


def _entry_probability(people, target):
    inclusion = 1.0 if people.inclusion is None else people.inclusion
    if people.selection is None:
        return inclusion
    return inclusion * expit(people.selection if target else -people.selection)


def _follow_up(rng, people, outcome):
    n = len(people.untreated)
    if people.treated is None:
        return outcome(rng, people.untreated, people.spread), None
    treated = rng.random(n) < people.propensity
    y = outcome(rng, np.where(treated, people.treated, people.untreated), people.spread)
    if people.response is not None:
        y[rng.random(n) > np.where(treated, people.response[1], people.response[0])] = np.nan
    return y, treated.astype(int)


def category(z, shares):
    """Cut a standard normal into text labels with the given shares."""
    cuts = ndtri(np.cumsum(list(shares.values()))[:-1])
    return np.array(list(shares))[np.digitize(z, cuts)]


def by_level(labels, **values):
    """Give each named level its value, and the other levels zero."""
    return sum(value * (labels == level) for level, value in values.items())


def correlated(z, other, correlation):
    """Mix two independent standard normals into one that is correlated with `other`."""
    return correlation * other + np.sqrt(1 - correlation**2) * z
