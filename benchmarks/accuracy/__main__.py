"""Run the simulations that are still to do, then write the tables and the plot."""

import argparse
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from math import ceil
from pathlib import Path

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks import markdown
from benchmarks.accuracy import cells
from benchmarks.accuracy.metrics import summarise
from benchmarks.accuracy.plot import save_plot
from benchmarks.accuracy.store import Store
from benchmarks.accuracy.tables import tables
from benchmarks.accuracy.targets import targets_table


def _parser():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.accuracy",
        description=__doc__,
        epilog="Designs and methods may be patterns, such as '*OR1*' or '*default'.",
    )
    add = parser.add_argument
    add("--suite", nargs="+", choices=(*cells.SUITES, "broad"), default=cells.SUITES)
    add("--designs", nargs="+", default=["*"])
    add("--methods", nargs="+", default=["*"])
    count = parser.add_mutually_exclusive_group().add_argument
    count("--replicates", type=int, help="for every chosen cell, in place of its own number")
    count("--fraction", type=float, default=1, help="of each chosen cell's own number")
    add("--redo", nargs="+", default=[], metavar="METHODS", help="discard their chosen cells' rows")
    add("--report-only", action="store_true", help="write the results of the rows already saved")
    add("--list", action="store_true", help="show the chosen cells' progress and cost, and stop")
    add("--jobs", type=int, default=-1, help="worker processes, of one thread each")
    add("--runs", type=Path, default=markdown.RESULTS.with_name("runs"), help="where rows are kept")
    add("--results", type=Path, default=markdown.RESULTS, help="where tables are written")
    return parser


def _matches(name, patterns):
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _choose(options):
    suites = {*options.suite, *(cells.BROAD if "broad" in options.suite else ())}
    return [
        replace(cell, replicates=options.replicates or ceil(options.fraction * cell.replicates))
        for cell in cells.CELLS
        if cell.suite in suites
        and _matches(cell.design, options.designs)
        and _matches(cell.method, options.methods)
    ]


def _simulate(chosen, store, jobs):
    tasks = cells.schedule(chosen, store.done())
    total = sum(cell.replicates for cell in chosen)
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        rows = Parallel(jobs, return_as="generator_unordered", batch_size=1)(
            delayed(cells.run_replicate)(*task) for task in tasks
        )
        for row in tqdm(rows, total=total, initial=total - len(tasks), unit="fit", smoothing=0):
            store.add(row)


def _progress(chosen, rows):
    seconds = dict(list(rows.groupby(["suite", "design", "method"]).seconds))
    lines, total = [], 0
    for cell in chosen:
        line = {"Suite": cell.suite, "Design": cell.design, "Method": cell.method}
        spent = seconds.get(cell.key, ())
        line["Done"] = f"{len(spent)} of {cell.replicates}"
        if len(spent):
            left = max(cell.replicates - len(spent), 0) * spent.mean()
            line |= {"Each": markdown.duration(spent.mean()), "Left": f"{left:.0f} s"}
            total += left
        lines.append(line)
    return markdown.table(lines, f"About {total / 60:.0f} core-minutes left in the cells begun.")


def _report(rows, directory):
    summary = summarise(rows, cells.CELLS, cells.SEEDS_PER_DATA_SET)
    if summary.empty:
        print("No cell has three replicates yet, so there is nothing to report.")
        return
    targets = targets_table(summary)
    for name, text in (tables(summary) | {"targets": targets}).items():
        markdown.write(directory, name, text)
    save_plot(summary, directory / "accuracy.png")
    for (design, method), failures in rows.dropna(subset="failure").groupby(["design", "method"]):
        print(f"{method} failed {len(failures)} times on {design}: {failures.failure.iloc[0]}")
    print(f"{targets}\nThe tables and the plot are in {directory}")


def main(arguments=None):
    parser = _parser()
    options = parser.parse_args(arguments)
    chosen = _choose(options)
    if not chosen:
        parser.error("no cell matches --suite, --designs and --methods; --list shows them all")
    stale = [cell for cell in chosen if _matches(cell.method, options.redo)]
    if options.redo and (not stale or options.report_only or options.list):
        parser.error("--redo needs a run that includes those methods")
    with closing(Store(options.runs)) as store:
        if options.list:
            print(_progress(chosen, store.rows()))
            return
        for cell in stale:
            store.forget(cell)
        if not options.report_only:
            _simulate(chosen, store, options.jobs)
        _report(store.rows(), options.results)


if __name__ == "__main__":
    main()
