"""What is asked of a data file, and the cells that were found in it."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import pandas as pd
from click import ClickException, echo

HEADER_ROWS = 100
_EMPTY = ("", "#MERGED")


def tidy(text: Any) -> str:
    """Remove what cannot be seen: spaces around text, and different codings of an accent."""
    return unicodedata.normalize("NFC", str(text)).strip(" \0").strip()


def _key(name: Any) -> str:
    return " ".join(tidy(name).split()).casefold()


def note(message: str) -> None:
    """Tell the user how their data were understood."""
    echo(f"Note: {message}", err=True)


@dataclass(frozen=True)
class Source:
    """A file, the columns wanted from it, those that are codes, and the options for reading it."""

    path: Path
    columns: Sequence[str]
    codes: Sequence[str] = ()
    prefix: str = "--"
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    sheet: str | None = None
    na: Sequence[str] = ()
    not_na: Sequence[str] = ()

    def error(self, message: str) -> ClickException:
        """Make an error about this file; ``{--}`` stands for the start of its options."""
        return ClickException(f"{self.path}: {message.replace('{--}', self.prefix)}")

    def marks(self, name: str) -> list[str]:
        """List the user's own marks for a gap in a column."""
        return [tidy(mark.removeprefix(f"{name}=")) for mark in self.na]

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Surround a library's reader, each of which has its own exceptions for a damaged file."""
        try:
            yield
        except Exception as error:
            why = "Pass {--}encoding." if isinstance(error, UnicodeError) else error
            raise self.error(f"it cannot be read as a {self.path.suffix} file. {why}") from error

    def absent(self, row: Iterable[Any]) -> list[str]:
        """List the wanted columns that a row does not name."""
        names = {_key(cell) for cell in row}
        return [name for name in self.columns if _key(name) not in names]

    def positions(self, header: Sequence[Any]) -> dict[str, int]:
        """Find each wanted column in the header; letter case counts only in a tie."""
        positions = {}
        for name in self.columns:
            found = [j for j, cell in enumerate(header) if _key(cell) == _key(name)]
            found = [j for j in found if tidy(header[j]) == name] or found
            if len(found) > 1:
                raise self.error(f"{len(found)} columns are named {name!r}. Rename all but one.")
            if not found:
                raise self.no_header([header])
            positions[name] = found[0]
        return positions

    def no_header(self, rows: Iterable[Sequence[Any]]) -> ClickException:
        """Make the error for a file in which no row has every name, from the nearest row."""
        filled = filter(None, ([tidy(cell)[:80] for cell in row if tidy(cell)] for row in rows))
        names = min(filled, key=lambda row: (len(self.absent(row)), len(row) < 2), default=[])
        if not names:
            return self.error("it is empty.")
        name = self.absent(names)[0]
        advice = "".join(f" Did you mean {n!r}?" for n in get_close_matches(name, names, 1, 0.75))
        if {"\0", "\N{REPLACEMENT CHARACTER}"} & set("".join(names)):
            advice += " Pass {--}encoding, such as cp1252, or if it is not text, save it as CSV."
        advice += " Check {--}sep." * bool(self.sep)
        return self.error(f"there is no column {name!r}. The names begin {names[:30]}.{advice}")


@dataclass(frozen=True)
class DataFile:
    """The wanted columns, indexed by each row's place in the file, and what it declares of them."""

    source: Source
    frame: pd.DataFrame
    typed: bool = True
    """The format tells text from numbers, and has rows and not lines."""
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    categories: Sequence[str] = ()
    dates: Sequence[str] = ()

    def place(self, row: int) -> str:
        """Name a row as the user would find it."""
        return f"{'row' if self.typed else 'line'} {row}"

    def without_blanks(self) -> Self:
        """Leave out the blank rows and the notes of a table that people lay out themselves."""
        blank = self.frame
        for name in self.frame:
            if (cells := blank[name]).dtype.kind not in "if":
                texts = cells.drop_duplicates().astype(str)
                cells = cells.mask(cells.isin(texts[texts.str.strip(" \t\0\xa0").isin(_EMPTY)]))
            if (blank := blank[cells.isna()]).empty:
                return self
        note(
            f"{self.source.path} has {len(blank):,} row(s) with nothing in the columns in use, "
            f"first at {self.place(blank.index[0])}. They are left out."
        )
        return replace(self, frame=self.frame.drop(blank.index))
