"""Write results as Markdown that the docs include."""

import os
import platform
from importlib.metadata import version
from pathlib import Path

import psutil

RESULTS = Path(__file__).parent / "results"


def table(rows, note=""):
    """Lay out rows, each a mapping from heading to text, with a note beneath."""
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    lines = [headings, ["---"] * len(headings)]
    lines += [[str(row.get(heading, "")) for heading in headings] for row in rows]
    body = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{body}\n{note}\n" if note else body


def write(directory, name, text):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / f"{name}.md").write_text(text, encoding="utf-8")


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def verdict(met):
    return "met" if met else "**missed**"


def environment(*packages):
    """Name the hardware, and the versions of our dependencies and of `packages`."""
    # Imported late, because the speed benchmark must stay small until it has measured memory.
    from sktransport._version import __version__

    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    names = ("numpy", "scipy", "scikit-learn", *packages)
    return (
        f"{next(models, platform.machine())}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}; "
        f"Python {platform.python_version()}, sktransport {__version__}, "
        + ", ".join(f"{name} {version(name)}" for name in names)
    )
