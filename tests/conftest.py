import json
import os
from pathlib import Path

import pandas as pd
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared_path():
    """Find a file of public data, which is kept beside the repository and not in it."""

    def find(name):
        path = SHARED / name
        if not path.exists():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop(f"../shared/{name} is absent")
        return path

    return find


@pytest.fixture(scope="session")
def read_data(shared_path):
    return lambda name: pd.read_csv(shared_path(f"data/{name}.csv"))


@pytest.fixture(scope="session")
def read_follow_up(shared_path):
    return lambda name: pd.read_csv(shared_path(f"follow_up/data/{name}.csv"))


@pytest.fixture(scope="session")
def follow_up_figures(shared_path):
    entries = json.loads(shared_path("follow_up/reference.json").read_text())["entries"]
    return {name: entry["figures"] for name, entry in entries.items()}


@pytest.fixture(scope="session")
def r_figures(shared_path):
    return json.loads(shared_path("reference/r_packages.json").read_text())
