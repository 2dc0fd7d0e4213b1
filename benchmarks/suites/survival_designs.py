"""Designs with a time to an event. The truth comes from two million uncensored people."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from sktransport.datasets import make_survival

PEOPLE = 2_000_000


@dataclass(frozen=True)
class Design:
    """`events(X, arm, rng)` gives a time for each cause, and `censoring` likewise one time.

    A trial's target has normal covariates with the means `shift`. With a `propensity` there is
    no target.
    """

    about: str
    rows: tuple[int, int]
    horizon: float
    events: Callable
    censoring: Callable
    shift: tuple[float, ...] = (0, 0, 0, 0)
    propensity: Callable | None = None

    def population(self, size, rng):
        return rng.normal(self.shift, 1, (size, len(self.shift)))

    def draw(self, rng, scale=1):
        """Give the arguments of `fit`, and those of `estimate`."""
        X = rng.standard_normal((self.rows[0] * scale, len(self.shift)))
        arm = rng.binomial(1, self.propensity(X) if self.propensity else 0.5, len(X))
        times = np.array([self.censoring(X, arm, rng), *self.events(X, arm, rng)])
        study = {"X": X, "y": times.min(axis=0), "treatment": arm, "event": times.argmin(axis=0)}
        return study, [] if self.propensity else [self.population(self.rows[1] * scale, rng)]

    @cached_property
    def _outcomes(self):
        """Each arm's sorted times to the first cause, and to any."""
        rng = np.random.default_rng(0)
        X = self.population(PEOPLE, rng)
        arms = (np.array(self.events(X, np.full(PEOPLE, arm), rng)) for arm in (0, 1))
        return [(np.sort(t[0, t.argmin(axis=0) == 0]), np.sort(t.min(axis=0))) for t in arms]

    def risk(self, times, of_any=False):
        """Give the first cause's risk (arms, times)."""
        sorted_times = (own[int(of_any)] for own in self._outcomes)
        return np.array([np.searchsorted(own, times, "right") for own in sorted_times]) / PEOPLE

    def time_lost(self):
        lost = [(self.horizon - own[own < self.horizon]).sum() for own, _ in self._outcomes]
        return np.array(lost) / PEOPLE

    def hazard_ratio(self):
        grid = np.linspace(0, self.horizon, 4001)
        (d0, d1), (s0, s1) = np.diff(self.risk(grid)), 1 - self.risk(grid, of_any=True)[:, :-1]
        return brentq(
            lambda ratio: ((s0 * d1 - ratio * s1 * d0) / (s0 + ratio * s1)).sum(), 0.01, 99
        )


class Published(Design):
    def population(self, size, rng):
        return make_survival(1, size, random_state=rng).X_target

    def draw(self, rng, scale=1):
        data = make_survival(self.rows[0] * scale, self.rows[1] * scale, random_state=rng)
        study = {"X": data.X, "y": data.time, "treatment": data.treatment, "event": data.event}
        return study, [data.X_target]


def _weibull(log_rate, rng, shape=1):
    return (rng.exponential(size=len(log_rate)) / np.exp(log_rate)) ** (1 / shape)


def _published(X, arm, rng):
    return [_weibull(np.where(arm, -3.7 - X @ [1, 1, 1.5], -3 - X @ [1.8, 1.5, 1]), rng)]


def _crossing(X, arm, rng):
    frailty = 0.6 * X[:, 0] + 0.5 * np.abs(X[:, 1]) + 0.4 * X[:, 2] + 0.5 * arm * X[:, 0]
    return [_weibull(frailty - np.where(arm, 1.8, 2.6), rng, np.where(arm, 0.7, 1.6))]


def _confounded(X, arm, rng):
    severity = 0.7 * X[:, 0] + 0.3 * X[:, 1] ** 2 + 0.4 * X[:, 2] * X[:, 3]
    return [_weibull(severity - 2.3 - 0.5 * arm, rng, 1.2)]


def _informative(X, arm, rng):
    return np.minimum(
        _weibull(0.7 * X[:, 0] + 0.6 * (np.abs(X[:, 1]) > 1) - 2.4 + 0.4 * arm, rng), 6
    )


def _competing(X, arm, rng):
    relapse = 0.7 * X[:, 0] + 0.6 * (X[:, 1] > 0) + 0.4 * X[:, 3] - arm * (0.4 + 0.3 * X[:, 0])
    return [_weibull(relapse - 2.6, rng), _weibull(0.8 * X[:, 2] + 0.3 * X[:, 0] - 3.4, rng, 1.4)]


def _rare(X, arm, rng):
    return [_weibull(0.8 * X[:, 0] + 0.5 * X[:, 1] - 0.5 * arm - 4.6, rng)]


def _staggered(X, arm, rng):
    """Entry over three years, analysis at seven, and some drop-out."""
    return np.minimum(rng.uniform(4, 7, len(X)), _weibull(0.4 * X[:, 0] - 3, rng))


DESIGNS = {
    "genrct": Published("The example design of genRCT", (880, 5000), 20, _published, None),
    "crossing": Design("Crossing hazards", (600, 1500), 4, _crossing, _staggered, (0.6, 0.4, 0, 0)),
    "informative": Design(
        "A cohort whose censoring depends on the covariates",
        (1000, 0),
        4,
        _confounded,
        _informative,
        propensity=lambda X: expit(0.6 * X[:, 0] + 0.5 * (np.abs(X[:, 1]) > 1) - 0.3),
    ),
    "competing": Design(
        "A competing cause", (800, 1500), 4, _competing, _staggered, (0.5, 0, 0.5, 0)
    ),
    "few_events": Design("About 30 events", (600, 1500), 4, _rare, _staggered, (0.5, 0.3, 0, 0)),
}
