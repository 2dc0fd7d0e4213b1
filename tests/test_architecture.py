"""The layout that docs/architecture.md describes."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "architecture.md").read_text()


def test_each_package_imports_only_those_above_it():
    rows = re.findall(r"^\| (`.*?`) \|", PAGE.partition("## Packages")[2], re.MULTILINE)
    order = [name for row in rows for name in re.findall(r"`(\w+)/`", row)]
    assert set(order) == {path.parent.name for path in ROOT.glob("sktransport/*/__init__.py")}
    for place, package in enumerate(order):
        for path in (ROOT / "sktransport" / package).rglob("*.py"):
            imported = set(re.findall(r"from sktransport\.(\w+)", path.read_text()))
            assert not imported & set(order[place + 1 :]), path


def test_every_file_that_the_page_names_exists():
    names = re.findall(r"`(\w+/\w+\.py)`", PAGE)
    assert names
    assert [name for name in names if not (ROOT / "sktransport" / name).exists()] == []
