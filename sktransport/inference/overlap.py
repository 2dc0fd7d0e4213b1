"""How much of the population lies where the study has no one, and what to do about it."""

import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.inference.profile import Profile, standardized_difference
from sktransport.inference.rules import Values
from sktransport.samples.population import Population
from sktransport.samples.sample import Study

# Shares of the population: beyond the range of one column, or beyond the largest weight, which
# combines all columns and so is exceeded more readily.
_WARN_COLUMN, _WARN_WEIGHT, _REFUSE = 0.05, 0.2, 0.9
# An arm is thin if weighting leaves it fewer effective rows than this, and under this share.
_THIN_ROWS, _THIN_SHARE = 20, 0.2
_MAX_CELLS = 1_000_000


class OverlapWarning(UserWarning):
    """Part of the population has few or no counterparts in the study."""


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

    @classmethod
    def of(cls, study: Study, population: Population, randomised: bool) -> Self:
        """Sample the population's rows."""
        arms = np.arange(len(study.arms))
        reference = (study.observed[:, None] if randomised else study.seen) & (study.survey > 0)[
            :, None
        ]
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
        return cls(study, reference, rows, np.vstack(features), share, np.vstack(foreign))

    def beyond_columns(self) -> Floats:
        """Give, for each arm and feature, the share of the population outside the range."""
        shares = []
        for rows in self.reference.T:
            chunks = self.study.covariates.chunks(np.flatnonzero(rows))
            matrices = (chunk.matrix(every_level=True) for _, chunk in chunks)
            ranges = np.vstack(
                [f.reduce(matrix) for matrix in matrices for f in (np.fmin, np.fmax)]
            )
            low, high = np.fmin.reduce(ranges), np.fmax.reduce(ranges)
            shares.append(self.share @ ((self.features < low) | (self.features > high)))
        return np.broadcast_to(shares, (len(self.study.arms), self.features.shape[1]))

    def beyond_weights(self, values: Values) -> Floats:
        """Give, for each arm, the share that needs a larger weight than any study row has."""
        arms = slice(len(self.study.arms))
        largest = (values.study.weights[:, arms] * self.reference).max(axis=0)
        beyond = values.population.weights[self.rows, arms] > largest * (1 + 1e-6)
        return np.asarray(self.share @ beyond)

    def beyond_discriminant(self) -> Floats:
        """Stand in for the weights, where there are none, with a linear discriminant.

        Half of the rows find the direction and the other half measure along it.
        """
        shares = []
        for rows in self.reference.T:
            chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows))[
                : 10 * len(self.rows)
            ]
            own = self.study.covariates.take(chosen).matrix(every_level=True)
            own, others = np.nan_to_num(own), np.nan_to_num(self.features)
            centre, scale = (
                own[::2].mean(axis=0),
                np.where(np.ptp(own, axis=0), own.std(axis=0), np.inf),
            )
            own, others = (own - centre) / scale, (others - centre) / scale
            scatter = own[::2].T @ own[::2] + np.eye(own.shape[1])
            direction = np.linalg.solve(scatter, self.share[::2] @ others[::2])
            beyond = others[1::2] @ direction > (own @ direction).max() + 1e-9
            shares.append(np.average(beyond, weights=self.share[1::2]))
        return np.broadcast_to(shares, len(self.study.arms))

    def excess(self, shares: Floats, chance: float) -> Floats:
        """Zero the shares that samples of these sizes from one population could well give."""
        n = np.minimum(self.study.arm_units, len(self.rows))[:, None]
        shares = np.minimum(shares.reshape(len(n), -1), 1)
        return np.where(shares.size * n * (1 - shares) ** (n - 1) < chance, shares, 0)

    def hopeless(self, shares: Floats) -> Bools:
        """Mark the shares that take in nearly all the rows that an arm must stand for."""
        foreign = (self.share @ self.foreign)[:, None]
        relative = shares.reshape(len(foreign), -1) / np.where(foreign > 0, foreign, np.inf)
        return self.excess(relative, 1e-4) > _REFUSE

    def rows_of(self, arm: int) -> Bools:
        """Mark the study rows that make up an arm's support."""
        return self.reference[:, min(arm, self.reference.shape[1] - 1)]

    def describe(self, arm: int) -> str:
        """Name the rows that make up an arm's support."""
        return "the study" if self.reference.shape[1] == 1 else self.study.describe_arm(arm)


