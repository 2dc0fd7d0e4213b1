"""Look at each split's weights as they come, and find what a user must be told."""

from dataclasses import dataclass

import numpy as np

from sktransport._messages import InputWarning, arg, warn_caller
from sktransport._tables import Listing
from sktransport._typing import Floats
from sktransport.diagnostics import overlap
from sktransport.diagnostics.balance import (
    doubts_of_randomisation,
    unbalanced_variances,
    worsened_balance,
)
from sktransport.diagnostics.nuisance_fit import NuisanceFit, poor_models
from sktransport.diagnostics.support import Support
from sktransport.inference.analysis import Analysis
from sktransport.inference.rules import Rule
from sktransport.inference.terms import Term
from sktransport.nuisance.density_ratio import TargetClassifier
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.checks import few_clusters
from sktransport.samples.population import Population
from sktransport.samples.profile import Profile
from sktransport.samples.subgroups import Case
from sktransport.samples.units import effective_size

_RATIOS_KEPT = 20_000
NO_ROWS = Listing.of([])


@dataclass(frozen=True, eq=False)
class Findings:
    """What the diagnostics need, and cannot work out once the models and the target are gone."""

    population: Population | Profile
    """A target is kept only as its profile."""
    outside: Floats
    concerns: tuple[str, ...]
    cautions: tuple[str, ...]
    fits: tuple[NuisanceFit, ...]
    propensity: Floats | None
    """None where it is neither modelled nor known by design."""
    ratios: dict[str, tuple[Floats, Floats]]
    """The density ratio with survey weights, in the study and in a sample of the target."""
    rounded: list[int]
    """The columns that were rounded alike for the models behind the weights."""
    matched: Floats | None
    """The study rows' weights, with the arms pooled, if they were matched to a table."""
    periods: Listing = NO_ROWS
    """Each regime's followers in each period."""

    def lines(self, where: str = "") -> list[str]:
        """Word the concerns and cautions."""
        kinds = {"Poor overlap": self.concerns, "Doubtful result": self.cautions}
        return [f"{kind}{where}: {text}." for kind, texts in kinds.items() for text in texts]

    def warn(self, where: str) -> None:
        """Warn of any concerns and cautions."""
        if self.concerns:
            warn_caller(
                overlap.OverlapWarning(
                    f"Poor overlap{where}: {'; '.join(self.concerns)}. The estimate rests on "
                    "extrapolation and its interval may be too narrow. See "
                    f"{arg('result.diagnostics')}, and consider restricting the population "
                    f"({arg('restrict=True')}, given its rows)."
                )
            )
        for line in self.lines(where)[len(self.concerns) :]:
            warn_caller(InputWarning(line))


class OverlapCheck:
    """Refuses a case with no overlap as soon as that is plain, and gathers its findings."""

    def __init__(self, case: Case, rule: Rule, randomised: bool) -> None:
        self.case, self.rule, self.randomised = case, rule, randomised
        self.support = Support.of(case.study, case.population, randomised)
        self.outside = self.support.beyond_columns()
        overlap.refuse_columns(self.support, self.outside, case.where)
        if not rule.uses_predictions:
            overlap.refuse_unreachable_means(self.support, self.outside, case.where)
        self.splits: list[list[Floats]] = []
        self.rounded: set[int] = set()

    def add(self, arms: Term, fit: StudyFit, classifier: TargetClassifier | None) -> None:
        """Look at one more split's raw weights."""
        case, support = self.case, self.support
        weighted = self.rule.uses_weights
        beyond = support.beyond_weights(arms) if weighted else support.beyond_discriminant()
        overlap.refuse_weights(support, beyond, case.where)
        self.known = len(fit.study.arms) > 1 and (self.randomised or "propensity" in fit.models)
        self.allocation = fit.allocation
        self.splits.append([beyond, fit.held_out.propensity[case.rows]])
        models = [*fit.models.values(), *([classifier.model] if classifier else [])]
        self.rounded |= {j for model in models for j, _ in model.rounding.heaps}
        if classifier is not None:
            in_study, in_target = classifier.ratios
            self.splits[-1] += [in_study[case.rows], _thin(in_target[case.target_rows])]

    def findings(self, analysis: Analysis, fits: list[NuisanceFit]) -> Findings:
        """Judge the means over the splits."""
        study, population = self.case.study, self.case.population
        target = population.target
        beyond, propensity, *ratios = (np.mean(same, 0) for same in zip(*self.splits, strict=True))
        weights, survey = analysis.solution.weights[:, analysis.arms], study.survey[:, None]
        # Survey weights alone are no lack of overlap.
        sizes = effective_size(weights * survey) / effective_size(study.seen * survey)
        sizes *= study.seen.sum(axis=0)
        cautions = poor_models(fits) + few_clusters(study, "study")
        cautions += [] if target is None else few_clusters(target, "target")
        cautions += worsened_balance(self.support, weights) if self.rule.uses_weights else []
        if not self.rule.uses_predictions and population.summary is None:
            cautions += unbalanced_variances(self.support, weights)
        if self.randomised and population.summary is None and target is None:
            cautions += doubts_of_randomisation(study, self.allocation)
        kept: Population | Profile = population
        outside = np.maximum(self.outside.max(axis=1), beyond)
        scores = {}
        if population.summary is not None and target is None:
            outside = np.full(len(outside), np.nan)
        if population.summary is not None or target is not None:
            kept = Profile.of_population(study, population)
        if ratios and target is not None:
            scores["study"] = ratios[0], study.survey
            scores["target"] = ratios[1], _thin(target.survey)
        concerns = overlap.find_concerns(self.support, self.outside, beyond, sizes)
        return Findings(
            kept,
            outside,
            tuple(concerns),
            tuple(cautions),
            tuple(fits),
            propensity if self.known else None,
            scores,
            sorted(self.rounded),
            None if population.match is None else study.survey * population.match.ratios[0],
        )


def _thin(values: Floats) -> Floats:
    """Keep an evenly spaced sample of a large target's values."""
    return values[:: 1 + len(values) // _RATIOS_KEPT].copy()
