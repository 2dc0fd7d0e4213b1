"""Replicates of the designs with treatments over time, beside R's ltmle and lmtp."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import sktransport as st
from benchmarks import markdown
from benchmarks.suites.longitudinal_designs import DESIGNS, KEOGH_NEVER, keogh, periods_of

BATCH = 10  # replicates for each start of R
OURS = {"TMLE": st.LongitudinalTMLE, "SDR": st.LongitudinalDR}


def methods(design):
    """Give each method's replicates or, for R, batches of them."""
    if design == "keogh":
        return {"TMLE": 20}
    peers = {"ltmle": 30, "lmtp": 10} if shutil.which("Rscript") else {}
    # On "curved" one coverage is too near the target for 300 runs to tell.
    return {"TMLE": 1000, "SDR": 1000 if design == "curved" else 300} | peers


def replicate(name, method, seed):
    if name == "keogh":
        wide = keogh(5000, np.random.default_rng([2, seed]))
        model = st.LongitudinalTMLE(
            periods=periods_of(wide), regimes={"never": 0}, random_state=seed
        )
        curves = model.fit(wide).estimate()
        return [{time: curves.survival(time).estimate for time in range(1, 6)}]
    design = DESIGNS[name]
    if method not in OURS:
        return _in_r(design, method, range(seed * BATCH, (seed + 1) * BATCH))
    wide, target = design.draw(np.random.default_rng([2, seed]))
    periods = periods_of(wide)
    regimes = {"never": 0, "regime": lambda past, k: past[f"L{k + 1}"] > design.above}
    model = OURS[method](
        baseline=["W1", "W2"],
        periods=periods,
        regimes=regimes,
        whole_curves=False,
        random_state=seed,
    )
    result = model.fit(wide, None if periods[0].event else wide.iloc[:, -1]).estimate(target)
    found = [result.mean("never"), result.mean("regime"), result.difference()]
    truths = [*design.truth, np.diff(design.truth).item()]
    row = {"error": result.estimate - truths[2]}
    for place, (own, truth) in enumerate(zip(found, truths, strict=True)):
        row[f"covers {place}"] = own.conf_int()[0] <= truth <= own.conf_int()[1]
    return [row]


def _in_r(design, method, seeds):
    """Neither peer transports, so they get the odds of a logistic model as weights."""
    with tempfile.TemporaryDirectory() as directory:
        for seed in seeds:
            (wide, target), weight = design.draw(np.random.default_rng([2, seed])), 1
            if target is not None:
                both = pd.concat([wide[target.columns], target])
                model = LogisticRegression(C=1e9).fit(both, np.arange(len(both)) >= len(wide))
                weight = np.exp(model.decision_function(wide[target.columns]))
            wide.assign(weight=weight, above=design.above).to_csv(
                Path(directory, f"{seed:06}.csv"), index=False
            )
        command = ["Rscript", Path(__file__).with_name("peers.R"), method, directory, "1"]
        lines = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, text=True
        ).stdout.splitlines()
    return [
        {"error": json.loads(line)["estimate"] - np.diff(design.truth).item()} for line in lines
    ]


def _rmse(errors):
    return np.sqrt(np.mean(errors**2))


def tables(runs):
    """`runs` maps each design and method to a frame of its replicates."""
    rows = []
    for (name, method), own in runs.items():
        if name == "keogh":
            continue
        covered = own.filter(like="covers").mean()
        ours = runs[name, "TMLE"].error[: len(own)]
        rows.append(
            {
                "Design": f"{DESIGNS[name].about} (`{name}`)" if method == "TMLE" else "",
                "Method": f"`{OURS[method].__name__}()`" if method in OURS else method,
                "Runs": len(own),
                "Bias": f"{own.error.mean():.4f}",
                "RMSE": f"{_rmse(own.error):.4f}",
                "TMLE's over it": f"{_rmse(ours) / _rmse(own.error[: len(ours)]):.2f}",
                "Coverage": ", ".join(f"{share:.3f}" for share in covered),
            }
        )
    text = markdown.table(
        rows,
        "Errors are of the difference at the last period (`whole_curves=False`), and ratios are on "
        "the same data sets. Coverage is of never treating, the regime and their difference. ltmle "
        "and lmtp have their default GLMs, lmtp without cross-fitting; neither transports, so they "
        "get the odds of a logistic model as weights.",
    )
    if (survival := runs.get(("keogh", "TMLE"))) is not None:
        ours = (
            f"{mean:.3f} ({error:.3f})"
            for mean, error in zip(survival.mean(), survival.sem(), strict=True)
        )
        curves = {"Published": KEOGH_NEVER, "`LongitudinalTMLE()`": list(ours)}
        text += "\n" + markdown.table(
            [
                {"Survival if never treated": name}
                | {f"Time {k + 1}": v for k, v in enumerate(own)}
                for name, own in curves.items()
            ],
            f"The design of Keogh, Seaman, Gran and Vansteelandt (2021): the mean of "
            f"{len(survival)} cohorts of 5,000, with its Monte Carlo error.",
        )
    return text
