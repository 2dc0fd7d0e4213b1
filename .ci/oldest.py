"""Print pip constraints for the oldest versions that users may have installed."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
requirements = [
    *project["dependencies"],
    *(item for name in ("cli", "pandas", "plots", "report") for item in extras[name]),
    *(item for item in extras["test"] if item.startswith("polars")),
]
print("\n".join(item.replace(">=", "==") for item in requirements if ">=" in item))
