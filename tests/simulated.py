"""Small problems with known answers, shared by the tests."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

from sktransport import (
    AIPW,
    IPTW,
    IPTWRA,
    TMLE,
    GFormula,
    TransportDR,
    TransportImputation,
    TransportTMLE,
    TransportWeighting,
)

TRANSPORT = [TransportDR, TransportTMLE, TransportImputation, TransportWeighting]
OBSERVATIONAL = [AIPW, TMLE, GFormula, IPTW, IPTWRA]
RAW = {"normalize_weights": False, "max_weight": None}
TEXTBOOK = RAW | {"cv": 1, "inference": "influence"}


def with_glms(cls, **options):
    """An estimator whose every model is a GLM, with few bootstrap draws."""
    params = cls().get_params()
    glms = {name: "glm" for name, value in params.items() if "learner" in name and value}
    return cls(**glms | {"n_bootstrap": 10} | options)


def run(model, data, fit=None, **options):
    """Fit and estimate with either family."""
    model.fit(data.X, data.y, data.treatment, event=getattr(data, "event", None), **(fit or {}))
    target = [data.X_target] if isinstance(model, tuple(TRANSPORT)) else []
    return model.estimate(*target, **options)


def on_columns(columns, learner):
    return make_pipeline(make_column_transformer(("passthrough", columns)), learner)


def trial(n=400, n_target=600, seed=0, binary=False, confounded=False):
    """The effect is 1 + age for a continuous outcome, and age averages 0.5 in the target."""
    rng = np.random.default_rng(seed)

    def covariates(size, shift):
        return pd.DataFrame(
            {
                "age": rng.normal(shift, 1, size),
                "score": rng.normal(-shift / 2, 1, size),
                "female": (rng.random(size) < 0.4 + 0.4 * shift).astype(int),
            }
        )

    X, X_target = covariates(n, 0), covariates(n_target, 0.5)
    chance = expit(0.7 * X.age - 0.5 * X.female) if confounded else 0.5
    treatment = np.asarray(rng.random(n) < chance).astype(int)
    mean = (2 + X.age + 0.5 * X.score + X.female + treatment * (1 + X.age)).to_numpy()
    y = (rng.random(n) < expit((mean - 3) / 2)) * 1.0 if binary else mean + rng.normal(size=n)
    return SimpleNamespace(X=X, y=y, treatment=treatment, X_target=X_target, truth=1.5)


def censored_trial(n=400, n_target=500, seed=0, causes=1, arms=2):
    """Exponential times. Age raises the hazard of every end, and treatment lowers the first's."""
    data, rng = trial(n, n_target, seed), np.random.default_rng([seed, 1])
    treatment, age = rng.integers(arms, size=n), data.X.age.to_numpy()
    rates = [0.08 * np.exp(0.5 * age), event_rate(data.X, treatment), np.full(n, 0.08)]
    times = rng.exponential(1 / np.array(rates[: causes + 1]))
    times[0] = np.minimum(times[0], 8)
    return changed(data, y=times.min(axis=0), treatment=treatment, event=times.argmin(axis=0))


def event_rate(X, treatment):
    return 0.2 * np.exp(0.7 * X.age + 0.4 * X.female - 0.5 * (treatment > 0)).to_numpy()


def changed(data, **fields):
    return SimpleNamespace(**vars(data) | fields)


def least_squares(X, y, weights=None):
    """Return a function that predicts, written apart from the package's own solver."""
    root = np.ones(len(y)) if weights is None else np.sqrt(weights)
    slopes = np.linalg.lstsq(_with_one(X) * root[:, None], y * root)[0]
    return lambda rows: _with_one(rows) @ slopes


def logistic(X, y):
    design, slopes = _with_one(X), np.zeros(np.shape(X)[1] + 1)
    for _ in range(25):
        p = expit(design @ slopes)
        slopes += np.linalg.solve(design.T * (p * (1 - p)) @ design, design.T @ (y - p))
    return lambda rows: expit(_with_one(rows) @ slopes)


def _with_one(X):
    return np.column_stack([np.ones(len(X)), X])
