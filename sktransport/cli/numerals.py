"""Find out which decimal mark a column of text is written with."""

import math
import re
from dataclasses import replace

import pandas as pd

from sktransport.cli.files import Source

# These are gaps among numbers, but among words they could be real: NA is also North America.
DOUBTFUL = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N")
PADDED = r"0\d"
FEW_CODES, _MOST_CODES = 20, 500
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def readings(texts: pd.Series, source: Source) -> dict[str, pd.Series]:
    """Read text under each decimal mark that makes the most of it numbers; the rest is NaN."""
    marks = source.decimal or ".,".replace(source.thousands or " ", "")
    found = {mark: _read(texts, mark, source.thousands) for mark in marks}
    most = max(numbers.count() for numbers in found.values())
    best = {mark: numbers for mark, numbers in found.items() if numbers.count() == most}
    # Where commas separate the fields, three decimals throughout are just that.
    if source.sep == "," and len(best) > 1 and 0 < most <= texts.str.contains(r"\.\d").sum():
        return {".": best["."]}
    return best


def measurements(sample: pd.DataFrame, source: Source) -> tuple[Source, list[str]]:
    """Learn from a file's first rows its decimal mark, and which columns cannot be codes."""
    names, marks, doubt = [], {".", ","}, False
    for name in set(sample) - set(source.codes):
        texts = pd.Series(map(str.strip, sample[name].cat.categories.tolist()), dtype=object)
        first, *others = (found := readings(texts, source)).values()
        marks, doubt = marks & set(found), doubt or not all(map(first.equals, others))
        if (
            first.count() > (FEW_CODES if any(first % 1 > 0) else _MOST_CODES)
            and not texts.str.match(PADDED).any()
        ):
            names.append(name)
    if len(marks) == 1:
        return replace(source, decimal=marks.pop()), names
    return source, names if marks and not doubt else []


def _read(texts: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    other = ".,".replace(decimal, "")
    marks = (thousands or f"{other}' \N{RIGHT SINGLE QUOTATION MARK}").replace(" ", _SPACES)
    grouped = re.compile(rf"[-+]?[1-9]\d?\d?([{re.escape(marks)}]\d{{3}})+([{decimal}]\d*)?")

    def number(text: str) -> float:
        text = text.replace("\N{MINUS SIGN}", "-")
        if grouped.fullmatch(text):
            text = text.translate(dict.fromkeys(map(ord, marks)))
        try:
            value = math.nan if other in text or "_" in text else float(text.replace(decimal, "."))
        except ValueError:
            return math.nan
        return math.nan if math.isinf(value) else value  # INF is also a word

    return pd.Series(list(map(number, texts.tolist())), texts.index, float)
