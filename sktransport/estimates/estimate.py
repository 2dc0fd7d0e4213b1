"""One number with its standard error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy.special import betaincinv, logit, ndtr, ndtri, stdtr, stdtrit

from sktransport._messages import InputError, check_one_of
from sktransport._numbers import decimals_for, format_interval, format_number, state_p
from sktransport._typing import Data, Floats

if TYPE_CHECKING:
    from sktransport.estimates.indirect import IndirectComparison

SCALES = {
    "mean": "identity",
    "difference": "identity",
    "ratio": "log",
    "odds_ratio": "log",
    "hazard_ratio": "log",
}
"""Each measure, and the scale on which it is taken to be normal."""

RULE_OF_THREE = 3 / 1.96
"""The standard error, times the rows, that puts a 95% limit at three over the rows."""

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
    measure : {"mean", "difference", "ratio", "odds_ratio", "hazard_ratio"}, optional
        What it is, so that :meth:`versus` can refuse to mix two kinds. A risk is a mean.
    label : str, default=""
        Whose it is, such as ``"drug C vs placebo"``, for the tables of a comparison.

    Examples
    --------
    >>> Estimate(0.80, 0.10, scale="log")
    0.800 (95% CI 0.658 to 0.973; SE of log 0.100; p = 0.026)
    """

    estimate: float
    std_error: float
    scale: Literal["identity", "log"] = "identity"
    df: float = field(default=math.inf, kw_only=True)
    limits: tuple[float, float] = field(default=(-math.inf, math.inf), kw_only=True, compare=False)
    level: float = field(default=0.95, kw_only=True, compare=False)
    proportion: bool = field(default=False, kw_only=True, compare=False)

    measure: str | None = field(default=None, kw_only=True, compare=False)
    label: str = field(default="", kw_only=True, compare=False)
    _outcome: str = field(default="", kw_only=True, compare=False)
    """What is averaged, where a study has several such things: "risk by 365"."""

    _undefined: dict[str, str] = field(default_factory=dict, kw_only=True, compare=False)
    """The measures that a mean cannot be compared by, whatever its value, and why not."""

    def __post_init__(self) -> None:
        check_one_of("scale", self.scale, ("identity", "log"))
        check_one_of("measure", self.measure, (None, *SCALES))
        if self.measure is not None and self.scale != SCALES[self.measure]:
            raise InputError(f"measure={self.measure!r} needs scale={SCALES[self.measure]!r}.")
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
        *,
        measure: str | None = None,
        label: str = "",
        proportion: bool = False,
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
        measure, label : str, optional
            As in the class.
        proportion : bool, default=False
            It is a risk or a survival, whose interval may be uneven. Its width is then read on
            the logit scale.

        Returns
        -------
        Estimate
        """
        if not low <= estimate <= high or (scale == "log" and low <= 0):
            raise InputError(
                f"({low}, {high}) is not an interval for {estimate} on the {scale} scale."
            )
        if proportion and 0 < low <= high < 1:
            on_logit = (logit(high) - logit(low)) / (2 * quantile(level, math.inf))
            std_error = float(on_logit * estimate * (1 - estimate))
            return cls(
                estimate, std_error, limits=(0, 1), proportion=True, measure="mean", label=label
            )
        lower, centre, upper = (math.log(v) if scale == "log" else v for v in (low, estimate, high))
        width = upper - lower
        if abs(centre - (lower + upper) / 2) > width / 8:  # more than rounding explains
            raise InputError(
                f"{estimate} is not in the middle of ({low}, {high}) on the {scale} scale. A ratio "
                "needs scale='log', and a risk proportion=True; for any other uneven interval, "
                "give its std_error."
            )
        std_error = width / (2 * quantile(level, math.inf))
        return cls(estimate, std_error, scale, measure=measure, label=label)

    @classmethod
    def from_counts(cls, events: int, n: int, *, label: str = "") -> Self:
        """Make a risk from a published count. Its interval is Clopper and Pearson's.

        Parameters
        ----------
        events, n : int
            How many had the event, and out of how many. With none or all, the interval is that
            of the rule of three.
        label : str, default=""
            Whose risk it is.

        Returns
        -------
        Estimate

        Examples
        --------
        >>> Estimate.from_counts(21, 150)
        0.140 (95% CI 0.089 to 0.206; SE 0.028)
        """
        whole = all(isinstance(count, Real) and not count % 1 for count in (events, n))
        if not (whole and 0 <= events <= n and n > 0):
            raise InputError(
                "events and n must be counts of people, with events at most n; got "
                f"{events!r} and {n!r}. For a percentage, work out its count."
            )
        risk = float(events / n)
        std_error = math.sqrt(risk * (1 - risk) / n) or RULE_OF_THREE / n
        return cls(
            risk, std_error, limits=(0, 1), proportion=0 < risk < 1, measure="mean", label=label
        )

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

    def versus(self, other: "Estimate", measure: str | None = None) -> "IndirectComparison":
        """Compare with an independent estimate, counting the uncertainty of both.

        An anchored indirect comparison sets two effects against a common comparator side by side;
        an unanchored one, two arm means.

        Parameters
        ----------
        other : Estimate
            The figure to subtract, or for ratios to divide by.
        measure : {"difference", "ratio", "odds_ratio"}, optional
            How to compare two means or risks; by default their difference. Two effects are
            compared in their own measure.

        Returns
        -------
        IndirectComparison
            An Estimate that prints as a table, and can be plotted and reported.
        """
        from sktransport.estimates.indirect import IndirectComparison  # which is an Estimate

        return IndirectComparison._of(self, other, measure)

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

    def _minus(self, other: "Estimate") -> "Estimate":
        """Subtract an independent estimate, on the scale of both."""
        std_error = math.hypot(self.std_error, other.std_error)
        inverse = sum((e.std_error / std_error) ** 4 / e.df for e in (self, other) if e.std_error)
        df = 1 / inverse if inverse else math.inf
        value = self._natural(self._centre - other._centre)
        return Estimate(value, std_error, self.scale, df=df, level=self.level)

    def _named(self, measure: str, label: str, outcome: str) -> Self:
        return replace(self, measure=measure, label=label, _outcome=outcome)

    def _line(self) -> str:
        (decimals,) = shared_decimals([self])
        error = "SE of log" if self.scale == "log" else "SE"
        p = "" if self.measure == "mean" else f"; {state_p(self.p_value)}"
        return (
            f"{format_number(self.estimate, decimals)} ({100 * self.level:g}% CI "
            f"{format_interval(self.conf_int(), decimals)}; {error} "
            f"{format_number(self.std_error, decimals)}{p})"
        )

    def __repr__(self) -> str:
        return self._line()


def shared_decimals(estimates: Sequence[Estimate]) -> list[int | None]:
    """Give each the decimals of the most precise one in its units. A ratio has at least two."""

    def units(own: Estimate) -> tuple[str, str]:
        return own.scale, own._outcome * (own.scale != "log")

    decimals = {}
    for kind in set(map(units, estimates)):
        alike, ratios = [own for own in estimates if units(own) == kind], kind[0] == "log"
        errors = [own.std_error * (own.estimate if ratios else 1) for own in alike]
        found = decimals_for([own.estimate for own in alike], errors)
        decimals[kind] = max(found, 2) if ratios and found is not None else found
    return [decimals[units(own)] for own in estimates]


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
