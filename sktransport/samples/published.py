"""Rows that stand for the population of a published table."""

from dataclasses import replace

import numpy as np

from sktransport.samples.derived import find_derived
from sktransport.samples.matching import match
from sktransport.samples.population import Population
from sktransport.samples.sample import Study
from sktransport.samples.simulation import simulate

SIMULATED_ROWS = 10_000
_ROWS_FOR_A_DRAW = 2_000


def with_derived(study: Study, population: Population) -> Population:
    """Note which covariates were computed from others, before any gap is filled."""
    assert population.summary is not None
    table = study.covariates
    published = {
        table.encoding.names.index(own.column) for own in population.summary.moments(table)
    }
    return replace(population, derived=find_derived(table, published))


def stand_in(
    study: Study,
    population: Population,
    weighted: bool,
    predicted: bool,
    rng: np.random.Generator,
    size: int = SIMULATED_ROWS,
) -> Population:
    """Simulate rows for an outcome model to average over, or else tilt the study's own."""
    if (summary := population.summary) is None:
        return population
    target = simulate(study, summary, population.derived, size, rng) if predicted else None
    population = replace(population, target=target, match=None, tilt=None)
    if not weighted:
        return population
    matched = match(population.samples(study), summary)
    return replace(population, match=matched, tilt=None if predicted else matched.ratios[0])


def redrawn(
    drawn: Study, study: Study, population: Population, rng: np.random.Generator
) -> Population:
    """Draw the table's people afresh from its stand-in, and stand in for their figures."""
    assert population.summary is not None
    ((sample, weights),) = population.parts(study)
    summary = population.summary._redrawn(sample.covariates, weights, rng)
    how = population.match is not None, population.target is not None, rng, _ROWS_FOR_A_DRAW
    return stand_in(drawn, replace(population, summary=summary), *how)
