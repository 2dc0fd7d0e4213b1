"""The one form of every estimate: population mean of prediction + study mean of weight x residual.

Arrays have a row for each person and a labelled column for each thing that is estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sktransport._typing import Bools, Data, Floats
from sktransport.samples.population import Match
from sktransport.samples.subgroups import Case


class ColumnLabel(NamedTuple):
    """What a column estimates. An arm's mean is the sum of the columns that name the arm."""

    arm: Any
    part: str = "outcome"


@dataclass(frozen=True, eq=False)
class SampleValues:
    """The nuisances on the rows of the study, or of the population."""

    share: Floats
    """Survey weights that add to one."""
    predictions: Floats
    weights: Floats
    """The weight that a row would have if it showed the column's outcome."""

    def mean(self, values: Floats | Bools) -> Floats:
        """Average over the rows."""
        return np.asarray(self.share @ values)


@dataclass(frozen=True, eq=False)
class Term:
    """Everything that a rule reads."""

    columns: tuple[ColumnLabel, ...]
    study: SampleValues
    population: SampleValues
    residuals: Floats
    seen: Bools
    """Whether the study row shows the column's outcome; elsewhere its residual means nothing."""
    binary: bool
    normalized: bool = False
    censoring: Floats | float = 1.0
    """The factor by which censoring is expected to raise the variance of a binary outcome."""
    limits: tuple[float, float] | None = None
    """The outcome's range, if it is not binary and not just what the rows show."""

    match: Match | None = None
    """Where the weights were matched to a published table."""

    @cached_property
    def weights(self) -> Floats:
        """Each study row's weight."""
        return self.study.weights * self.seen

    def with_predictions(self, of_study: Floats, of_population: Floats) -> Self:
        """Take other predictions of the same outcomes."""
        return replace(
            self,
            study=replace(self.study, predictions=of_study),
            population=replace(self.population, predictions=of_population),
            residuals=self.residuals + (self.study.predictions - of_study),
        )

    def with_weights(self, of_study: Floats, of_population: Floats) -> Self:
        """Take other weights."""
        return replace(
            self,
            study=replace(self.study, weights=of_study),
            population=replace(self.population, weights=of_population),
        )

    def of_outcomes(
        self, outcomes: Floats, of_study: Floats, of_population: Floats, binary: bool
    ) -> Self:
        """Put other outcomes under the same weights. Each array is (outcomes, arms, rows)."""

        def flat(values: Data) -> Data:
            shape = len(outcomes), len(self.columns), values.shape[-1]
            return np.broadcast_to(values, shape).reshape(-1, shape[-1]).T

        study, population = (
            SampleValues(rows.share, flat(predictions), flat(rows.weights.T))
            for rows, predictions in ((self.study, of_study), (self.population, of_population))
        )
        columns, residuals = self.columns * len(outcomes), flat(outcomes - of_study)
        return replace(
            self,
            columns=columns,
            study=study,
            population=population,
            residuals=residuals,
            seen=flat(self.seen.T),
            binary=binary,
        )

    def within(self, case: Case) -> Self:
        """Keep a subgroup's rows, with the density ratio between its two parts."""
        if isinstance(case.rows, slice):
            return self
        parts = (self.study, case.rows), (self.population, case.population_rows)
        totals = [part.share[rows].sum() for part, rows in parts]
        study, population = (
            SampleValues(
                part.share[rows] / total,
                part.predictions[rows],
                part.weights[rows] * totals[0] / totals[1],
            )
            for (part, rows), total in zip(parts, totals, strict=True)
        )
        residuals, seen = self.residuals[case.rows], self.seen[case.rows]
        return replace(self, study=study, population=population, residuals=residuals, seen=seen)


def sum_by_arm(columns: Sequence[ColumnLabel], arms: Sequence[Any]) -> Floats:
    """Give the matrix (arms, columns) that adds up each arm's columns."""
    return np.array([[column.arm == arm for column in columns] for arm in arms], dtype=float)
