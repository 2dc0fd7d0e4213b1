"""Time one Python side of one job, and print the figures as JSON, as peers.R does.

A side's function takes the job's arrays and returns the call to time, which gives the estimate.
"""

import json
import resource
import sys
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter

import numpy as np

from benchmarks.speed.process import peak_bytes


def main(side, name, directory, repeats):
    prepare = getattr(import_module(f"benchmarks.speed.{side}"), name)
    idle = peak_bytes(resource.getrusage(resource.RUSAGE_SELF))
    arrays = {path.stem: np.load(path) for path in Path(directory).glob("*.npy")}
    call = prepare(**arrays)
    if int(repeats) > 1:
        call()
    times = []
    for _ in range(int(repeats)):
        start = perf_counter()
        estimate = float(call())
        times.append(perf_counter() - start)
    size = sum(array.nbytes for label, array in arrays.items() if label != "folds")
    print(json.dumps({"seconds": median(times), "estimate": estimate, "idle": idle, "data": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
