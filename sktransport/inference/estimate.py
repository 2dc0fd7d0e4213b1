"""One number with its standard error."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri, stdtr, stdtrit

from sktransport._messages import InputError, check_one_of
from sktransport._tables import format_interval, format_number, format_p
from sktransport._typing import Data, Floats

_LEAST_ERROR = 1e-7  # keeps a sample size within what the beta function can invert


@dataclass(frozen=True)
class Estimate:
    """An estimate with its standard error: one of ours, or a published figure.

    Parameters
    ----------
    estimate : float
        The value; for a ratio, the ratio itself and not its logarithm.
    std_error : float
        Its standard error; for a ratio, that of the logarithm.
    scale : {"identity", "log"}, default="identity"
        Where the estimate is normal: ``"log"`` for ratios and odds ratios.
    df : float, default=inf
        Degrees of freedom of the t quantile; infinite for the normal one.
    limits : tuple of float, default=(-inf, inf)
        What the quantity cannot pass, such as (0, 1) for a risk. Intervals stop there.
    level : float, default=0.95
        The coverage of the interval that is shown.
    proportion : bool, default=False
        Whether it is a point on a curve, whose interval leans away from 0 and 1.

    Examples
    --------
    >>> Estimate(0.80, 0.10, scale="log")
    0.8000 (95% CI 0.6576 to 0.9732; SE of log 0.1000; p = 0.026)
    """

    estimate: float
    std_error: float
    scale: Literal["identity", "log"] = "identity"
    df: float = field(default=math.inf, kw_only=True)
    limits: tuple[float, float] = field(default=(-math.inf, math.inf), kw_only=True, compare=False)
    level: float = field(default=0.95, kw_only=True, compare=False)
    proportion: bool = field(default=False, kw_only=True, compare=False)

    def __post_init__(self) -> None:
        check_one_of("scale", self.scale, ("identity", "log"))
        if not (math.isfinite(self.estimate) and 0 <= self.std_error < math.inf):
            raise InputError(
                "estimate must be finite, and std_error finite and not negative; "
                f"got {self.estimate} and {self.std_error}."
            )
        if self.scale == "log" and self.estimate <= 0:
            raise InputError(
                f"With scale='log', estimate is the ratio itself and must be positive; got "
                f"{self.estimate}. If that is a logarithm, exponentiate it."
            )

    @classmethod
    def from_interval(
        cls,
        estimate: float,
        low: float,
        high: float,
        scale: Literal["identity", "log"] = "identity",
        level: float = 0.95,
    ) -> Self:
        """Make an estimate from a published normal confidence interval.

        Parameters
        ----------
        estimate, low, high : float
            The value and its limits, as printed.
        scale : {"identity", "log"}, default="identity"
            ``"log"`` for ratios and odds ratios.
        level : float, default=0.95
            The interval's level.

        Returns
        -------
        Estimate
        """
        if not low <= estimate <= high or (scale == "log" and low <= 0):
            raise InputError(
                f"({low}, {high}) is not an interval for {estimate} on the {scale} scale."
            )
        lower, centre, upper = (math.log(v) if scale == "log" else v for v in (low, estimate, high))
        width = upper - lower
        if abs(centre - (lower + upper) / 2) > width / 8:  # more than rounding explains
            raise InputError(
                f"{estimate} is not in the middle of ({low}, {high}) on the {scale} scale. A ratio "
                "needs scale='log'; for any other uneven interval, give Estimate a standard error."
            )
        return cls(estimate, width / (2 * quantile(level, math.inf)), scale)

    @property
    def p_value(self) -> float:
        """The two-sided p-value against zero, or against one for a ratio."""
        if self.std_error == 0:
            return float(self._centre == 0)
        return float(2 * stdtr(self.df, -abs(self._centre) / self.std_error))

    def conf_int(self, level: float | None = None) -> tuple[float, float]:
        """Give the confidence interval.

        Parameters
        ----------
        level : float, optional
            The coverage, between 0 and 1; by default ``self.level``, usually 0.95.

        Returns
        -------
        low, high : float
        """
        multiplier = quantile(self.level if level is None else level, self.df)
        if self.proportion:
            ends = proportion_interval(self.estimate, self.std_error, multiplier)
            return float(ends[0]), float(ends[1])
        half = multiplier * self.std_error
        low, high = self._natural(self._centre - half), self._natural(self._centre + half)
        return max(low, self.limits[0]), min(high, self.limits[1])

    def versus(self, other: "Estimate") -> "Estimate":
        """Compare with an independent estimate, counting the uncertainty of both.

        An anchored indirect comparison sets two effects against a common comparator side by side;
        an unanchored one, two arm means.

        Parameters
        ----------
        other : Estimate
            The figure to subtract, or for ratios to divide by.

        Returns
        -------
        Estimate
        """
        if not isinstance(other, Estimate) or other.scale != self.scale:
            raise InputError(f"versus needs an Estimate with scale={self.scale!r}; got {other!r}.")
        std_error = math.hypot(self.std_error, other.std_error)
        inverse = sum((e.std_error / std_error) ** 4 / e.df for e in (self, other) if e.std_error)
        df = 1 / inverse if inverse else math.inf
        value = self._natural(self._centre - other._centre)
        return Estimate(value, std_error, self.scale, df=df, level=self.level)

    def to_dict(self) -> dict[str, Any]:
        """Give the figures as plain numbers, with the interval."""
        return {
            "estimate": self.estimate,
            "std_error": self.std_error,
            "conf_int": list(self.conf_int()),
            "p_value": self.p_value,
            "scale": self.scale,
        }

    @property
    def _centre(self) -> float:
        return math.log(self.estimate) if self.scale == "log" else self.estimate

    def _natural(self, value: float) -> float:
        if self.scale == "identity":
            return value
        return math.exp(value) if value < 700 else math.inf

    def __repr__(self) -> str:
        error = "SE of log" if self.scale == "log" else "SE"
        p = format_p(self.p_value)
        return (
            f"{format_number(self.estimate)} ({100 * self.level:g}% CI "
            f"{format_interval(self.conf_int())}; {error} {format_number(self.std_error)}; p "
            f"{'< ' + p[1:] if '<' in p else '= ' + p})"
        )


def proportion_interval(risk: Data, std_error: Data, multiplier: Data) -> Floats:
    """Give Clopper and Pearson's limits at the sample size that has this standard error.

    That is Korn and Graubard's interval. It counts at least one event's worth of evidence.
    """
    std_error = np.maximum(std_error, _LEAST_ERROR)
    size = np.maximum(risk * (1 - risk), std_error) / std_error**2
    counts = np.array([risk * size, (1 - risk) * size])
    low, rest = np.where(counts > 0, betaincinv(counts, counts[::-1] + 1, ndtr(-multiplier)), 0)
    return np.array([low, 1 - rest])


def quantile(level: float, df: float) -> float:
    """Give the multiplier of the standard error for a two-sided interval."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    return float(ndtri((1 + level) / 2) if math.isinf(df) else stdtrit(df, (1 + level) / 2))
