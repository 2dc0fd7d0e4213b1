"""Apply the rule to one case split by split, and keep the mean of what each split gives."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from sktransport._typing import Floats
from sktransport.estimators.guards import check_cells
from sktransport.estimators.point import apply_rule, to_arms
from sktransport.estimators.reading import Case, Reading
from sktransport.estimators.settings import Settings
from sktransport.inference import overlap, rules
from sktransport.inference.cautions import poor_models, refuse_unreachable_means, worsened_balance
from sktransport.inference.exposure import measure_exposure
from sktransport.inference.record import NuisanceFit, Record, RowValues, profile_of
from sktransport.inference.rules import Values
from sktransport.inference.support import Support
from sktransport.inference.tails import Tails
from sktransport.inference.variance import Contributions, gather, variance_without_events
from sktransport.samples.checks import few_clusters
from sktransport.samples.units import effective_size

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


class Tally:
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
        if settings.rule == "weighting":
            refuse_unreachable_means(self.support, self.outside, case.where)

    def add(self, reading: Reading, whole: Values) -> None:
        """Count one more split; ``whole`` holds the values of every case."""
        case, own, raw = self.case, reading.fit.held_out, self.case.restrict(whole)
        weighted = self.settings.rule != "imputation"
        beyond = (
            self.support.beyond_weights(raw) if weighted else self.support.beyond_discriminant()
        )
        overlap.refuse_weights(self.support, beyond, case.where)
        self.rounded = reading.rounded
        means, values, bounds = apply_rule(case, raw, reading.fit, self.settings)
        ratios: tuple[Floats, ...] = ()
        if reading.ratios:
            in_study, in_target = reading.ratios
            ratios = in_study[case.rows], _thin(in_target[case.target_rows])
        guarded = self.settings.inference == "auto"
        latest = _Pass(
            values=values,
            influence=rules.study_influence(values) if self.settings.doubly_robust else None,
            initial=(raw if self.settings.rule == "targeted" else values).study.predictions,
            propensity=own.propensity[case.rows],
            tails=Tails.of(case.study, raw, values, bounds) if guarded else None,
            bounded=((raw.study.weights > bounds) & raw.seen).sum(axis=0).astype(float),
            beyond=beyond,
            ratios=ratios,
        )
        self.estimates.append(means)
        count = len(self.estimates)
        self.mean = latest if count == 1 else _blend(self.mean, latest, 1 / count)

    @property
    def to_arms(self) -> Floats:
        """The map from the rule's columns to the arms."""
        return to_arms(len(self.estimates[0]), self.n_arms)

    def contributions(self, guarded: bool) -> list[Contributions]:
        """Give each sample's influence values; ``guarded`` raises them to their expected size."""
        of_study, tails = self.mean.influence, self.mean.tails
        assert of_study is not None
        if guarded and tails is not None:
            of_study = of_study * tails.inflation(of_study)
        of_population = rules.population_influence(self.mean.values.population)
        return gather(self.case.study, self.case.population, of_study, of_population)

    def floor(self) -> Floats:
        """Give the variance to add for each arm whose outcomes are all alike."""
        values, floor = self.mean.values, np.zeros(len(self.estimates[0]))
        if not np.isnan(self.case.study.constant_outcomes).all():
            weights = values.seen if self.settings.rule == "imputation" else values.weights
            floor[: self.n_arms] = variance_without_events(
                self.case.study, weights[:, : self.n_arms].astype(float)
            )
        return floor

    def record(self, fits: tuple[NuisanceFit, ...]) -> Record:
        """Keep what diagnostics and sensitivity analysis need."""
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
                "target": (mean.ratios[1], _thin(target.survey)),
            }
        cautions = poor_models(fits) + few_clusters(study, "study")
        cautions += [] if target is None else few_clusters(target, "target")
        cautions += [] if weights is None else worsened_balance(self.support, weights)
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
            cautions=tuple(cautions),
            rounded=self.rounded,
        )


def _thin(values: Floats) -> Floats:
    """Keep an evenly spaced sample of a large target's values."""
    return values[:: 1 + len(values) // _RATIOS_KEPT].copy()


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
