"""A regime's mean as a sum of terms, one for each period: "Treatments over time" in the methods.

A period's weights are cumulative, its prediction is that period's regression, and its outcome is
the next period's. Arrays run over (ends, regimes, stages, rows), less any that are fixed.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.inference.analysis import Solution
from sktransport.inference.solver import Solver
from sktransport.inference.terms import ColumnLabel, SampleValues, Term
from sktransport.inference.weight_bound import Bounds
from sktransport.samples.cohort import Cohort


class Weights(NamedTuple):
    """One regime's weights in one term."""

    raw: Term
    bounds: Bounds
    final: Term

    def term(
        self, outcome: Floats, predictions: Floats, of_population: Floats | None = None
    ) -> Term:
        """Put an outcome under the final weights; the population is by default the study's rows."""
        of_population = predictions if of_population is None else of_population
        return self.final.of_outcomes(outcome[None, None], predictions, of_population, False)


Weigh = Callable[[Term], Weights]


def weigh_stages(
    cohort: Cohort,
    regime: Any,
    start: SampleValues,
    cumulative: Floats,
    follows: Bools,
    weigh: Weigh,
) -> Iterator[Weights]:
    """Give each stage's weights. ``start`` has the rows' shares, and the density ratio.

    A stage stands for those who would reach it: the last one's followers, under their weights.
    """
    reached, nothing = start.share * start.weights[:, 0], np.zeros((len(cohort), 1))
    for place, (own, seen) in enumerate(zip(cumulative, follows, strict=True)):
        weights, label = start.weights * own[:, None], ColumnLabel(regime, f"stage {place + 1}")
        study, population = (
            SampleValues(s, nothing, weights) for s in (start.share, reached / reached.sum())
        )
        stage = weigh(
            Term((label,), study, population, nothing, seen[:, None], False, limits=cohort.limits)
        )
        reached = start.share * stage.final.weights[:, 0]
        yield stage


def improve(
    solver: Solver, weights: Weights, at_risk: Bools, outcome: Floats, predictions: Floats
) -> Floats:
    """Let the rule update a stage's predictions, among those whom it concerns."""
    term = weights.term(outcome, predictions)
    term = solver.rule.update(replace(term, seen=term.seen & at_risk[:, None]), None)
    return np.where(at_risk, term.study.predictions[:, 0], predictions)


class Baseline(NamedTuple):
    """The term that carries the first period's predictions to a target."""

    weights: Weights
    of_study: Floats
    of_population: Floats


@dataclass(frozen=True, eq=False)
class RegimeSplit:
    """One split's weights and updated predictions."""

    stages: list[list[Weights]]
    values: Floats
    """Each stage's predictions, and then the outcome, which also fills the stages after an end."""
    baseline: Baseline | None

    @cached_property
    def weights(self) -> Floats:
        """The final weights (regimes, stages, rows)."""
        return np.array([[own.final.weights[:, 0] for own in regime] for regime in self.stages])

    def risks(self, solver: Solver) -> Floats:
        """Give the means (ends, 1, regimes), and their rough variances."""
        share, first = self.stages[0][0].raw.study.share, self.values[:, :, 0]
        errors = np.array(
            [(np.diff(own, axis=1) * self.weights).sum(axis=1) for own in self.values]
        )
        means = first @ share
        if self.baseline is not None:
            term = self.baseline.weights.final
            errors += term.weights[:, 0] * (first - self.baseline.of_study)
            means = self.baseline.of_population @ term.population.share
        return np.array([means + errors @ share, errors**2 @ share**2])[:, :, None]

    def solve(
        self,
        levels: Floats,
        offset: float,
        last: int,
        binary: bool,
        solver: Solver,
        units: Ints | None,
    ) -> Iterator[tuple[Term, Solution]]:
        """Solve a sum of the ends' means (ends, regimes), from its last stage back to the start."""
        values = offset + np.einsum("er,ersn->rsn", levels, self.values[:, :, : last + 2])
        size = values.shape[-1] if self.baseline is None else self.baseline.of_population.shape[-1]
        for stage in range(last, -1, -1):
            for regime, own in zip(self.stages, values, strict=True):
                raw, bounds, _ = regime[stage]
                term = raw.of_outcomes(
                    own[None, None, stage + 1], own[stage], own[stage], binary and stage == last
                )
                solution = solver.solve(term, bounds, units)
                if (
                    stage or self.baseline is not None
                ):  # the term before it has its predictions' mean
                    nothing = np.broadcast_to(0.0, (size, 1))
                    means = solution.means - term.population.mean(term.population.predictions)
                    solution = solution._replace(
                        means=means, of_population=nothing, population_weights=nothing
                    )
                yield term, solution
        if self.baseline is not None:
            (raw, bounds, _), *predictions = self.baseline
            for place, stages in enumerate(self.stages):
                own = (offset + levels[:, place] @ part[:, place] for part in predictions)
                term = raw.of_outcomes(values[None, None, place, 0], next(own), next(own), False)
                term = replace(
                    term, columns=(ColumnLabel(stages[0].raw.columns[0].arm, "baseline"),)
                )
                yield term, solver.solve(term, bounds, units)
