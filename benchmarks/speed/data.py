"""Write a job's data and folds to a directory, from which every side reads them."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from sktransport.datasets import make_transport


def transport(rng, public):
    data = make_transport(outcome_model="OR1", selection_model="PS1", random_state=rng)
    return {"X": data.X, "y": data.y, "X_target": data.X_target}


def cattaneo2(rng, public):
    births = pd.read_csv(public / "cattaneo2.csv")
    X = births[["mage", "medu", "prenatal", "mmarried"]].to_numpy(float)
    return {"X": X, "y": births.bweight.to_numpy(float), "treatment": births.mbsmoke.to_numpy()}


def cohort(rng, public, n):
    X = rng.standard_normal((n, 20))
    treatment = rng.binomial(1, expit(0.5 * X[:, 0] - 0.4 * X[:, 1] + 0.3 * X[:, 2]))
    y = X[:, :5].sum(axis=1) + treatment * (1 + 0.5 * X[:, 0]) + rng.standard_normal(n)
    return {"X": X, "y": y, "treatment": treatment}


def large_target(rng, public, n):
    X, X_target = rng.standard_normal((5000, 20)), rng.standard_normal((n, 20))
    X_target[:, :3] += 0.3
    y = np.maximum(X[:, 0], 0) ** 2 + X[:, 2:6].sum(axis=1) + rng.standard_normal(len(X))
    return {"X": X, "y": y, "X_target": X_target}


DATA = {
    "transport": transport,
    "cattaneo2": cattaneo2,
    "cohort": partial(cohort, n=10_000),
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
        if name in ("transport", "cattaneo2"):
            np.savetxt(Path(directory, f"{label}.csv"), array, delimiter=",")


if __name__ == "__main__":
    main(*sys.argv[1:])
