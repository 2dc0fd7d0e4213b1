"""Test that several estimates are equal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, fdtrc

from sktransport._numbers import format_number, state_p
from sktransport._typing import Floats
from sktransport.inference.covariance import Joint


@dataclass(frozen=True)
class WaldTest:
    """A test that several estimates are equal.

    Attributes
    ----------
    statistic : float
        The Wald chi-squared statistic.
    df : int
        Its degrees of freedom.
    p_value : float
        From the chi-squared distribution or, with few units, the F distribution.
    """

    statistic: float
    df: int
    p_value: float

    @classmethod
    def _of(cls, differences: Floats, gradients: Floats, joint: Joint) -> Self:
        """Test that functions of the joint's means, with these gradients, are all zero."""
        mapped = joint.mapped(gradients)
        statistic = float(differences @ np.linalg.pinv(mapped.covariance) @ differences)
        df = max(int(np.linalg.matrix_rank(mapped.covariance)), 1)
        within = mapped.spreads()[1].min()
        p_value = chdtrc(df, statistic) if np.isinf(within) else fdtrc(df, within, statistic / df)
        return cls(statistic, df, float(p_value))

    def __str__(self) -> str:
        statistic = format_number(self.statistic, 2)
        return f"Wald statistic {statistic} on {self.df} df, {state_p(self.p_value)}"


def against_first(count: int) -> Floats:
    """Give the matrix of each estimate less the first."""
    return np.asarray(np.eye(count)[1:] - np.eye(count)[0])
