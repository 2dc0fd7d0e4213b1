"""Estimates and standard errors over a wide grid, held while the engine moves."""

import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import sktransport as skt
from tests.estimators.test_combinations import draw
from tests.simulated import TRANSPORT

PINS = Path(__file__).with_name("pins.json")
SEEDS = range(1000, 1216)


def figures(seed):
    case, rng = draw(seed), np.random.default_rng(seed)
    choices = {
        "n_repeats": [1, 2],
        "cv": [1, 3],
        "arms": ["separate", "pooled"],
        "fluctuation": ["weighted", "covariate"],
        "normalize_weights": [True, True, False],
        "max_weight": ["auto", "auto", None, 4],
        "inference": ["auto", "auto", "auto", "influence", "bootstrap"],
    }
    options = {name: values[rng.integers(len(values))] for name, values in choices.items()}
    model, (X, y, arm) = case.model, case.arguments
    if options["inference"] != "auto" and (type(model)().cv == 1 or "auto" in case.label):
        options["inference"] = "auto"
    if type(model) in TRANSPORT and "effect" not in case.label and rng.random() < 0.3:
        options["propensity_learner"] = "glm"
    if "summary" in case.label:
        options = {}
    options = {name: value for name, value in options.items() if name in model.get_params()}
    model.set_params(**options, n_bootstrap=6, n_imputations=2)
    y = np.where(np.isnan(y), y, y > 1) if rng.random() < 0.4 else y
    with warnings.catch_warnings(action="ignore"):
        result = model.fit(X, y, arm, **case.fit).estimate(**case.estimate)
    numbers = {}
    if isinstance(result, skt.SubgroupResults):
        numbers["heterogeneity"], result = [result.heterogeneity().statistic], result["F"]
    found, checks = result.difference(1), result.diagnostics
    numbers |= {
        "estimate": [found.estimate],
        "error": [found.std_error, min(found.df, 1e6)],
        "sensitivity": result.sensitivity(arm=1, benchmark="age").bounds_interval,
        "sizes": [*checks.effective_sample_size.values(), checks.pooled_effective_sample_size],
        "support": [checks.outside_support, *checks.n_bounded.values()],
        "balance": checks.balance["smd_after"][:2] + checks.nuisances["risk"],
        "rows": result.rows.to_frame().iloc[5].tolist(),
    }
    return f"{case.label} {options}", {k: list(map(float, v)) for k, v in numbers.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_pinned(seed):
    label, found = figures(seed)
    expected = json.loads(PINS.read_text())[str(seed)]
    moved = [k for k in found if found[k] != pytest.approx(expected[k], rel=1e-6, nan_ok=True)]
    assert not moved, f"{label}: {[(k, found[k], expected[k]) for k in moved]}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps({seed: figures(seed)[1] for seed in SEEDS}))
