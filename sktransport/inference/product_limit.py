"""Weighted Kaplan-Meier and Aalen-Johansen curves and Cox fits, with each row's influence.

Both are functions of the weight at risk and the weight of events at each step, so one rule turns
their gradients into the rows' influence values. Arrays run over (steps, causes, arms).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from sktransport._typing import Floats, Ints
from sktransport.samples.sample import Study

_MAX_NEWTON_STEPS, _LONGEST_STEP, _SETTLED = 60, 1.0, 1e-12
_LARGEST_LOG_RATIO = 20  # only a likelihood with no maximum gets there


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Weighted rows, each at risk for its first ``steps`` steps."""

    steps: Ints
    cause: Ints
    arm: Ints
    weights: Floats
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, study: Study, weights: Floats) -> Self:
        """Weigh a study's rows."""
        shape = len(study.timeline), len(study.causes), len(study.arms)
        return cls(study.steps, study.cause, study.arm, weights, shape)

    @cached_property
    def _ended(self) -> Floats:
        shape = self.shape[0] + 1, self.shape[1] + 1, self.shape[2]
        cells = np.ravel_multi_index((self.steps, self.cause, self.arm), shape)
        return np.bincount(cells, self.weights, np.prod(shape)).reshape(shape).astype(float)

    @property
    def events(self) -> Floats:
        """The weight of the events."""
        return self._ended[1:, 1:]

    @cached_property
    def at_risk(self) -> Floats:
        """The weight at risk (steps, arms)."""
        return sums_from(self._ended.sum(axis=1))[1:]

    @cached_property
    def totals(self) -> Floats:
        """Each arm's weight."""
        return np.asarray(self._ended.sum(axis=(0, 1)))

    @cached_property
    def hazards(self) -> Floats:
        """The share of those at risk who have each event."""
        return _ratio(self.events, self.at_risk[:, None])

    @cached_property
    def survival(self) -> Floats:
        """The share free of any event before each step, and after the last (steps + 1, arms)."""
        staying = np.maximum(1 - self.hazards.sum(axis=1), 0)
        return np.cumprod(np.vstack([np.ones(self.shape[2]), staying]), axis=0, dtype=float)

    @cached_property
    def jumps(self) -> Floats:
        """The rise in each cause's risk."""
        return np.asarray(self.hazards * self.survival[:-1, None])

    @property
    def uncensored(self) -> Floats:
        """The chance of no censoring before each step (steps, arms), where anyone is at risk."""
        return np.where(self.at_risk > 0, _ratio(self.at_risk / self.totals, self.survival[:-1]), 1)

    def curve_influence(self, coefficients: Floats) -> Floats:
        """Differentiate sums of the jumps (sums, steps, causes, arms) by each row's weight."""
        parts = (coefficients * self.jumps).sum(axis=2)
        later = _ratio(sums_from(parts, axis=1) - parts, self.survival[1:])
        by_events = (coefficients - later[:, :, None]) * _ratio(self.survival[:-1], self.at_risk)[
            :, None
        ]
        return self.influence(-(by_events * self.hazards).sum(axis=2), by_events)

    def influence(self, by_at_risk: Floats, by_events: Floats) -> Floats:
        """Turn gradients with respect to `at_risk` and `events` into (quantities, rows)."""
        cells = np.zeros((len(by_events), *self._ended.shape))
        cells[:, 1:, 1:] = by_events
        cells[:, 1:] += np.cumsum(by_at_risk, axis=1)[:, :, None]
        return np.asarray(cells[:, self.steps, self.cause, self.arm])


class CoxFit(NamedTuple):
    """A log hazard ratio, and its gradients (steps, arms)."""

    log_ratio: float
    by_at_risk: Floats
    by_events: Floats


def fit_cox(at_risk: Floats, events: Floats, tied: Ints, contrast: Floats) -> CoxFit | None:
    """Regress the hazard on the arm; None if the contrast has no finite estimate.

    ``tied`` counts each step's events for Efron's method. With counts of one, it is Breslow's.
    """
    present = events.any(axis=0)
    if contrast[~present].any():
        return None
    tied = tied * events.any(axis=1)
    step = np.repeat(np.arange(len(tied)), tied)
    gone = ((np.arange(len(step)) - (np.cumsum(tied) - tied)[step]) / tied[step])[:, None]
    weight, left = (
        (events.sum(axis=1)[step] / tied[step])[:, None],
        at_risk[step] - gone * events[step],
    )
    logs, move = np.zeros(len(contrast)), np.ones(1)
    for _ in range(_MAX_NEWTON_STEPS):
        rates = _ratio(np.exp(logs) * present, (left @ (np.exp(logs) * present))[:, None])
        shares = left * rates
        information = np.diag(weight[:, 0] @ shares) - (weight * shares).T @ shares
        inverse = np.linalg.pinv(information, rcond=1e-12, hermitian=True)
        if np.abs(move).max() < _SETTLED:
            break
        move = inverse @ (events.sum(axis=0) - weight[:, 0] @ shares)
        logs += move / max(np.abs(move).max() / _LONGEST_STEP, 1)
    direction = inverse @ contrast
    if abs(contrast @ logs) > _LARGEST_LOG_RATIO or not np.allclose(
        information @ direction, contrast
    ):
        return None
    expected = (shares @ direction)[:, None]
    pull = weight * rates * (direction - expected)
    by_at_risk, by_events = np.zeros((2, *events.shape))
    np.add.at(by_at_risk, step, -pull)
    np.add.at(by_events, step, (direction - expected) / tied[step, None] + gone * pull)
    return CoxFit(float(contrast @ logs), by_at_risk, by_events)


def sums_from(values: Floats, axis: int = 0) -> Floats:
    """Add each entry to all those after it."""
    return np.flip(np.cumsum(np.flip(values, axis), axis), axis)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Divide, with zero where no one is left."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.inf))
