"""Time sktransport and its peers on the same data, folds and cores, each in its own process."""

# A child's peak memory is never below its parent's, so this module imports nothing heavy.
import argparse
import json
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import markdown
from benchmarks.speed import process
from benchmarks.speed.jobs import JOBS, PUBLIC_FILES, PYTHON_SIDES, SIDES

START_UP = 10  # seconds, more than a peer needs to load its libraries and data


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    add("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    add("--repeats", type=int, help="for every job, in place of its own number")
    add("--threads", type=int, default=1, help="BLAS and OpenMP threads, for every side")
    add(
        "--limit",
        type=float,
        default=45,
        help="stop a peer's one run after these seconds, if past its target",
    )
    add("--rscript", default="Rscript", help="an R with the packages in the manual")
    add("--data", type=Path, default=Path("../shared/data"), help="where the public data are")
    add("--results", type=Path, default=markdown.RESULTS, help="where speed.md is written")
    return parser


def _time(side, name, directory, options, seconds):
    job = JOBS[name]
    repeats = options.repeats or job.repeats
    if side in PYTHON_SIDES:
        program = [sys.executable, "-m", "benchmarks.speed.timer", side, job.call]
    elif side == "R":
        program = [options.rscript, Path(__file__).with_name("peers.R"), job.call]
    else:
        program = [options.rscript, Path(__file__).parents[1] / "suites" / "peers.R", side]
    limit = {"limit": seconds + START_UP} if side != "ours" and repeats == 1 else {}

    def run(_):
        threads = None if job.at_once else options.threads
        output, peak = process.run([*program, directory, repeats], threads, **limit)
        if output is None:
            return {"seconds": seconds, "stopped": True, "peak": peak}
        return json.loads(output.splitlines()[-1]) | {"peak": peak}  # pygam prints its complaints

    with ThreadPoolExecutor() as pool:
        timing = max(pool.map(run, range(job.at_once or 1)), key=lambda run: run["seconds"])
    print(f"{name}, {SIDES[side]}: {_figures(side, timing)['Time']}", flush=True)
    return timing


def measure(options):
    """Map each job's name and side to its figures."""
    timings = {}
    for name in options.jobs:
        job = JOBS[name]
        if (file := PUBLIC_FILES.get(job.data)) and not (options.data / file).exists():
            print(f"Skipping {name}: no {file} in {options.data}; see --data.")
            continue
        with tempfile.TemporaryDirectory() as directory:
            writer = [sys.executable, "-m", "benchmarks.speed.data"]
            process.run([*writer, job.data, directory, options.data], options.threads)
            for run in [(name, "ours"), *((job.peer_job or name, peer) for peer in job.speedups)]:
                if run in timings or run[1] not in options.sides:
                    continue
                if run[1] not in PYTHON_SIDES and not shutil.which(options.rscript):
                    print(f"Skipping R on {name}: {options.rscript} was not found; see --rscript.")
                    continue
                ours = timings.get((name, "ours"), {"seconds": 0})["seconds"]
                enough = 1.1 * ours * job.speedups.get(run[1], 0)
                timings[run] = _time(run[1], run[0], directory, options, max(options.limit, enough))
    return timings


def _more_than(timing):
    return "more than " if timing.get("stopped") else ""


def _figures(side, timing):
    return {
        "Software": SIDES[side],
        "Time": _more_than(timing) + markdown.duration(timing["seconds"]),
        "Peak memory": f"{timing['peak'] / 2**20:,.0f} MiB",
        "Estimate": f"{timing['estimate']:.5g}" if "estimate" in timing else "",
    }


def _own_targets(job, ours, timings):
    if job.memory:
        multiple = (ours["peak"] - ours["idle"]) / ours["data"]
        met = markdown.verdict(multiple < job.memory)
        yield f"memory {multiple:.1f} times the data (under {job.memory}): {met}"
    if job.gigabytes:
        yield f"under {job.gigabytes} GB: {markdown.verdict(ours['peak'] < job.gigabytes * 1e9)}"
    if job.baseline and (base := timings.get((job.baseline[0], "ours"))):
        (_, most, what), ratio = job.baseline, ours["seconds"] / base["seconds"]
        met = markdown.verdict(ratio <= most)
        yield f"{ratio:.2f} times as long as {what} ({most} or less): {met}"


def compare(names, timings):
    """Give a table row for each side of each job, with the targets judged."""
    for name in names:
        job, ours, rows = JOBS[name], timings.get((name, "ours")), []
        if ours:
            targets = "; ".join(_own_targets(job, ours, timings))
            rows.append(_figures("ours", ours) | {"Ours (target)": targets})
        for side, target in job.speedups.items():
            if peer := timings.get((job.peer_job or name, side)):
                rows.append(_figures(side, peer))
                if ours:
                    speedup = peer["seconds"] / ours["seconds"]
                    met = markdown.verdict(speedup >= target)
                    rows[-1]["Ours (target)"] = (
                        f"{_more_than(peer)}{speedup:.2f} times as fast ({target:.2g}): {met}"
                    )
        for place, row in enumerate(rows):
            yield {"Job": "" if place else job.title, **row}


def main(arguments=None):
    options = _parser().parse_args(arguments)
    timings = measure(options)
    if not timings:
        sys.exit("Nothing was timed.")
    r_versions = {timing["versions"] for timing in timings.values() if "versions" in timing}
    software = "; ".join(
        [markdown.environment("pygam", "DoubleML", "lightgbm"), *sorted(r_versions)]
    )
    text = markdown.table(
        list(compare(options.jobs, timings)),
        "Wall time without start-up or reading data: the median after a warm-up, or one run for "
        "the long jobs. Study rows have the same outer folds on every side, except under our "
        "defaults; each super learner draws its own ten inner folds. Peak memory is that of the "
        "whole process; as a multiple of the data it includes the data and leaves out the "
        f"imported libraries. Threads for each side: {options.threads}. {software}.",
    )
    markdown.write(options.results, "speed", text)
    print(f"\n{text}")


if __name__ == "__main__":
    main()
