"""Several estimates with their covariance, degrees of freedom, and Rubin's rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._typing import Floats

# From this many degrees of freedom on, the normal quantile is used.
_MANY = 200
# A plain sum of squares would have 2 V² / Q degrees of freedom; the guarded variance is steadier.
_STEADINESS = 3


@dataclass(frozen=True, eq=False)
class Component:
    """An independent source of error.

    Attributes
    ----------
    covariance : ndarray of shape (n_arms, n_arms)
        Its part of the arm means' covariance.
    df : float or ndarray of shape (n_arms,)
        The degrees of freedom behind each arm's part.
    """

    covariance: Floats
    df: Floats | float = np.inf


@dataclass(frozen=True, eq=False)
class Joint:
    """Estimates, and their covariance as a sum of named components."""

    means: Floats
    components: dict[str, Component]
    powers: Floats | None = None
    """The expected sums of the rows' squared and fourth-power contributions to each estimate."""

    @property
    def covariance(self) -> Floats:
        """The total covariance."""
        return np.asarray(sum(component.covariance for component in self.components.values()))

    def spread(self, gradient: Floats) -> tuple[float, float]:
        """Give a linear combination's standard error and Satterthwaite degrees of freedom."""
        std_error, df = self.mapped(gradient[None]).spreads()
        return float(std_error[0]), float(df[0])

    def spreads(self) -> tuple[Floats, Floats]:
        """Give each estimate's standard error and degrees of freedom."""
        parts = [(np.maximum(c.covariance.diagonal(), 0), c.df) for c in self.components.values()]
        total = np.sum([variance for variance, _ in parts], axis=0)
        divisor = np.where(total > 0, total, np.inf)
        inverse = np.sum([(variance / divisor) ** 2 / df for variance, df in parts], axis=0)
        if self.powers is not None:
            # Guard 3. Clusters can cancel in a contrast, which does not make its rows any fewer.
            second, fourth = self.powers
            inverse = np.maximum(inverse, fourth / (_STEADINESS * np.maximum(divisor, second) ** 2))
        df = 1 / inverse.clip(1 / _MANY, 1)
        return np.sqrt(total), np.where(inverse * _MANY > 1, df, np.inf)

    def for_proportions(self) -> Self:
        """Drop guard 3: few events make a risk's error skewed, which its interval allows for."""
        return type(self)(self.means, self.components)

    def completed(self, means: Floats, floors: Floats) -> Self:
        """Take the means that are reported, and the variances of outcomes that are all alike."""
        floor = {"constant outcomes": Component(np.diag(floors))}
        return type(self)(means, self.components | floor, self.powers)

    def mapped(self, matrix: Floats) -> Self:
        """Give the distribution of ``matrix @ means``."""
        components = {
            name: Component(
                matrix @ c.covariance @ matrix.T, np.where(matrix != 0, c.df, np.inf).min(axis=1)
            )
            for name, c in self.components.items()
        }
        powers = self.powers
        if powers is not None:
            powers = np.array([matrix**2 @ powers[0], matrix**4 @ powers[1]])
        return type(self)(matrix @ self.means, components, powers)


def pool_imputations(joints: Sequence[Joint]) -> Joint:
    """Pool the analyses of several completed data sets by Rubin's rules."""
    if len(joints) == 1:
        return joints[0]
    means = np.array([joint.means for joint in joints])
    within = {
        name: Component(np.mean([j.components[name].covariance for j in joints], axis=0), first.df)
        for name, first in joints[0].components.items()
    }
    between = Component((1 + 1 / len(joints)) * scatter(means), len(joints) - 1)
    return Joint(means.mean(axis=0), within | {"imputations": between}, joints[0].powers)


def scatter(draws: Floats) -> Floats:
    """Give the covariance of the rows of ``draws``; zero for a single row."""
    centred = draws - draws.mean(axis=0)
    return np.asarray(centred.T @ centred / max(len(draws) - 1, 1))
