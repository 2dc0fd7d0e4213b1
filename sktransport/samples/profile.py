"""Weighted means and variances of the covariates, with a column for every category."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._typing import Floats
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.table import Table


@dataclass(frozen=True, eq=False)
class Profile:
    """What a baseline table shows of a population."""

    labels: list[str]
    covariates: list[Any]
    """The covariate behind each label."""
    means: Floats
    variances: Floats
    features: Floats | None = None
    """The study's values of what is averaged, where that is not its covariates themselves."""

    @classmethod
    def of(cls, parts: Sequence[tuple[Table, Floats]]) -> Self:
        """Summarise weighted rows, ignoring gaps."""
        first = parts[0][0]
        encoding = first.encoding
        # Sums about a value on record lose no digits to a large mean.
        origin = np.nan_to_num(first.take(slice(1)).matrix(every_level=True)[0])
        sums = np.zeros((4, len(origin)))
        for table, weights in parts:
            for rows, chunk in table.chunks():
                sums += _sums(
                    chunk.matrix(every_level=True) - origin, weights[rows], bool(table.gaps)
                )
        means, variances = _moments(sums)
        covariates = [encoding.names[j] for j in encoding.sources(every_level=True)]
        return cls(encoding.labels(every_level=True), covariates, origin + means, variances)

    @classmethod
    def of_population(cls, study: Study, population: Population) -> Self:
        """Summarise a population's rows."""
        return cls.of([(sample.covariates, weights) for sample, weights in population.parts(study)])

    def moments_of(self, table: Table, weights: Floats) -> tuple[Floats, Floats]:
        """Give the means and variances of the same features in the weighted study."""
        if self.features is not None:
            return moments_of(self.features, weights)
        own = self.of([(table, weights)])
        return own.means, own.variances


def moments_of(features: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Give the columns' weighted means and variances, ignoring gaps."""
    origin = np.nan_to_num(features[0])
    means, variances = _moments(_sums(features - origin, weights, bool(np.isnan(features).any())))
    return origin + means, variances


def standardized_difference(means: Floats, reference: Floats, variance: Floats) -> Floats:
    """Give differences in standard deviations; infinite where two constants differ."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(means == reference, 0, (means - reference) / np.sqrt(variance))


def _sums(values: Floats, weights: Floats, gaps: bool) -> Floats:
    if gaps:
        present = ~np.isnan(values)
        values, totals = np.nan_to_num(values), [weights @ present, weights**2 @ present]
    else:
        totals = [np.full(values.shape[1], total) for total in (weights.sum(), weights @ weights)]
    weights = np.ascontiguousarray(weights)
    return np.array([*totals, weights @ values, weights @ values**2])


def _moments(sums: Floats) -> tuple[Floats, Floats]:
    total, squared, first, second = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        means = first / total
        return means, np.maximum(second / total - means**2, 0) / (1 - squared / total**2)


def name_largest(differences: Floats, covariates: list[Any]) -> str:
    """Name the few covariates whose standardised differences stand out."""
    sizes = np.minimum(np.nan_to_num(np.abs(differences)), 3)
    order = [j for j in np.argsort(-sizes, kind="stable") if sizes[j] >= sizes.max() / 2]
    return ", ".join(list(dict.fromkeys(repr(covariates[j]) for j in order))[:3])
