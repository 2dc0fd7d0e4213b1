"""How far a study's follow-up reaches."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from sktransport._messages import InputError, arg
from sktransport._typing import Bools, Floats
from sktransport.samples.sample import Study

# The chance of escaping censoring that every arm must have: at any horizon, and at the one that a
# summary shows unasked, where it must also have so many rows at risk.
_LEAST_UNCENSORED, _AMPLY_UNCENSORED, _AMPLY_AT_RISK = 0.05, 0.25, 10


@dataclass(frozen=True)
class Horizons:
    """The last horizon that the data support, why it is the last, and a round one well inside."""

    limit: float
    reason: str
    default: float

    @classmethod
    def of(cls, study: Study, weights: Floats | None = None) -> Self:
        """Follow each arm until nearly all is censored, of its rows or of these weights of them.

        An arm with no censoring sets no limit.
        """
        limits = [(float(study.outcome.max()), "is beyond the study's follow-up")]
        ample = []
        for arm, rows in enumerate(study.seen.T):
            time, censored = study.outcome[rows], study.cause[rows] == 0
            name, last = study.describe_arm(arm), float(time.max())
            if censored.any():
                limits.append((last, f"is beyond the follow-up of {name}"))
            reason = f"is where over {1 - _LEAST_UNCENSORED:.0%} of {name} would have been censored"
            for own in [study.survey[rows], *([] if weights is None else [weights[rows]])]:
                times, uncensored = _censoring_curve(time, censored, own)
                limits.append(
                    (float(times[uncensored < _LEAST_UNCENSORED].min(initial=np.inf)), reason)
                )
                ample.append(float(times[uncensored < _AMPLY_UNCENSORED].min(initial=np.inf)))
            ample.append(float(np.sort(time)[-min(_AMPLY_AT_RISK, len(time) // 2)]))
        limit, reason = min(limits, key=lambda pair: pair[0])
        default = min(ample)
        return cls(limit, reason, limit if default >= limit else _round_down(default))

    @property
    def shown(self) -> str:
        """The limit, rounded down so that the figure is itself allowed."""
        return f"{_round_down(self.limit, 6):.10g}"

    def check(self, horizon: Any, where: str = "", limited: bool = True) -> float:
        """Refuse what is not a time, or is past the limit."""
        if not isinstance(horizon, Real) or isinstance(horizon, bool) or not float(horizon) >= 0:
            raise InputError(
                f"{arg('horizon')} must be a time from 0 up, in the units of the follow-up; "
                f"got {horizon!r}."
            )
        if limited and float(horizon) > self.limit:
            raise InputError(
                f"The horizon {float(horizon):.10g} {self.reason}{where}. The data support a "
                f"horizon of up to {self.shown}."
            )
        return float(horizon)


def _censoring_curve(time: Floats, censored: Bools, weights: Floats) -> tuple[Floats, Floats]:
    """Give the times, and Kaplan and Meier's chance of no censoring by each."""
    times, place = np.unique(time, return_inverse=True)
    later = np.r_[np.cumsum(np.bincount(place, weights)[:0:-1])[::-1], 0]
    leaving = np.bincount(place, weights * censored)
    return times, np.cumprod(1 - leaving / np.where(leaving > 0, later + leaving, 1), dtype=float)


def _round_down(time: float, digits: int = 2) -> float:
    places = digits - 1 - math.floor(math.log10(time or 1))
    nearest = round(time, places)
    return nearest if nearest <= time else round(nearest - 10.0**-places, places)
