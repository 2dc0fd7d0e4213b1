"""Read a file's cells, with the one library call that its extension names."""

import codecs
import csv
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from click import ClickException

from sktransport._extras import require

_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Source:
    """A file, and how the user says it is written."""

    path: Path
    prefix: str = "--"
    """What this file's options begin with."""
    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    sheet: str | None = None
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()

    @property
    def separator(self) -> str:
        """What is between the fields of a text file."""
        return self.sep or ("," if self.path.suffix.lower() == ".csv" else "\t")

    def error(self, message: str) -> ClickException:
        """Make an error about this file."""
        return ClickException(f"{self.path}: {message}")


@dataclass(frozen=True)
class Cells:
    """A file's rows under its column names, indexed by their place in the file."""

    frame: pd.DataFrame
    unit: str = "row"
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)
    """Stata's value labels, by column."""
    advice: str = ""
    """What to try if the column names look wrong."""
    uneven: tuple[int, int] | None = None
    """The first line that is longer or shorter than the header, and its length."""

    @property
    def by_hand(self) -> bool:
        """Whether people lay the format out themselves, with titles, totals and notes."""
        return bool(self.advice)


def read_cells(source: Source) -> Cells:
    """Read a file without interpreting any text in it."""
    extension = source.path.suffix.lower()
    if extension not in _READERS:
        raise source.error(
            f"the extension says how to read a file, and must be one of {', '.join(_READERS)}. "
            "Rename the file, or save it in one of those formats."
        )
    try:
        return _READERS[extension](source)
    except ClickException:
        raise
    except UnicodeError as error:
        raise source.error(
            f"its text is not {source.encoding or 'UTF-8'}. Pass {source.prefix}encoding: often "
            "cp1252 for a file saved on Windows, or utf-16 for Excel's Unicode text."
        ) from error
    except Exception as error:  # each library has exceptions of its own for a damaged file
        raise source.error(f"it cannot be read as a {extension} file. {error}") from error


def _read_text(source: Source) -> Cells:
    sep, encoding = source.separator, codecs.lookup(source.encoding or "utf-8").name
    blocks, rows, width, uneven, line = [], {}, 0, None, source.skip_rows + 1
    # Not pandas.read_csv, which silently pads a short line and so shifts its values.
    with source.path.open(
        encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline=""
    ) as file:
        for _ in zip(range(source.skip_rows), file, strict=False):
            pass
        reader = csv.reader(file, delimiter=sep, skipinitialspace=True, strict=True)
        try:
            for row in reader:
                if any(map(str.strip, row)):
                    width = width or len(row)
                    if len(row) != width:
                        uneven = uneven or (line, len(row))
                        row = (row + [""] * width)[:width]
                    rows[line] = row
                if len(rows) == _ROWS_AT_ONCE:
                    blocks.append(pd.DataFrame(list(rows.values()), list(rows), dtype="string"))
                    rows = {}
                line = source.skip_rows + reader.line_num + 1
        except csv.Error as error:
            raise source.error(
                f"the quotation marks from line {line} on do not pair up around whole fields "
                f"({error}). Correct them, or pass {source.prefix}sep if the separator is not "
                f"{sep!r}, or {source.prefix}skip-rows if the line is a title."
            ) from error
    frame = pd.concat([*blocks, pd.DataFrame(list(rows.values()), list(rows), dtype="string")])
    advice = (
        f"If the separator is not {sep!r}, pass {source.prefix}sep; if the names are not on the "
        f"first line, {source.prefix}skip-rows."
    )
    return Cells(_under_header(frame), "line", advice=advice, uneven=uneven)


def _read_excel(source: Source) -> Cells:
    require("xlrd" if source.path.suffix.lower() == ".xls" else "openpyxl", "cli")
    sheets = pd.read_excel(source.path, sheet_name=None, header=None, dtype=object, na_filter=False)
    names = [name for name, sheet in sheets.items() if len(sheet)]
    if source.sheet not in names and (source.sheet is not None or len(names) != 1):
        raise source.error(
            f"its sheets with data are {names}. Name one of them with {source.prefix}sheet."
        )
    sheet = sheets[source.sheet or names[0]].iloc[source.skip_rows :]
    # Empty cells are "" here, and NaN is a formula's error, such as #DIV/0!.
    sheet = sheet.mask(sheet.isna(), "#ERROR").set_axis(sheet.index + 1)
    filled = sheet.map(lambda cell: bool(str(cell).strip())).any(axis=1)
    advice = f"If the names are not in the first row, pass {source.prefix}skip-rows."
    return Cells(_under_header(sheet[filled]), advice=advice)


def _read_statistical(function: str) -> Callable[[Source], Cells]:
    def read(source: Source) -> Cells:
        reader = getattr(require("pyreadstat", "cli"), function)
        frame, about = reader(source.path, encoding=source.encoding)
        single = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
        frame = frame.astype({name: "float32" for name in single if frame[name].dtype == float})
        return Cells(_numbered(frame), labels=about.variable_value_labels)

    return read


def _read_parquet(source: Source) -> Cells:
    # Without pandas' metadata, a column that was saved as the index is a column like any other.
    table = require("pyarrow.parquet", "cli").read_table(source.path)
    return Cells(_numbered(table.to_pandas(ignore_metadata=True, integer_object_nulls=True)))


def _under_header(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.iloc[1:].set_axis(list(frame.iloc[0]), axis=1) if len(frame) else frame


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(range(1, len(frame) + 1))


_READERS = {
    ".csv": _read_text,
    ".tsv": _read_text,
    ".tab": _read_text,
    ".txt": _read_text,
    ".dta": _read_statistical("read_dta"),
    ".sas7bdat": _read_statistical("read_sas7bdat"),
    ".xpt": _read_statistical("read_xport"),
    ".xlsx": _read_excel,
    ".xlsm": _read_excel,
    ".xls": _read_excel,
    ".parquet": _read_parquet,
}
