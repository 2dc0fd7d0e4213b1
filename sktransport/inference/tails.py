"""What the models say of the rare rows with large weights, which most samples fail to show.

Under poor overlap, the squared residuals at hand understate the error in most samples and
overstate it in a few. The default interval guards against both.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sktransport._typing import Floats
from sktransport.inference.rules import Values
from sktransport.inference.weights import tight_bounds
from sktransport.samples.sample import Study

# Weight that a bound cuts off is still carried, by the outcome model and so by the rows that fit
# it. Counting weights up to this multiple of the tight bound allows for that.
_BEYOND_THE_BOUND = 2
# The guarded variance is steadier than a plain sum of squares, by about this factor.
_STEADINESS = 1.5
_MISCALIBRATED = 2


@dataclass(frozen=True, eq=False)
class Tails:
    """The expected sums of the second and fourth powers of each arm's contributions."""

    second: Floats
    fourth: Floats

    @classmethod
    def of(cls, study: Study, raw: Values, values: Values, bounds: Floats) -> Self:
        """Average over the whole population, where the rows at hand are only the few seen."""
        width = len(bounds)
        caps = _BEYOND_THE_BOUND * np.minimum(bounds, tight_bounds(raw, study.column_rows(width)))
        second, fourth = np.zeros((2, width))
        share, weights, squares = values.study.share, values.weights, values.residuals**2
        for arm in range(width):
            noise: Any = np.average(squares[:, arm], weights=share * weights[:, arm])
            kurtosis = 3 * noise
            if study.binary and arm < len(study.arms):
                risk = np.clip(values.population.predictions[:, arm], 0, 1)
                noise = risk * (1 - risk)
                kurtosis = 1 - 3 * noise
            capped = np.minimum(raw.population.weights[:, arm], caps[arm])
            # Weights that average far above one are miscalibrated, and normalising shrank them.
            used = np.minimum(raw.study.weights[:, arm], bounds[arm]) * raw.seen[:, arm]
            capped /= max(1, share @ used / _MISCALIBRATED)
            terms = values.population.share * capped * noise
            # A row's share is 1/n without survey weights. With them, what counts is the share of
            # the rows that the variance comes from.
            found = weights[:, arm] ** 2 * squares[:, arm]
            if found @ share > 0:
                found /= found.max()
                second[arm] = np.average(share, weights=share * found) * terms.sum()
                cubed = np.average(share**3, weights=share * found**2)
                fourth[arm] = cubed * (terms @ (capped**2 * kurtosis))
        return cls(second, fourth / _STEADINESS)

    def inflation(self, influence: Floats) -> Floats:
        """Give the factor that raises each arm's contributions to their expected size."""
        found = (influence**2).sum(axis=0)
        return np.asarray(np.sqrt(np.maximum(self.second / np.where(found > 0, found, np.inf), 1)))
