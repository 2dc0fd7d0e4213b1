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

HEADER_ROWS = 500
"""How far down the column names are looked for."""


def tidy(text: Any) -> str:
    """Remove what cannot be seen: spaces around text, and different codings of an accent."""
    return unicodedata.normalize("NFC", str(text)).strip(" \0").strip()


def fold(label: Any) -> str:
    """Give what is left of a label without letter case, spacing, unseen marks and a full stop."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    return "".join(c for c in text if c.isprintable() and c != " ").strip("*").rstrip(".")


def note(message: str) -> None:
    """Tell the user how their data were understood."""
    echo(f"Note: {message}", err=True)


@dataclass(frozen=True)
class Source:
    """A file, the columns wanted from it, and what the user says of how it is written."""

    path: Path
    columns: Sequence[str]
    codes: Sequence[str] = ()
    """The columns whose numbers are labels."""
    prefix: str = "--"
    """What this file's options begin with."""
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

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Surround a library's reader, each of which has its own exceptions for a damaged file."""
        try:
            yield
        except UnicodeError as error:
            raise self.error("its text cannot be decoded. Pass {--}encoding.") from error
        except Exception as error:
            raise self.error(f"it cannot be read as a {self.path.suffix} file. {error}") from error

    def absent(self, row: Iterable[Any]) -> list[str]:
        """List the wanted columns that a row does not name."""
        names = {fold(cell) for cell in row}
        return [name for name in self.columns if fold(name) not in names]

    def positions(self, header: Sequence[Any]) -> dict[str, int]:
        """Find each wanted column in the header; letter case only settles ties."""
        positions = {}
        for name in self.columns:
            found = [j for j, cell in enumerate(header) if fold(cell) == fold(name)]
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
            advice += " Pass {--}encoding, such as cp1252 or utf-16-le."
        listed = ", ".join(map(repr, names[:30])) + " and more" * (len(names) > 30)
        return self.error(f"there is no column {name!r}. It has {listed}.{advice}")


@dataclass(frozen=True)
class DataFile:
    """The wanted columns of a file, indexed by each row's place in it."""

    source: Source
    frame: pd.DataFrame
    typed: bool = True
    """The format tells text from numbers."""
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    """The value labels of Stata and SPSS, by column."""
    categories: Sequence[str] = ()
    """The columns that the file declares to be categories."""
    dates: Sequence[str] = ()
    """The columns whose numbers it declares to be dates or times."""

    @property
    def unit(self) -> str:
        """What the index counts."""
        return "row" if self.typed else "line"

    def error_at(self, row: int, column: str, message: str) -> ClickException:
        """Make an error about one cell."""
        return self.source.error(f"{self.unit} {row}, column {column!r}: {message}")

    def without_blanks(self, blank: pd.Series) -> Self:
        """Leave out the blank rows and the notes of a table that people lay out themselves."""
        if not blank.any():
            return self
        note(
            f"{self.source.path} has nothing in the columns in use in {blank.sum():,} "
            f"{self.unit}(s), the first being {self.unit} {blank.idxmax()}. They are left out."
        )
        return replace(self, frame=self.frame[~blank])
