"""Turn a column's cells into numbers or categories, and stop wherever that would be a guess."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from sktransport.cli.files import DataFile, tidy
from sktransport.cli.numerals import DOUBTFUL, PADDED, readings
from sktransport.samples.columns import date_error
from sktransport.samples.text import MAX_CODES

Kind = Literal["numbers", "codes", "either"]

_LISTED = 12
# What a float keeps of a code: not 007, 1.10 or a very long one.
_PLAIN_CODE = r"-?(0|[1-9]\d{0,14})([.,](0+|\d*[1-9]))?"
_BAND = r"[<>≤≥]=? ?[\d.]+|\d+ ?(\+|[a-zA-Z]|- ?\d+)"
_OR_GAP = "If it means missing, pass {--}na {text}."
_OR_CODES = "If the column holds categories, name it in --categorical."
_NOT_A_NUMBER = f"is not a number. Correct it, or check {{--}}decimal. {_OR_GAP} {_OR_CODES}"
_AS_TEXT = f"is stored as text. To read numbers, give their mark, as {{--}}decimal '.'. {_OR_CODES}"
_AMBIGUOUS = "could have a decimal mark or a thousands separator. Pass {--}decimal '.' or ','."
_DOUBT = f"could be a gap or a category. {_OR_GAP} If it is real, pass {{--}}not-na {{text}}."
_FAULTS = {
    "#ERROR": f"is a spreadsheet error. {_OR_GAP}",
    "#FORMULA": "is a formula with no stored value. Open the file in a spreadsheet, and save it.",
    "#MERGED": "is merged with the cell to its left. Unmerge them.",
    "(?s).*\ufffd.*": "is in another encoding. Pass {--}encoding, such as cp1252 for Windows.",
}


@dataclass(frozen=True)
class Variable:
    """One column of floats or of text, with any value labels, and whether its values are codes."""

    file: DataFile
    name: str
    values: pd.Series
    labels: dict[Any, str]
    coded: bool

    @classmethod
    def read(cls, file: DataFile, name: str, kind: Kind) -> Self:
        """Read a column as the kind that its role needs."""
        cells, labels = file.frame[name], file.labels.get(name, {})
        labels = {code: tidy(label) for code, label in labels.items() if isinstance(code, Real)}
        coded = kind == "codes" or (kind == "either" and name in file.categories)
        raw = cls(file, name, cells, labels, coded)
        if kind != "codes" and (name in file.dates or cells.dtype.kind in "mM"):
            raise date_error(f"{file.source.path}: column {name!r}")
        marks = file.source.marks(name)
        missing = [code for code, label in labels.items() if label in marks]
        missing += next(iter(readings(marks, file.source).values())).dropna().tolist()
        if cells.dtype.kind != "f" and (coded or cells.dtype.kind not in "iu"):
            return raw._from_text(kind, marks, missing)
        # By way of its digits, a single-precision 0.1 becomes the 0.1 of a text file.
        numbers = (cells.astype(str) if cells.dtype == np.float32 else cells).astype(float)
        return replace(raw, values=numbers.mask(numbers.isin(missing)) if missing else numbers)

    @property
    def numeric(self) -> bool:
        """Whether the values are numbers."""
        return bool(self.values.dtype.kind == "f")

    @cached_property
    def distinct(self) -> tuple[Any, list[Any]]:
        """Each row's position, or -1, among the distinct values; whole numbers are integers."""
        positions, values = pd.factorize(self.values)
        whole = [int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist()]
        return positions, whole

    @property
    def levels(self) -> list[Any]:
        """The distinct values in order."""
        return sorted(self.distinct[1])

    @property
    def fully_labelled(self) -> bool:
        """Whether every value has a label."""
        return bool(self.labels) and set(self.levels) <= set(self.labels)

    def describe(self) -> str:
        """List the values, with their labels."""
        levels, labels = self.levels, self.labels
        parts = [f"{c} = {labels[c]!r}" if c in labels else repr(c) for c in levels[:_LISTED]]
        return ", ".join(parts) + (f" and {len(levels) - _LISTED} more" if levels[_LISTED:] else "")

    def refuse(self, wrong: pd.Series, message: str) -> None:
        """Stop at the first of the rows that are wrong, if there are any."""
        if wrong.any():
            place = self.file.place(wrong.idxmax())
            raise self.file.source.error(f"{place}, column {self.name!r}: {message}")

    def _from_text(self, kind: Kind, marks: list[str], missing: list[float]) -> Self:
        """Decide what each distinct cell is, and from that what the column is."""
        source, (positions, cells) = self.file.source, self.distinct

        def refuse(wrong: pd.Series, message: str) -> None:
            if wrong.any():
                text = repr(texts[wrong.idxmax()][:80])
                rows = pd.Series(positions == wrong.idxmax(), self.values.index)
                self.refuse(rows, f"{text} {message.replace('{text}', text)}")

        texts = pd.Series(map(tidy, cells), dtype=object)
        stored = pd.Series([float(c) if isinstance(c, Real | Decimal) else np.nan for c in cells])
        written = readings(texts.where(stored.isna(), ""), source)
        found = [stored.fillna(numbers) for numbers in written.values()]
        numbers, coded, labels = found[0], self.coded, self.labels
        kept, real = ~(texts.isin(marks) | numbers.isin(missing)), texts.isin(source.not_na)
        doubtful = kept & ~real & texts.str.upper().isin([mark.upper() for mark in DOUBTFUL])
        kept &= real | ~(doubtful | texts.str.fullmatch(r"(\.[a-z]?)?"))
        if kept.any() and texts[kept].str.lower().isin(["false", "true"]).all():
            numbers, labels = (texts.str.lower() == "true") * 1.0, {0: "FALSE", 1: "TRUE"}
            texts, found, stored = numbers.astype(str), [numbers], numbers
        digits, words = kept & numbers.notna(), kept & numbers.isna()
        for pattern, message in _FAULTS.items() if words.any() else ():
            refuse(words & texts.str.fullmatch(pattern), message)
        if kind == "either" and digits.any() and not coded:
            declared, few = self.file.typed and stored.isna().all(), kept.sum() <= MAX_CODES
            if words.any():
                coded = few and (declared or texts[words].str.fullmatch(_BAND).all())
            else:
                whole = few and not any(numbers[kept] % 1)
                coded = texts.str.match(PADDED).any() or (declared and whole)
                if declared and not (coded or source.decimal or source.thousands):
                    refuse(digits, _AS_TEXT)
        if not coded:
            refuse(words & (digits.any() or texts.str.fullmatch(r"-?\d+[.,]\d+")), _NOT_A_NUMBER)
            refuse(digits & (numbers != found[-1]), _AMBIGUOUS)
        refuse(doubtful & words.any(), _DOUBT)
        if words.any() or (coded and not texts[digits].str.fullmatch(_PLAIN_CODE).all()):
            values = pd.Categorical(texts.where(kept)).take(positions, allow_fill=True)
        else:
            values = np.append(numbers.where(kept), np.nan)[positions]
        values = pd.Series(values, self.values.index, copy=False)
        return replace(self, values=values, labels=labels, coded=bool(coded))
