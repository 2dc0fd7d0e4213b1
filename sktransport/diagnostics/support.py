"""How much of the population lies where the study has no one."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from sktransport._typing import Bools, Floats, Ints
from sktransport.inference.terms import Term
from sktransport.samples.population import Population
from sktransport.samples.profile import moments_of
from sktransport.samples.sample import Study
from sktransport.samples.table import Table

_MAX_CELLS = 1_000_000
_NEGLIGIBLE = 0.005


@dataclass(frozen=True, eq=False)
class Support:
    """The rows that make up each arm's support, and a sample of the population."""

    study: Study
    reference: Bools
    """For each study row and arm. Randomised arms share one support."""
    rows: Ints
    features: Floats
    share: Floats
    foreign: Bools
    """For each sampled row and arm, whether it is from the target or from another arm."""
    units: int
    """The population's independent units."""
    published: bool
    """Whether its rows only stand in for a table."""

    @classmethod
    def of(cls, study: Study, population: Population, randomised: bool) -> Self:
        """Sample the population's rows."""
        arms = np.arange(len(study.arms))
        reference = study.observed[:, None] if randomised else study.seen
        parts = population.parts(study)
        weights = np.concatenate([weights for _, weights in parts])
        rows = np.flatnonzero(weights)
        most = max(2000, _MAX_CELLS // len(study.covariates.encoding.sources(every_level=True)))
        if len(rows) > most:
            rows = np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
        features, foreign, start = [], [], 0
        for sample, _ in parts:
            own = rows[(rows >= start) & (rows < start + len(sample))] - start
            features.append(sample.covariates.take(own).matrix(every_level=True))
            if sample is study:
                foreign.append((study.arm[own, None] != arms) & (not randomised))
            else:
                foreign.append(np.ones((len(own), len(arms)), dtype=bool))
            start += len(sample)
        share = weights[rows] / weights[rows].sum()
        units = sum(sample.count_units() for sample, _ in parts)
        units = units if population.summary is None else min(units, int(population.summary.n))
        sampled = np.asfortranarray(np.vstack(features))
        return cls(
            study,
            reference,
            rows,
            sampled,
            share,
            np.vstack(foreign),
            units,
            population.summary is not None,
        )

    @cached_property
    def ranges(self) -> tuple[Floats, Floats]:
        """Each feature's least and greatest value in each arm's support."""
        lows, highs = [], []
        for rows in self.reference.T:
            chunks = self.study.covariates.chunks(np.flatnonzero(rows))
            # By columns, in which order numpy reduces a long table much faster.
            matrices = (np.asfortranarray(chunk.matrix(every_level=True)) for _, chunk in chunks)
            ends = [end.reduce(matrix) for matrix in matrices for end in (np.fmin, np.fmax)]
            lows.append(np.fmin.reduce(ends))
            highs.append(np.fmax.reduce(ends))
        shape = len(self.study.arms), self.features.shape[1]
        return np.broadcast_to(lows, shape), np.broadcast_to(highs, shape)

    def beyond_columns(self) -> Floats:
        """Give, for each arm and feature, the share of the population outside the range."""
        ranges = list(zip(*self.ranges, strict=True))[: self.reference.shape[1]]
        shares = [
            self.share @ ((self.features < low) | (self.features > high)) for low, high in ranges
        ]
        return np.broadcast_to(shares, self.ranges[0].shape)

    def beyond_weights(self, term: Term) -> Floats:
        """Give, for each arm, the share that needs a larger weight than any study row has."""
        largest = (term.study.weights * self.reference).max(axis=0)
        # Raking to small sites evens out the weights, so that a slight excess means nothing.
        margin = 1 + 1e-6 if self.study.sites is None else 2
        beyond = term.population.weights[self.rows] > largest * margin
        return np.asarray(self.share @ beyond)

    def beyond_discriminant(self) -> Floats:
        """Stand in for the weights, where there are none, with a linear discriminant.

        Half of the rows find the direction and the other half measure along it.
        """
        site_columns = () if self.study.sites is None else self.study.sites.columns
        of_sites = np.isin(self.study.covariates.encoding.sources(every_level=True), site_columns)
        shares = []
        for rows in self.reference.T:
            chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows))
            own = self.study.covariates.take(chosen[: 10 * len(self.rows)]).matrix(every_level=True)
            typical = np.nansum(own, axis=0) / np.maximum((~np.isnan(own)).sum(axis=0), 1)
            own, others = (np.where(np.isnan(X), typical, X) for X in (own, self.features))
            centre = own[::2].mean(axis=0)
            scale = np.where((np.ptp(own, axis=0) > 0) & ~of_sites, own.std(axis=0), np.inf)
            own, others = (own - centre) / scale, (others - centre) / scale
            scatter = own[::2].T @ own[::2] + np.eye(own.shape[1])
            direction = np.linalg.solve(scatter, self.share[::2] @ others[::2])
            beyond = others[1::2] @ direction > (own @ direction).max() + 1e-9
            shares.append(np.average(beyond, weights=self.share[1::2]))
        return np.broadcast_to(shares, len(self.study.arms))

    def beyond_chance(self, shares: Floats, level: float) -> Floats:
        """Zero the shares that samples of these sizes from one population could well give."""
        shares = shares.reshape(len(self.study.arms), -1)
        if shares.max() < _NEGLIGIBLE:
            return np.zeros_like(shares)
        n = np.array([[self.study.count_units(rows)] for rows in self.reference.T], dtype=float)
        # With no rows from elsewhere, those that can be outside are the ones without an outcome.
        others = self.foreign | ~self.foreign.any(axis=0)
        m = np.minimum(others.sum(axis=0), self.units)[:, None]
        k = np.minimum(np.round(m * shares / (self.share @ others)[:, None]), m)
        # The probability that k or more of m draws fall outside the range of n others.
        log_ratio = _log_choose(m, k) - _log_choose(n + m, k + 1)
        chance = np.exp(log_ratio) * ((m - k) / (k + 1) + n)
        return np.where(shares.size * chance < level, shares, 0)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The population's means and variances."""
        return moments_of(self.features, self.share)

    @property
    def labels(self) -> list[str]:
        """The names of the features."""
        return self.study.covariates.encoding.labels(every_level=True)

    def rows_of(self, arm: int) -> Table:
        """Give the study rows that make up an arm's support."""
        rows = np.flatnonzero(self.reference[:, min(arm, self.reference.shape[1] - 1)])
        return self.study.covariates.take(rows)

    def describe(self, arm: int) -> str:
        """Name the rows that make up an arm's support."""
        return "the study" if self.reference.shape[1] == 1 else self.study.describe_arm(arm)


def _log_choose(n: Floats, k: Floats) -> Floats:
    return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))
