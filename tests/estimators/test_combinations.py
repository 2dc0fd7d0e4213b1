"""Estimators, populations and options drawn together, on data with a known truth."""

import copy
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import sktransport as skt
from tests.simulated import OBSERVATIONAL, TRANSPORT, with_glms

N_DRAWS = 90
OPTIONS = ("clusters", "site", "weights", "gaps", "drop-out", "three arms", "by", "effect", "auto")


def people(rng, n, shift, options):
    """Survey weights undo a sampling that favours the young."""
    age, sex = rng.normal(shift, 1, 3 * n), rng.choice(["F", "M"], 3 * n)
    chance = expit(-0.3 - age / 2) if "weights" in options else np.full(3 * n, 0.5)
    rows = np.flatnonzero(rng.random(3 * n) < chance)[:n]
    X = pd.DataFrame({"age": age[rows], "sex": sex[rows], "score": rng.normal(size=n)})
    X["site"] = pd.Categorical(rng.integers(16, size=n))
    return X, 1 / chance[rows] if "weights" in options else None


def draw(seed):
    """Arm a's effect is a (1 + age / 2), and 1 more for women. Age averages 0.4 in the target."""
    rng = np.random.default_rng(seed)
    cls = (TRANSPORT + OBSERVATIONAL)[seed % 9]
    options = {name for name in OPTIONS if rng.random() < (0.15 if name == "auto" else 0.4)}
    kinds = ["target", "nested"] if cls in TRANSPORT else ["ATE", "ATT", "ATC"]
    kind = rng.choice(kinds + ["summary"] * 2 * (cls is skt.TransportWeighting))
    options -= {"summary": {"by", "auto", "site"}, "ATT": {"three arms"}}.get(kind, set())
    if "effect_learner" not in cls().get_params() or "three arms" in options:
        options -= {"effect"}

    (X, weights), (target, target_weights) = (people(rng, 900, s, options) for s in (0, 0.4))
    n_arms, site = 3 if "three arms" in options else 2, X.site.to_numpy(int)
    level = rng.normal(size=16)[site] * ("site" in options)
    pull = (X.age.to_numpy() + level) / 3 * (cls in OBSERVATIONAL)
    arm = (np.outer(pull, np.arange(n_arms) > 0) + rng.gumbel(size=(900, n_arms))).argmax(axis=1)
    effect, theirs = (1 + S.age.to_numpy() / 2 + (S.sex == "F").to_numpy() for S in (X, target))
    noise = rng.normal(size=900)
    y = X.age.to_numpy() + X.score.to_numpy() + level + arm * effect + noise

    mine = (np.ones(900) if weights is None else weights) * (kind not in ("target", "summary"))
    mine = mine * {"ATT": arm == 1, "ATC": arm == 0}.get(kind, 1)
    other = (np.ones(900) if weights is None else target_weights) * (cls in TRANSPORT)
    women = np.r_[X.sex, target.sex] == "F" if "by" in options else 1
    truth = np.average(np.r_[effect, theirs], weights=np.r_[mine, other] * women)
    summary = skt.TargetSummary(
        900,
        {"age": np.average(target.age, weights=other + 1e-9)},
        proportions={"sex": {"F": np.average(target.sex == "F", weights=other + 1e-9)}},
    )

    if "drop-out" in options:
        y[rng.random(900) < expit(X.age / 2 - 2)] = np.nan
    for S in (X, target) if "gaps" in options else ():
        S.loc[rng.random(900) < 0.1, "score"] = np.nan
        S.loc[rng.random(900) < 0.02, "sex"] = None
    clustered = "clusters" in options
    fit = {"clusters": site if clustered else None, "sample_weight": weights}
    estimate = {"by": "sex" if "by" in options else None}
    if kind == "summary":
        estimate = {"X_target": summary}
    elif cls in TRANSPORT:
        estimate |= {
            "X_target": target,
            "sample_weight": target_weights,
            "nested": kind == "nested",
        }
        estimate["clusters"] = target.site if clustered else None
    else:
        estimate["estimand"] = str(kind)
    settings = {"n_repeats": 1, "n_imputations": 3, "n_bootstrap": 24, "random_state": seed}
    settings |= {"effect_learner": "glm"} if "effect" in options else {}
    return SimpleNamespace(
        model=cls(**settings) if "auto" in options else with_glms(cls, **settings),
        arguments=(X if "site" in options else X.drop(columns="site"), y, arm),
        fit=fit,
        estimate=estimate,
        truth=truth,
        luck=np.subtract(*(noise[(arm == a) & ~np.isnan(y)].mean() for a in (1, 0))),
        label=f"{cls.__name__} {kind} {sorted(options)}",
    )


@pytest.mark.filterwarnings("ignore::sktransport.InputWarning")
def test_any_combination_finds_the_truth_and_leaves_the_caller_s_data_alone():
    covered, errors = [], []
    for seed in range(N_DRAWS):
        case = draw(seed)
        given = case.arguments, case.fit, case.estimate
        before = joblib.hash(copy.deepcopy(given))
        result = case.model.fit(*case.arguments, **case.fit).estimate(**case.estimate)
        found = (result["F"] if case.estimate.get("by") else result).difference(1)
        low, high = found.conf_int(0.9999)
        assert low < case.truth + case.luck < high, case.label  # no estimator can undo the noise
        assert 0.03 < found.std_error < 0.5, case.label
        assert joblib.hash(copy.deepcopy(given)) == before, case.label
        low, high = found.conf_int()
        covered.append(low < case.truth < high)
        errors.append((found.estimate - case.truth) / found.std_error)
    assert np.mean(covered) > 0.95 - 2 * np.sqrt(0.95 * 0.05 / N_DRAWS)
    assert abs(np.mean(errors)) < 3 / np.sqrt(N_DRAWS)
    assert 0.6 < np.std(errors) < 1.2
