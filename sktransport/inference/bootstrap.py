"""Resample the independent units."""

from dataclasses import replace

import numpy as np

from sktransport._typing import Ints
from sktransport.samples.population import Population
from sktransport.samples.sample import Study


def resample(
    study: Study, population: Population, rng: np.random.Generator
) -> tuple[Study, Population, Ints]:
    """Draw a study and a population of as many units; also return the study rows drawn."""
    target = population.target
    none = np.empty(0, dtype=np.intp)
    if target is None:
        mine, theirs = _draw(study.unit_codes, rng), (none, none, none)
    elif population.kind == "nested":
        offset = len(study) if target.clusters is None else 0
        rows, copy, origin = _draw(
            np.concatenate([study.unit_codes, target.unit_codes + offset]), rng
        )
        own = rows < len(study)
        mine = rows[own], copy[own], origin[own]
        theirs = rows[~own] - len(study), copy[~own], origin[~own]
    else:
        mine, theirs = _draw(study.unit_codes, rng), _draw(target.unit_codes, rng)
    clusters = None if study.clusters is None else mine[1]
    drawn = replace(study.take(mine[0]), clusters=clusters, origin=mine[2])
    population = population.take(mine[0], theirs[0])
    if (target := population.target) is not None:
        clusters = None if target.clusters is None else theirs[1]
        population = replace(
            population, target=replace(target, clusters=clusters, origin=theirs[2])
        )
    return drawn, population, mine[0]


def _draw(units: Ints, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Return the rows drawn, which draw each came with, and the unit that it is a copy of."""
    sizes = np.bincount(units)
    drawn = np.sort(rng.integers(len(sizes), size=len(sizes)))
    copy = np.repeat(np.arange(len(drawn)), sizes[drawn])
    within = np.arange(len(copy)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[copy]
    rows = np.argsort(units, kind="stable")[(np.cumsum(sizes) - sizes)[drawn[copy]] + within]
    return rows, copy, drawn[copy]
