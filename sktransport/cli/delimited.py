"""Read a text file with pyarrow, from the line and with the separator that give the names."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from click import ClickException
from pyarrow import csv as arrow

from sktransport.cli.files import HEADER_ROWS, DataFile, Source, tidy
from sktransport.cli.numerals import DOUBTFUL, padded, readings

_DECLARED = {b"\xef\xbb": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_SEPARATORS = (",", ";", "\t", "|", " ")
_ALIGNMENTS = (r"[ \t]+", r"[ \t]{2,}|\t")
_TEXT = pa.dictionary(pa.int32(), pa.string())
# With over half of these first rows different, a column of numbers is not one of codes.
_SAMPLE = 2000


def read_delimited(source: Source) -> DataFile:
    """Read the wanted columns as text or, where they plainly are measurements, as numbers."""
    with source.opening():
        data = pa.input_stream(source.path).read()
        encoding = _DECLARED.get(data[:2], source.encoding or "utf-8")
        # What cannot be decoded is refused later, if it is in a column that is used.
        text = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace").read()
    for _ in range(source.skip_footer):
        text = text.rstrip("\n" + "".join(_SEPARATORS)).rpartition("\n")[0]
    head = text[:5_000_000].split("\n", source.skip_rows + HEADER_ROWS)
    layouts = [(sep, "") for sep in source.sep or _SEPARATORS]
    layouts += [("\t", gap) for gap in _ALIGNMENTS if source.sep in (None, " ")]
    rows, errors = [], []
    for start in range(source.skip_rows, len(head)):
        for sep, gap in layouts:
            lines = (_align(line[:100_000], gap) + "\n" for line in head[start : start + 20])
            reader = csv.reader(lines, delimiter=sep, skipinitialspace=sep != " ")
            with suppress(csv.Error):  # a title may open a quotation that never ends
                rows.append(header := next(reader))
                if source.absent(header) or (sep == " " and "" in header[1:]):
                    continue
                above = start + reader.line_num
                body = _align(text[sum(len(line) + 1 for line in head[:above]) :], gap)
                try:
                    return _read(replace(source, sep=sep), header, body, above + 1)
                except ClickException as error:
                    errors.append(error)
    raise errors[0] if errors else source.no_header(rows)


def _align(text: str, gap: str) -> str:
    """Put a tab between columns that are aligned with spaces."""
    if not gap:
        return text
    text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
    return re.sub(f'("[^"\n]*")|{gap}', lambda found: found[1] or "\t", text)


def _read(source: Source, header: list[str], body: str, first: int) -> DataFile:
    sep, wanted = source.sep or "", {name: str(j) for name, j in source.positions(header).items()}
    if '"' in body and sep != " ":
        body = body.replace(f'{sep} "', f'{sep}"')
    data = pa.py_buffer((body := body.rstrip("\n") + "\n").encode())
    uneven: dict[int, Any] = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row
        return "skip"

    def cut(data: Any, numbers: Sequence[str] = (), decimal: str = ".") -> pd.DataFrame:
        uneven.clear()
        names = [str(j) for j in range(len(header))]
        table = arrow.read_csv(
            data,
            arrow.ReadOptions(use_threads=False, block_size=min(len(data), 2**30) + 1, column_names=names),
            arrow.ParseOptions(
                delimiter=sep,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow.ConvertOptions(
                include_columns=sorted(set(wanted.values())),
                column_types={
                    j: pa.float64() if n in numbers else _TEXT for n, j in wanted.items()
                },
                null_values=["", ".", *DOUBTFUL],
                decimal_point=decimal,
                check_utf8=False,
            ),
        )
        return pd.DataFrame({name: table[j].to_pandas() for name, j in wanted.items()}, copy=False)

    sample = "\n".join(body[: _SAMPLE * 25 * len(header)].split("\n", _SAMPLE)[:-1]) + "\n"
    measured = _measurements(cut(pa.py_buffer(sample.encode())), source)
    try:
        frame = cut(data, *measured)
    except pa.ArrowInvalid:  # a later cell is not a plain number, and is to be named
        frame = cut(data)
    lines = first + np.arange(body.count("\n") if '"' in body else len(frame) + len(uneven))
    if len(lines) != len(frame) + len(uneven):
        lines = np.delete(lines, _continued(source, body, first))
    for position, row in uneven.items():
        if row.text.strip(f"{sep} \t\x1a"):
            raise source.error(
                f"line {lines[position]} has {row.actual_columns} field(s) and the header has "
                f"{len(header)}, so its values may be in the wrong columns. Correct the line, "
                f"putting quotation marks around any value that contains {sep!r}. If it is a note "
                "at the end, pass {--}skip-footer with the number of such lines."
            )
    frame.index = np.delete(lines, list(uneven))
    blank = np.ones(len(frame), dtype=bool)
    for _, cells in frame.items():
        if cells.dtype == float:
            blank &= np.isnan(cells.to_numpy())
        elif blank.any():
            blank &= cells.isin([text for text in cells.cat.categories if not tidy(text)]).values
    return DataFile(source, frame, typed=False).without_blanks(pd.Series(blank, frame.index))


def _measurements(sample: pd.DataFrame, source: Source) -> tuple[list[str], str]:
    """Choose the columns that pyarrow can be left to read as numbers, and their decimal mark."""
    names, marks = [], {".", ","}
    for name, cells in sample.items():
        texts = pd.Series(cells.cat.categories, dtype="string[pyarrow]").str.strip()
        if len(texts) > _SAMPLE / 2 and name not in source.codes and not padded(texts):
            found = readings(texts, source)
            if len(found) == 1 or found["."].equals(found[","]):
                names, marks = [*names, name], marks & set(found)
    return (names, max(marks)) if marks else ([], ".")


def _continued(source: Source, body: str, first: int) -> list[int]:
    """Find the lines that continue a quoted cell, which pyarrow would let run on for ever."""
    sep, line, seen = re.escape(source.sep or ""), 0, 0
    continued: list[int] = []
    for cell in re.finditer(rf'"(?<![^{sep}\n]")((?:[^"]++|"")*+)(" *?(?=[{sep}\n]))?', body):
        if breaks := cell[1].count("\n"):
            line, seen = line + body.count("\n", seen, cell.start()), cell.start()
            if not cell[2]:
                raise source.error(
                    f"the quotation marks from line {first + line} on do not pair up around "
                    "whole fields. Correct them."
                )
            continued += range(line + 1, line + 1 + breaks)
    return continued
