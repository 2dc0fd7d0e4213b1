"""Everything that decides an analysis, apart from the data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, Literal, Self

from sktransport._parallel import Workers
from sktransport.inference.regimes import Weigh, Weights
from sktransport.inference.rules import Rule
from sktransport.inference.solver import Solver
from sktransport.inference.terms import Term
from sktransport.inference.weight_bound import Bounds, choose_bounds
from sktransport.nuisance.study_models import Learners
from sktransport.samples.sample import Study

ROLES = ("outcome", "density_ratio", "propensity", "missingness", "effect", "censoring")
# The split matters less, and costs more, as the study grows: (at most these units, repeats).
_REPEATS = ((500, 3), (2_000, 2))


@dataclass(frozen=True)
class Settings:
    """An estimator's parameters, checked."""

    estimator: str
    rule: Rule
    learners: Learners
    cv: Any
    n_repeats: int | Literal["auto"]
    normalize_weights: bool
    max_weight: float | Literal["auto"] | None
    inference: str
    guarded: bool
    """Whether the variance allows for poor overlap, as ``inference="auto"`` does."""
    n_bootstrap: int
    n_imputations: int
    """0 passes gaps through to the learners."""
    workers: Workers
    seed: int
    random_state: int | None
    continuous: bool
    keep_far_values: bool
    regimes: Mapping[Any, Any] = field(default_factory=dict)

    @property
    def compares_arms(self) -> bool:
        """Whether each arm must stand for the population alone, with no randomisation to help."""
        return self.learners.propensity is not None or not self.rule.uses_weights

    @property
    def solver(self) -> Solver:
        """What turns a term into a solution."""
        return Solver(self.rule, self.normalize_weights, self.guarded)

    @property
    def models_hazards(self) -> bool:
        """Whether a time to an event has a model; if not, its curves are weighted Kaplan-Meier."""
        return self.rule.uses_predictions or self.learners.censoring is not None

    def bounds(self, term: Term, study: Study) -> Bounds:
        """Choose the bounds of a term's raw weights."""
        return choose_bounds(term, study, self.rule, self.max_weight, self.guarded)

    def weigher(self, study: Study) -> Weigh:
        """Give what bounds and normalises a regime's weights."""

        def weigh(raw: Term) -> Weights:
            bounds = self.bounds(raw, study)
            return Weights(raw, bounds, self.solver.weigh(raw, bounds))

        return weigh

    @property
    def randomised(self) -> bool:
        """Whether the arms are taken to have been randomised."""
        return self.learners.treatment_probability is not None

    def for_summary(self) -> Self:
        """Match in place of a density ratio. With no outcome model, a bound would undo that."""
        own = replace(self, learners=replace(self.learners, density_ratio=None))
        if self.rule.uses_predictions:
            return own
        inference = "sandwich" if self.guarded else "bootstrap"
        return replace(own, max_weight=None, inference=inference, guarded=False)

    def repeats(self, units: int) -> int:
        """Give the number of splits for a study of this many independent units."""
        if isinstance(self.cv, Integral) and self.cv == 1:
            return 1
        if self.n_repeats != "auto":
            return self.n_repeats
        if not isinstance(self.cv, Integral):
            return 1
        return next((repeats for most, repeats in _REPEATS if units <= most), 1)
