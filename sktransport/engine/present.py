"""The last step of the path: warn, and make the result."""

from functools import partial
from math import inf
from typing import NamedTuple

from sktransport._messages import InputWarning, warn_caller
from sktransport.diagnostics.findings import Findings
from sktransport.diagnostics.over_time import findings_at
from sktransport.engine.describe import describe
from sktransport.engine.fit import FittedStudy
from sktransport.engine.settings import Settings
from sktransport.inference.adjusted_curves import (
    AdjustedCurves,
    CompletedData,
    ModelledCurves,
    WeightedCurves,
)
from sktransport.inference.analysis import Analysis
from sktransport.inference.covariance import Joint, pool_imputations
from sktransport.inference.regime_curves import RegimeCurves
from sktransport.results.result import Result
from sktransport.results.subgroup_curves import AnyResult, SubgroupCurves
from sktransport.results.subgroup_results import SubgroupResults
from sktransport.results.survival import SurvivalResult
from sktransport.samples.cohort import Cohort
from sktransport.samples.population import Population
from sktransport.samples.subgroups import Case

_NOTICEABLE_SHARE = 0.01


class Answer(NamedTuple):
    """What one complete data set gave."""

    joint: Joint
    cases: list[tuple[Case, Analysis, Findings]]
    curves: list[CompletedData]
    """Each case's, for an outcome over time. The rest then serves only for the weights."""


def present(
    fitted: FittedStudy,
    population: Population,
    settings: Settings,
    n_copies: int,
    answers: list[Answer],
) -> AnyResult:
    """Pool the data sets' answers into a result, or one for each subgroup."""
    study, groups = fitted.study, population.subgroups
    cases, analyses, findings = map(list, zip(*answers[0].cases, strict=True))
    facts = partial(describe, fitted, population, settings, n_copies, analyses[0], findings[0])
    whole = facts()
    descriptions = [facts(case) if case.where else whole for case in cases]
    curves = _curves(answers, settings)
    regimes = [own for own in curves if isinstance(own, RegimeCurves)]
    at_the_end = [
        findings_at(own, f, inf) for own, f in zip(regimes, findings, strict=False)
    ] or findings

    if whole.left_out > _NOTICEABLE_SHARE:
        warn_caller(InputWarning(whole.restriction))
    for case, own in zip(cases, at_the_end, strict=True):
        own.warn(case.where)

    if study.causes or (isinstance(study, Cohort) and study.whole_curves):
        results = list(map(SurvivalResult, curves, findings, descriptions))
        return results[0] if groups is None else SubgroupCurves._of(groups, results, whole)
    if regimes:
        joint, analyses, _ = regimes[0].distribution(regimes[0].final, regimes[1:])
    else:
        joint = pool_imputations([answer.joint for answer in answers])
    means = Result._each(joint, analyses, list(zip(at_the_end, descriptions, strict=True)))
    if groups is None:
        return means[0]
    return SubgroupResults(groups.name, dict(zip(groups.levels, means, strict=True)), joint, whole)


def _curves(answers: list[Answer], settings: Settings) -> list[AdjustedCurves]:
    kind = (
        RegimeCurves
        if settings.regimes
        else ModelledCurves
        if settings.models_hazards
        else WeightedCurves
    )
    copies = zip(*(answer.curves for answer in answers), strict=True)
    return [kind(list(own), settings.solver) for own in copies]
