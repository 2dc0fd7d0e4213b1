"""Time sktransport and its peers on the same data, folds and cores, each in its own process."""

# A child's peak memory is never below its parent's, so this module imports nothing heavy.
import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import markdown
from benchmarks.speed import process
from benchmarks.speed.jobs import JOBS, SIDES

# Ten times the rows, with a fifth more for timing noise.
LINEAR_GROWTH = 12


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    add("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    add("--repeats", type=int, help="for every job, in place of its own number")
    add("--threads", type=int, default=1, help="BLAS and OpenMP threads, for every side")
    add("--rscript", default="Rscript", help="an R with SuperLearner, tmle, gam and rpart")
    add("--data", type=Path, default=Path("../shared/data"), help="where cattaneo2.csv is")
    add("--results", type=Path, default=markdown.RESULTS, help="where speed.md is written")
    return parser


def _time(side, name, directory, options):
    arguments = [name, directory, options.repeats or JOBS[name].repeats]
    if side == "R":
        program = [options.rscript, Path(__file__).with_name("peers.R")]
    else:
        program = [sys.executable, "-m", "benchmarks.speed.timer", side]
    output, peak = process.run(program + arguments, options.threads)
    # pygam prints its complaints.
    timing = json.loads(output.splitlines()[-1]) | {"peak": peak}
    print(f"{name}, {SIDES[side]}: {markdown.duration(timing['seconds'])}", flush=True)
    return timing


def measure(options):
    """Map each job's name and side to its figures."""
    timings = {}
    for name in options.jobs:
        job = JOBS[name]
        if job.data == "cattaneo2" and not (options.data / "cattaneo2.csv").exists():
            print(f"Skipping {name}: no cattaneo2.csv in {options.data}; see --data.")
            continue
        with tempfile.TemporaryDirectory() as directory:
            writer = [sys.executable, "-m", "benchmarks.speed.data"]
            process.run([*writer, job.data, directory, options.data], options.threads)
            for run in [(name, "ours"), *((job.peer_job or name, peer) for peer in job.speedups)]:
                if run in timings or run[1] not in options.sides:
                    continue
                if run[1] == "R" and not shutil.which(options.rscript):
                    print(f"Skipping R on {name}: {options.rscript} was not found; see --rscript.")
                    continue
                timings[run] = _time(run[1], run[0], directory, options)
    return timings


def _figures(side, timing):
    return {
        "Software": SIDES[side],
        "Time": markdown.duration(timing["seconds"]),
        "Peak memory": f"{timing['peak'] / 2**20:,.0f} MiB",
        "Estimate": f"{timing['estimate']:.5g}",
    }


def _own_targets(job, ours, timings):
    if job.memory:
        multiple = (ours["peak"] - ours["idle"]) / ours["data"]
        met = markdown.verdict(multiple < job.memory)
        yield f"memory {multiple:.1f} times the data (under {job.memory}): {met}"
    if smaller := timings.get((job.grown_from, "ours")):
        growth = ours["seconds"] / smaller["seconds"]
        met = markdown.verdict(growth <= LINEAR_GROWTH)
        yield f"{growth:.1f} times as long for 10 times the rows ({LINEAR_GROWTH} or less): {met}"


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
                    rows[-1]["Ours (target)"] = f"{speedup:.2f} times as fast ({target}): {met}"
        for place, row in enumerate(rows):
            yield {"Job": "" if place else job.title, **row}


def main(arguments=None):
    options = _parser().parse_args(arguments)
    timings = measure(options)
    if not timings:
        sys.exit("Nothing was timed.")
    r_versions = {timing["versions"] for timing in timings.values() if "versions" in timing}
    software = "; ".join([markdown.environment("pygam", "DoubleML"), *r_versions])
    text = markdown.table(
        list(compare(options.jobs, timings)),
        "Wall time without start-up or reading data: the median after a warm-up, or one run for a "
        "million rows and more. Study rows have the same outer folds on every side, except under "
        "our defaults; each super learner draws its own ten inner folds. Peak memory is that of "
        "the whole process; as a multiple of the data it includes the data and leaves out the "
        f"imported libraries. Threads for each side: {options.threads}. {software}.",
    )
    markdown.write(options.results, "speed", text)
    print(f"\n{text}")


if __name__ == "__main__":
    main()