def refuse_columns(support: Support, beyond: Floats, where: str) -> None:
    """Refuse a population that lies outside the range of a covariate."""
    encoding = support.study.covariates.encoding
    for arm, feature in np.argwhere(support.hopeless(beyond))[:1]:
        own = support.study.covariates.matrix(every_level=True)[support.rows_of(arm), feature]
        others = support.features[support.foreign[:, arm], feature]
        raise ValueError(
            f"There is essentially no overlap{where}: column "
            f"{encoding.labels(every_level=True)[feature]!r} runs from {np.nanmin(own):.4g} to "
            f"{np.nanmax(own):.4g} in {support.describe(arm)}, but from {np.nanmin(others):.4g} to "
            f"{np.nanmax(others):.4g} in the rows that it must stand for. {_REMEDY}"
        )


def refuse_weights(support: Support, beyond: Floats, where: str) -> None:
    """Refuse a population that the covariates together set apart."""
    for arm, _ in np.argwhere(support.hopeless(beyond))[:1]:
        raise ValueError(
            f"There is essentially no overlap{where}: the covariates, chiefly "
            f"{_most_shifted(support, arm)}, separate {support.describe(arm)} from the rows that "
            f"it must stand for. {_REMEDY}"
        )


def find_concerns(
    support: Support, columns: Floats, weights: Floats, effective_sizes: Floats | None
) -> list[str]:
    """Describe poor overlap, naming the columns responsible."""
    labels = support.study.covariates.encoding.labels(every_level=True)
    concerns = []
    columns, weights = support.excess(columns, 0.01), support.excess(weights, 0.01)
    arm = int(columns.max(axis=1).argmax())
    if worst := [j for j in np.argsort(-columns[arm])[:3] if columns[arm, j] > _WARN_COLUMN]:
        shares = ", ".join(f"{columns[arm, j]:.0%} in {labels[j]!r}" for j in worst)
        concerns.append(
            f"part of the population is outside the range of {support.describe(arm)} ({shares})"
        )
    if weights.max() > _WARN_WEIGHT:
        arm = int(weights.argmax())
        concerns.append(
            f"{weights.max():.0%} of the population is unlike anyone in {support.describe(arm)}, "
            f"chiefly in {_most_shifted(support, arm)}"
        )
    if effective_sizes is not None:
        concerns += thin_arms(
            support.study, effective_sizes, lambda arm: _most_shifted(support, arm)
        )
    return concerns


def thin_arms(study: Study, effective_sizes: Floats, culprits: Callable[[int], str]) -> list[str]:
    """Describe the arms that weighting leaves with hardly anyone."""
    rows = study.seen.sum(axis=0)
    return [
        f"the {rows[arm]} rows of {study.describe_arm(arm)} count for only {size:.1f} after "
        f"weighting, chiefly for {culprits(arm)}"
        for arm, size in enumerate(effective_sizes)
        if size < min(_THIN_ROWS, _THIN_SHARE * rows[arm])
    ]


def warn(concerns: tuple[str, ...], where: str) -> None:
    """Warn, at the line of the user's program that asked for the estimate."""
    if not concerns:
        return
    package, frame, level = os.path.dirname(os.path.dirname(__file__)) + os.sep, sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"Poor overlap{where}: {'; '.join(concerns)}. The estimate rests on extrapolation and its "
        "interval may be too narrow. Consider restricting the population; see result.diagnostics.",
        OverlapWarning,
        stacklevel=level,
    )


_REMEDY = (
    "Check that units and preprocessing agree (for a Pipeline, call sktransport.estimate). "
    "Otherwise restrict the population, or leave out what only tells the groups apart."
)


def _most_shifted(support: Support, arm: int) -> str:
    table = support.study.covariates
    rows = np.flatnonzero(support.rows_of(arm))
    own = Profile.of([(table.take(rows), np.ones(len(rows)))])
    means = support.share @ np.where(np.isnan(support.features), own.means, support.features)
    return name_largest(
        standardized_difference(means, own.means, own.variances + 1e-24), own.covariates
    )


def name_largest(differences: Floats, covariates: list[Any]) -> str:
    """Name the few covariates whose standardised differences stand out."""
    sizes = np.minimum(np.nan_to_num(np.abs(differences)), 3)
    order = [j for j in np.argsort(-sizes, kind="stable") if sizes[j] >= sizes.max() / 2]
    return ", ".join(list(dict.fromkeys(repr(covariates[j]) for j in order))[:3])
