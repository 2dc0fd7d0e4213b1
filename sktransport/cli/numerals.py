"""Find out which decimal mark a column of text is written with."""

import re
from collections.abc import Iterable

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sktransport.cli.files import Source

# These are gaps among numbers, but among words they could be real: NA is also North America.
DOUBTFUL = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N")
PADDED = r"0\d"
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_MINUS = "\N{MINUS SIGN}"


def readings(texts: Iterable[str], source: Source) -> dict[str, pd.Series]:
    """Read text under each decimal mark that makes the most of it numbers; the rest is NaN."""
    cells = pc.utf8_trim_whitespace(pa.array(texts, pa.string()))
    marks = source.decimal or ".,".replace(source.thousands or " ", "")
    found = {mark: _read(cells, mark, source.thousands) for mark in marks}
    most = max(numbers.count() for numbers in found.values())
    best = {mark: numbers for mark, numbers in found.items() if numbers.count() == most}
    # Where commas separate the fields, three decimals throughout are just that.
    if source.sep == "," and len(best) > 1 and 0 < most <= sum("." in text for text in texts):
        return {".": best["."]}
    return best


def _read(cells: pa.Array, decimal: str, thousands: str | None) -> pd.Series:
    marks = thousands or ".,' \N{RIGHT SINGLE QUOTATION MARK}".replace(decimal, "")
    marks = marks.replace(" ", _SPACES)
    groups = rf"[1-9]\d?\d?([{re.escape(marks)}]\d{{3}})+"
    form = rf"^[-+{_MINUS}]?((\d+|{groups})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
    cells = pc.if_else(pc.match_substring_regex(cells, form), cells, None)
    # A pass is slow, so make it only for a mark whose first byte occurs.
    used = b"".join(chunk.buffers()[2] or b"" for chunk in getattr(cells, "chunks", [cells]))
    changes = dict.fromkeys(marks, "") | {_MINUS: "-", decimal: "."}
    for mark, plain in changes.items():
        if mark != plain and mark.encode()[0] in used:
            cells = pc.replace_substring(cells, mark, plain)
    return cells.cast(pa.float64()).to_pandas()
