"""The arms' curves in one population, and the distribution of any sums of their jumps.

A risk, a restricted mean and, to first order, a hazard ratio are all such sums. Each is an outcome
measured once, so it is solved like one: see ``adjusted_curves.py``.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sktransport._typing import Bools, Floats
from sktransport.inference import variance
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Joint
from sktransport.inference.product_limit import RiskSets
from sktransport.samples.follow_up import Timeline
from sktransport.samples.horizons import Horizons
from sktransport.samples.sample import Study

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Sums:
    """Quantities of the form: an offset, plus each arm's jumps times their coefficients."""

    coefficients: Floats
    """For each quantity, step, cause and arm."""
    offset: float = 0.0
    span: float | None = None
    """They lie between zero and this. None for a gradient."""
    binary: bool = False
    influence: Floats | None = None
    """Each row's, for a Cox fit, which is no function of the curves."""

    def __len__(self) -> int:
        return len(self.coefficients)

    def of(self, jumps: Floats) -> Floats:
        """Evaluate them (..., quantities, arms) on jumps (..., steps, causes, arms)."""
        flat = (np.ascontiguousarray(np.moveaxis(a, -1, -3)) for a in (self.coefficients, jumps))
        # Unlike BLAS, this adds in one order for all, so that rounding cannot make a curve fall.
        values = self.offset + np.einsum("makc,...akc->...ma", *flat)
        return np.asarray(values if self.span is None else values.clip(0, self.span))


class Distribution(NamedTuple):
    """Of each population's quantities, one arm after another within each."""

    joint: Joint
    analyses: list[Analysis]
    samples: list[variance.Contributions]
    """Independent parts of the first population's error."""


class ArmCurves(ABC):
    """What a result needs of any estimate of the curves."""

    most_at_once: ClassVar[int] = 40
    """How many quantities `distribution` takes."""
    study: Study
    jumps: Floats
    """The rise in each cause's risk (steps, causes, arms)."""
    risk_sets: RiskSets | None = None
    """The weighted rows, if the curves are their Kaplan-Meier or Aalen-Johansen estimate."""

    @abstractmethod
    def distribution(self, sums: Sums, others: Sequence[Any] = ()) -> Distribution:
        """Solve the sums here, and jointly in ``others``, the other subgroups."""

    @property
    def n_rows(self) -> int:
        """The rows that a solution has."""
        return len(self.study)

    @cached_property
    def horizons(self) -> Horizons:
        """How far the data reach."""
        return Horizons.of(self.study)

    @cached_property
    def observed(self) -> RiskSets:
        """The study's own rows, on these curves' steps."""
        return RiskSets.of(self.study, self.study.survey)

    @cached_property
    def unadjusted(self) -> "KaplanMeier":
        """The study's own curves, with a step at every event time."""
        study = self.study
        return KaplanMeier(replace(study, timeline=Timeline.of(study.outcome, study.cause)))

    def shows_no_spread(self, sums: Sums) -> Bools:
        """Mark the quantities and arms in which no one, or everyone, had the event."""
        if not sums.span:
            return np.zeros((len(sums), len(self.study.arms)), dtype=bool)
        shares = sums.of(self.observed.jumps) / sums.span
        return np.asarray(np.minimum(shares, 1 - shares) < _ROUNDING)

    def floors(self, sums: Sums, weights: Floats) -> Floats:
        """Give those the variance of the rule of three."""
        size = variance.rule_of_three(self.study, weights) * (sums.span or 0) ** 2
        return np.ravel(self.shows_no_spread(sums) * size)


class KaplanMeier(ArmCurves):
    """The study's own curves, under its survey weights."""

    risk_sets: RiskSets

    def __init__(self, study: Study) -> None:
        self.study = study
        self.risk_sets, self.jumps = self.observed, self.observed.jumps

    def distribution(self, sums: Sums, others: Sequence[Any] = ()) -> Distribution:
        """Use the infinitesimal jackknife, which without weights is Greenwood's formula."""
        study, means = self.study, sums.of(self.jumps).ravel()
        rows = (influence_on(sums, self.risk_sets) * study.survey)[:, None] * study.seen.T
        own = variance.of_study_alone(study, rows.reshape(len(means), -1).T)
        joint = Joint(means, {"study": variance.sandwich([own])})
        return Distribution(
            joint.completed(means, self.floors(sums, study.seen.astype(float))), [], [own]
        )

    def measured_once(self, sums: Sums) -> Study:
        """Give the study with one quantity's pseudo-values as its outcome."""
        study, values = self.study, pseudo_values(sums, self.risk_sets)[0]
        alike = self.shows_no_spread(sums)[0, study.arm]
        span = sums.span or 1.0
        outcome = np.where(alike, span * np.round(values / span), values)
        return replace(study, outcome=outcome, binary=sums.binary, span=span)


def influence_on(sums: Sums, sets: RiskSets) -> Floats:
    """Differentiate each quantity, in the row's own arm, by the row's weight."""
    return sets.curve_influence(sums.coefficients) if sums.influence is None else sums.influence


def pseudo_values(sums: Sums, sets: RiskSets) -> Floats:
    """Give outcomes (quantities, rows) whose weighted means have the estimates' value and error."""
    return sums.of(sets.jumps)[:, sets.arm] + influence_on(sums, sets) * sets.totals[sets.arm]
