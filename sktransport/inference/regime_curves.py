"""The regimes' risks over the periods. A final outcome's mean is a curve with one step."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sktransport._typing import Bools, Floats
from sktransport.estimates.estimate import quantile
from sktransport.inference import variance
from sktransport.inference.adjusted_curves import AdjustedCurves, CompletedData
from sktransport.inference.analysis import Analysis, Splits
from sktransport.inference.curves import KaplanMeier, Sums
from sktransport.inference.regimes import RegimeSplit
from sktransport.inference.risk_curves import proper_jumps
from sktransport.inference.rules import OneStep
from sktransport.inference.solver import Solver
from sktransport.samples.cohort import Cohort, Followers
from sktransport.samples.follow_up import Timeline
from sktransport.samples.horizons import Horizons
from sktransport.samples.sample import Study
from sktransport.samples.table import Table
from sktransport.samples.units import effective_size

# The residuals of fewer effective followers show nothing of the error.
_FEWEST_FOLLOWERS = 5


class RegimeCurves(AdjustedCurves):
    """Its ``study`` has a copy of each person for each regime, censored where they left it."""

    most_at_once = 1

    def __init__(self, copies: list[CompletedData], solver: Solver) -> None:
        # Targeted predictions leave the one-step rule nothing to correct.
        super().__init__(copies, replace(solver, rule=OneStep()))
        assert isinstance(self.study, Cohort)
        self.cohort, self.splits = self.study, list[RegimeSplit](copies[0].splits)
        self.follows = np.array([[own.raw.seen[:, 0] for own in r] for r in self.splits[0].stages])
        self.study = _clone(self.cohort, self.follows)
        last = float(self.cohort.n_periods)
        self.horizons = Horizons(last, "is beyond the last period", last)
        risks, variances = np.mean([risks for copy in copies for risks in copy.risks], axis=0)
        self.jumps = proper_jumps(risks, variances) if self.cohort.binary else risks

    @property
    def final(self) -> Sums:
        """The mean at the end."""
        binary = self.cohort.binary
        return Sums(np.ones((1, *self.jumps.shape)), span=1.0 if binary else None, binary=binary)

    @cached_property
    def unadjusted(self) -> KaplanMeier:
        """The curves of each regime's followers, as far as they follow it."""
        curves = KaplanMeier(self.study)
        curves.horizons = self.horizons
        return curves

    def measured_once(self, analysis: Analysis, sums_of: Callable[[Study], Sums]) -> Analysis:
        """Give the analysis as it is, since its study already has the quantity as its outcome."""
        return analysis

    def follower_weights(self, regime: int, stage: int) -> Floats:
        """Give the weights of those who were at risk in a stage, and followed through it."""
        weights = np.mean([split.weights[regime, stage] for split in self.splits], axis=0)
        return np.asarray(
            (self.cohort.survey * weights)[
                self.follows[regime, stage] & self.cohort.at_risk[:, stage]
            ]
        )

    def _floors(self, sums: Sums, analysis: Analysis) -> Floats:
        floors = variance.variance_without_spread(
            analysis.study, analysis.solution.weights[:, analysis.arms]
        )
        # The time free of events in the first period is the same for all.
        floors *= bool(sums.span or not self.cohort.has_events) and sums.coefficients.any()
        unseen = [self._unseen_range(sums, regime) for regime in range(len(floors))]
        return np.asarray(np.maximum(floors, (np.array(unseen) / quantile(0.95, np.inf)) ** 2))

    def _unseen_range(self, sums: Sums, regime: int) -> float:
        """Give how far a stage that hardly anyone follows could move the quantity."""
        cohort = self.cohort
        for stage in range(cohort.ends[-1] + 1):
            weights = self.follower_weights(regime, stage)
            if (size := float(effective_size(weights)) if len(weights) else 0) < _FEWEST_FOLLOWERS:
                reached = self.splits[0].stages[regime][stage].raw.population
                later = sums.coefficients[0, np.array(cohort.ends) >= stage, 0, regime]
                share = reached.mean(cohort.at_risk[:, stage]) * 3 / max(size, 3)
                return float(share * np.abs(later).max() * cohort.span)
        return 0.0

    def _solve(self, copy: CompletedData, sums: Sums) -> tuple[Analysis, Any]:
        levels, splits = -np.diff(sums.coefficients[0, :, 0], axis=0, append=0), Splits()
        last = self.cohort.ends[np.flatnonzero(levels.any(axis=1)).max(initial=0)]
        for split in copy.splits:
            solved = split.solve(
                levels, sums.offset, last, sums.binary, self.solver, self.cohort.units
            )
            splits.add(*map(list, zip(*solved, strict=True)))
        averages = splits.averages()
        averages["population_shares"] = copy.analysis.population_shares
        follows = averages["seen"][:, : len(self.follows)]
        study = self._followers(copy.analysis.study, sums, levels[:, 0], follows)
        analysis = replace(copy.analysis, study=study, rule=self.solver.rule, **averages)
        return analysis, self._draws(copy, sums)

    def _followers(self, study: Study, sums: Sums, levels: Floats, follows: Bools) -> Followers:
        cohort = self.cohort
        outcome = sums.offset + levels @ [cohort.outcome_by(end) for end in cohort.ends]
        study = replace(
            study,
            outcome=np.where(follows.any(axis=1), outcome, np.nan),
            arm=follows.argmax(axis=1),
            arms=cohort.regimes,
            binary=sums.binary,
            span=sums.span or cohort.span,
        )
        clones = self.study
        if cohort.has_events:  # the copies have a step in every period, whichever are estimated
            steps = np.broadcast_to(sums.coefficients, (1, *self.unadjusted.jumps.shape))
            clones = self.unadjusted.measured_once(replace(sums, coefficients=steps))
        return Followers(**study.parts(), follows=follows, clones=clones)


def _clone(cohort: Cohort, follows: Bools) -> Study:
    """Censor each person's copy before the period in which they leave its regime, or drop out."""
    n_regimes = len(follows)
    rows = np.tile(np.arange(len(cohort)), n_regimes)
    kept = follows[:, -1].ravel()
    outcome, timeline = np.where(kept, cohort.outcome[rows], np.nan), cohort.timeline
    if cohort.has_events:
        closing = [stage.closes for stage in cohort.stages]
        outcome = (follows & cohort.at_risk.T)[:, closing].sum(axis=1).ravel().astype(float)
        timeline = Timeline(*[np.arange(1.0, cohort.n_periods + 1)] * 2)
    return Study(
        Table(np.empty((len(rows), 0)), cohort.covariates.encoding),
        None if cohort.weights is None else cohort.weights[rows],
        units=cohort.unit_codes[rows],
        strata=cohort.strata,
        outcome=outcome,
        arm=np.arange(n_regimes).repeat(len(cohort)),
        arms=cohort.regimes,
        binary=cohort.binary and not cohort.has_events,
        span=cohort.span,
        outcome_name="Period" if cohort.has_events else cohort.outcome_name,
        causes=(1,) * cohort.has_events,
        cause=(kept & cohort.has_had_event[rows, -1]).astype(np.intp),
        timeline=timeline,
    )
