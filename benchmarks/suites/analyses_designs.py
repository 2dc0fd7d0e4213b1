"""Designs of whole analyses. A truth is the mean over a million people, or over those kept."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

from sktransport import TargetSummary

PEOPLE = 1_000_000


@dataclass(frozen=True)
class Data:
    X: pd.DataFrame
    y: np.ndarray
    arm: np.ndarray
    truth: Callable
    """Gives both arms' means, from the result."""
    parameters: dict = field(default_factory=dict)
    fit: dict = field(default_factory=dict)
    estimate: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    about: str
    kind: str
    draw: Callable


def patients(n, rng, shift=0):
    """A bell-shaped, a skewed and a binary covariate, and a fourth that follows the first."""
    z = rng.multivariate_normal(np.zeros(3), 0.7 * np.eye(3) + 0.3, n) + shift
    columns = {"age": 55 + 9 * z[:, 0], "marker": np.exp(1 + 0.5 * z[:, 1]), "male": z[:, 2] > 0}
    return pd.DataFrame(columns | {"score": 0.5 * z[:, 0] + rng.standard_normal(n)}).astype(float)


def means(X, binary, curved):
    """Give each person's mean under either arm."""
    age, marker = (X.age.to_numpy() - 55) / 9, (X.marker.to_numpy() - 3) / 1.6
    base = 0.8 * age + 0.4 * marker + 0.5 * X.male.to_numpy() + 0.5 * X.score.to_numpy()
    base += curved * (0.4 * age**2 - 0.4 + 0.8 * (marker > 0.5))
    both = np.array([base, base - 0.5 - 0.4 * age + 0.3 * X.male.to_numpy()])
    return expit(both - 0.5) if binary else both


def outcomes(X, arm, rng, binary, curved):
    mean = means(X, binary, curved)[arm, np.arange(len(X))]
    return rng.binomial(1, mean) if binary else mean + rng.standard_normal(len(X))


def propensity(X, curved):
    age = (X.age.to_numpy() - 55) / 9
    return expit(1.6 * age + 0.8 * X.male.to_numpy() + curved * (0.5 * X.score.abs() - 0.4) - 0.6)


@cache
def truth(binary, curved, shift=0, overlap=False):
    X = patients(PEOPLE, np.random.default_rng(0), shift)
    g = propensity(X, curved) if overlap else np.full(PEOPLE, 0.5)
    return np.average(means(X, binary, curved), axis=1, weights=g * (1 - g))


def trial(n, binary, rng):
    X, arm = patients(n, rng), rng.permutation(np.arange(n) % 2)
    y = outcomes(X, arm, rng, binary, True)
    return Data(X, y, arm, lambda _: truth(binary, True), {"treatment_probability": 0.5})


def overlap(binary, curved, rng):
    X = patients(1000, rng)
    arm = rng.binomial(1, propensity(X, curved))
    y, known = outcomes(X, arm, rng, binary, curved), truth(binary, curved, overlap=True)
    return Data(X, y, arm, lambda _: known, estimate={"estimand": "ATO"})


def survey(rng):
    """Thirty strata of two clusters. Strata differ much, and clusters a little."""
    cluster = np.repeat(np.arange(60), 15)
    X = patients(900, rng).assign(age=lambda X: X.age + rng.normal(0, 2, 60)[cluster])
    level = np.linspace(-1.5, 1.5, 30)[cluster // 2]
    weights = 1 + (cluster // 2 - 14.5) ** 2 / 100
    arm = rng.binomial(1, expit(0.4 * X.score + 0.5 * X.male - 0.2))
    y = outcomes(X, arm, rng, False, False) + level * (1 + arm) + rng.normal(0, 0.3, 60)[cluster]
    design = {"sample_weight": weights, "clusters": cluster % 2, "strata": cluster // 2}
    return Data(X, y, arm, lambda _: truth(False, False), fit=design)


def restricted(rng):
    """The trial excluded those over 68, who are over a quarter of the target."""
    X, target = patients(900, rng).query("age < 68").iloc[:600], patients(1500, rng, 0.9)
    arm = rng.integers(2, size=600)

    def of_those_kept(result):
        return means(target[~result.left_out.target], False, True).mean(axis=1)

    whom = {"X_target": target, "restrict": True}
    return Data(X, outcomes(X, arm, rng, False, True), arm, of_those_kept, estimate=whom)


def table(n, n_table, binary, curved, rng):
    """The table has two means and SDs and a share; it leaves out a prognostic covariate."""
    X, arm, theirs = patients(n, rng), rng.integers(2, size=n), patients(n_table, rng, 0.5)
    numbers = theirs[["age", "marker"]]
    summary = TargetSummary(n_table, numbers.mean(), numbers.std(), {"male": theirs.male.mean()})
    y, known = outcomes(X, arm, rng, binary, curved), truth(binary, curved, 0.5)
    return Data(X, y, arm, lambda _: known, estimate={"X_target": summary})


DESIGNS = {
    f"trial_{n}_{kind}": Design(f"A trial of {n}, {kind}", "trial", partial(trial, n, binary))
    for kind, binary in (("continuous", False), ("binary", True))
    for n in (50, 150, 500)
} | {
    "overlap": Design("The ATO, binary", "cohort", partial(overlap, True, False)),
    "overlap_curved": Design("The ATO, curved", "cohort", partial(overlap, False, True)),
    "survey": Design("A survey with two clusters a stratum", "cohort", survey),
    "restricted": Design("`restrict=True`, with an age limit", "target", restricted),
    "table_binary": Design(
        "400 to a table of 300, binary", "table", partial(table, 400, 300, True, False)
    ),
    "table_large": Design(
        "150 to a table of 3,000", "table", partial(table, 150, 3000, False, False)
    ),
    "table_curved": Design(
        "500 to a table of 100, curved", "table", partial(table, 500, 100, False, True)
    ),
}
