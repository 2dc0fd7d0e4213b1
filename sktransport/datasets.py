"""Simulation designs, with their true values."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from sktransport._extras import require
from sktransport._messages import check_count, check_one_of
from sktransport._typing import Data, Floats, Ints
from sktransport.samples.periods import Period

__all__ = [
    "LongitudinalData",
    "ObservationalData",
    "SurvivalData",
    "TransportData",
    "make_longitudinal",
    "make_observational",
    "make_survival",
    "make_transport",
]

_Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None


@dataclass(frozen=True, eq=False)
class TransportData:
    """A simulated study and its target population.

    Attributes
    ----------
    X : ndarray of shape (n_study, 3)
        The study's covariates.
    y : ndarray of shape (n_study,)
        The study's outcomes.
    treatment : ndarray of shape (n_study,) or None
        Each row's arm, 0 or 1. None for a single-arm study.
    X_target : ndarray of shape (n_target, 3)
        Covariates drawn from the target population.
    truth : float
        The target population's mean outcome or, for a trial, its average treatment effect.
    """

    X: Floats
    y: Floats
    treatment: Ints | None
    X_target: Floats
    truth: float


@dataclass(frozen=True, eq=False)
class ObservationalData:
    """A simulated observational study.

    Attributes
    ----------
    X : ndarray of shape (n, 4)
        The confounders.
    y : ndarray of shape (n,)
        The outcomes, 0 or 1.
    treatment : ndarray of shape (n,)
        Each row's treatment, 0 or 1.
    truth : float
        The population's average treatment effect, as a risk difference.
    """

    X: Floats
    y: Floats
    treatment: Ints
    truth: float


@dataclass(frozen=True, eq=False)
class SurvivalData:
    """A simulated trial with a censored outcome, and its target population.

    Attributes
    ----------
    X : ndarray of shape (n_study, 3)
        The trial's covariates.
    time, event : ndarray of shape (n_study,)
        The follow-up time, and 1 if it ended in the event or 0 if it was censored.
    treatment : ndarray of shape (n_study,)
        Each row's arm, 0 or 1.
    X_target : ndarray of shape (n_target, 3)
        Covariates drawn from the target population.
    """

    X: Floats
    time: Floats
    event: Ints
    treatment: Ints
    X_target: Floats

    @staticmethod
    def true_survival(horizon: float) -> Floats:
        """Give the target population's survival under control and under treatment.

        Parameters
        ----------
        horizon : float
            A time.

        Returns
        -------
        ndarray of shape (2,)
        """
        X, mass = _survival_quadrature()
        return np.asarray(np.exp(-horizon * _event_rates(X)) @ mass)


@dataclass(frozen=True, eq=False)
class LongitudinalData:
    """A simulated cohort, one row a person.

    Attributes
    ----------
    X : pandas.DataFrame
        The baseline W1 and W2, and for each period k its covariate Lk, treatment Ak, follow-up Ck
        and event Yk.
    baseline : list of str
        The baseline's columns.
    periods : list of Period
        The periods' columns.
    """

    X: Data
    baseline: list[str]
    periods: list[Period]


def make_transport(
    n_study: int = 1000,
    n_target: int = 1000,
    *,
    outcome_model: str = "OR0",
    selection_model: str = "PS0",
    trial: bool = False,
    random_state: _Seed = None,
) -> TransportData:
    """Draw from the transport simulation of Cappiello, Zhang, Cui and Shen (2020).

    Three standard normal covariates decide who belongs to the target population and who to
    the study's. The outcome has standard normal noise.

    Parameters
    ----------
    n_study, n_target : int, default=1000
        The number of rows in each sample.
    outcome_model : {"OR0", "OR1"}, default="OR0"
        Under "OR0" the mean outcome is ``-0.5 + x1 + x3`` and treatment adds ``1 - 0.5 x3``.
        Under "OR1" they are ``-1 + max(x1, 0)**2 + x3`` and ``1 - 0.5 x3 + 0.25 x3**2``,
        so a linear model is wrong.
    selection_model : {"PS0", "PS1"}, default="PS0"
        Under "PS0" the log odds of belonging to the target are ``x1 - x2 + x3``. "PS1" adds
        ``0.25 x1 sign(x2)``, so a main-terms logistic model is wrong.
    trial : bool, default=False
        Whether the study treats each row with probability one half, or has a single arm.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw.

    Returns
    -------
    TransportData
        The two samples and the true value.

    Examples
    --------
    >>> from sktransport.datasets import make_transport
    >>> data = make_transport(500, 2000, trial=True, random_state=0)
    >>> data.X.shape, data.X_target.shape, round(data.truth, 3)
    ((500, 3), (2000, 3), 0.836)
    """
    check_count("n_study", n_study, 1)
    check_count("n_target", n_target, 1)
    check_one_of("outcome_model", outcome_model, ("OR0", "OR1"))
    check_one_of("selection_model", selection_model, ("PS0", "PS1"))
    rng = np.random.default_rng(random_state)
    X = _draw_population(rng, n_study, selection_model, target=False)
    X_target = _draw_population(rng, n_target, selection_model, target=True)
    mean, effect = _mean_and_effect(X, outcome_model)
    y, treatment = mean + rng.standard_normal(n_study), None
    if trial:
        treatment = rng.integers(2, size=n_study, dtype=np.intp)
        y += treatment * effect
    truth = _transport_truth(outcome_model, selection_model, bool(trial))
    return TransportData(X, y, treatment, X_target, truth)


def make_observational(
    n: int = 1000, *, design: str = "tutorial", random_state: _Seed = None
) -> ObservationalData:
    """Draw from an observational simulation of Luque-Fernandez and colleagues (2018).

    Four discrete covariates confound a binary treatment and a binary outcome. Both logistic
    models have an interaction of the second and fourth covariates, and overlap is poor.

    Parameters
    ----------
    n : int, default=1000
        The number of rows.
    design : {"tutorial", "cancer"}, default="tutorial"
        The design of the Statistics in Medicine tutorial, in which few are treated, or of the
        Stata conference talk, in which few are not.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw.

    Returns
    -------
    ObservationalData
        The sample and the true risk difference.

    Examples
    --------
    >>> from sktransport.datasets import make_observational
    >>> data = make_observational(design="cancer", random_state=0)
    >>> data.X.shape, round(data.truth, 4)
    ((1000, 4), 0.1813)
    """
    check_count("n", n, 1)
    check_one_of("design", design, ("tutorial", "cancer"))
    rng = np.random.default_rng(random_state)
    covariates, treatment_logit, outcome_logit = _observational(design, *rng.random((4, n)))
    treatment = rng.binomial(1, expit(treatment_logit)).astype(np.intp)
    y = rng.binomial(1, expit(outcome_logit + treatment)).astype(np.float64)
    return ObservationalData(np.column_stack(covariates), y, treatment, _risk_difference(design))


def make_survival(
    n_study: int = 880, n_target: int = 5000, *, random_state: _Seed = None
) -> SurvivalData:
    """Draw from the example design of the genRCT package, by Lee, Yang and Wang.

    Three truncated normal covariates decide who joins a 1:1 trial. They also have strong effects,
    which differ by arm, on the exponential times to the event and to censoring. Follow-up ends at
    400.

    Parameters
    ----------
    n_study : int, default=880
        The trial's rows.
    n_target : int, default=5000
        The target's rows.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw.

    Returns
    -------
    SurvivalData
        The two samples and the true curves.

    Examples
    --------
    >>> from sktransport.datasets import make_survival
    >>> make_survival(random_state=0).true_survival(20).round(2)
    array([0.43, 0.53])
    """
    check_count("n_study", n_study, 1)
    check_count("n_target", n_target, 1)
    rng = np.random.default_rng(random_state)

    def draw(size: int, slopes: list[float]) -> Floats:
        """Accept shifted normal rows so that their density is in proportion to that of joining."""
        X = np.empty((0, 3))
        while len(X) < size:
            rows = rng.normal(slopes, 1, (2 * size, 3))
            inside = (np.abs(rows).max(axis=1) <= 4) & (np.abs(rows).min(axis=1) < 1.645)
            accepted = rng.random(len(rows)) < expit(4.3 - rows @ slopes)
            X = np.concatenate([X, rows[inside & accepted]])
        return X[:size]

    X, X_target = draw(n_study, [-0.5, -0.5, -0.3]), draw(n_target, [0.0, 0.0, 0.0])
    treatment = rng.integers(2, size=n_study, dtype=np.intp)
    time = rng.exponential(1 / _event_rates(X)[treatment, np.arange(n_study)])
    end = np.minimum(rng.exponential(np.exp(3.5 + treatment + X @ [0.5, 1, 1])), 400)
    return SurvivalData(
        X, np.minimum(time, end), (time <= end).astype(np.intp), treatment, X_target
    )


def make_longitudinal(
    n: int = 2000,
    n_periods: int = 4,
    *,
    regime: Callable[[Floats], Data] | None = None,
    random_state: _Seed = None,
) -> LongitudinalData:
    """Draw a cohort in which treatment, drop-out and death all respond to health. It needs pandas.

    Treatment lowers the covariate, which raises the chances of treatment, drop-out and death. The
    true risk by period 4 is 0.153 if always treated, and 0.306 if never.

    Parameters
    ----------
    n : int, default=2000
        The number of people.
    n_periods : int, default=4
        The number of periods.
    regime : callable, optional
        Gives the treatment from the period's covariate. Then no one drops out, so a large draw's
        share of events is that regime's true risk.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the draw.

    Returns
    -------
    LongitudinalData

    Examples
    --------
    >>> from sktransport.datasets import make_longitudinal
    >>> always = make_longitudinal(200_000, regime=lambda health: 1, random_state=0)
    >>> print(always.X["Y4"].mean().round(2))
    0.15
    """
    check_count("n", n, 1)
    check_count("n_periods", n_periods, 1)
    rng = np.random.default_rng(random_state)

    def draw(log_odds: Floats) -> Floats:
        return np.asarray(rng.random(n) < expit(log_odds), dtype=float)

    w1, w2 = rng.standard_normal(n), draw(np.zeros(n))
    columns, health, treated = {"W1": w1, "W2": w2}, np.zeros(n), np.zeros(n)
    dead, lost = np.zeros((2, n), dtype=bool)
    for k in range(1, n_periods + 1):
        blank = np.where(dead | lost, np.nan, 0)
        health = 0.6 * health - 0.5 * treated + 0.3 * w1 + rng.normal(0, 0.8, n)
        treated = draw(0.6 * health + 0.3 * w2 + (k > 1) * (3.6 * treated - 1.8))
        treated = treated if regime is None else regime(health) * np.ones(n)
        stays = draw(3 - 0.4 * health + 0.3 * treated) if regime is None else np.ones(n)
        lost = lost | (stays + blank == 0)
        dead = dead | (
            ~lost & (draw(-2.6 + 0.5 * health - 0.6 * treated + 0.3 * w1 + 0.2 * w2) > 0)
        )
        columns |= {f"L{k}": health + blank, f"A{k}": treated + blank, f"C{k}": stays + blank}
        columns[f"Y{k}"] = np.where(lost, np.nan, dead)
    periods = [Period([f"L{k}"], f"A{k}", f"C{k}", f"Y{k}") for k in range(1, n_periods + 1)]
    return LongitudinalData(require("pandas", "pandas").DataFrame(columns), ["W1", "W2"], periods)


def _event_rates(X: Floats) -> Floats:
    return np.asarray(np.exp([-3 - X @ [1.8, 1.5, 1], -3.7 - X @ [1, 1, 1.5]]))


@cache
def _survival_quadrature() -> tuple[Floats, Floats]:
    # Gauss-Legendre between the values at which the covariates are truncated.
    nodes, weights = np.polynomial.legendre.leggauss(10)
    edges = np.array([-4, -1.645, 0, 1.645, 4])[:, None]
    halves = np.diff(edges, axis=0) / 2
    axis = (edges[:-1] + halves * (nodes + 1)).ravel()
    mass = (halves * weights).ravel() * np.exp(-(axis**2) / 2)
    X = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1).reshape(-1, 3)
    density = np.einsum("i,j,k", mass, mass, mass).ravel() * (np.abs(X).min(axis=1) < 1.645)
    return X, density / density.sum()


def _target_probability(X: Floats, selection_model: str) -> Floats:
    x1, x2, x3 = X.T
    interaction = 0.25 * x1 * np.sign(x2) if selection_model == "PS1" else 0
    return np.asarray(expit(x1 - x2 + x3 + interaction))


def _mean_and_effect(X: Floats, outcome_model: str) -> tuple[Floats, Floats]:
    """Give each row's mean outcome without treatment, and what treatment adds."""
    x1, _, x3 = X.T
    if outcome_model == "OR0":
        return -0.5 + x1 + x3, 1 - 0.5 * x3
    return -1 + np.maximum(x1, 0) ** 2 + x3, 1 - 0.5 * x3 + 0.25 * x3**2


