"""Curves in a population. They keep each split's weights and hazards, and solve a sum when asked.

So every horizon gets the bounds, guards, clusters, repeats and imputations of any other outcome,
and nothing is kept for each person and time.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from sktransport._typing import Floats
from sktransport.inference import variance
from sktransport.inference.analysis import Analysis, Splits
from sktransport.inference.covariance import pool_imputations
from sktransport.inference.curves import ArmCurves, Distribution, Sums, pseudo_values
from sktransport.inference.product_limit import RiskSets
from sktransport.inference.risk_curves import RiskCurves, proper_jumps
from sktransport.inference.sites import SiteAdjustment
from sktransport.inference.solver import Solver
from sktransport.inference.terms import Term
from sktransport.inference.weight_bound import Bounds
from sktransport.samples.horizons import Horizons
from sktransport.samples.sample import Study


@dataclass(frozen=True, eq=False)
class WeightedSplit:
    """One split's raw weights for the arms."""

    weights: Term
    bounds: Bounds
    allocation: Floats
    """The arms' shares if they were randomised, and otherwise ones."""

    def row_weights(self) -> Floats:
        """Weigh the rows so that a trial's arms keep their sizes."""
        bounded = np.minimum(self.weights.weights, self.bounds.used)
        return np.asarray(self.weights.study.share * (bounded @ self.allocation))


@dataclass(frozen=True, eq=False)
class ModelledSplit(WeightedSplit):
    """With hazards on the study's rows, any target's and, for sites, the study's in each fold."""

    curves: RiskCurves
    population: slice | None
    """Which of those rows are the population's; None if the rule has no predictions."""
    sites: SiteAdjustment | None

    def term(self, weights: Term, predictions: Floats, outcomes: Floats, binary: bool) -> Term:
        """Put predictions and pseudo-outcomes (quantities, arms, rows) under the weights."""
        size = len(self.curves.study)
        of_population = np.zeros(len(weights.population.share))
        if self.population is not None:
            of_population = predictions[..., self.population]
        term = weights.of_outcomes(outcomes, predictions[..., :size], of_population, binary)
        if self.sites is None or self.population is None:
            return term
        by_fold = predictions[..., self.population.stop :].reshape(len(term.columns), -1, size)
        return self.sites.adjust(term, np.moveaxis(by_fold, 0, -1))

    def risks(self, solver: Solver) -> Floats:
        """Apply the rule at every step: give risks (steps, causes, arms) and rough variances."""
        weights, parts = solver.weigh(self.weights, self.bounds), []
        for block in self.curves.sweep():
            predictions, outcomes = (part.reshape(-1, *part.shape[2:]) for part in block[1:3])
            term = solver.rule.update(self.term(weights, predictions, outcomes, binary=True), None)
            errors = term.weights * term.residuals
            figures = solver.rule.means(term), term.study.share**2 @ np.square(errors, out=errors)
            parts.append(np.reshape(figures, (2, *block.predictions.shape[:3])))
        return np.concatenate(parts, axis=1)

    @cached_property
    def cost_of_censoring(self) -> Floats:
        """What `RiskCurves.cost_of_censoring` gives under the bounded weights."""
        weights = np.minimum(self.weights.weights, self.bounds.expected)
        return self.curves.cost_of_censoring(weights * self.weights.study.share[:, None])


class CompletedData(NamedTuple):
    """One population of one complete data set."""

    analysis: Analysis
    """That of its weights; each quantity takes the place of the outcome in it."""
    splits: list[Any]
    risks: list[Floats]
    draws: Floats | None
    """The bootstrap's: of the modelled risks, or else of the rows' weights."""


