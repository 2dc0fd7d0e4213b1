"""What the rule gave for one population of one complete data set. It holds no learners."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sktransport._typing import Bools, Floats, Ints
from sktransport.inference.rules import Rule
from sktransport.inference.terms import ColumnLabel, Term
from sktransport.samples.population import Leverage
from sktransport.samples.sample import Study
from sktransport.samples.subgroups import Case
from sktransport.samples.units import Strata, effective_size


class Solution(NamedTuple):
    """One split's arrays, or their mean over the splits. The last axis is the columns."""

    means: Floats
    bounds: Floats
    weights: Floats
    initial: Floats
    predictions: Floats
    residuals: Floats
    n_bounded: Floats
    population_weights: Floats
    of_study: Floats
    of_population: Floats
    """Each study row's and each population row's contribution."""
    # The rest have no rows unless the variance is guarded.
    expected_powers: Floats
    """The expected sums of the study's squared and fourth-power contributions, in two rows."""
    looser: Floats
    """The study's contributions under twice the bound."""
    bias: Floats
    """The bound's estimated bias, in one row."""


@dataclass(frozen=True, eq=False)
class Analysis:
    """The solution, with what its variance needs to know of the samples."""

    study: Study
    rule: Rule
    inference: str
    columns: tuple[ColumnLabel, ...]
    seen: Bools
    estimates: Floats
    bounds: Floats
    """Both have a row for each split."""
    solution: Solution
    population_shares: Floats
    population_has_study: bool
    """Whether the population's rows begin with the study's."""
    population_units: Ints | None
    population_strata: Strata | None
    target_size: float | None
    """The effective units of a population that is independent of the study; otherwise None."""
    leverage: Leverage | None

    @property
    def effective_units(self) -> Floats:
        """For each column, the effective number of the study's units that it rests on."""
        sizes = np.array([self.study.effective_units(rows) for rows in self.seen.T])
        if self.leverage is None:
            return sizes
        return sizes.clip(max=max(float(effective_size(self.leverage.shares)), 2))

    @property
    def design_df(self) -> float:
        """The units less the strata, in whichever sample has fewer; infinite with no strata."""
        study, joint = self.study, self.target_size is None
        parts = [(self.population_strata, self.population_units)]
        parts += [] if joint else [(study.strata, study.units)]
        found = (own.df(units) for own, units in parts if own and units is not None)
        return min(found, default=np.inf)

    @property
    def has_influence(self) -> bool:
        """Whether the contributions are the estimate's influence values."""
        return self.rule.doubly_robust or self.inference != "bootstrap"

    @property
    def arms(self) -> slice:
        """The columns of the arms' own outcomes, which come first."""
        return slice(len(self.study.arms))

    @property
    def effect_only(self) -> bool:
        """Whether a column corrects the difference, so that the arms' sums are not their means."""
        return any(column.part == "effect" for column in self.columns)


class Splits:
    """Adds up one case's solutions as they come, so that repeats cost no memory."""

    def __init__(self) -> None:
        self.repeats: list[tuple[Floats, Floats]] = []
        self.total: list[Floats] = []

    def add(self, terms: list[Term], solutions: list[Solution]) -> None:
        """Count one more split, with its terms side by side."""
        self.columns = tuple(column for term in terms for column in term.columns)
        self.seen, self.shares = np.hstack([term.seen for term in terms]), terms[0].population.share
        side_by_side = map(np.hstack, zip(*solutions, strict=True))
        latest = Solution(*(side_by_side if len(terms) > 1 else solutions[0]))
        self.total = list(map(np.add, self.total, latest) if self.repeats else latest)
        self.repeats.append((latest.means, latest.bounds))

    def average(self, case: Case, rule: Rule, inference: str) -> Analysis:
        """Give the mean solution."""
        population, size = case.population, case.population.independent_size()
        return Analysis(
            study=case.study,
            rule=rule,
            inference=inference,
            population_has_study=population.includes_study and size is None,
            population_units=population.units(case.study),
            population_strata=population.strata(case.study),
            target_size=size,
            leverage=case.leverage,
            **self.averages(),
        )

    def averages(self) -> dict[str, Any]:
        """Give the parts of an analysis that depend on the outcome."""
        count = len(self.repeats)
        estimates, bounds = map(np.vstack, zip(*self.repeats, strict=True))
        self.total = self.total if count == 1 else [part / count for part in self.total]
        return {
            "columns": self.columns,
            "seen": self.seen,
            "estimates": estimates,
            "bounds": bounds,
            "solution": Solution(*self.total),
            "population_shares": self.shares,
        }
