"""Turn a column's cells into numbers or text, and stop wherever that would be a guess."""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from numbers import Number, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from click import ClickException

from sktransport.cli.files import DataFile, tidy
from sktransport.cli.formats import Source

_BLANK = r"(\.[a-z]?)?"
# These are gaps among numbers, but among words they could be real: NA is also North America.
_DOUBTFUL = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
_TRUTH = {"false": 0.0, "true": 1.0}
_SPACE = "[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
_MARKED_NUMBER = rf"[-+]?(\d{{1,3}}(([.,']|{_SPACE})\d{{3}})+|\d*)([.,]\d+)?([eE][-+]?\d+)?"
# What a float keeps of a code: not 007, 1.10 or a very long one.
_PLAIN_CODE = r"-?(0|[1-9]\d{0,14})([.,](0|\d*[1-9]))?"


@dataclass(frozen=True)
class Variable:
    """One column: floats or text, missing where there is a gap, indexed by place in the file."""

    file: DataFile
    name: str
    values: pd.Series
    labels: dict[Any, str] = field(default_factory=dict)
    """The label of each numeric code that has one."""
    categorical: bool = False
    """The values are codes, whatever they look like."""

    @classmethod
    def read(cls, file: DataFile, name: str, *, categorical: bool = False) -> Self:
        """Read a column."""
        cells = file.cells.frame[name]
        labels = file.cells.labels.get(name, {})
        labels = {code: tidy(label) for code, label in labels.items() if isinstance(code, Real)}
        categorical = categorical or isinstance(cells.dtype, pd.CategoricalDtype)
        raw = cls(file, name, cells, labels, categorical)
        typed = cells.dtype.kind == "f" or (cells.dtype.kind in "iu" and not categorical)
        variable = raw._from_numbers() if typed else raw._from_text()
        variable._check_last_row()
        return variable

    @property
    def numeric(self) -> bool:
        """Whether the values are numbers."""
        return bool(self.values.dtype.kind == "f")

    @property
    def levels(self) -> list[Any]:
        """The distinct values in order, whole numbers as integers."""
        return [_whole(value) for value in sorted(self.values.dropna().unique().tolist())]

    def error_at(self, wrong: pd.Series, message: str) -> ClickException:
        """Make an error about the first of the rows that are wrong."""
        return self.file.error_at(wrong.idxmax(), self.name, message)

    def check_spellings(self) -> None:
        """Refuse categories that are probably one category, typed in two ways."""
        usual: dict[str, str] = {}
        for text in [] if self.numeric else self.values.value_counts().index:
            if usual.setdefault(fold(text), text) != text:
                raise self.error_at(
                    self.values == text,
                    f"{text!r} differs from {usual[fold(text)]!r} only in letter case, spaces or "
                    "stray marks. Spell them alike or, if they do differ, name the column in "
                    "--categorical.",
                )

    @property
    def _marks(self) -> list[str]:
        """The user's marks of missing values, where they apply to this column."""
        return [tidy(mark.removeprefix(f"{self.name}=")) for mark in self.file.source.na]

    @property
    def _missing_codes(self) -> list[float]:
        codes = _parse(pd.Series(self._marks, dtype="string"), self.file.source).dropna()
        return [*codes, *(code for code, label in self.labels.items() if label in self._marks)]

    def _from_numbers(self) -> Self:
        values = self.values.to_numpy()
        # By way of its digits, a single-precision 0.1 becomes the 0.1 of a text file.
        values = values.astype(str) if values.dtype == np.float32 else values
        numbers = pd.Series(values.astype(float), self.values.index)
        return replace(self, values=numbers.mask(numbers.isin(self._missing_codes)))

    def _from_text(self) -> Self:
        source, cells = self.file.source, self.values
        written = pd.Series(True, cells.index)
        if not isinstance(cells.dtype, pd.StringDtype):  # a spreadsheet mixes numbers and text
            written = cells.astype(object).map(lambda cell: isinstance(cell, str))
            cells = cells.astype(object).map(lambda cell: _as_text(cell, source.decimal or "."))
        texts = cells.astype("string").fillna("").str.strip()
        numbers = _parse(texts, source)
        kept = ~(texts.isin(self._marks) | numbers.isin(self._missing_codes))
        numbers, words = numbers.where(kept), texts[kept & numbers.isna()].str.normalize("NFC")
        real = words.isin(source.not_na)
        blank = words.str.fullmatch(_BLANK) & ~real
        doubtful = words.str.lower().isin(_DOUBTFUL) & ~real
        doubts, words = words[doubtful], words[~(blank | doubtful)]
        digits = texts[numbers.notna()]

        if len(words) and digits.empty and words.str.lower().isin(list(_TRUTH)).all():
            truths = words.str.lower().map(_TRUTH).astype(float).reindex(texts.index)
            return replace(self, values=truths, labels={0: "FALSE", 1: "TRUE"})
        self._refuse(words[words == "#ERROR"], "is a spreadsheet error. " + self._if_missing)
        if not self.categorical:
            self._check_numbers(digits[written[digits.index]], words, any_numbers=len(digits) > 0)
        if words.empty and (not self.categorical or digits.str.fullmatch(_PLAIN_CODE).all()):
            return replace(self, values=numbers)
        if len(words):
            self._refuse(
                doubts,
                f"could mean missing or be a real category. {self._if_missing} If it is real, "
                f"pass {source.prefix}not-na {{text}}.",
            )
        return replace(self, values=pd.concat([digits, words]).astype(object).reindex(texts.index))

    def _check_numbers(self, written: pd.Series, words: pd.Series, any_numbers: bool) -> None:
        source, prefix = self.file.source, self.file.source.prefix
        self._refuse(
            words[words.str.fullmatch(_MARKED_NUMBER) & words.str.contains(r"\d")],
            f"is not a number with the decimal mark {source.decimal or '.'!r}. Give the file's "
            f"marks, such as {prefix}decimal ',' or {prefix}thousands ','.",
        )
        if any_numbers:
            self._refuse(
                words,
                f"is not a number, though others in the column are. {self._if_missing} If the "
                "column holds categories, name it in --categorical. Otherwise correct the file.",
            )
        pointed = written.str.contains(".", regex=False)
        # Where commas separate the fields, three decimals throughout are just that.
        settled = source.decimal or (source.separator == "," and pointed.all())
        if not settled and written.str.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})?|0").all():
            self._refuse(
                written[pointed],
                f"could have a decimal point or a thousands separator. Pass {prefix}decimal "
                f"'.' for the first, or {prefix}decimal ',' {prefix}thousands '.' for the second.",
            )

    @property
    def _if_missing(self) -> str:
        return f"If it means missing, pass {self.file.source.prefix}na {{text}}."

    def _refuse(self, cells: pd.Series, message: str) -> None:
        """Stop at the first of these cells, if there are any."""
        if len(cells):
            text = repr(cells.iloc[0][:80])
            message = f"{text} {message.replace('{text}', text)}"
            raise self.file.error_at(cells.index[0], self.name, message)

    def _check_last_row(self) -> None:
        """Refuse a row of totals that has no label."""
        if self.numeric and not self.categorical and self.file.cells.by_hand:
            above, last = self.values.iloc[:-1], self.values.iloc[-1]
            if (
                (above > 0).sum() > 5
                and above.min() >= 0
                and np.isclose(above.sum(), last, 1e-4, 0)
            ):
                evidence = f"has the sum of column {self.name!r}"
                raise self.file.footer_error(self.values.index[-1], evidence)


def fold(label: Any) -> str:
    """Give what is left of a label without letter case, spacing, unseen marks and a full stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return "".join(c for c in text if c.isprintable() and c != " ").strip("*").rstrip(".")


def _parse(texts: pd.Series, source: Source) -> pd.Series:
    """Read the numbers that are written with the file's marks; anything else gives NaN."""
    decimal, whole = source.decimal or ".", r"\d+"
    separator = _SPACE if source.thousands == " " else re.escape(source.thousands or "")
    if separator:
        whole += rf"|[1-9]\d{{0,2}}({separator}\d{{3}})+"
    mark = re.escape(decimal)
    texts = texts.str.replace("\N{MINUS SIGN}", "-")
    valid = texts[texts.str.fullmatch(rf"[-+]?(({whole})({mark}\d*)?|{mark}\d+)([eE][-+]?\d+)?")]
    if separator:
        valid = valid.str.replace(separator, "", regex=True)
    return valid.str.replace(decimal, ".").astype(float).reindex(texts.index)


def _as_text(cell: Any, decimal: str) -> str:
    if pd.isna(cell) is True:
        return ""
    return str(_whole(cell)).replace(".", decimal) if isinstance(cell, Number) else str(cell)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