class AdjustedCurves(ArmCurves):
    """Curves under a rule."""

    def __init__(self, copies: list[CompletedData], solver: Solver) -> None:
        self.copies, self.solver, self.study = copies, solver, copies[0].analysis.study

    @property
    def n_rows(self) -> int:
        """The rows that a solution has."""
        return len(self.study) + len(self.copies[0].analysis.population_shares)

    @cached_property
    def horizons(self) -> Horizons:
        """How far the data reach for this population."""
        return Horizons.of(self.study, self._shares.sum(axis=1))

    @cached_property
    def _shares(self) -> Floats:
        analysis = self.copies[0].analysis
        weights = analysis.solution.weights * analysis.study.survey[:, None]
        return np.asarray(weights / weights.sum(axis=0))

    def distribution(self, sums: Sums, others: Sequence["AdjustedCurves"] = ()) -> Distribution:
        """Solve each completed data set and pool. The means are those of the proper curves."""
        cases, joints, width = [self, *others], [], len(sums) * len(self.study.arms)
        for copy in range(len(self.copies)):
            analyses, draws = zip(
                *(case._solve(case.copies[copy], sums) for case in cases), strict=True
            )
            # A quantity's terms lie side by side, and add up to it.
            adding = [np.tile(np.eye(width), len(own.columns) // width) for own in analyses]
            drawn = None if draws[0] is None else np.hstack(draws)
            joints.append(variance.of_quantities(analyses, block_diag(*adding), drawn))
            if not copy:
                first, samples = (
                    list(analyses),
                    variance.sources_of_error(analyses[0], width, draws[0]),
                )
        means = np.concatenate([sums.of(case.jumps).ravel() for case in cases])
        floors = np.hstack(
            [case._floors(sums, own) for case, own in zip(cases, first, strict=True)]
        )
        return Distribution(pool_imputations(joints).completed(means, floors), first, samples)

    def measured_once(self, analysis: Analysis, sums_of: Callable[[Study], Sums]) -> Analysis:
        """Give one quantity's analysis a study whose plain means are its unadjusted estimates."""
        study = self.unadjusted.measured_once(sums_of(self.unadjusted.study))
        return replace(analysis, study=study)

    def _floors(self, sums: Sums, analysis: Analysis) -> Floats:
        return self.floors(sums, analysis.solution.weights[:, analysis.arms])

    @abstractmethod
    def _solve(self, copy: CompletedData, sums: Sums) -> tuple[Analysis, Any]:
        """Give one data set's analysis, and the bootstrap's draws of the quantities, if any."""

    def _analyse(self, copy: CompletedData, terms: list[Term]) -> Analysis:
        """Solve one term on each split."""
        splits, units = Splits(), copy.analysis.study.units
        for split, term in zip(copy.splits, terms, strict=True):
            bounds = split.bounds.repeated(len(term.columns) // len(self.study.arms))
            splits.add([term], [self.solver.solve(term, bounds, units)])
        return replace(copy.analysis, **splits.averages())

    def _draws(self, copy: CompletedData, sums: Sums) -> Floats | None:
        """Evaluate the sums on the bootstrap's curves."""
        if copy.draws is None:
            return None
        jumps = np.diff(copy.draws, axis=1, prepend=0)
        return replace(sums, span=None).of(jumps).reshape(len(jumps), -1)


class WeightedCurves(AdjustedCurves):
    """The Kaplan-Meier or Aalen-Johansen estimate under the mean weights of all splits."""

    risk_sets: RiskSets

    def __init__(self, copies: list[CompletedData], solver: Solver) -> None:
        super().__init__(copies, replace(solver, normalize=True))
        weights = np.mean([split.row_weights() for copy in copies for split in copy.splits], axis=0)
        self.risk_sets = RiskSets.of(self.study, weights)
        self.jumps = self.risk_sets.jumps

    def _solve(self, copy: CompletedData, sums: Sums) -> tuple[Analysis, Any]:
        outcomes = pseudo_values(sums, self.risk_sets)[:, None]
        nothing = [
            np.zeros(size) for size in (len(self.study), len(copy.analysis.population_shares))
        ]
        terms = [
            split.weights.of_outcomes(outcomes, *nothing, binary=sums.binary)
            for split in copy.splits
        ]
        if copy.draws is None:
            return self._analyse(copy, terms), None
        arms = self.study.seen.T
        totals = copy.draws @ (outcomes * arms).reshape(-1, arms.shape[1]).T
        return self._analyse(copy, terms), totals / np.tile(copy.draws @ arms.T, len(sums))


class ModelledCurves(AdjustedCurves):
    """The rule's risks at every step, averaged over the splits and then made proper."""

    def __init__(self, copies: list[CompletedData], solver: Solver) -> None:
        super().__init__(copies, solver)
        risks, variances = np.mean([risks for copy in copies for risks in copy.risks], axis=0)
        supported = self.study.timeline.first <= self.horizons.limit
        self.jumps = np.zeros_like(risks)
        self.jumps[supported] = proper_jumps(risks[supported], variances[supported])

    def unfollowed(self, horizon: float, chance: float) -> Floats:
        """Give each arm's share that is free of events, but with under this chance to show it."""
        split: ModelledSplit = self.copies[0].splits[0]
        steps = np.searchsorted(self.study.timeline.first, [horizon], side="right")
        surviving, uncensored = split.curves.chances(steps)
        lost = surviving * (uncensored < chance)
        # With no outcome model, all rows have their arm's survival.
        overall = 1 if split.population else 1 - self.jumps[: steps[0]].sum(axis=(0, 1))
        return np.asarray(lost[0] @ self._shares * overall)

    def _solve(self, copy: CompletedData, sums: Sums) -> tuple[Analysis, Any]:
        terms = []
        for split in copy.splits:
            predictions, outcomes = split.curves.sums(sums.coefficients)
            # With no outcome model there is no prediction, even of a survival of one.
            predictions += 0 if split.population is None else sums.offset
            term = split.term(split.weights, predictions, outcomes + sums.offset, sums.binary)
            if sums.binary and self.solver.guarded:
                last = np.count_nonzero(sums.coefficients.any(axis=(2, 3)), axis=1) - 1
                term = replace(term, censoring=split.cost_of_censoring[last.clip(0)].ravel())
            terms.append(term)
        return self._analyse(copy, terms), self._draws(copy, sums)
