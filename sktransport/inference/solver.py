"""From a term with raw weights to its solution."""

from dataclasses import dataclass

import numpy as np

from sktransport._typing import Ints
from sktransport.inference import variance
from sktransport.inference.analysis import Solution
from sktransport.inference.matching import matched_contributions
from sktransport.inference.rules import Refit, Rule
from sktransport.inference.terms import Term
from sktransport.inference.weight_bound import Bounds, bound_weights


@dataclass(frozen=True)
class Solver:
    """A rule, with the options for its weights and its variance."""

    rule: Rule
    normalize: bool
    guarded: bool

    def weigh(self, raw: Term, bounds: Bounds) -> Term:
        """Bound and normalise the weights."""
        return bound_weights(raw, bounds.used, self.normalize) if self.rule.uses_weights else raw

    def solve(self, raw: Term, bounds: Bounds, units: Ints | None, refit: Refit = None) -> Solution:
        """Give the means, the rows' contributions, and what the variance's guards need."""
        rule, guards = self.rule, [np.empty((0, len(raw.columns)))] * 3
        term = rule.update(self.weigh(raw, bounds), refit)
        if self.guarded:
            guards = [
                variance.expected_powers(raw, term, bounds, units, rule),
                *variance.under_twice_the_bound(raw, term, bounds.used, rule),
            ]
        contributions = rule.contributions(term)
        if term.match is not None:
            contributions = matched_contributions(term, term.match, contributions[0])
        return Solution(
            rule.means(term)[None],
            bounds.used[None],
            term.weights if rule.uses_weights else term.seen.astype(float),
            (raw if rule.doubly_robust else term).study.predictions,
            term.study.predictions,
            term.residuals,
            (raw.weights > bounds.used).sum(axis=0, dtype=float),
            term.population.weights,
            *contributions,
            *guards,
        )
