"""Weight the study to a published table: "Matching to a published table" in the methods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sktransport._entropy_balancing import standardize, tilt
from sktransport._messages import InputError
from sktransport._typing import Bools, Floats
from sktransport.inference.rules import Weighting
from sktransport.inference.terms import Term
from sktransport.samples.profile import Profile, name_largest
from sktransport.samples.sample import Study
from sktransport.samples.summary import Moment, TargetSummary

_PENALTY = 1e-8
# In standard deviations. Figures that can be reached are missed by the penalty times the slope.
_TOLERANCE = 1e-5
_MAX_LEVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class MatchedWeighting(Weighting):
    """Weighting to the study's own rows, tilted until they have a table's figures."""

    shares: Floats
    """Each study row's share of that population."""
    features: Floats
    """The figures that bind, as functions of the rows with mean zero there."""
    profile: Profile
    n: int

    @classmethod
    def of(cls, study: Study, summary: TargetSummary) -> Self:
        """Balance the pooled arms on the summary's figures."""
        moments, share = summary.moments(study.covariates), study.survey / study.survey.sum()
        for moment in moments:
            _check_reach(moment)
        raw = np.column_stack([moment.values for moment in moments])
        goal = np.array([moment.target for moment in moments], dtype=float)
        features = standardize(raw, share, goal)[0]
        balanced, binding = _balance(features, share, moments)
        labels, names = [m.label for m in moments], [m.column for m in moments]
        goal = np.where(binding, goal, balanced @ raw)
        profile = Profile(labels, names, goal, np.full(len(goal), np.nan), raw)
        return cls(balanced, features * binding, profile, summary.n)

    def contributions(self, term: Term) -> tuple[Floats, Floats]:
        """Count the estimation of the weights, and the table's own sampling error."""
        shares, features = self.shares[:, None], self.features
        inverse = np.linalg.pinv(features.T @ (features * shares), rcond=1e-6, hermitian=True)
        known_weights = super().contributions(term)[0]
        # How far each mean moves with a row's features, through the table's figures.
        moves = features @ (inverse @ features.T @ known_weights)
        leverage = term.weights * term.study.share[:, None]
        leverage += shares * np.vecdot(features @ inverse, features)[:, None]
        of_study = (known_weights - shares * moves) / (1 - np.minimum(leverage, _MAX_LEVERAGE))
        return of_study, np.sqrt(shares / self.n) * moves


def _balance(features: Floats, share: Floats, moments: list[Moment]) -> tuple[Floats, Bools]:
    """Match the figures, taking on each upper limit only once the weights exceed it."""
    binding = np.array([not moment.at_most for moment in moments])
    while True:
        slopes, balanced = tilt(features * binding, share, _PENALTY)
        misses = balanced @ features
        if np.abs(misses * binding).max() > _TOLERANCE:
            names = name_largest(slopes / np.abs(slopes).max(), [m.column for m in moments])
            raise InputError(
                f"The study cannot reach the summary: no weights match all the figures for {names} "
                "at once, for lack of overlap. Check the units, or match fewer figures."
            )
        if misses.max() <= _TOLERANCE:
            return balanced, binding
        binding[misses.argmax()] = True


def _check_reach(moment: Moment) -> None:
    values = moment.values
    if np.isnan(values).any():
        raise InputError(
            f"Column {moment.column!r} has gaps; a TargetSummary needs missing_covariates='impute'."
        )
    if moment.target < values.min() or (moment.target > values.max() and not moment.at_most):
        raise InputError(
            f"The study cannot reach the summary, for lack of overlap in column {moment.column!r}: "
            f"{moment.label} should average {moment.target:g}, but runs from {values.min():g} to "
            f"{values.max():g} in the study. Check the units, or leave that figure out."
        )
