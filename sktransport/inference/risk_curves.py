"""From hazards to each row's predicted risks and pseudo-outcomes, step by step.

With F for a cause's risk, both follow F(u) = F(u-) + hazard(u) (1 - all causes' F(u-)). The
pseudo-outcome, which is the prediction plus the residual of ``docs/methods.md``, also adds
dM(u) / G(u-). Only a block of steps is held at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from sktransport._typing import Floats, Ints
from sktransport.nuisance.hazards import Hazard
from sktransport.samples.sample import Study

_CELLS_IN_A_BLOCK = 40_000  # they stay in the processor's cache
_CHECKPOINTS, _CELLS_IN_CHECKPOINTS = 12, 200_000  # a small study can afford more
_STEPS_FOR_A_GUARD = 40
_TINY, _LEAST_VARIANCE = 1e-300, 1e-12


class Block(NamedTuple):
    """The curves over a run of steps."""

    stop: int
    predictions: Floats
    """For each step, cause, arm and row."""
    outcomes: Floats
    """For each step, cause, the row's own arm alone, and study row."""
    uncensored: Floats
    """Each study row's G at the last of the steps."""

    @property
    def steps(self) -> slice:
        """The steps' positions."""
        return slice(self.stop - len(self.predictions), self.stop)


@dataclass(frozen=True, eq=False)
class RiskCurves:
    """One split's hazards, on the study's rows and then on any others."""

    study: Study
    hazards: list[Hazard]
    censoring: Hazard | None
    """None where no pseudo-outcomes are needed."""
    least_uncensored: Floats
    """The floor under G (steps, arms)."""
    checkpoints: list[Block] = field(default_factory=list)
    """Some steps of `sweep`, from which a later sum need not go back to the start."""

    def sweep(self) -> Iterator[Block]:
        """Go through all the steps, once, and leave the checkpoints."""
        for block in self._blocks(0, len(self.study.timeline)):
            count = max(_CHECKPOINTS, _CELLS_IN_CHECKPOINTS // block.predictions[0].size)
            if block.stop * count >= (len(self.checkpoints) + 1) * len(self.study.timeline):
                ends = block.predictions[-1:].copy(), block.outcomes[-1:].copy()
                self.checkpoints.append(Block(block.stop, *ends, block.uncensored.copy()))
            yield block

    def sums(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Weigh the jumps by (sums, steps, causes, arms); give the predictions and the outcomes."""
        of_levels = -np.diff(coefficients, axis=1, append=0)
        used = np.flatnonzero(of_levels.any(axis=(0, 2, 3)))
        n_arms, n_rows = self.hazards[0].stratum.shape
        sums = [np.zeros((n_arms, len(coefficients), size)) for size in (n_rows, len(self.study))]
        for block in self._blocks(used[0], used[-1] + 1) if len(used) else ():
            part = of_levels[:, block.steps].reshape(len(coefficients), -1, of_levels.shape[3])
            for total, values in zip(sums, block[1:3], strict=True) if part.any() else ():
                values = values.reshape(-1, *values.shape[2:]).swapaxes(0, 1)
                total += np.ascontiguousarray(np.moveaxis(part, 2, 0)) @ values
        return sums[0].swapaxes(0, 1), sums[1].swapaxes(0, 1)

    def chances(self, steps: Ints) -> tuple[Floats, Floats]:
        """Give the chances (steps, study rows) of no event and of no censoring, roughly."""
        assert self.censoring is not None
        events = np.sum([hazard.cumulative(steps[:, None]) for hazard in self._own_hazards], axis=0)
        return np.exp(-events), np.exp(-self.censoring.cumulative(steps[:, None]))

    def cost_of_censoring(self, weights: Floats) -> Floats:
        """Give the factor (steps, arms) by which it should raise the variance of a risk."""
        n_steps = len(self.study.timeline)
        steps = np.unique(np.linspace(0, n_steps, _STEPS_FOR_A_GUARD).round().astype(np.intp))
        surviving, uncensored = self.chances(steps)
        floors = self.least_uncensored[(steps[1:] + steps[:-1] - 1) // 2][:, self.study.arm]
        followed = np.maximum(np.sqrt(uncensored[1:] * uncensored[:-1]), floors)
        variance, factors = np.zeros(len(self.study)), [np.ones(weights.shape[1])]
        for before, after, chance in zip(surviving[:-1], surviving[1:], followed, strict=True):
            staying = after / np.maximum(before, _TINY)
            variance = variance * staying**2 + after * (1 - staying) / chance
            factors.append(
                variance @ weights**2 / np.maximum(after * (1 - after) @ weights**2, _TINY)
            )
        every_step = np.arange(1, n_steps + 1)
        return np.column_stack(
            [np.interp(every_step, steps, own) for own in np.transpose(factors)]
        ).clip(1)

    def _blocks(self, start: int, stop: int) -> Iterator[Block]:
        study, shape = self.study, (1, len(self.hazards), *self.hazards[0].stratum.shape)
        nothing = Block(0, np.zeros(shape), np.zeros((*shape[:2], 1, len(study))), np.ones(1))
        block = next((own for own in self.checkpoints[::-1] if own.stop <= start), nothing)
        size = max(
            1, min(_CELLS_IN_A_BLOCK // int(np.prod(shape)), len(study.timeline) // _CHECKPOINTS)
        )
        for first in range(block.stop, stop, size):
            steps = slice(first, min(first + size, stop))
            predictions = _accumulate(block.predictions[-1], _read(self.hazards, steps))
            block = Block(steps.stop, predictions, *self._outcomes(block, steps))
            yield block

    def _outcomes(self, before: Block, steps: slice) -> tuple[Floats, Floats]:
        study = self.study
        if self.censoring is None:
            shape = steps.stop - steps.start, *before.outcomes.shape[1:]
            return np.broadcast_to(0.0, shape), before.uncensored
        staying, uncensored = np.maximum(1 - self.censoring.at(steps), 0), before.uncensored
        for chance in staying:
            uncensored = np.multiply(chance, uncensored, out=chance)
        followed = np.arange(steps.start, steps.stop)[:, None] < study.steps
        weights = followed / np.maximum(
            staying, self.least_uncensored[steps].take(study.arm, axis=1)
        )
        hazards = _read(self._own_hazards, steps)
        shocks = hazards * -weights[:, None]
        rows = np.flatnonzero((study.cause > 0) & followed[0] & (study.steps <= steps.stop))
        ends = study.steps[rows] - 1 - steps.start
        shocks[ends, study.cause[rows] - 1, rows] += weights[ends, rows]
        return _accumulate(before.outcomes[-1, :, 0], hazards, shocks)[:, :, None], uncensored

    @cached_property
    def _own_hazards(self) -> list[Hazard]:
        return [hazard.under(self.study.arm) for hazard in self.hazards]


def _read(hazards: list[Hazard], steps: slice) -> Floats:
    """Give the hazards (steps, causes, ...), scaled down where they would add to more than one."""
    if len(hazards) == 1:
        values = hazards[0].at(steps)[:, None]
        return np.minimum(values, 1, out=values)
    values = np.stack([hazard.at(steps) for hazard in hazards], axis=1)
    values /= np.maximum(values.sum(axis=1, keepdims=True), 1)
    return values


def _accumulate(risks: Floats, hazards: Floats, shocks: Floats | None = None) -> Floats:
    """Overwrite each step's hazards with the risks after it."""
    for k, step in enumerate(hazards):
        step *= 1 - (risks if len(risks) == 1 else risks.sum(axis=0))
        step += risks
        if shocks is not None:
            step += shocks[k]
        risks = step
    return hazards


def proper_jumps(risks: Floats, variances: Floats) -> Floats:
    """Give the jumps of the nearest curves that rise from zero and together stay within one.

    Each step counts by its precision, so that a noisy tail cannot drag down what comes before it.
    """
    rising, noise = np.empty_like(risks), np.maximum.accumulate(variances) + _LEAST_VARIANCE
    for curve in np.ndindex(risks.shape[1:]):
        rising[:, *curve] = isotonic_regression(risks[:, *curve], weights=1 / noise[:, *curve]).x
    rising = rising.clip(0, 1)
    jumps = np.diff(rising, axis=0, prepend=0)
    total = rising.sum(axis=1, keepdims=True)
    wanted, allowed = (np.diff(curve, axis=0, prepend=0) for curve in (total, total.clip(max=1)))
    return np.asarray(jumps * allowed / np.where(wanted > 0, wanted, np.inf))
