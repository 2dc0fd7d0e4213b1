"""The time by which a risk is reached, with Woodruff's interval."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sktransport._docstrings import documented_like
from sktransport._typing import Floats
from sktransport.estimates.estimate import Estimate, quantile
from sktransport.samples.follow_up import Timeline

_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class InverseCurve:
    """A rising curve, known up to ``limit``."""

    timeline: Timeline
    risks: Floats
    limit: float

    def __call__(self, risk: float) -> float:
        """Give the time at which it reaches a risk, or the middle of a stay there; inf if never."""
        reached, passed = (self._first(risk + margin) for margin in (-_ROUNDING, _ROUNDING))
        return reached if math.isinf(passed) else (reached + passed) / 2

    def _first(self, risk: float) -> float:
        if (step := int(np.searchsorted(self.risks, risk))) == len(self.risks):
            return math.inf
        ends = [self.risks[step - 1] if step else 0, self.risks[step]]
        time = float(np.interp(risk, ends, [self.timeline.first[step], self.timeline.last[step]]))
        return 0.0 if risk <= 0 else time if time <= self.limit else math.inf


@dataclass(frozen=True, repr=False)
class Quantile(Estimate):
    """A time whose limits are where the curve reaches those of the risk; inf if it does not."""

    _risk: Estimate = field(kw_only=True, compare=False)
    _curve: InverseCurve = field(kw_only=True, compare=False)

    @classmethod
    def _of(cls, risk: Estimate, curve: InverseCurve) -> Self:
        """Take the standard error from the width of the interval, or of its finite side."""
        own = cls(curve(risk.estimate), 0.0, df=risk.df, level=risk.level, _risk=risk, _curve=curve)
        sides = [abs(end - own.estimate) for end in own.conf_int(0.95) if math.isfinite(end)]
        return replace(own, std_error=sum(sides) / len(sides) / quantile(0.95, risk.df))

    @documented_like(Estimate.conf_int)
    def conf_int(self, level: float | None = None) -> tuple[float, float]:
        """Give the confidence interval."""
        low, high = self._risk.conf_int(self.level if level is None else level)
        return self._curve(low), self._curve(high)
