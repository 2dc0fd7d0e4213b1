"""Write a job's data and folds to a directory, from which every side reads them."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from sktransport.datasets import make_longitudinal, make_transport


def transport(rng, public):
    data = make_transport(outcome_model="OR1", selection_model="PS1", random_state=rng)
    return {"X": data.X, "y": data.y, "X_target": data.X_target}


def cattaneo2(rng, public):
    births = pd.read_csv(public / "cattaneo2.csv")
    X = births[["mage", "medu", "prenatal", "mmarried"]].to_numpy(float)
    return {"X": X, "y": births.bweight.to_numpy(float), "treatment": births.mbsmoke.to_numpy()}


def acic(rng, public, setting=21):
    X = pd.read_csv(public / "acic2016/covariates.csv")
    text = dict.fromkeys(X.select_dtypes(exclude="number"), "U8")
    with np.load(public / "acic2016/sets.npz") as sets:
        y, treatment = sets["y"][setting - 1], sets["treatment"][setting - 1]
    return {"X": X.to_records(index=False, column_dtypes=text), "y": y, "treatment": treatment}


def cohort(rng, public, n, columns=20):
    X = rng.standard_normal((n, columns))
    treatment = rng.binomial(1, expit(0.5 * X[:, 0] - 0.4 * X[:, 1] + 0.3 * X[:, 2]))
    y = X[:, :5].sum(axis=1) + treatment * (1 + 0.5 * X[:, 0]) + rng.standard_normal(n)
    return {"X": X, "y": y, "treatment": treatment}


def with_levels(rng, public, levels):
    arrays = cohort(rng, public, 4000, 5)
    codes = rng.permutation(4000) % levels
    X = np.rec.fromarrays([*arrays["X"].T, np.char.add("area ", codes.astype(str))])
    return arrays | {"X": X, "y": arrays["y"] + rng.normal(0, 0.5, levels)[codes]}


def survey(rng, public, missing):
    X, X_target = rng.standard_normal((19_000, 20)), rng.standard_normal((5500, 20))
    X_target[:, :3] += np.where(rng.random((5500, 3)) < missing, np.nan, 0.3)
    treatment = rng.integers(2, size=len(X))
    y = np.abs(X[:, 0]) + X[:, 2:6].sum(axis=1) + treatment * X[:, 1] + rng.standard_normal(len(X))
    return {"X": X, "y": y, "treatment": treatment, "X_target": X_target}


def large_target(rng, public, n):
    X, X_target = rng.standard_normal((5000, 20)), rng.standard_normal((n, 20))
    X_target[:, :3] += 0.3
    y = np.maximum(X[:, 0], 0) ** 2 + X[:, 2:6].sum(axis=1) + rng.standard_normal(len(X))
    return {"X": X, "y": y, "X_target": X_target}


def rotterdam(rng, public):
    women = pd.read_csv(public / "../follow_up/data/rotterdam.csv").query("nodes > 0")
    X = [women.age, women.meno, women.size_group == 2, women.size_group == 3, women.grade == 3]
    X = np.column_stack([*X, np.log(women.nodes), np.log1p(women.pgr), np.log1p(women.er)])
    return {
        "X": X,
        "y": women.rfstime.to_numpy(),
        "treatment": women.hormon.to_numpy(),
        "event": women.status.to_numpy(),
    }


def distinct_times(rng, public, n):
    arrays = cohort(rng, public, n, 8)
    time, end = 2000 * rng.exponential(np.exp(arrays["y"] / 4)), rng.uniform(500, 5000, n)
    return arrays | {"y": np.minimum(time, end), "event": time < end}


def panel(rng, public, n, periods):
    wide = make_longitudinal(n, periods, random_state=rng).X
    return {"X": wide.to_records(index=False), "y": wide.iloc[:, -1].to_numpy()}


DATA = {
    "rotterdam": rotterdam,
    **{f"times_{k}k": partial(distinct_times, n=1000 * k) for k in (10, 100)},
    **{f"periods_{k}": partial(panel, n=1000, periods=k) for k in (4, 10)},
    **{f"history_{k}": partial(panel, n=10_000, periods=k) for k in (10, 20)},
    "transport": transport,
    "cattaneo2": cattaneo2,
    "cohort": partial(cohort, n=10_000),
    "acic": acic,
    "wide": partial(cohort, n=1000, columns=40),
    "long": partial(cohort, n=10_000, columns=4),
    "survey": partial(survey, missing=0),
    "gaps": partial(survey, missing=0.01),
    "columns_200": partial(cohort, n=500, columns=200),
    **{f"columns_{k}": partial(cohort, n=300, columns=k) for k in (390, 3900, 1000, 10_000)},
    **{f"levels_{k}": partial(with_levels, levels=k) for k in (100, 1000)},
    "million": partial(cohort, n=1_000_000),
    "target_1m": partial(large_target, n=1_000_000),
    "target_10m": partial(large_target, n=10_000_000),
}


def main(name, directory, public):
    rng = np.random.default_rng(0)
    arrays = DATA[name](rng, Path(public))
    arrays["folds"] = rng.permutation(len(arrays["y"])) % 5
    for label, array in arrays.items():
        np.save(Path(directory, f"{label}.npy"), array)
        if name in ("transport", "cattaneo2", "wide", "long"):
            np.savetxt(Path(directory, f"{label}.csv"), array, delimiter=",")
    table = pd.DataFrame(arrays["X"]) if name == "rotterdam" or name.startswith("periods") else None
    if name == "rotterdam":
        table = table.add_prefix("x").assign(**{k: arrays[k] for k in ("y", "treatment", "event")})
    if table is not None:
        table.assign(weight=1, above=-1e9).to_csv(Path(directory, "table.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
