"""Time every public call at a base size, at ten times the rows and at ten times the columns."""

import argparse
import multiprocessing
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits
from tqdm import tqdm

import sktransport as st
from benchmarks import markdown
from benchmarks.accuracy.methods import run
from benchmarks.designs.population import Sample

ROWS, COLUMNS = 1000, 4
SIZES = {
    "Base": (ROWS, COLUMNS),
    "10 x rows": (10 * ROWS, COLUMNS),
    "10 x columns": (ROWS, 10 * COLUMNS),
}
LIBRARIES = ("glm", "auto", "glm-gam-tree", "glm-step-interaction", "bayes-gam", "lasso-forest")
DRAWS = 20


def make_sample(rows, columns):
    rng = np.random.default_rng(0)
    X, X_target = rng.standard_normal((2, rows, columns))
    X_target[:, :2] += 0.4
    treatment = rng.binomial(1, expit(0.3 * X[:, 0] - 0.3 * X[:, 2]))
    y = np.abs(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3] + treatment * (1 + X[:, 1] / 2)
    return Sample(X, y + rng.standard_normal(rows), treatment, np.nan, X_target)


def _recode(sample, change):
    return replace(sample, X=change(sample.X), X_target=change(sample.X_target))


def _with_text(X, every=2):
    frame = pd.DataFrame(X).add_prefix("x")
    grades = np.array(["low", "fair", "good", "high"])
    cuts = [-0.7, 0, 0.7]
    return frame.assign(**{x: grades[np.digitize(frame[x], cuts)] for x in frame.columns[::every]})


def _with_gaps(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.05, np.nan, values)


def _strata(X):
    # More columns make no more strata, which would soon be empty.
    return np.tile(1.0 * (X[:, :2] > 0), X.shape[1] // 2)


def _clustered(sample):
    clusters = np.arange(len(sample.y)) // 10
    return replace(sample, clusters=clusters, target_clusters=clusters + len(clusters))


def _surveyed(sample):
    weights = 1.0 + np.arange(len(sample.y)) % 3
    return replace(sample, sample_weight=weights, target_weight=weights)


def _whole(estimator, *learners, change=lambda sample: sample, **options):
    """Prepare a fit and an estimate together."""

    def prepare(sample):
        sample = change(sample)
        if not estimator.__name__.startswith("Transport"):
            sample = replace(sample, X_target=None)
        return partial(run, partial(estimator, *learners), sample, 0, **options)

    return prepare


def _estimate(sample, **options):
    model = st.TransportDR().fit(sample.X, sample.y, treatment=sample.treatment)
    return partial(model.estimate, sample.X_target, **options)


def _subgroups(sample):
    sample = _recode(sample, partial(_with_text, every=sample.X.shape[1]))
    return _estimate(sample, by="x0")


def _fit(kind, sample):
    labels = sample.treatment if kind is st.SuperLearnerClassifier else sample.y
    return partial(kind().fit, sample.X, labels)


def _predict(kind, method, sample):
    return partial(getattr(_fit(kind, sample)(), method), sample.X_target)


_default = partial(_whole, st.TransportDR)

# Each takes a sample and gives the call to time.
CALLS = {
    **{
        f"`{kind.__name__}()`": _whole(kind)
        for kind in (st.TransportDR, st.TransportTMLE, st.AIPW, st.TMLE)
    },
    **{
        f"`{kind.__name__}(n_bootstrap={DRAWS})`": _whole(kind, n_bootstrap=DRAWS)
        for kind in (st.TransportImputation, st.TransportWeighting, st.GFormula, st.IPTW, st.IPTWRA)
    },
    **{
        f'`AIPW` with `"{name}"`, `cv=1`': _whole(st.AIPW, name, name, cv=1, n_repeats=1)
        for name in LIBRARIES
    },
    '`AIPW` with `"saturated"`, `cv=1`': _whole(
        st.AIPW, "saturated", "saturated", change=partial(_recode, change=_strata), cv=1
    ),
    f'`TransportDR` with `"glm"`, {DRAWS} bootstrap draws': _default(
        "glm", "glm", inference="bootstrap", n_bootstrap=DRAWS, n_repeats=1
    ),
    "`SuperLearnerRegressor.fit`": partial(_fit, st.SuperLearnerRegressor),
    "`SuperLearnerRegressor.predict`": partial(_predict, st.SuperLearnerRegressor, "predict"),
    "`SuperLearnerClassifier.fit`": partial(_fit, st.SuperLearnerClassifier),
    "`SuperLearnerClassifier.predict_proba`": partial(
        _predict, st.SuperLearnerClassifier, "predict_proba"
    ),
    "`TransportDR.estimate` alone": _estimate,
    "`TransportDR.estimate` alone, `by=` four levels": _subgroups,
    "`TransportDR()`, clusters of ten": _default(change=_clustered),
    "`TransportDR()`, survey weights": _default(change=_surveyed),
    "`TransportDR()`, half the columns text": _default(change=partial(_recode, change=_with_text)),
    "`TransportDR()`, 5% of outcomes missing": _default(
        change=lambda sample: replace(sample, y=_with_gaps(sample.y))
    ),
    '`TransportDR` with `"glm"`, 5% of covariates missing': _default(
        "glm", "glm", change=partial(_recode, change=_with_gaps)
    ),
}


def best_time(name, rows, columns):
    """Repeat a call until 0.3 s have gone, and twice if it is quick; give its least time."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=st.OverlapWarning):
        call, times = CALLS[name](make_sample(rows, columns)), []
        while sum(times) < (0.3 if len(times) > 1 else 2):
            start = perf_counter()
            call()
            times.append(perf_counter() - start)
    return min(times)


def _row(name, limit):
    row, base = {"Call": name}, None
    for heading, size in SIZES.items():
        # Leaving the block ends the worker, and with it a call that ran past the limit.
        with multiprocessing.Pool(1) as worker:
            try:
                seconds = worker.apply_async(best_time, (name, *size)).get(limit)
            except multiprocessing.TimeoutError:
                row[heading] = f"stopped at {limit:g} s"
            except ValueError as refusal:
                row[heading] = "refused"
                tqdm.write(f"{name}, {heading}: {refusal}")
            else:
                row[heading] = markdown.duration(seconds)
                if heading == "Base":
                    base = seconds
                elif base:
                    row[heading] += f" ({seconds / base:.1f})"
    return row


def _import_row(module):
    script = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))
    return {"Call": f"`import {module}`", "Base": markdown.duration(seconds)}


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    add = parser.add_argument
    add("--calls", nargs="+", default=[""], help="time the calls whose names hold one of these")
    add("--limit", type=float, default=60, help="seconds for one call at one size, with its set-up")
    add("--results", type=Path, default=markdown.RESULTS, help="where scaling.md is written")
    options = parser.parse_args(arguments)
    names = [name for name in CALLS if any(part in name for part in options.calls)]
    if not names:
        parser.error(f"--calls matches none of: {'; '.join(CALLS)}")
    rows = [_row(name, options.limit) for name in tqdm(names, unit="call")]
    text = markdown.table(
        [*rows, _import_row("sktransport"), _import_row("sklearn.base")],
        f"The base is a two-arm study of {ROWS:,} rows and {COLUMNS} columns, and a target as "
        "large. Times are of `fit` and `estimate` together unless a method is named, on one "
        f"thread; growth over the base is in brackets. {markdown.environment()}.",
    )
    markdown.write(options.results, "scaling", text)
    print(text)


if __name__ == "__main__":
    main()
