"""Find out which decimal mark a column of text is written with."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from sktransport.cli.files import Source

# These are gaps among numbers, but among words they could be real: NA is also North America.
DOUBTFUL = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N")
PADDED = r"0\d"
FEW_CODES, _MOST_CODES = 20, 1000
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
        texts = pd.Series(sample[name].cat.categories, dtype="string[pyarrow]").str.strip()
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
    separator = f"[{re.escape(marks)}]"
    texts = texts.str.replace("\N{MINUS SIGN}", "-")
    grouped = texts.str.fullmatch(rf"[-+]?[1-9]\d?\d?({separator}\d{{3}})+([{decimal}]\d*)?")
    texts = texts.mask(grouped, texts[grouped].str.replace(separator, "", regex=True))
    texts = texts.mask(texts.str.contains(other, regex=False), "").str.replace(decimal, ".")
    # to_numeric only picks out the numbers, since it can be wrong in the last digit.
    valid = np.isfinite(pd.to_numeric(texts, errors="coerce").astype(float))
    return texts.where(valid, "nan").astype(float)
