"""How far something that was not measured could move an estimate."""

import math
from dataclasses import dataclass, replace
from typing import Any

from scipy.optimize import brentq

from sktransport._messages import InputError
from sktransport._numbers import format_interval, format_number
from sktransport._tables import Block, Listing, Printable
from sktransport.estimates.estimate import Estimate, quantile, shared_decimals
from sktransport.sensitivity.scale import BiasScale


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Printable):
    """How far an unmeasured variable could move an estimate; from ``Result.sensitivity``.

    Attributes
    ----------
    quantity : str
        The mean or difference examined.
    estimate : Estimate
        Its estimate.
    c_y, c_d, rho, null, level : float
        The scenario, as given to ``Result.sensitivity``.
    """

    quantity: str
    estimate: Estimate
    c_y: float
    c_d: float
    rho: float
    null: float
    level: float
    _scale: BiasScale
    _risk_ratio: Estimate | None
    _strengths: dict[str, tuple[float, float]]

    def __post_init__(self) -> None:
        if not (0 <= self.c_y <= 1 and 0 <= self.c_d < 1 and 0 < abs(self.rho) <= 1):
            raise InputError(
                "c_y must be in [0, 1], c_d in [0, 1), and rho between -1 and 1 but not zero; "
                f"got {self.c_y}, {self.c_d} and {self.rho}."
            )
        quantile(self.level, math.inf)

    @property
    def tipping_point(self) -> float:
        """The constant shift in the population's mean or effect that takes the estimate to null."""
        return self.null - self.estimate.estimate

    @property
    def tipping_point_interval(self) -> float:
        """The smallest such shift at which the interval reaches the null; zero if it does now."""
        low, high = self.estimate.conf_int(self.level)
        return self.null - min(max(self.null, low), high)

    def bias(self, c_y: Any = None, c_d: Any = None) -> Any:
        """Give the largest absolute bias from an omitted variable.

        Parameters
        ----------
        c_y, c_d : float or array, optional
            Its strength; by default this scenario's.

        Returns
        -------
        float or ndarray
        """
        c_y, c_d = self.c_y if c_y is None else c_y, self.c_d if c_d is None else c_d
        return self._strength(c_y, c_d) * self._scale.value

    @property
    def bounds(self) -> tuple[float, float]:
        """The range of the estimate in this scenario."""
        return self._bounds(self.c_y, self.c_d, 0)

    @property
    def bounds_interval(self) -> tuple[float, float]:
        """The bounds, widened by their sampling error."""
        return self._bounds(self.c_y, self.c_d, self._quantile)

    @property
    def robustness_value(self) -> float:
        """The common value of ``c_y`` and ``c_d`` at which the bounds reach the null."""
        return self._robustness(0)

    @property
    def robustness_value_interval(self) -> float:
        """The common value at which the bounds' interval reaches the null."""
        return self._robustness(self._quantile)

    @property
    def e_value(self) -> float | None:
        """The E-value of the risk ratio; None unless two arms' risks are compared."""
        return None if self._risk_ratio is None else _e_value(self._risk_ratio.estimate)

    @property
    def e_value_interval(self) -> float | None:
        """The E-value of the risk ratio's confidence limit that is nearer to one."""
        if self._risk_ratio is None:
            return None
        low, high = self._risk_ratio.conf_int(self.level)
        return _e_value(min(max(1, low), high))

    @property
    def benchmarks(self) -> Listing:
        """The strength of measured covariates, and the bounds for an omitted one as strong."""
        rows = []
        for name, (c_y, c_d) in self._strengths.items():
            limits = *self._bounds(c_y, c_d, 0), *self._bounds(c_y, c_d, self._quantile)
            rows.append((name, c_y, c_d, *limits))
        names = "lower_bound", "upper_bound", "interval_low", "interval_high"
        table = Listing._of(("as_strong_as", "c_y", "c_d", *names), rows)
        return replace(table, _decimals=tuple(shared_decimals([self.estimate]) * len(rows)))

    @property
    def _quantile(self) -> float:
        return quantile(self.level, self.estimate.df)

    def _strength(self, c_y: Any, c_d: Any) -> Any:
        return abs(self.rho) * (c_y * c_d / (1 - c_d)) ** 0.5

    def _bounds(self, c_y: float, c_d: float, multiplier: float) -> tuple[float, float]:
        strength: float = self._strength(c_y, c_d)

        def limit(side: int) -> float:
            variance = self.estimate.std_error**2 + strength**2 * self._scale.variance
            variance += 2 * side * strength * self._scale.covariance
            reach = strength * self._scale.value + multiplier * math.sqrt(max(variance, 0))
            return self.estimate.estimate + side * reach

        return limit(-1), limit(1)

    def _robustness(self, multiplier: float) -> float:
        def margin(common: float) -> float:
            low, high = self._bounds(common, common, multiplier)
            return max(low - self.null, self.null - high)

        almost_one = 1 - 1e-12
        if margin(0) <= 0 or margin(almost_one) > 0:
            return float(margin(0) > 0)
        return float(brentq(margin, 0, almost_one))

    def _blocks(self) -> list[Block]:
        null, level = f"{self.null:g}", f"{100 * self.level:g}% interval"
        interval, (digits,) = (
            f"its {level} already includes {null}",
            shared_decimals([self.estimate]),
        )
        if shift := self.tipping_point_interval:
            interval = f"one of {format_number(shift, digits)} takes its {level} there"
        points = [
            f"Tipping point: an unmeasured shift of {format_number(self.tipping_point, digits)} "
            f"takes the estimate to {null}; {interval}.",
            f"An omitted variable behind {self.c_y:.1%} of the outcome's residual variance and "
            f"{self.c_d:.1%} of the weights' leaves the estimate within "
            f"{format_interval(self.bounds, digits)} ({level} "
            f"{format_interval(self.bounds_interval, digits)}).",
            f"Robustness value: it takes {self.robustness_value:.1%} of both for the estimate to "
            f"reach {null}, and {self.robustness_value_interval:.1%} for the {level}.",
        ]
        if self.e_value is not None and self.e_value_interval is not None:
            points.append(
                f"E-value of the risk ratio: {format_number(self.e_value, 2)}, and "
                f"{format_number(self.e_value_interval, 2)} for the {level}."
            )
        blocks: list[Block] = [f"{self.quantity}: {self.estimate}", points]
        return [*blocks, self.benchmarks] if self._strengths else blocks


def _e_value(ratio: float) -> float:
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))
