"""A data file whose layout has been checked: one header, then one row a person."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import pandas as pd
from click import ClickException

from sktransport.cli.formats import Cells, Source, read_cells

_SUMMARY = re.compile(
    r"((grand|sub)[- ]?)?(totals?|sum|summe|gesamt|mean|average|median)\b\W*(\(.*\))?",
    re.IGNORECASE,
)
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
        if frame.empty and not set(frame.columns):
            raise source.error("it is empty.")
        file = cls(source, replace(cells, frame=frame))
        file._check_header(columns)
        if frame.empty:
            raise source.error("it has column names but no rows of data.")
        file._check_lengths()
        file._check_footer()
        return file

    def __len__(self) -> int:
        return len(self.cells.frame)

    def error_at(self, row: int, column: str, message: str) -> ClickException:
        """Make an error about one cell."""
        return self.source.error(f"{self.cells.unit} {row}, column {column!r}: {message}")

    def footer_error(self, row: int, evidence: str) -> ClickException:
        """Make the error for a row near the end that is not a person's."""
        return self.source.error(
            f"{self.cells.unit} {row} {evidence}, so it looks like a total or a note. Delete it, "
            f"or {self._skipping(row)}."
        )

    def _skipping(self, row: int) -> str:
        rows = int((self.cells.frame.index >= row).sum()) + self.source.skip_footer
        return f"pass {self.source.prefix}skip-footer {rows} to leave out the rows from there on"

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
        footer = f" If it is a note, {self._skipping(line)}." * (line in frame.index[-_LAST_ROWS:])
        raise self.source.error(
            f"line {line} has {length} field(s) and the header has {frame.shape[1]}, so its values "
            f"may be in the wrong columns. Correct the line, putting quotation marks around any "
            f"value that contains the separator, or check {prefix}sep.{footer}"
        )

    def _check_footer(self) -> None:
        """Refuse totals and notes, which only files that people edit by hand can have."""
        if not self.cells.advice:
            return
        frame = self.cells.frame
        for _, column in frame.items():
            for row, cell in column.iloc[-_LAST_ROWS:].items():
                if _SUMMARY.fullmatch(tidy(cell)) and (column == cell).sum() == 1:
                    raise self.footer_error(row, f"says {cell!r}")
        last = [cell for cell in map(tidy, frame.iloc[-1]) if cell]
        if len(last) == 1 and frame.shape[1] > 2 and pd.isna(pd.to_numeric(last[0], "coerce")):
            raise self.footer_error(frame.index[-1], f"holds only {last[0]!r}")
