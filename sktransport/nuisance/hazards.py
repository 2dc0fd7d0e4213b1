"""Cross-fit a hazard: "Time to an event" in ``docs/methods.md``.

A learner gives each row's relative hazard in a few intervals, and Breslow's baseline spreads it
over the many steps of the curve. So no array has a row for each person and a column for each time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from sktransport._parallel import Workers
from sktransport._typing import Bools, Floats, Ints
from sktransport.nuisance.crossfit import CrossFit, run_jobs
from sktransport.nuisance.folds import Folds
from sktransport.nuisance.hazard_learners import Exposure, HazardLearner
from sktransport.samples.table import Table
from sktransport.samples.units import totals


@dataclass(frozen=True, eq=False)
class Hazard:
    """A baseline times a relative hazard, at every step, for cells such as (arms, rows)."""

    baseline: Floats
    """A row for each step, and a column for each arm and fold."""
    interval: Ints
    """Each step's position in ``relative``."""
    stratum: Ints
    """Each cell's column of the baseline."""
    relative: Floats

    def at(self, steps: slice) -> Floats:
        """Give the hazards (steps, cells...)."""
        hazards: Floats = self.baseline[steps].take(self.stratum, axis=1)
        hazards *= self.relative[self.interval[steps]]
        return hazards

    def cumulative(self, steps: Ints) -> Floats:
        """Add up the hazards over the first ``steps`` steps, which broadcast with the cells."""
        total = np.zeros(np.broadcast_shapes(steps.shape, self.stratum.shape))
        for j, relative in enumerate(self.relative):
            sums = np.cumsum(self.baseline * (self.interval == j)[:, None], axis=0)
            total += np.vstack([0 * sums[0], sums])[steps, self.stratum] * relative
        return total

    def take(self, *cells: Any) -> Self:
        """Select cells."""
        return replace(self, stratum=self.stratum[cells], relative=self.relative[:, *cells])

    def under(self, arm: Ints) -> Self:
        """Keep the first rows, each under its own arm."""
        return self.take(arm, np.arange(len(arm)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put the rows of one model's readings end to end."""
        stratum = np.concatenate([part.stratum for part in parts], axis=-1)
        relative = np.concatenate([part.relative for part in parts], axis=-1)
        return replace(parts[0], stratum=stratum, relative=relative)


@dataclass(frozen=True, eq=False)
class HazardFit:
    """The hazard of one cause, or of censoring, fitted on each fold."""

    learner: HazardLearner
    fits: tuple[CrossFit | None, ...]
    """One for each arm, or one for all; None where the covariates are not used."""
    baseline: Floats
    """For each step, arm and fold."""

    @property
    def exposure(self) -> Exposure:
        """What it was fitted to."""
        return self.learner.exposure

    def at(self, table: Table, label: Ints, arm: Ints | None = None) -> Hazard:
        """Read each row from the fits of its fold: under every arm, or else under its own."""
        steps, n_arms, n_folds = self.baseline.shape
        arms = np.arange(n_arms)[:, None] if arm is None else arm[None]
        stratum = arms * n_folds + label
        relative = np.ones((self.learner.width, *stratum.shape))
        for column in np.unique(stratum).tolist():
            code, fold = divmod(column, n_folds)
            if (fit := self.fits[code % len(self.fits)]) is not None:
                place = code if arm is None else 0
                rows = np.flatnonzero(stratum[place] == column)
                relative[:, place, rows] = self.learner.read(fit.parts[0][fold], table, rows, code)
        interval = np.minimum(self.exposure.interval, self.learner.width - 1)
        hazard = Hazard(self.baseline.reshape(steps, -1), interval, stratum, relative)
        return hazard if arm is None else hazard.take(0)


def fit_hazards(
    tasks: Sequence[tuple[HazardLearner, Folds]], workers: Workers, weights: Floats | None = None
) -> list[HazardFit]:
    """Fit each learner on its folds, under the survey weights or these, and add the baselines."""
    plans = [learner.jobs(folds, weights) for learner, folds in tasks]
    done = iter(run_jobs([job for plan in plans for job in plan if job is not None], workers))
    return [
        with_baseline(learner, tuple(next(done) if job else None for job in plan), folds, weights)
        for (learner, folds), plan in zip(tasks, plans, strict=True)
    ]


def with_baseline(
    learner: HazardLearner,
    fits: tuple[CrossFit | None, ...],
    folds: Folds,
    weights: Floats | None = None,
) -> HazardFit:
    """Divide each training set's events at each step by the relative hazards of those at risk."""
    study, exposure = learner.exposure.study, learner.exposure
    n_steps, n_arms = len(exposure.interval), len(study.arms)
    fit = HazardFit(learner, fits, np.zeros((n_steps, n_arms, len(folds))))
    weights = study.survey if weights is None else weights

    def by_step(rows: Ints, values: Floats | Bools) -> Floats:
        cells = exposure.steps[rows] * n_arms + study.arm[rows]
        sums = np.bincount(cells, values * weights[rows], (n_steps + 1) * n_arms)
        sums = sums.reshape(-1, n_arms)[1:]
        return np.asarray(sums.sum(axis=1, keepdims=True) if learner.shares_baseline else sums)

    for fold, rows in enumerate(map(np.flatnonzero, folds.training)):
        own = fit.at(study.covariates.take(rows), np.full(len(rows), fold), study.arm[rows])
        leaving = np.array([by_step(rows, relative) for relative in own.relative])
        at_risk = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1][own.interval, np.arange(n_steps)]
        events = by_step(rows, exposure.event[rows])
        fit.baseline[:, :, fold] = baseline = events / np.where(at_risk > 0, at_risk, np.inf)
        if any(fits) and (levels := learner.levels(own.relative, rows, weights)) is not None:
            sums = totals(baseline, own.interval)
            factors = np.where(list(map(bool, fits)), levels / sums.clip(1e-300), 1)
            fit.baseline[:, :, fold] *= factors[own.interval]
    return fit
