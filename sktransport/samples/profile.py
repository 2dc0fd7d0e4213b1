"""Weighted means and variances of the covariates, with a column for every category."""

from collections.abc import Iterable, Sequence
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
        encoding = parts[0][0].encoding
        means, variances = _moments(
            (chunk.matrix(every_level=True), weights[rows])
            for table, weights in parts
            for rows, chunk in table.chunks()
        )
        covariates = [encoding.names[j] for j in encoding.sources(every_level=True)]
        return cls(encoding.labels(every_level=True), covariates, means, variances)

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
