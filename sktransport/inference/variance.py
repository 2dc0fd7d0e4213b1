"""Add the rows' contributions up into a covariance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from sktransport._typing import Floats, Ints
from sktransport.inference.joint import Component
from sktransport.inference.rules import Values
from sktransport.samples.population import Population
from sktransport.samples.sample import Sample, Study


@dataclass(frozen=True, eq=False)
class Contributions:
    """Contributions of one independent sample's rows, with their clusters."""

    rows: Floats
    clusters: Ints | None
    units: Ints
    """The number of independent units behind each column."""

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
    units = np.r_[study.arm_units, np.full(width, study.count_units())][:width]
    target = population.target
    if target is not None and not population.includes_study:
        return [
            Contributions(of_study, study.clusters, units),
            Contributions(of_population, target.clusters, np.full(width, target.count_units())),
        ]
    both = of_population.copy(order="K")
    both[: len(study)] += of_study
    samples: list[Sample] = [study] if target is None else [study, target]
    labels = [sample.clusters for sample in samples if sample.clusters is not None]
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


def unseen_variance(study: Study, values: Values, chance: Floats, influence: Floats) -> Floats:
    """Give the variance, for each arm, that the rows at hand fail to show.

    Under poor overlap most samples lack the rare rows with huge weights, and their squared
    residuals then understate the error. The models say how often such rows occur.
    """
    arms = slice(len(study.arms))
    share, weights = values.study.share[:, None], values.study.weights[:, arms]
    if study.binary:
        risk = np.clip(values.study.predictions[:, arms], 0, 1)
        noise = risk * (1 - risk)
    else:
        used = share * values.weights[:, arms]
        noise = (used * values.residuals[:, arms] ** 2).sum(axis=0) / used.sum(axis=0)
    expected = (share**2 * weights**2 * chance * noise).sum(axis=0)
    own = Contributions(influence[:, arms], study.clusters, study.arm_units)
    found, clustered = (own.rows**2).sum(axis=0), (own.by_unit() ** 2).sum(axis=0)
    design_effect = np.divide(clustered, found, out=np.ones(len(found)), where=found > 0)
    unseen = np.zeros(influence.shape[1])
    unseen[arms] = np.maximum(expected - found, 0) * design_effect
    return unseen
