"""Read the wanted columns of a file, with the library that its extension names."""

import re
from codecs import lookup
from dataclasses import replace
from functools import partial
from typing import Any

import openpyxl
import pandas as pd
import pyreadstat
from pyarrow import parquet

from sktransport.cli.delimited import read_delimited
from sktransport.cli.files import HEADER_ROWS, DataFile, Source, tidy

_STATISTICAL = {"dta": "dta", "sav": "sav", "zsav": "sav", "sas7bdat": "sas7bdat", "xpt": "xport"}
# The display formats by which Stata, SPSS and SAS declare a date or a time.
_DATE_FORMAT = re.compile(
    r"%-?(t[^yg]|d).*|([AEJS]?DATE|(DATE|[DM])?TIME(AMPM)?|(DDMMYY|MMDDYY|YYMMDD|MONYY|YYMM)\w*"
    r"|\w+8601\w+|HHMM|MMSS|TOD|(WEEK|WORD)DAT[EX]|MOYR|QYR|WKYR|YMDHMS)[\d.]*"
)
# Those that show leading zeros in these programs and in Excel, and so declare codes.
_PADDED_FORMAT = re.compile(r"%0\d+\.0[fg]|[NZ]\d+(\.0?)?|00+")


def read_file(source: Source) -> DataFile:
    """Read a file without interpreting any text in it. An unknown extension means text."""
    extension = source.path.suffix.lower()[1:]
    if extension in ("xlsx", "xlsm", "xls"):
        file = _read_workbook(source)
    elif extension in ("parquet", *_STATISTICAL):
        file = _read_parquet(source) if extension == "parquet" else _read_dataset(source, extension)
        file = replace(file, frame=file.frame.iloc[: -source.skip_footer or None])
    else:
        file = read_delimited(source)
    if file.frame.empty:
        raise source.error("it has column names but no rows of data.")
    return file


def _read_parquet(source: Source) -> DataFile:
    with source.opening():
        schema = parquet.read_schema(source.path)
    own = {name: schema.names[j] for name, j in source.positions(schema.names).items()}
    if nested := [name for name in own if schema.field(own[name]).type.num_fields]:
        raise source.error(f"column {nested[0]!r} holds lists or records. Give each a column.")
    with source.opening():
        table = parquet.ParquetFile(source.path).read(sorted(set(own.values())))
    # Without pandas' metadata, a column that was saved as the index is like any other.
    frame = _named(table.to_pandas(ignore_metadata=True, integer_object_nulls=True), own)
    kinds = {c["name"]: c["pandas_type"] for c in (schema.pandas_metadata or {}).get("columns", [])}
    coded = [n for n in own if kinds.get(own[n]) == "categorical" or frame[n].dtype == "category"]
    return DataFile(source, frame, categories=coded)


def _read_dataset(source: Source, extension: str) -> DataFile:
    read = partial(getattr(pyreadstat, f"read_{_STATISTICAL[extension]}"), source.path)
    with source.opening(), source.path.open("rb") as file:
        start = file.read(-1 if extension == "xpt" else 40)
        # Only SAS transport files, and Stata's before release 118, do not state their encoding.
        if extension == "xpt" or (extension == "dta" and not re.search(rb">11[89]<", start)):
            read = partial(read, encoding=source.encoding and lookup(source.encoding).name)
        names = read(metadataonly=True)[1].column_names
    if start.count(b"HEADER RECORD*******MEMB") > 1:
        raise source.error("it holds several data sets. Export the one that you want by itself.")
    own = {name: names[j] for name, j in source.positions(names).items()}
    with source.opening():
        frame, about = read(usecols=[*own.values()], disable_datetime_conversion=True)
    single = {n: "float32" for n, kind in about.readstat_variable_types.items() if kind == "float"}
    labels = {n: about.variable_value_labels.get(own[n], {}) for n in own}
    shown = {n: about.original_variable_types[own[n]] or "" for n in own}
    coded = [n for n in own if about.variable_measure[own[n]] == "nominal"]
    coded += [n for n in own if _PADDED_FORMAT.fullmatch(shown[n])]
    dates = [n for n in own if _DATE_FORMAT.fullmatch(shown[n])]
    return DataFile(source, _named(frame.astype(single), own), True, labels, coded, dates)


def _named(frame: pd.DataFrame, own: dict[str, Any]) -> pd.DataFrame:
    """Give the wanted columns the user's names, and count the rows from one."""
    return frame[[*own.values()]].set_axis([*own], axis=1).set_axis(frame.index + 1)


def _read_workbook(source: Source) -> DataFile:
    old = source.path.suffix.lower() == ".xls"
    # These settings make the libraries keep the merged ranges.
    engine, settings = ("xlrd", {"formatting_info": 1}) if old else ("openpyxl", {"read_only": 0})
    with source.opening(), pd.ExcelFile(source.path, engine, engine_kwargs=settings) as book:
        if not old:
            _mark_uncalculated(book.book, openpyxl.load_workbook(source.path))
        sheets = book.parse(None, header=None, dtype=object, na_filter=False)
    title, top = _find_header(source, sheets)
    # Empty cells are "" here, and NaN is a formula's error, such as #DIV/0!.
    sheet = sheets[title].mask(sheets[title].isna(), "#ERROR")
    own = source.positions(sheet.iloc[top].tolist())
    if old:
        merged, padded = book.book.sheet_by_name(title).merged_cells, []
    else:
        ranges = book.book[title].merged_cells.ranges
        merged = [(r.min_row - 1, r.max_row, r.min_col - 1, r.max_col) for r in ranges]
        body = book.book[title].iter_rows(min_row=top + 2)
        shown = {(n, row[j].number_format) for row in body for n, j in own.items() if row[j].value}
        padded = [name for name, form in shown if _PADDED_FORMAT.fullmatch(form)]
    for first, end, left, right in merged:
        if first > top and first in sheet.index and left in sheet.columns:
            sheet.iloc[first:end, left] = sheet.iat[first, left]
            sheet.iloc[first:end, left + 1 : right] = "#MERGED"
    texts = sheet.iloc[top + 1 :].map(tidy)
    rows = texts.index[(texts != "").any(axis=1)][: -source.skip_footer or None]
    file = DataFile(replace(source, sheet=title), _named(sheet.loc[rows], own), categories=padded)
    return file.without_blanks()


def _find_header(source: Source, sheets: dict[str, pd.DataFrame]) -> tuple[str, int]:
    """Find the one sheet, and the first row of it, that holds the names."""
    if source.sheet not in (None, *sheets):
        raise source.error(f"its sheets are {[*sheets]}. Name one of them with {{--}}sheet.")
    rows = {
        (title, i): row
        for title in ([source.sheet] if source.sheet else sheets)
        for i, *row in sheets[title].iloc[source.skip_rows :][:HEADER_ROWS].itertuples()
    }
    found = dict(place for place in reversed(rows) if not source.absent(rows[place]))
    if len(found) > 1:
        raise source.error(f"the sheets {sorted(found)} all fit. Name one with {{--}}sheet.")
    if not found:
        raise source.no_header(rows.values())
    return found.popitem()


def _mark_uncalculated(values: Any, formulas: Any) -> None:
    """Mark the formulas that have no stored value; one that gives "" has a type of text."""
    for cell in (c for sheet in formulas for row in sheet for c in row if c.data_type == "f"):
        stored = values[cell.parent.title][cell.coordinate]
        if stored.value is None and stored.data_type == "n":
            stored.value = "#FORMULA"
