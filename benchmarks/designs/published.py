"""The published designs."""

from functools import partial

from benchmarks.designs.population import Sample
from sktransport.datasets import make_observational, make_transport


def transport(rng, **options):
    return Sample(**vars(make_transport(random_state=rng, **options)))


def observational(rng, **options):
    return Sample(**vars(make_observational(random_state=rng, **options)))


TRANSPORT = {
    f"{estimand}-{outcome}-{selection}": partial(
        transport, outcome_model=outcome, selection_model=selection, trial=estimand == "effect"
    )
    for estimand in ("mean", "effect")
    for outcome in ("OR0", "OR1")
    for selection in ("PS0", "PS1")
}

OBSERVATIONAL = {
    f"{design}-{n}": partial(observational, n=n, design=design)
    for n in (1000, 10_000)
    for design in ("tutorial", "cancer")
}
