"""Resample the independent units."""

from dataclasses import replace
from typing import Any

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.units import Strata


def resample(
    study: Study, population: Population, rng: np.random.Generator
) -> tuple[Study, Population, Ints]:
    """Draw a study and a population of as many units; also return the study rows drawn."""
    samples = population.samples(study)
    codes = [sample.unit_codes for sample in samples]
    groups = [s.unit_codes if s.groups is None else s.groups for s in samples]
    if population.shares_units:
        offset = len(study) if study.units is None else 0
        groups[1] = groups[1] + offset
        units = np.concatenate([codes[0], codes[1] + offset])
        rows, *rest = _draw(units, population.strata(study), rng)
        draws: list[Any] = [
            (rows[own] - start, *(part[own] for part in rest))
            for own, start in ((rows < len(study), 0), (rows >= len(study), len(study)))
        ]
    else:
        draws = [_draw(units, s.strata, rng) for units, s in zip(codes, samples, strict=True)]

    def relabel(sample: Any, index: int) -> Any:
        """Make each copy of a unit a unit, and keep the copies in one fold."""
        rows, copy, factors = draws[index]
        return replace(
            sample,
            weights=sample.weights if (factors == 1).all() else sample.survey * factors,
            units=None if sample.units is None else copy,
            groups=groups[index][rows],
            strata=None,
        )

    population = population.take(draws[0][0], draws[-1][0])
    if population.target is not None:
        population = replace(population, target=relabel(population.target, 1))
    return relabel(study.take(draws[0][0]), 0), population, draws[0][0]


def _draw(
    units: Ints, strata: Strata | None, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Return the rows drawn, which draw each came with, and what multiplies its weight."""
    sizes = np.bincount(units, minlength=0 if strata is None else len(strata.of_unit))
    if strata is None:
        sizes = sizes[sizes > 0]
        drawn, factors = np.sort(rng.integers(len(sizes), size=len(sizes))), np.ones(len(sizes))
    else:
        drawn, factors = _within_strata(strata, rng)
    copy = np.repeat(np.arange(len(drawn)), sizes[drawn])
    within = np.arange(len(copy)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[copy]
    rows = np.argsort(units, kind="stable")[(np.cumsum(sizes) - sizes)[drawn[copy]] + within]
    return rows, copy, factors[copy]


def _within_strata(strata: Strata, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Draw n - 1 of each stratum's n units, as Rao and Wu do. A lone unit counts twice, or not."""
    sizes = strata.sizes
    units = np.argsort(strata.of_unit, kind="stable")[-sizes.sum() :]
    counts = np.where(sizes == 1, rng.integers(2, size=len(sizes)), (sizes - 1).clip(0))
    stratum = np.repeat(np.arange(len(sizes)), counts)
    drawn = units[(np.cumsum(sizes) - sizes)[stratum] + rng.integers(sizes[stratum])]
    return drawn, (sizes.clip(2) / (sizes - 1).clip(1))[stratum]
