"""Turn a column's cells into numbers or categories, and stop wherever that would be a guess."""

from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from click import ClickException

from sktransport.cli.files import DataFile, fold, tidy
from sktransport.cli.numerals import DOUBTFUL, padded, readings

Kind = Literal["numbers", "codes", "either"]
"""What a column's role needs it to be."""

_FEW_CODES = 20
# What a float keeps of a code: not 007, 1.10 or a very long one.
_PLAIN_CODE = r"-?(0|[1-9]\d{0,14})([.,](0|\d*[1-9]))?"
_IF_MISSING = "If it means missing, pass {--}na {text}."
_DATES = "is a date or a time. Leave it out, or turn it into a number, such as an age."
_CLOCK = r"(.*[ T])?\d+:[0-5]\d(:[\d.]+)?( ?[ap]m|Z|[-+][\d:]+)?"
_BAND = r"[<>≤≥]=? ?[\d.]+|\d+ ?(\+|[a-zA-Z]|- ?\d+)"
_OR_CODES = "If the column holds categories, name it in --categorical."
_NOT_A_NUMBER = f"is not a number, though others in the column are. {_IF_MISSING} {_OR_CODES}"
_AS_TEXT = f"is stored as text. To read numbers, give their mark, as {{--}}decimal '.'. {_OR_CODES}"
_AMBIGUOUS = "could have a decimal mark or a thousands separator. Pass {--}decimal '.' or ','."
_DOUBT = f"could be a gap or a category. {_IF_MISSING} If it is real, pass {{--}}not-na {{text}}."
_FAULTS = {
    "#ERROR$": f"is a spreadsheet error. {_IF_MISSING}",
    "#FORMULA$": "is a formula with no stored value. Open the file in a spreadsheet, and save it.",
    "#MERGED$": "is merged with the cell to its left. Unmerge them.",
    "(?s).*\N{REPLACEMENT CHARACTER}": "is in another encoding. Pass {--}encoding: often cp1252 "
    "for a file saved on Windows.",
}


@dataclass(frozen=True)
class Variable:
    """One column: floats or categories of text, indexed by place in the file."""

    file: DataFile
    name: str
    values: pd.Series
    labels: dict[Any, str]
    """The label of each numeric code that has one."""
    categorical: bool
    """The values are codes, whatever they look like."""

    @classmethod
    def read(cls, file: DataFile, name: str, kind: Kind) -> Self:
        """Read a column."""
        cells, labels = file.frame[name], file.labels.get(name, {})
        labels = {code: tidy(label) for code, label in labels.items() if isinstance(code, Real)}
        coded = kind == "codes" or (kind == "either" and name in file.categories)
        raw = cls(file, name, cells, labels, coded)
        if kind != "codes" and (name in file.dates or cells.dtype.kind in "mM"):
            raise file.source.error(f"column {name!r} {_DATES}")
        marks = [tidy(mark.removeprefix(f"{name}=")) for mark in file.source.na]
        missing = [code for code, label in labels.items() if label in marks]
        if marks:
            missing += [*readings(pd.Series(marks), file.source).values()][0].dropna().tolist()
        if cells.dtype.kind != "f" and (coded or cells.dtype.kind not in "iu"):
            return raw._from_text(kind, marks, missing)
        # By way of its digits, a single-precision 0.1 becomes the 0.1 of a text file.
        numbers = (cells.astype(str) if cells.dtype == np.float32 else cells).astype(float)
        return replace(raw, values=numbers.mask(numbers.isin(missing)) if missing else numbers)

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

    def _from_text(self, kind: Kind, marks: list[str], missing: list[float]) -> Self:
        """Decide what each distinct cell is, and from that what the column is."""
        source, (codes, cells) = self.file.source, _distinct(self.values)

        def refuse(wrong: pd.Series, message: str) -> None:
            if wrong.any():
                text = repr(texts[wrong.idxmax()][:80])
                rows = pd.Series(codes == wrong.idxmax(), self.values.index)
                raise self.error_at(rows, f"{text} {message.replace('{text}', text)}")

        texts, written = _texts(cells), cells.map(lambda cell: isinstance(cell, str)).astype(bool)
        stored = cells.map(lambda c: float(c) if isinstance(c, Real | Decimal) else np.nan)
        stored = stored.astype(float)
        numbers, *others = (
            r.reindex(cells.index).fillna(stored) for r in self._readings(texts[written])
        )
        kept, real = ~(texts.isin(marks) | numbers.isin(missing)), texts.isin(source.not_na)
        doubtful = kept & ~real & texts.str.upper().isin([mark.upper() for mark in DOUBTFUL])
        kept &= real | ~(doubtful | texts.str.fullmatch(r"(\.[a-z]?)?"))
        digits, words = kept & numbers.notna(), kept & numbers.isna()
        for pattern, message in _FAULTS.items():
            refuse(words & texts.str.match(pattern), message)
        coded, labels, few = self.categorical, self.labels, kept.sum() <= _FEW_CODES
        if words.any() and texts[kept].str.lower().isin(["false", "true"]).all():
            numbers, labels = (texts.str.lower() == "true") * 1.0, {0: "FALSE", 1: "TRUE"}
            words[:] = False
        elif kind != "codes":
            refuse(words & texts.str.fullmatch(_CLOCK, case=False), _DATES)
            if kind == "either" and digits.any() and not coded:
                declared = self.file.typed and written[kept].all()
                if words.any():
                    coded = few and (declared or texts[words].str.fullmatch(_BAND).all())
                elif padded(texts[digits]) or (declared and few and not any(numbers[digits] % 1)):
                    coded = True
                elif declared and not (source.decimal or source.thousands):
                    refuse(digits, _AS_TEXT)
            if digits.any() and not coded:
                refuse(words, _NOT_A_NUMBER)
                refuse(digits & (numbers != [*others, numbers][0]), _AMBIGUOUS)
        if words.any():
            refuse(doubtful, _DOUBT)
        if words.any() or (coded and not texts[digits].str.fullmatch(_PLAIN_CODE).all()):
            levels = pd.Categorical(texts.where(kept).astype(object))
            values = pd.Categorical.from_codes(np.r_[levels.codes, -1][codes], dtype=levels.dtype)
        else:
            values = np.append(numbers.where(kept), np.nan)[codes]
        values = pd.Series(values, self.values.index, copy=False)
        return replace(self, values=values, labels=labels, categorical=bool(coded))

    def _readings(self, texts: pd.Series) -> list[pd.Series]:
        """Read numbers; where two decimal marks fit, the other columns in use may show which."""
        found = readings(texts, self.file.source)
        if len(found) > 1 and not found["."].equals(found[","]):
            marks = set(found)
            for _, cells in self.file.frame.select_dtypes(exclude="number").items():
                written = [cell for cell in _distinct(cells)[1] if isinstance(cell, str)]
                marks &= set(readings(_texts(pd.Series(written, dtype=object)), self.file.source))
            found = {mark: found[mark] for mark in marks} if len(marks) == 1 else found
        return [*found.values()]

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


def _distinct(cells: pd.Series) -> tuple[Any, pd.Series]:
    codes, distinct = pd.factorize(cells)
    return codes, pd.Series(np.asarray(distinct, dtype=object), dtype=object)


def _texts(cells: pd.Series) -> pd.Series:
    return pd.Series([tidy(_whole(cell)) for cell in cells], cells.index, dtype=object)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value
