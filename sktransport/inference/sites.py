"""Adjust exactly for many small sites: "Sites" in ``docs/methods.md``.

A model shrinks a small site's effect, or cannot estimate it, and what it leaves would confound the
estimate. Weights that give every site its share of the population cancel it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from sktransport._entropy_balancing import tilt
from sktransport._typing import Floats, Ints
from sktransport.inference.terms import SampleValues, Term
from sktransport.samples.population import Population
from sktransport.samples.profile import Profile
from sktransport.samples.sample import Study
from sktransport.samples.subgroups import Case
from sktransport.samples.table import Table
from sktransport.samples.units import totals

_SHARE_WITHIN = 0.05  # of a covariate's variance
_LARGEST_TILT = 100  # short of overflow

Codes = tuple[Ints, Ints]
"""A number for each row of the study, and for each row of the population."""


@dataclass(frozen=True, eq=False)
class SiteAdjustment:
    """Where the rows are, for the steps that change the predictions."""

    raked: bool
    """Whether the weights were raked; if not, the site effects are restored."""
    codes: Codes
    n_sites: int
    folds: Codes
    n_folds: int
    """The folds whose site effects must be aligned: none, unless raked and cross-fitted."""
    allocation: Floats | None

    def adjust(self, term: Term, by_fold: Iterable[Floats]) -> Term:
        """Adjust the predictions, given those of each fold's model for the study's rows."""
        if not self.raked:
            return restore_site_effects(term, self.codes, self.n_sites)
        if not self.n_folds:
            return term
        sums = np.stack([totals(values, self.codes[0], self.n_sites) for values in by_fold], axis=1)
        effects = sums / np.bincount(self.codes[0], minlength=self.n_sites).clip(1)[:, None, None]
        own, theirs = (self.codes[i] * self.n_folds + self.folds[i] for i in (0, 1))
        return align_site_effects(term, effects, (own, theirs), self.allocation)

    def within(self, case: Case) -> Self:
        """Keep a subgroup's rows."""
        codes, folds = (
            (a[case.rows], b[case.population_rows]) for a, b in (self.codes, self.folds)
        )
        return replace(self, codes=codes, folds=folds)


def balance_sites(
    term: Term, study: Study, population: Population, codes: Codes, allocation: Floats | None
) -> Term:
    """Rake the weights to the population's share at each site and its other covariates' means.

    Each arm is raked on its own or, given a trial's ``allocation``, all together.
    """
    sites, parts = study.sites, population.parts(study)
    assert sites is not None
    shares = np.bincount(codes[1], term.population.share, sites.n_levels).astype(float)
    # Raking to the sites alone would undo what the weights had done for the other covariates.
    others = [(sample.covariates.without(sites.columns), weights) for sample, weights in parts]
    own = study.covariates.without(sites.columns)
    goal = Profile.of(others)
    spread = np.nanstd(own.matrix(every_level=True), axis=0)

    def features(table: Table) -> Floats:
        centred = table.matrix(every_level=True) - goal.means
        return np.nan_to_num(centred / np.where(spread > 0, spread, np.inf))

    raw = _pooled(term, allocation)
    raked = [_rake(features(own), weights, codes[0], shares) for weights in raw.T]
    offsets, slopes = (np.column_stack(part) for part in zip(*raked, strict=True))

    def raked_weights(rows: SampleValues, tables: list[Table], at: Ints) -> Floats:
        tilts = [features(chunk) @ slopes for table in tables for _, chunk in table.chunks()]
        logs: Floats = (offsets[at] + np.vstack(tilts)).clip(max=_LARGEST_TILT)
        return rows.weights * np.exp(logs)

    of_population = raked_weights(term.population, [table for table, _ in others], codes[1])
    return term.with_weights(raked_weights(term.study, [own], codes[0]), of_population)


def align_site_effects(
    term: Term, site_effects: Floats, cells: Codes, allocation: Floats | None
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


def restore_site_effects(term: Term, codes: Codes, n_sites: int) -> Term:
    """For a rule without weights, add the residuals' regression on site and arm to the predictions.

    That is zero for a model that did not shrink the sites.
    """
    n_arms = len(set(term.columns))  # the arms' columns may repeat, once for each outcome
    rows = term.seen.any(axis=1)
    sites, share = codes[0][rows], term.study.share[rows, None]
    residuals = (term.residuals * term.seen).reshape(len(term.seen), -1, n_arms).sum(axis=2)
    data = np.column_stack([term.seen[:, :n_arms], residuals])[rows]
    means = totals(share * data, sites, n_sites) / totals(share, sites, n_sites).clip(1e-300)
    within = (data - means[sites]) * np.sqrt(share)
    arms = np.zeros((n_arms, residuals.shape[1]))
    arms[1:] = np.linalg.lstsq(within[:, 1:n_arms], within[:, n_arms:])[0]
    shifts = (means[:, n_arms:] - means[:, :n_arms] @ arms)[:, :, None] + arms.T
    shifts = shifts.reshape(len(means), -1)
    return term.with_predictions(
        term.study.predictions + shifts[codes[0]], term.population.predictions + shifts[codes[1]]
    )


def _pooled(term: Term, allocation: Floats | None) -> Floats:
    """Give the study's weighted shares by column or, for a trial's arms, all together."""
    shares = term.study.share[:, None] * term.weights
    return shares if allocation is None else shares[:, : len(allocation)] @ allocation[:, None]


def _rake(features: Floats, weights: Floats, sites: Ints, shares: Floats) -> tuple[Floats, Floats]:
    """Give the log factor's intercept at each site, and its slopes in the features."""
    rows = np.flatnonzero((weights > 0) & (shares[sites] > 0))
    rows = rows[np.argsort(sites[rows], kind="stable")]
    features, weights = features[rows], weights[rows]
    present, starts, sizes = np.unique(sites[rows], return_index=True, return_counts=True)
    # Weights within a site cannot move a covariate that hardly varies there.
    within = features - (np.add.reduceat(features, starts) / sizes[:, None]).repeat(sizes, axis=0)
    features = features * (within.var(axis=0) > _SHARE_WITHIN)
    # The penalty keeps a small arm from chasing chance imbalance.
    slopes = tilt(features, weights, 1 / len(weights), sizes, shares[present])[0]
    found = np.logaddexp.reduceat(np.log(weights) + features @ slopes, starts)
    offsets = np.full(len(shares), -np.inf)
    offsets[present] = np.log(shares[present]) - found
    return offsets, slopes
