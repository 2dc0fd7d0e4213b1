"""The quantities that can be read off a curve."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sktransport._messages import InputError
from sktransport._typing import Floats
from sktransport.inference.curves import Sums
from sktransport.samples.sample import Study

Kind = Literal["risk", "survival", "rmst", "time_lost"]


@dataclass(frozen=True)
class Measure:
    """One of them at a horizon; a cause of None is any."""

    kind: Kind
    horizon: float
    cause: Any = None

    def name(self, study: Study, timed: bool = True) -> str:
        """Say what it is, so that no table leaves open whether it shows risk or survival."""
        several = len(study.causes) > 1
        cause = "any event" if self.cause is None else f"cause {self.cause}"
        what, when = {
            "risk": ("risk" + f" of {cause}" * several, "by"),
            "survival": ("event-free " * several + "survival", "at"),
            "rmst": ("restricted mean " + "event-free " * several + "survival time", "to"),
            "time_lost": ("time lost" + f" to {cause}" * several, "by"),
        }[self.kind]
        return what + f" {when} {self.horizon:.10g}" * timed

    def sums(self, study: Study, horizons: Floats | None = None) -> Sums:
        """Write it as a sum of a study's jumps, at its horizon or at each of these."""
        horizons = np.array([self.horizon]) if horizons is None else horizons
        binary, remaining = self.kind in ("risk", "survival"), self.kind in ("survival", "rmst")
        steps = (study.timeline.passed if binary else study.timeline.time_since)(horizons)
        signs = counted_causes(study, self.cause)[:, None] * np.full(
            len(study.arms), (-1) ** remaining
        )
        span = 1.0 if binary else self.horizon
        return Sums(steps[:, :, None, None] * signs, span * remaining, span, binary)


def counted_causes(study: Study, cause: Any) -> Floats:
    """Mark one cause with a one, or for None all of them."""
    if cause is not None and cause not in study.causes:
        raise InputError(f"There is no cause {cause!r}: the causes are {list(study.causes)}.")
    return np.array([cause is None or own == cause for own in study.causes], dtype=float)
