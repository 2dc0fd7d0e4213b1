"""What an analysis leaves behind for diagnostics and sensitivity analysis. It holds no learners."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from sktransport._extras import require
from sktransport._typing import Floats, Ints
from sktransport.inference.profile import Profile
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


@dataclass(frozen=True, eq=False)
class RowValues:
    """Each study row's values, averaged over repeats.

    Each attribute is a read-only array with a row for each row of the study and a column for each
    arm, or None where the estimator has no such value.

    Attributes
    ----------
    arms : tuple
        The arms, in the order of the columns.
    propensity : ndarray
        The probability of each arm.
    weights : ndarray
        The weight used, after bounding and normalising and apart from any survey weight; zero
        outside the row's own arm.
    initial, targeted : ndarray
        The predicted outcome under each arm, before and after targeting.
    influence : ndarray
        The influence on each arm's mean, scaled so that the textbook variance is the mean square
        over the number of rows. With a separate target, this is the study's part of it.
    """

    arms: tuple[Any, ...]
    propensity: Floats | None = None
    weights: Floats | None = None
    initial: Floats | None = None
    targeted: Floats | None = None
    influence: Floats | None = None

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    def _arrays(self) -> dict[str, Floats]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    def _among(self, kept: Ints, n_rows: int) -> "RowValues":
        """Put back the rows that had weight zero: they have no predictions and no influence."""
        arrays = {}
        for name, array in self._arrays().items():
            blank = 0.0 if name in ("weights", "influence") else np.nan
            arrays[name] = np.full((n_rows, array.shape[1]), blank)
            arrays[name][kept] = array * (n_rows / len(kept) if name == "influence" else 1)
        return RowValues(self.arms, **arrays)

    def to_frame(self) -> Any:
        """Give the values as a pandas DataFrame, with columns such as ``propensity_1``."""
        return require("pandas", "pandas").DataFrame(
            {
                name if arm is None else f"{name}_{arm}": column
                for name, array in self._arrays().items()
                for arm, column in zip(self.arms, array.T, strict=True)
            }
        )


@dataclass(frozen=True, eq=False)
class NuisanceFit:
    """How well one nuisance model predicts, beside a constant, on one split."""

    name: str
    loss: str
    risk: float
    null_risk: float
    rows: int
    members: tuple[tuple[str, str, float, float, str], ...] = ()
    """A super learner's members in each fold: name, loss, weight, risk and any failure."""
    shared_as: str = ""
    """The name of the one model that serves this arm and the others."""


@dataclass(frozen=True, eq=False)
class Exposure:
    """The two scales of omitted-variable bias."""

    noise: float
    """The mean squared residual."""
    leverage: Floats
    """The second moment of each arm's weight."""
    covariance: Floats | None = None
    """Of the arm means, ``noise`` and ``leverage`` together; None treats the last two as known."""


@dataclass(frozen=True, eq=False)
class Record:
    """One population's analysis. After imputation, that of the first completed data set."""

    study: Study
    population: Population | Profile
    """A target is kept only as its profile."""
    rows: RowValues
    outside: Floats
    concerns: tuple[str, ...] = ()
    bounded: Floats | None = None
    repeats: Floats | None = None
    fits: tuple[NuisanceFit, ...] = ()
    exposure: Exposure | None = None
    ratios: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    """The density ratio with survey weights, in the study and in a sample of the target."""
    scales: Floats | None = None
    """Each arm's share of the weight before it was normalised, where that is known."""
    cautions: tuple[str, ...] = ()
    rounded: tuple[Any, ...] = ()

    @property
    def arm_scales(self) -> Floats:
        """What puts the arms' weights on one scale: by default, each arm's size."""
        return self.study.survey @ self.study.seen if self.scales is None else self.scales

    @cached_property
    def profile(self) -> Profile:
        """The population's covariate means and variances."""
        if isinstance(self.population, Profile):
            return self.population
        return profile_of(self.study, self.population)


def profile_of(study: Study, population: Population) -> Profile:
    """Summarise a population's covariates."""
    return Profile.of([(sample.covariates, weights) for sample, weights in population.parts(study)])
