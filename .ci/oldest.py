"""Print pip constraints for the oldest versions that users may have installed."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for group in (
    project["dependencies"],
    *(extras[name] for name in ("cli", "pandas", "plots", "progress", "report")),
):
    for requirement in group:
        if ">=" in requirement:
            print(requirement.replace(">=", "=="))
