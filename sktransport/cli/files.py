"""A data file whose layout has been checked: one header, then one row a person."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import pandas as pd
from click import ClickException

from sktransport.cli.formats import Cells, Source, read_cells

_SUMMARY = r"\s*((.* |sub-?)?totals?|sum|summe|gesamt|mean|average|median)\W*(\(.*\))?\s*"
_LAST_ROWS = 5
_NAMES_LISTED = 30


def tidy(text: Any) -> str:
    """Remove what cannot be seen: spaces around text, and different codings of an accent."""
    return unicodedata.normalize("NFC", str(text)).strip()


@dataclass(frozen=True)
class DataFile:
    """A file's cells, with the means to say where one of them is."""

    source: Source
    cells: Cells

    @classmethod
    def read(cls, source: Source, columns: Sequence[str]) -> Self:
        """Read a file that must have these columns."""
        cells = read_cells(source)
        frame = cells.frame.rename(columns=tidy)
        frame = frame.iloc[: max(len(frame) - source.skip_footer, 0)]
        if frame.columns.empty:
            raise source.error("it is empty.")
        file = cls(source, replace(cells, frame=frame))
        file._check_header(columns)
        if frame.empty:
            raise source.error("it has column names but no rows of data.")
        file._check_lengths()
        if cells.by_hand:
            file._check_totals()
        return file

    def __len__(self) -> int:
        return len(self.cells.frame)

    def error_at(self, row: int, column: str, message: str) -> ClickException:
        """Make an error about one cell."""
        return self.source.error(f"{self.cells.unit} {row}, column {column!r}: {message}")

    def footer_error(self, row: int, evidence: str, advice: str = "") -> ClickException:
        """Make the error for a row that is not a person's."""
        return self.source.error(
            f"{self.cells.unit} {row} {evidence}, so it looks like a total or a note. Delete it"
            f"{self._or_skip(row)}.{advice}"
        )

    def _or_skip(self, row: int) -> str:
        """Offer to leave out a row if it is near the end."""
        rows = int((self.cells.frame.index >= row).sum())
        option = f"{self.source.prefix}skip-footer {rows + self.source.skip_footer}"
        return (
            f", or pass {option} to leave out the rows from there on" if rows <= _LAST_ROWS else ""
        )

    def _check_header(self, columns: Sequence[str]) -> None:
        frame, prefix = self.cells.frame, self.source.prefix
        names = list(frame.columns)
        for column in columns:
            if (count := names.count(column)) > 1:
                raise self.source.error(
                    f"{count} columns are named {column!r}. Rename all but one."
                )
            if count:
                continue
            folded = {name.casefold(): name for name in names}
            close = get_close_matches(column.casefold(), folded, n=1, cutoff=0.75)
            if close:
                advice = f"Did you mean {folded[close[0]]!r}?"
            elif any("\0" in name for name in names):
                advice = f"Pass {prefix}encoding, probably utf-16-le."
            else:
                advice = "" if set(columns) & set(names) else self.cells.advice
            listed = ", ".join(repr(name[:80]) for name in names[:_NAMES_LISTED])
            more = f" and {len(names) - _NAMES_LISTED} more" if names[_NAMES_LISTED:] else ""
            raise self.source.error(
                f"there is no column {column!r}. It has {listed}{more}. {advice}".rstrip()
            )

    def _check_lengths(self) -> None:
        frame, prefix = self.cells.frame, self.source.prefix
        if self.cells.uneven is None or self.cells.uneven[0] not in frame.index:
            return
        line, length = self.cells.uneven
        raise self.source.error(
            f"line {line} has {length} field(s) and the header has {frame.shape[1]}, so its values "
            f"may be in the wrong columns. Correct the line, putting quotation marks around any "
            f"value that contains the separator, or check {prefix}sep{self._or_skip(line)}."
        )

    def _check_totals(self) -> None:
        """Refuse rows that a spreadsheet's user added to sum up or to comment on the others."""
        texts = self.cells.frame.astype("string")
        blanks = (texts == "").sum(axis=1)
        for _, column in texts.items():
            marked = column.str.fullmatch(_SUMMARY, case=False) & ~column.isin(self.source.not_na)
            if not (rows := column.index[marked]).size:
                continue
            # "Total" is also a kind of surgery, so the rows must stand out in another way too.
            others = column[~marked & (column != "")].head(100)
            if (
                (len(rows) == 1 and rows[0] in column.index[-_LAST_ROWS:])
                or (blanks[rows] > blanks.median()).all()
                or (len(others) and pd.to_numeric(others, "coerce").notna().all())
            ):
                cell = repr(column[rows[0]])
                advice = f" If it is a real value, pass {self.source.prefix}not-na {cell}."
                raise self.footer_error(rows[0], f"says {cell}", advice)
        last = [cell for cell in map(tidy, texts.iloc[-1]) if cell]
        if len(last) == 1 and texts.shape[1] > 2 and pd.isna(pd.to_numeric(last[0], "coerce")):
            raise self.footer_error(texts.index[-1], f"holds only {last[0]!r}")
