"""Run the code in the README, the manual and the docstrings."""

import doctest
import importlib
import inspect
import pkgutil
import re
import runpy
from pathlib import Path

import matplotlib
import pytest

import sktransport

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(p.read_text())
]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(sktransport.__path__, "sktransport.")
    if not module.name.endswith("__main__")
]


@pytest.mark.filterwarnings("ignore::sktransport.OverlapWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_code_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in BLOCK.findall(page.read_text()):
        exec(compile(block, page.name, "exec"), namespace)
    assert len(namespace) > 2


def test_the_readme_shows_what_its_example_prints(capsys):
    readme, names = (ROOT / "README.md").read_text(), {}
    exec(BLOCK.search(readme)[1], names)
    shown = re.search(r"```text\n(TransportDR.*?)\.\.\.\n", readme, re.DOTALL)[1]
    assert capsys.readouterr().out.startswith(shown)
    assert f"true effect is {names['trial'].truth:.2f}" in readme


def test_the_examples_in_docstrings_give_what_they_show():
    results = [doctest.testmod(importlib.import_module(name)) for name in MODULES]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "api.md").read_text()
    for name in ("", ".learners", ".datasets", ".plots", ".report"):
        public = set(importlib.import_module(f"sktransport{name}").__all__)
        listed = set(re.findall(r"\w+", reference)) | {"__version__"}
        assert public <= listed


@pytest.mark.parametrize(
    "name",
    [
        "TMLE",
        "TransportDR",
        "Result.ratio",
        "Result.conf_int",
        "SubgroupResults.at_level",
        "EntropyBalancing.fit_ratio",
        "plots.plot_balance",
        "plots.plot_forest",
    ],
)
def test_shared_docstrings_describe_every_parameter(name):
    public = pkgutil.resolve_name(f"sktransport.{name}")
    section = inspect.getdoc(public).partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    described = ", ".join(re.findall(r"^(\w.*?) : ", section, re.MULTILINE)).split(", ")
    assert set(described) == set(inspect.signature(public).parameters) - {"self"}


def test_the_demo_s_interval_holds_the_experiment_s_answer(capsys):
    names = runpy.run_path(str(ROOT / "examples" / "demo.py"))
    low, high = names["result"].conf_int()
    assert low < names["controls"].mean() < high
    assert f"{low:,.0f} to {high:,.0f}" in capsys.readouterr().out
