"""Which methods run on which designs, how often, and one replicate of each."""

import time
import warnings
import zlib
from dataclasses import dataclass
from math import isfinite

import numpy as np

from benchmarks.accuracy import methods
from benchmarks.designs import held_out, misspecified, published, thin, tuning
from sktransport import OverlapWarning

SUITES = ("transport", "observational", "tuning", "held-out", "thin", "seeds", "robustness")
SEEDS_PER_DATA_SET = 8

BROAD = {"tuning": tuning.DESIGNS, "held-out": held_out.DESIGNS, "thin": thin.DESIGNS}
DESIGNS = {
    **published.TRANSPORT,
    **published.OBSERVATIONAL,
    **tuning.DESIGNS,
    **held_out.DESIGNS,
    **thin.DESIGNS,
    **misspecified.DESIGNS,
}
_RESEEDED = (
    "mean-OR0-PS0",
    "effect-OR1-PS1",
    "tutorial-1000",
    "cancer-1000",
    "small_trial",
    "skewed_costs",
)
# Where coverage has a target of its own, enough for a Monte Carlo error of 0.01; few where costly.
_REPLICATES = {
    **{draw.__name__: 750 for draw in thin.THIN},
    "kang_schafer": 1150,
    "u_shaped_gaps": 350,
    "staged_disease": 700,
    "triage_rules": 700,
    "wide_cohort": 25,
    "wide_trial": 25,
    "rare_event": 100,
    "vaccine_trial": 150,
}


@dataclass(frozen=True)
class Cell:
    """A method on a design. One replicate in `interval_every` has a standard error and interval."""

    suite: str
    design: str
    method: str
    replicates: int
    interval_every: int = 1

    @property
    def key(self):
        return self.suite, self.design, self.method


def _transport():
    for design in published.TRANSPORT:
        for method in methods.TRANSPORT:
            every = 25 if methods.bootstraps(method) else 1
            yield Cell("transport", design, method, 450 if method == "default" else 1000, every)


def _observational():
    for design in published.OBSERVATIONAL:
        for method in methods.OBSERVATIONAL:
            replicates, every = 500, 10 if methods.bootstraps(method) else 1
            if design.endswith("-10000"):
                replicates = 40 if method in methods.DEFAULTS else 100
            elif method in methods.DEFAULTS:
                replicates, every = 200 if method == "AIPW-default" else 500, 1
            yield Cell("observational", design, method, replicates, every)


def _cells():
    yield from _transport()
    yield from _observational()
    for suite, designs in BROAD.items():
        for design in designs:
            for method in ("default", "glm"):
                yield Cell(suite, design, method, _REPLICATES.get(design, 200))
    for design in _RESEEDED:
        yield Cell("seeds", design, "default", 6 * SEEDS_PER_DATA_SET)
    for design in misspecified.DESIGNS:
        replicates = {500: 500, 4000: 300, 32_000: 150}[int(design.rpartition("-")[2])]
        yield Cell("robustness", design, "glm", replicates // (5 if "both" in design else 1))


CELLS = tuple(_cells())


def draw(design, replicate):
    """Draw the data set that every method sees in this replicate."""
    return DESIGNS[design](np.random.default_rng([zlib.crc32(design.encode()), replicate]))


def run_replicate(cell, replicate):
    """Give one row of results. A refusal is recorded; any other error stops the run."""
    sample = draw(cell.design, replicate // (SEEDS_PER_DATA_SET if cell.suite == "seeds" else 1))
    interval = replicate % cell.interval_every == 0
    options = {} if interval else {"n_bootstrap": 2}
    row = {"suite": cell.suite, "design": cell.design, "method": cell.method}
    row |= {"replicate": replicate, "truth": sample.truth}
    start = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore", category=OverlapWarning):
            result = methods.METHODS[cell.method](sample, replicate, **options)
        figures = {"estimate": result.estimate}
        if interval:
            lower, upper = result.conf_int()
            figures |= {"std_error": result.std_error, "lower": lower, "upper": upper}
        row |= figures if all(map(isfinite, figures.values())) else {"failure": "not finite"}
    except ValueError as refusal:
        row["failure"] = str(refusal) or repr(refusal)
    except Exception as error:
        error.add_note(f"In replicate {replicate} of {cell}")
        raise
    return row | {"seconds": time.process_time() - start}


def schedule(cells, done):
    """Order the replicates still to run so that every cell advances by the same share."""
    pending = [(c, r) for c in cells for r in range(c.replicates) if (*c.key, r) not in done]
    return sorted(pending, key=lambda task: task[1] / task[0].replicates)
