"""Add the rows' contributions up into a covariance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from sktransport._typing import Floats, Ints
from sktransport.inference.joint import Component
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study
from sktransport.samples.units import effective_size


@dataclass(frozen=True, eq=False)
class Contributions:
    """Contributions of one independent sample's rows, with their clusters."""

    rows: Floats
    clusters: Ints | None
    units: Floats
    """The effective number of independent units behind each column."""

    def by_unit(self, n_clusters: int = 0) -> Floats:
        """Sum within clusters."""
        if self.clusters is None:
            return self.rows
        return np.column_stack([np.bincount(self.clusters, v, n_clusters) for v in self.rows.T])


def gather(
    study: Study, population: Population, of_study: Floats, of_population: Floats
) -> list[Contributions]:
    """Sort contributions into independent samples; a row in both roles is one unit."""
    width = of_study.shape[1]
    # Columns beyond the arms' own, such as the effect model's, rest on all the study's units.
    extra = np.full(width - min(width, len(study.arms)), study.effective_units())
    units = np.concatenate([study.effective_arm_units, extra])
    target = population.target
    if target is not None and not (population.includes_study or population.shares_units):
        return [
            Contributions(of_study, study.units, units),
            Contributions(of_population, target.units, np.full(width, target.effective_units())),
        ]
    both = of_population.copy(order="K")
    if not population.includes_study:
        both = np.vstack([np.zeros_like(of_study), both])
    both[: len(study)] += of_study
    samples: list[Sample] = [study] if target is None else [study, target]
    labels = [sample.units for sample in samples if sample.units is not None]
    return [Contributions(both, np.concatenate(labels) if labels else None, units)]


def sandwich(subgroups: Sequence[Contributions], corrected: bool = False) -> Component:
    """Square and add the units' totals, jointly for subgroups that have no row in common.

    ``corrected`` allows for the degree of freedom that centring takes from few units.
    """
    labels = [part.clusters for part in subgroups if part.clusters is not None]
    if labels:
        n_clusters = max(int(clusters.max()) for clusters in labels) + 1
        totals = np.hstack([part.by_unit(n_clusters) for part in subgroups])
        covariance = totals.T @ totals
    else:
        blocks = [part.rows.T @ part.rows for part in subgroups]
        covariance = blocks[0] if len(blocks) == 1 else block_diag(*blocks)
    units = np.concatenate([part.units for part in subgroups])
    if corrected:
        factor = np.sqrt(units / (units - 1))
        covariance = covariance * np.outer(factor, factor)
    return Component(covariance, units - 1.0)


def variance_without_events(study: Study, weights: Floats) -> Floats:
    """Give an arm whose outcomes are all alike the interval of the rule of three."""
    sizes = np.minimum(effective_size(weights * study.survey[:, None]), study.effective_arm_units)
    return np.where(np.isnan(study.constant_outcomes), 0, (3 / 1.96 * study.span / sizes) ** 2)
