"""Analyse one complete data set: apply the rule to each split, pool, and find the variance."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from sktransport._typing import Floats
from sktransport.estimators.assessment import assess
from sktransport.estimators.guards import check_cells
from sktransport.estimators.point import apply_rule, to_arms
from sktransport.estimators.reading import Case, Reading, read
from sktransport.estimators.resampling import bootstrap
from sktransport.estimators.settings import Settings
from sktransport.inference import overlap, rules
from sktransport.inference.exposure import measure_exposure
from sktransport.inference.joint import Component, Joint, scatter
from sktransport.inference.record import NuisanceFit, Record, RowValues, profile_of
from sktransport.inference.rules import Values
from sktransport.inference.support import Support
from sktransport.inference.tails import Tails
from sktransport.inference.variance import Contributions, gather, sandwich, variance_without_events
from sktransport.inference.weights import effective_size
from sktransport.nuisance.study_models import StudyFit
from sktransport.samples.population import Population

_RATIOS_KEPT = 20_000


@dataclass(frozen=True, eq=False)
class _Pass:
    """What one split gives for one case, or the mean of that over splits."""

    values: Values
    influence: Floats | None
    initial: Floats
    propensity: Floats
    tails: Tails | None
    bounded: Floats
    beyond: Floats
    ratios: tuple[Floats, ...]


class _Tally:
    """Gathers one case's passes, keeping only their mean, so that repeats cost no memory."""

    mean: _Pass

    def __init__(self, case: Case, settings: Settings) -> None:
        self.case, self.settings = case, settings
        self.n_arms = len(case.study.arms)
        self.estimates: list[Floats] = []
        randomised = case.population.target is not None and settings.learners.propensity is None
        self.support = Support.of(case.study, case.population, randomised)
        self.outside = self.support.beyond_columns()
        overlap.refuse_columns(self.support, self.outside, case.where)
        check_cells(case, settings)

    def add(self, reading: Reading, whole: Values) -> None:
        case, own, raw = self.case, reading.fit.held_out, self.case.restrict(whole)
        weighted = self.settings.rule != "imputation"
        beyond = (
            self.support.beyond_weights(raw) if weighted else self.support.beyond_discriminant()
        )
        overlap.refuse_weights(self.support, beyond, case.where)
        means, values, bounds = apply_rule(case, raw, reading.fit, self.settings)
        ratios = reading.ratios and [
            reading.ratios[0][case.rows],
            self._thin(reading.ratios[1][case.target_rows]),
        ]
        latest = _Pass(
            values,
            rules.study_influence(values) if self.settings.doubly_robust else None,
            (raw if self.settings.rule == "targeted" else values).study.predictions,
            own.propensity[case.rows],
            Tails.of(case.study, raw, values, bounds)
            if self.settings.inference == "auto"
            else None,
            ((raw.study.weights > bounds) & raw.seen).sum(axis=0).astype(float),
            beyond,
            tuple(ratios),
        )
        self.estimates.append(means)
        self.mean = (
            _blend(self.mean, latest, 1 / len(self.estimates)) if self.estimates[1:] else latest
        )

    @property
    def to_arms(self) -> Floats:
        return to_arms(len(self.estimates[0]), self.n_arms)

    def contributions(self, guarded: bool) -> list[Contributions]:
        of_study, tails = self.mean.influence, self.mean.tails
        assert of_study is not None
        if guarded and tails is not None:
            of_study = of_study * tails.inflation(of_study)
        of_population = rules.population_influence(self.mean.values.population)
        return gather(self.case.study, self.case.population, of_study, of_population)

    def floor(self) -> Floats:
        values, floor = self.mean.values, np.zeros(len(self.estimates[0]))
        if not np.isnan(self.case.study.constant_outcomes).all():
            weights = values.seen if self.settings.rule == "imputation" else values.weights
            floor[: self.n_arms] = variance_without_events(
                self.case.study, weights[:, : self.n_arms].astype(float)
            )
        return floor

    def record(self, fits: tuple[NuisanceFit, ...]) -> Record:
        case, mean, rule, arms = self.case, self.mean, self.settings.rule, slice(self.n_arms)
        study, target = case.study, case.population.target
        mapping = self.to_arms
        weights = None if rule == "imputation" else mean.values.weights[:, arms]
        sizes = None if weights is None else effective_size(weights * study.survey[:, None])
        if sizes is not None:  # survey weights alone are no lack of overlap
            sizes *= study.seen.sum(axis=0) / effective_size(study.seen * study.survey[:, None])
        influence = exposure = None
        if self.settings.doubly_robust:
            contributions = self.contributions(guarded=False)
            influence = contributions[0].rows[: len(study)] @ (mapping.T * len(study))
            exposure = measure_exposure(study, case.population, mean.values, contributions, mapping)
        modelled = target is not None or self.settings.learners.propensity is not None
        rows = RowValues(
            study.arms,
            np.array(mean.propensity) if modelled and self.n_arms > 1 else None,
            weights,
            None if rule == "weighting" else np.array(mean.initial[:, arms]),
            mean.values.study.predictions if rule == "targeted" else None,
            influence,
        )
        ratios = {}
        if mean.ratios and target is not None:
            ratios = {
                "study": (mean.ratios[0], study.survey),
                "target": (mean.ratios[1], self._thin(target.survey)),
            }
        return Record(
            study,
            case.population if target is None else profile_of(study, case.population),
            rows,
            np.maximum(self.outside.max(axis=1), mean.beyond),
            tuple(overlap.find_concerns(self.support, self.outside, mean.beyond, sizes)),
            None if weights is None else mean.bounded[arms],
            np.array(self.estimates) @ mapping.T,
            fits,
            exposure,
            ratios,
        )

    @staticmethod
    def _thin(values: Floats) -> Floats:
        return values[:: 1 + len(values) // _RATIOS_KEPT].copy()


def analyse(
    fits: Sequence[StudyFit], population: Population, settings: Settings
) -> tuple[Joint, list[Record]]:
    """Give the joint distribution of every case's arm means, and each case's record."""
    cases = Case.all_of(fits[0].study, population)
    tallies = [_Tally(case, settings) for case in cases]
    assessed: list[NuisanceFit] = []
    for reading in read(fits, population, settings):
        assessed += assess(reading)
        values = reading.values(settings.normalize_weights)
        for tally in tallies:
            tally.add(reading, values)
    del reading, values  # as large as the target

    repeats = np.hstack([tally.estimates for tally in tallies])
    components, powers = [Component(scatter(repeats) / len(repeats))], None
    if settings.inference != "bootstrap":
        tails = [tally.mean.tails for tally in tallies if tally.mean.tails is not None]
        samples = zip(*(tally.contributions(guarded=True) for tally in tallies), strict=True)
        components += [sandwich(subgroups, corrected=bool(tails)) for subgroups in samples]
        if tails:
            powers = np.hstack([t.second for t in tails]), np.hstack([t.fourth for t in tails])
    if settings.inference != "influence" and fits[0].study.binary:
        components.append(Component(np.diag(np.hstack([t.floor() for t in tallies]))))
    mapping = np.kron(np.eye(len(cases)), tallies[0].to_arms).astype(float)
    joint = Joint(repeats.mean(axis=0), tuple(components), powers).mapped(mapping)
    if settings.inference == "bootstrap":
        joint = replace(
            joint, components=(*joint.components, bootstrap(fits, population, cases, settings))
        )
    return joint, [tally.record(tuple(assessed)) for tally in tallies]


def _blend(old: Any, new: Any, weight: float) -> Any:
    """Move every array of floats in ``old`` towards its counterpart in ``new``."""
    if is_dataclass(old) and not isinstance(old, type):
        names = [field.name for field in fields(old)]
        return replace(old, **{n: _blend(getattr(old, n), getattr(new, n), weight) for n in names})
    if isinstance(old, tuple):
        return tuple(_blend(*pair, weight) for pair in zip(old, new, strict=True))
    if isinstance(old, np.ndarray) and old.dtype.kind == "f":
        step = new - old
        step *= weight
        return np.add(step, old, out=step)
    return old
