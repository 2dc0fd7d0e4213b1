"""Run the simulations of a suite that are still to do, then write their tables."""

import argparse
import warnings
from importlib import import_module
from math import ceil
from pathlib import Path

import pandas as pd
from joblib import Memory, Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks import markdown
from sktransport import InputWarning

SUITES = ("survival", "longitudinal", "analyses")


def run_replicate(suite, design, method, seed):
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=InputWarning):
        return import_module(f"benchmarks.suites.{suite}").replicate(design, method, seed)


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suites", description=__doc__)
    add = parser.add_argument
    add("suite", choices=SUITES)
    add("--designs", nargs="+", help="by default all of them")
    add("--fraction", type=float, default=1, help="of each method's replicates")
    add("--jobs", type=int, default=-1, help="worker processes, of one thread each")
    runs = markdown.RESULTS.with_name("runs") / "suites"
    add(
        "--runs",
        type=Path,
        default=runs,
        help="where replicates are kept; empty it to start afresh",
    )
    add("--results", type=Path, default=markdown.RESULTS, help="where the tables are written")
    options = parser.parse_args(arguments)
    suite = import_module(f"benchmarks.suites.{options.suite}")
    tasks = [
        (design, method, seed)
        for design in options.designs or suite.DESIGNS
        for method, count in suite.methods(design).items()
        for seed in range(max(2, ceil(options.fraction * count)))
    ]
    saved = Memory(options.runs, verbose=0).cache(run_replicate)
    with parallel_config("loky", inner_max_num_threads=1):
        rows = Parallel(options.jobs, return_as="generator")(
            delayed(saved)(options.suite, *task) for task in tasks
        )
        cells = {}
        for task, own in zip(tasks, tqdm(rows, total=len(tasks), unit="fit"), strict=True):
            cells.setdefault(task[:2], []).extend(own)
    text = suite.tables({cell: pd.DataFrame(rows) for cell, rows in cells.items()})
    markdown.write(options.results, options.suite, text)
    print(text)


if __name__ == "__main__":
    main()
