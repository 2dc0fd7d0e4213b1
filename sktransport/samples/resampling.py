"""Resample the independent units."""

from dataclasses import replace
from typing import Any

import numpy as np

from sktransport._typing import Ints
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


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
        rows, copy = _draw(np.concatenate([codes[0], codes[1] + offset]), rng)
        own = rows < len(study)
        draws = [(rows[own], copy[own]), (rows[~own] - len(study), copy[~own])]
    else:
        draws = [_draw(units, rng) for units in codes]

    def relabel(sample: Any, index: int) -> Any:
        """Make each copy of a unit a unit, and keep the copies in one fold."""
        rows, copy = draws[index]
        units = None if sample.units is None else copy
        return replace(sample, units=units, groups=groups[index][rows])

    population = population.take(draws[0][0], draws[-1][0])
    if population.target is not None:
        population = replace(population, target=relabel(population.target, 1))
    return relabel(study.take(draws[0][0]), 0), population, draws[0][0]


def _draw(units: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the rows drawn, and which draw each came with."""
    sizes = np.bincount(units)
    sizes = sizes[sizes > 0]
    drawn = np.sort(rng.integers(len(sizes), size=len(sizes)))
    copy = np.repeat(np.arange(len(drawn)), sizes[drawn])
    within = np.arange(len(copy)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[copy]
    rows = np.argsort(units, kind="stable")[(np.cumsum(sizes) - sizes)[drawn[copy]] + within]
    return rows, copy
