"""Read the fitted nuisances on a population's rows, and arrange them for the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.estimators.settings import Settings
from sktransport.inference.rules import Rows, Values
from sktransport.inference.site_weights import align_site_effects, balance_sites
from sktransport.nuisance.study_models import SMALLEST_PROBABILITY, Nuisances, StudyFit
from sktransport.nuisance.target_models import DensityRatio, fit_density_ratios, target_folds
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


@dataclass(frozen=True, eq=False)
class Reading:
    """One split's nuisance values, on the study and then on the target if there is one."""

    fit: StudyFit
    population: Population
    nuisances: list[Nuisances]
    density_ratio: DensityRatio | None
    ratios: list[Floats]

    @property
    def rounded(self) -> tuple[Any, ...]:
        """The covariates that were rounded alike for the models behind the weights."""
        models = [*self.fit.models.values()]
        models += [] if self.density_ratio is None else [self.density_ratio.classifier]
        names = self.fit.study.covariates.encoding.names
        return tuple(dict.fromkeys(names[j] for model in models for j, _ in model.rounding.heaps))

    def values(self, settings: Settings) -> Values:
        """Arrange the values of the whole population, with raw weights."""
        study, own = self.fit.study, self.fit.held_out
        parts = self.population.parts(study)
        weights = [part_weights for _, part_weights in parts]
        total = sum(float(part.sum()) for part in weights)
        whole = replace(self.population, complete_sites=None).parts(study)
        everyone = sum(float(part.sum()) for _, part in whole)
        columns = [
            _columns(
                self.nuisances[index],
                self._ratio(index, whole[0][1].sum() / everyone)
                * (self.population.admits(study, sample) * (everyone / total)),
            )
            for index, sample in enumerate(self.population.samples(study))
        ]
        of_study = of_population = Rows(study.survey / study.survey.sum(), *columns[0])
        if self.population.kind != "ATE" or self.population.complete_sites is not None:
            stacked = (_stack(arrays) for arrays in zip(*columns[-len(parts) :], strict=True))
            of_population = Rows(_stack(weights) / total, *stacked)
        outcome, seen = np.nan_to_num(study.outcome)[:, None], study.seen
        if own.effect is not None and own.predictions is not None:
            # A third column carries the effect model over. Its outcome is the difference of the
            # arm models, whose own columns then only correct the estimate.
            outcome = np.column_stack([outcome, outcome, np.diff(own.predictions)])
            seen = np.column_stack([seen, np.ones(len(study), dtype=bool)])
            of_population = replace(of_population, averaged=np.array([0.0, 0, 1]))
        values = Values(of_study, of_population, outcome, seen, settings.normalize_weights)
        if study.sites is None or not settings.balances_sites:
            return values
        allocation = None if settings.compares_arms else self.fit.allocation
        values = balance_sites(values, study, self.population, allocation)
        folds = self.fit.folds
        if own.predictions is None or own.effect is not None or len(folds) == 1:
            return values
        labels = [folds.label]
        labels += (
            [] if self.population.target is None else [target_folds(self.fit, self.population)]
        )
        cells = [
            study.sites.codes(sample.covariates) * len(folds) + label
            for sample, label in zip(self.population.samples(study), labels, strict=True)
        ]
        of_both = cells[0], np.concatenate(cells[-len(parts) :])
        return align_site_effects(values, self.fit.site_effects, of_both, allocation)

    def _ratio(self, index: int, study_share: float) -> Floats:
        """Give the population's density over the study's, on one sample's rows."""
        if (arm := self.population.reference_arm) is not None:
            propensity = np.maximum(self.nuisances[index].propensity[:, arm], SMALLEST_PROBABILITY)
            return np.asarray(
                propensity / np.average(self.fit.study.arm == arm, weights=self.fit.study.survey)
            )
        if not self.ratios:
            return np.ones(1)
        if self.population.kind == "nested":
            return study_share + (1 - study_share) * self.ratios[index]
        return self.ratios[index]


def read(fits: Sequence[StudyFit], population: Population, settings: Settings) -> Iterator[Reading]:
    """Fit the density ratio where there is one, and read each split in turn."""
    target, choice = population.target, settings.learners.density_ratio
    models: Sequence[DensityRatio | None] = [None] * len(fits)
    if target is not None and choice is not None:
        models = fit_density_ratios(fits, population, choice, settings.workers)
    for fit, model in zip(fits, models, strict=True):
        nuisances, samples = [fit.held_out], [(fit.study.covariates, fit.folds.label)]
        if target is not None:
            samples.append((target.covariates, target_folds(fit, population)))
            nuisances.append(fit.at(*samples[1]))
        ratios = [] if model is None else [model.predict(*sample) for sample in samples]
        yield Reading(fit, population, nuisances, model, ratios)


@dataclass(frozen=True, eq=False)
class Case:
    """The whole population, or one subgroup with its rows of both samples."""

    study: Study
    population: Population
    rows: Ints | slice
    target_rows: Ints | slice
    population_rows: Ints | slice
    where: str = ""
    """Names the subgroup in a message."""

    @classmethod
    def all_of(cls, study: Study, population: Population) -> list[Self]:
        """Split an analysis into its subgroups, if it has any."""
        if population.subgroups is None:
            return [cls(study, population, slice(None), slice(None), slice(None))]
        cases = []
        for level, (mine, theirs) in zip(
            population.subgroups.levels, population.subgroup_rows(), strict=True
        ):
            rows = np.r_[mine, theirs + len(study)] if population.includes_study else theirs
            own = replace(population, subgroups=None).take(mine, theirs)
            cases.append(cls(study.take(mine), own, mine, theirs, rows, f" in subgroup {level!r}"))
        return cases

    def restrict(self, values: Values) -> Values:
        """Keep this case's rows, with the density ratio between the two subgroups."""
        if isinstance(self.rows, slice):
            return values
        parts = (values.study, self.rows), (values.population, self.population_rows)
        totals = [part.share[rows].sum() for part, rows in parts]
        study, population = (
            Rows(
                part.share[rows] / total,
                part.predictions[rows],
                part.weights[rows] * totals[0] / totals[1],
                part.averaged,
            )
            for (part, rows), total in zip(parts, totals, strict=True)
        )
        return Values(
            study, population, values.outcome[self.rows], values.seen[self.rows], values.normalized
        )


def _columns(nuisances: Nuisances, ratio: Floats) -> tuple[Floats, Floats]:
    """Give the predictions, zero where there is no outcome model, and the raw weights."""
    weights = np.divide(ratio[:, None], nuisances.chance, order="F")
    predictions = np.zeros_like(weights) if nuisances.predictions is None else nuisances.predictions
    if nuisances.effect is None:
        return predictions, weights
    ratio = np.broadcast_to(ratio, len(weights))
    return np.column_stack([predictions, nuisances.effect]), np.column_stack([weights, ratio])


def _stack(arrays: Sequence[Floats]) -> Floats:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
