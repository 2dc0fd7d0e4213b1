"""Time the command line's reading of a million-row CSV file against ``pandas.read_csv``.

Run ``python -m benchmarks.reading``. Our time runs from the path to the checked covariates,
outcome and arms that the estimator is given.
"""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from sktransport.cli.roles import Roles

ROWS, REPEATS = 1_000_000, 7


def cohort(measurements: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    columns = {
        "site": rng.choice(["Bâle", "Genève", "Zürich"], ROWS),
        "age": rng.uniform(30, 80, ROWS).round(1),
        "arm": rng.integers(0, 2, ROWS),
        "y": np.where(rng.random(ROWS) < 0.05, np.nan, rng.normal(size=ROWS).round(2)),
    }
    return pd.DataFrame(columns | {f"x{j}": rng.normal(size=ROWS) for j in range(measurements)})


def read(path: Path, roles: Roles, na: list[str]) -> None:
    file, _ = roles.open(path, na=na)
    roles.read_covariates(file)
    roles.read_outcome(file)
    roles.read_treatment(file)


def cases() -> Iterator[tuple[str, pd.DataFrame, dict, dict]]:
    """Give each file's title and rows, and the options with which pandas writes and reads it."""
    short, wide, commas = cohort(0), cohort(6), {"sep": ";", "decimal": ","}
    precise = wide.filter(like="x")
    yield "4 short columns", short, {}, {}
    yield "The same with every field quoted", short, {"quoting": 1}, {}
    yield "10 columns, 6 in full precision", wide, {}, {}
    yield "The same with `;` and decimal commas", wide, commas, commas
    gaps = wide.assign(**precise.mask(precise > 1.6))
    yield "The same with `?` for gaps", gaps, {"na_rep": "?"}, {"na_values": ["?"]}
    grouped = wide.assign(**(precise * 1e4).map("{:,}".format))
    yield "The same with thousands separators", grouped, {}, {"thousands": ","}


def main() -> None:
    print(f"pandas {pd.__version__}\n\n| File | sktransport | pandas | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cohort.csv")
        for title, frame, writing, reading in cases():
            frame.to_csv(path, index=False, **writing)
            roles = Roles("y", "arm", tuple(frame.columns.drop(["y", "arm"])))
            readers = (
                partial(read, path, roles, reading.get("na_values", [])),
                partial(pd.read_csv, path, **reading),
            )
            seconds = np.empty((REPEATS, 2))
            for repeat, which in np.ndindex(seconds.shape):
                start = time.process_time()
                readers[which]()
                seconds[repeat, which] = time.process_time() - start
            ours, theirs = seconds.min(axis=0)
            print(f"| {title} | {ours:.2f} s | {theirs:.2f} s | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
