"""Adjust exactly for many small sites: "Sites" in ``docs/methods.md``.

A model shrinks a small site's effect, or cannot estimate it, and what it leaves would confound the
estimate. Weights that give every site its share of the population cancel it.
"""

import numpy as np

from sktransport._entropy_balancing import tilt
from sktransport._typing import Floats, Ints
from sktransport.inference.terms import Term
from sktransport.samples.population import Population
from sktransport.samples.profile import Profile
from sktransport.samples.sample import Study
from sktransport.samples.table import Table
from sktransport.samples.units import totals

_SHARE_WITHIN = 0.05  # of a covariate's variance
_LARGEST_TILT = 100  # short of overflow


def balance_sites(
    term: Term, study: Study, population: Population, allocation: Floats | None
) -> Term:
    """Rake the weights to the population's share at each site and its other covariates' means.

    Each arm is raked on its own or, given a trial's ``allocation``, all together.
    """
    sites, parts = study.sites, population.parts(study)
    assert sites is not None
    of_study = sites.codes(study.covariates)
    of_population = np.concatenate([sites.codes(sample.covariates) for sample, _ in parts])
    shares = np.bincount(of_population, term.population.share, sites.n_levels).astype(float)
    # Raking to the sites alone would undo what the weights had done for the other covariates.
    others = [(sample.covariates.without(sites.columns), weights) for sample, weights in parts]
    own = study.covariates.without(sites.columns)
    goal = Profile.of(others)
    spread = np.nanstd(own.matrix(every_level=True), axis=0)

    def features(table: Table) -> Floats:
        centred = table.matrix(every_level=True) - goal.means
        return np.nan_to_num(centred / np.where(spread > 0, spread, np.inf))

    raw = _pooled(term, allocation)
    raked = [_rake(features(own), weights, of_study, shares) for weights in raw.T]
    offsets, slopes = (np.column_stack(part) for part in zip(*raked, strict=True))

    def factors(tables: list[Table], codes: Ints) -> Floats:
        tilts = [features(chunk) @ slopes for table in tables for _, chunk in table.chunks()]
        return np.asarray(offsets[codes] * np.exp(np.vstack(tilts).clip(max=_LARGEST_TILT)))

    of_others = factors([table for table, _ in others], of_population)
    return term.with_weights(
        term.study.weights * factors([own], of_study), term.population.weights * of_others
    )


def align_site_effects(
    term: Term, site_effects: Floats, cells: tuple[Ints, Ints], allocation: Floats | None
) -> Term:
    """Give the population's predictions the site effects that the weighted residuals take off.

    A small site's effect differs much from fold to fold. If the predictions that are averaged had
    seen a row whose residual then corrects them, its outcome would count twice.

    ``site_effects`` has each fold's mean predictions at each site (sites, folds, arms), and
    ``cells`` each row's place among the first two, in the study and in the population.
    """
    n_sites, n_folds, n_columns = site_effects.shape
    mix = totals(_pooled(term, allocation), cells[0], n_sites * n_folds)
    mix = mix.reshape(n_sites, n_folds, -1)
    mix /= np.maximum(mix.sum(axis=1, keepdims=True), 1e-300)
    shifts = (mix * site_effects).sum(axis=1, keepdims=True) - site_effects
    shifts *= mix.any(axis=1, keepdims=True)
    predictions = term.population.predictions + shifts.reshape(-1, n_columns)[cells[1]]
    return term.with_predictions(term.study.predictions, predictions)


def restore_site_effects(term: Term, study: Study, population: Population) -> Term:
    """For a rule without weights, add the residuals' regression on site and arm to the predictions.

    That is zero for a model that did not shrink the sites.
    """
    sites, rows = study.sites, term.seen.any(axis=1)
    assert sites is not None
    codes, share = sites.codes(study.covariates), term.study.share[rows, None]
    data = np.column_stack([term.seen, (term.residuals * term.seen).sum(axis=1)])[rows]
    means = totals(share * data, codes[rows], sites.n_levels)
    means /= np.maximum(totals(share, codes[rows], sites.n_levels), 1e-300)
    within = (data - means[codes[rows]]) * np.sqrt(share)
    arms = np.r_[0, np.linalg.lstsq(within[:, 1:-1], within[:, -1])[0]]
    shifts = (means[:, -1] - means[:, :-1] @ arms)[:, None] + arms
    of_population = [sites.codes(sample.covariates) for sample, _ in population.parts(study)]
    return term.with_predictions(
        term.study.predictions + shifts[codes],
        term.population.predictions + shifts[np.concatenate(of_population)],
    )


def _pooled(term: Term, allocation: Floats | None) -> Floats:
    """Give the study's weighted shares by column or, for a trial's arms, all together."""
    shares = term.study.share[:, None] * term.weights
    return shares if allocation is None else (shares @ allocation)[:, None]


def _rake(features: Floats, weights: Floats, sites: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """Give the factor for each site, and the slopes of the factor's logarithm in the features."""
    rows = (weights > 0) & (shares[sites] > 0)
    features, weights, sites = features[rows], weights[rows], sites[rows]
    # Weights within a site cannot move a covariate that hardly varies there.
    sizes = np.bincount(sites)[sites, None]
    within = features - totals(features, sites)[sites] / sizes
    features = features * (within.var(axis=0) > _SHARE_WITHIN)
    # The penalty keeps a small arm from chasing chance imbalance.
    slopes = tilt(features, weights, 1 / len(weights), sites, shares)[0]
    found = np.bincount(sites, weights * np.exp(features @ slopes), len(shares))
    return shares / np.where(found > 0, found, np.inf), slopes
