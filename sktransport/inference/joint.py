"""Several estimates with their joint sampling distribution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._typing import Floats

# From this many degrees of freedom on, the normal quantile is used.
_MANY = 200


@dataclass(frozen=True, eq=False)
class Component:
    """An independent source of error, with the degrees of freedom behind each estimate's share."""

    covariance: Floats
    df: Floats | float = np.inf


@dataclass(frozen=True, eq=False)
class Joint:
    """Estimates, and their covariance as a sum of components."""

    means: Floats
    components: tuple[Component, ...]
    powers: tuple[Floats, Floats] | None = None
    """The expected sums of the rows' squared and fourth-power contributions to each estimate.

    They say how few rows dominate the variance, and so limit the degrees of freedom.
    """

    @property
    def covariance(self) -> Floats:
        """The total covariance."""
        return np.asarray(sum(component.covariance for component in self.components))

    def spread(self, gradient: Floats) -> tuple[float, float]:
        """Give a linear combination's standard error and Satterthwaite degrees of freedom."""
        variances = np.array([max(gradient @ c.covariance @ gradient, 0) for c in self.components])
        used = gradient != 0
        dfs = np.array(
            [np.min(c.df * np.ones(len(used)), where=used, initial=np.inf) for c in self.components]
        )
        total = variances.sum()
        inverse = ((variances / total) ** 2 / dfs).sum() if total > 0 else 0
        if self.powers is not None and total > 0:
            # Clusters can cancel in a contrast, which does not make its rows any fewer.
            scale = max(total, gradient**2 @ self.powers[0])
            inverse = max(inverse, gradient**4 @ self.powers[1] / (2 * scale**2))
        return float(np.sqrt(total)), max(float(1 / inverse), 1) if inverse * _MANY > 1 else np.inf

    def mapped(self, matrix: Floats) -> Self:
        """Give the distribution of ``matrix @ means``."""
        components = (
            Component(
                matrix @ c.covariance @ matrix.T, np.where(matrix != 0, c.df, np.inf).min(axis=1)
            )
            for c in self.components
        )
        powers = self.powers and (matrix**2 @ self.powers[0], matrix**4 @ self.powers[1])
        return type(self)(matrix @ self.means, tuple(components), powers)


def pool_imputations(joints: Sequence[Joint]) -> Joint:
    """Pool the analyses of several completed data sets by Rubin's rules."""
    if len(joints) == 1:
        return joints[0]
    means = np.array([joint.means for joint in joints])
    within = (
        Component(np.mean([c.covariance for c in same], axis=0), same[0].df)
        for same in zip(*(joint.components for joint in joints), strict=True)
    )
    between = Component((1 + 1 / len(joints)) * scatter(means), len(joints) - 1)
    return Joint(means.mean(axis=0), (*within, between), joints[0].powers)


def scatter(draws: Floats) -> Floats:
    """Give the covariance of the rows of ``draws``; zero for a single row."""
    centred = draws - draws.mean(axis=0)
    return np.asarray(centred.T @ centred / max(len(draws) - 1, 1))