def _draw_population(rng: np.random.Generator, n: int, model: str, target: bool) -> Floats:
    X = np.empty((0, 3))
    while len(X) < n:
        # About half of the candidates belong to each population.
        candidates = rng.standard_normal((2 * (n - len(X)), 3))
        in_target = rng.random(len(candidates)) < _target_probability(candidates, model)
        X = np.concatenate([X, candidates[in_target == target]])
    return X[:n]


@cache
def _transport_truth(outcome_model: str, selection_model: str, trial: bool) -> float:
    # Gauss-Legendre on each side of zero, where sign(x2) and max(x1, 0) are not smooth.
    nodes, weights = np.polynomial.legendre.leggauss(24)
    half = 3.5 * (nodes + 1)
    axis = np.concatenate([-half, half])
    mass = np.tile(weights, 2) * np.exp(-(axis**2) / 2)
    X = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1).reshape(-1, 3)
    density = np.einsum("i,j,k", mass, mass, mass).ravel() * _target_probability(X, selection_model)
    mean, effect = _mean_and_effect(X, outcome_model)
    return float(np.average(effect if trial else mean, weights=density))


def _observational(
    design: str, u1: Floats, u2: Floats, u3: Floats, u4: Floats
) -> tuple[tuple[Data, ...], Floats, Floats]:
    """Turn uniform draws into covariates, and the log odds of treatment and untreated outcome."""
    if design == "tutorial":
        w1, w2, w3, w4 = 1.0 * (u1 < 0.5), 1.0 * (u2 < 0.65), np.round(4 * u3), np.round(5 * u4)
        treatment_logit = -5 + 0.05 * w2 + 0.25 * w3 + 0.6 * w4 + 0.4 * w2 * w4
        outcome_logit = -1 - 0.1 * w1 + 0.35 * w2 + 0.25 * w3 + 0.2 * w4 + 0.15 * w2 * w4
    else:
        w1, w2 = np.round(1 + 4 * u1), 1.0 * (u2 < 0.45)
        w3, w4 = np.round(u3 + 0.75 * w2 + 0.8 * w1), np.round(u4 + 0.75 * w2 + 0.2 * w1)
        w3[w3 >= 5] = 1
        treatment_logit = -1 + 0.25 * w1 + 1.5 * w2 + 0.75 * w3 - 0.15 * w4 + 0.8 * w2 * w4
        outcome_logit = -3 + 0.05 * w1 + 0.75 * w3 + 0.25 * w4 + 0.8 * w2 * w4
    return (w1, w2, w3, w4), treatment_logit, outcome_logit


@cache
def _risk_difference(design: str) -> float:
    # The covariates change value only at multiples of 1/40, so this grid's mean is exact.
    midpoints = (np.arange(40) + 0.5) / 40
    *_, logit = _observational(design, *np.meshgrid(*[midpoints] * 4, sparse=True))
    return float(np.mean(expit(logit + 1) - expit(logit)))
