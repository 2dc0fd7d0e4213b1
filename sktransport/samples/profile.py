"""Weighted means and variances of the covariates, with a column for every category."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._typing import Floats
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.summary import Moment
from sktransport.samples.table import Table


@dataclass(frozen=True, eq=False)
class Profile:
    """What a baseline table shows of a population."""

    labels: list[str]
    covariates: list[Any]
    """The covariate behind each label."""
    means: Floats
    variances: Floats
    figures: tuple[Moment, ...] = ()
    """For a published table, what is averaged in place of the covariates, on the study's rows."""
    size: float = np.nan

    @classmethod
    def of(cls, parts: Sequence[tuple[Table, Floats]]) -> Self:
        """Summarise weighted rows, ignoring gaps."""
        encoding = parts[0][0].encoding
        means, variances = _moments(
            (chunk.matrix(every_level=True), weights[rows])
            for table, weights in parts
            for rows, chunk in table.chunks()
        )
        covariates = [encoding.names[j] for j in encoding.sources(every_level=True)]
        return cls(
            encoding.labels(every_level=True),
            covariates,
            means,
            variances,
            size=sum(int(np.count_nonzero(weights)) for _, weights in parts),
        )

    @classmethod
    def of_population(cls, study: Study, population: Population) -> Self:
        """Summarise a population's rows; of a published one, only what was published."""
        parts = [(sample.covariates, weights) for sample, weights in population.parts(study)]
        if (summary := population.summary) is None:
            return cls.of(parts)
        figures = tuple(summary.moments(study.covariates))
        means = np.array([figure.target for figure in figures], dtype=float)
        table, weights = parts[0]
        means[[own.at_most for own in figures]] = [
            np.average(own.values, weights=weights) for own in summary.moments(table) if own.at_most
        ]
        labels, names = [own.label for own in figures], [own.column for own in figures]
        return cls(labels, names, means, np.full(len(means), np.nan), figures, summary.n)


def moments_of(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give the columns' weighted means and variances, ignoring gaps."""
    return _moments([(features, weights)])


def standardized_difference(means: Floats, reference: Floats, variance: Floats) -> Floats:
    """Give differences in standard deviations; infinite where two constants differ."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(means == reference, 0, (means - reference) / np.sqrt(variance))


def _moments(pieces: Iterable[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    sums: list[Any] = []
    for features, weights in pieces:
        if not sums:  # Sums about a value on record lose no digits to a large mean.
            origin = np.where(np.isnan(features[0]), 0, features[0])
        values, weights = np.subtract(features, origin, order="F"), np.ascontiguousarray(weights)
        totals = [np.full(len(origin), total) for total in (weights.sum(), weights @ weights)]
        if (gaps := np.isnan(values)).any():
            values[gaps], totals = 0, [weights @ ~gaps, weights**2 @ ~gaps]
        sums.append([*totals, weights @ values, weights @ values**2])
    total, squared, first, second = np.sum(sums, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        means, squares = first / total, second / total
        # Rounding must not give a constant a variance.
        variances = np.where(means**2 > squares * (1 - 1e-13), 0, squares - means**2)
        return origin + means, variances / (1 - squared / total**2)


def name_largest(differences: Floats, covariates: list[Any]) -> str:
    """Name the few covariates whose standardised differences stand out."""
    sizes = np.minimum(np.nan_to_num(np.abs(differences)), 3)
    order = [j for j in np.argsort(-sizes, kind="stable") if sizes[j] >= sizes.max() / 2]
    return ", ".join(list(dict.fromkeys(repr(covariates[j]) for j in order))[:3])
