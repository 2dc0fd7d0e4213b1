"""Tell real categories from text that only looks like them."""

import datetime
import re
from typing import Any

from sktransport._messages import InputError, arg
from sktransport.samples.columns import Labels, date_error

MAX_LEVELS = 1000

_NUMBER = re.compile(r"[-+]?[$€£]?(\d[\d.,' ]*|[.,]\d+)(e[-+]?\d+)? ?%?", re.IGNORECASE)
_PADDED = re.compile(r"0\d")
_GAP = re.compile(r"\.[a-z]?|n/?a|#n/a|nan|null|\?+|-+", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?, \d{{4}})([ T:].*)?",
    re.IGNORECASE,
)
# Titres and mixtures, such as 1:40 and 70:30, are not times.
_TIME = re.compile(
    r"(?!(1|[3-9][05]):\d\d$)\d+:[0-5]\d(:[\d.]+)?( ?[ap]m|z|\+[\d:]+)?", re.IGNORECASE
)
# Up to this many whole numbers written as text are taken to be codes, such as sites or stages.
MAX_CODES = 20


def check_categories(labels: Labels, name: str) -> None:
    """Refuse dates, times, numbers stored as text, identifiers and too many levels."""
    dates = sum(map(_is_date, labels.levels))
    if dates > len(labels.levels) / 2 and not labels.declared:
        raise date_error(name)
    if not labels.declared:
        check_not_numbers(labels, name)
    n_levels, n_rows = len(labels.levels), int((labels.codes >= 0).sum())
    if n_levels == n_rows > 5 or (not labels.declared and n_levels > max(MAX_CODES, n_rows / 2)):
        raise InputError(
            f"{name} has {n_levels} different values in {n_rows} rows, so it looks like an "
            "identifier. Leave it out of the covariates; if it marks clusters, "
            f"pass it as {arg('clusters')}."
        )
    if n_levels > MAX_LEVELS:
        raise InputError(
            f"{name} has {n_levels} categories and the limit is {MAX_LEVELS}. Merge categories, "
            f"or pass it as {arg('clusters')}."
        )


def check_not_numbers(labels: Labels, name: str) -> None:
    """Refuse a column of numbers that a stray mark or a decimal comma turned into text."""
    if labels.numeric:
        return
    texts = [str(level).strip() for level in labels.levels]
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    strays = [text for text in texts if not _NUMBER.fullmatch(text)]
    if not numbers:
        return
    # Top-coded counts such as "12+" are labels; measurements with a "<0.1" among them are not.
    whole = all(text.isdigit() for text in numbers)
    mostly_numbers = len(numbers) > max(MAX_CODES / (1 if whole else 2), 3 * len(strays))
    if strays and (mostly_numbers or all(map(_GAP.fullmatch, strays))):
        remedy = (
            "Correct such entries, or mark them as missing when reading the file "
            f"({arg(f'na_values={strays[:3]!r}')})"
        )
        if strays[0].startswith(tuple("<>≤≥")):  # these are not missing at random
            remedy = "Replace such entries with a number, such as the limit"
        raise InputError(
            f"{name} holds numbers stored as text, because of {strays[0]!r}. {remedy}."
        )
    if strays or labels.declared or (whole and any(map(_PADDED.match, numbers))):
        return
    if commas := [text for text in numbers if "," in text]:
        raise InputError(
            f"{name} holds numbers stored as text, such as {commas[0]!r}. Read the file with "
            f"{arg('decimal=' + repr(','))} for a decimal comma, or "
            f"{arg('thousands=' + repr(','))} for a thousands separator."
        )
    if len(numbers) > MAX_CODES or not whole:
        raise InputError(
            f"{name} holds numbers stored as text, such as {numbers[-1]!r}. Convert it to numbers, "
            f"or, if they are codes, give it {arg('a categorical type')}."
        )


def _is_date(level: Any) -> bool:
    if isinstance(level, str):
        return any(form.fullmatch(level.strip()) for form in (_DATE, _TIME))
    return isinstance(level, datetime.date | datetime.time | datetime.timedelta)
