"""Read a text file with pyarrow, from the line and with the separator that give the names."""

import csv
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from click import ClickException
from pyarrow import csv as arrow

from sktransport.cli.files import HEADER_ROWS, DataFile, Source
from sktransport.cli.numerals import DOUBTFUL, measurements

_STATED = {b"\xef\xbb": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_ALIGNMENTS = (rb"[ \t]+", rb"[ \t]{2,}|\t")
_HEAD_BYTES, _SAMPLE_LINES = 2**20, 1000


def read_delimited(source: Source) -> DataFile:
    """Read the wanted columns as text or, where they plainly are measurements, as numbers."""
    with source.opening():
        data = pa.input_stream(source.path).read()
        # What cannot be decoded is refused later, if it is in a column that is used.
        if (encoding := _STATED.get(data[:2], source.encoding or "utf-8")) != "utf-8":
            data = data.decode(encoding, "replace").encode()
    for _ in range(source.skip_footer):
        data = data.rstrip(b"\r\n,;\t| ")
        data = data[: max(data.rfind(b"\n"), data.rfind(b"\r"), 0)]
    layouts = [(sep, b"") for sep in source.sep or ",;\t| "]
    layouts += [("\t", gap) for gap in _ALIGNMENTS if source.sep in (None, " ")]
    rows, errors = [], []
    for sep, gap in layouts:
        head = _align(data[:_HEAD_BYTES], gap).splitlines(keepends=True)
        for start in range(len(head))[source.skip_rows :][:HEADER_ROWS]:
            lines = (line.decode(errors="replace") for line in head[start : start + 20])
            reader = csv.reader(lines, delimiter=sep, skipinitialspace=sep != " ")
            with suppress(csv.Error):  # a title may open a quotation that never ends
                rows.append(header := next(reader))
                if not source.absent(header) and not (sep == " " and "" in header[1:]):
                    table = _align(data, gap), head, start + reader.line_num
                    try:
                        return _read(replace(source, sep=sep), header, *table).without_blanks()
                    except ClickException as error:
                        errors.append(error)
                        break
    raise errors[0] if errors else source.no_header(rows)


def _align(data: bytes, gap: bytes) -> bytes:
    """Put one tab between columns that are aligned with spaces."""
    if not gap:
        return data
    data = b"\n".join(map(bytes.strip, data.splitlines()))
    return re.sub(rb'("[^"\n]*")|' + gap, lambda found: found[1] or b"\t", data)


def _read(source: Source, header: list[str], data: bytes, head: list[bytes], top: int) -> DataFile:
    """Read what is under the first ``top`` lines, as fast as may be if nothing is amiss."""
    sep, start = source.sep or "", sum(map(len, head[:top]))
    first = b"".join(head[top:-1][:_SAMPLE_LINES])
    sample, spaced = _text(first, sep).encode(), f'{sep} "'.encode() in first
    source, numbers = measurements(_cut(source, header, sample, [], lambda _: "skip"), source)
    with suppress(pa.ArrowInvalid):
        frame = _cut(source, header, memoryview(data)[start:], numbers)
        # Quotation marks need a closer look if they span lines, or follow a space.
        if b'"' not in data or (len(frame) == data.count(b"\n", start, -1) + 1 and not spaced):
            frame.index += top + 1
            return DataFile(source, frame, typed=False)
    text, uneven = _text(data[start:], sep), dict[int, Any]()
    numbering = np.delete(top + 1 + np.arange(text.count("\n")), _continued(source, text, top + 1))

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row
        return "skip"

    with source.opening():
        try:
            frame = _cut(source, header, text.encode(), numbers, set_aside)
        except pa.ArrowInvalid:  # a cell is not a plain number
            frame = _cut(source, header, text.encode(), [], set_aside)
    for position, row in uneven.items():
        if row.text.strip(f"{sep} \t\x1a"):
            raise source.error(
                f"line {numbering[position]} has {row.actual_columns} field(s) and the "
                f"header has {len(header)}, so its values may be in the wrong columns. Correct it, "
                f"quoting any value that contains {sep!r}. For notes at the end, pass "
                f"{{--}}skip-footer N."
            )
    frame.index = np.delete(numbering, list(uneven))
    return DataFile(source, frame, typed=False)


def _cut(
    source: Source, header: list[str], body: Any, numbers: list[str], on_uneven: Any = None
) -> pd.DataFrame:
    wanted = {name: str(j) for name, j in source.positions(header).items()}
    text, names = pa.dictionary(pa.int32(), pa.string()), [*map(str, range(len(header)))]
    every_line = {"newlines_in_values": bool(on_uneven), "ignore_empty_lines": False}
    table = arrow.read_csv(
        pa.py_buffer(body),
        arrow.ReadOptions(use_threads=False, block_size=2**22, column_names=names),
        arrow.ParseOptions(delimiter=source.sep, invalid_row_handler=on_uneven, **every_line),
        arrow.ConvertOptions(
            include_columns=sorted(set(wanted.values())),
            column_types={j: pa.float64() if n in numbers else text for n, j in wanted.items()},
            # Where no column is text, "NA" must stay apart from a blank row.
            null_values=["", ".", *DOUBTFUL] if len(numbers) < len(wanted) else [""],
            decimal_point=source.decimal or ".",
        ),
    )
    return pd.DataFrame({name: table[j].to_pandas() for name, j in wanted.items()}, copy=False)


def _text(data: bytes, sep: str) -> str:
    text = b"\n".join(data.splitlines()).decode(errors="replace") + "\n"
    return text if sep == " " else text.replace(f'{sep} "', f'{sep}"')


def _continued(source: Source, text: str, first: int) -> list[int]:
    """Find the lines that continue a quoted cell, which pyarrow would let run on for ever."""
    sep, line, seen, continued = re.escape(source.sep or ""), 0, 0, list[int]()
    for cell in re.finditer(rf'"(?<![^{sep}\n]")((?:[^"]++|"")*+)(" *?(?=[{sep}\n]))?', text):
        if breaks := cell[1].count("\n"):
            line, seen = line + text.count("\n", seen, cell.start()), cell.start()
            if not cell[2]:
                raise source.error(f"the quotation marks from line {first + line} do not pair up.")
            continued += range(line + 1, line + 1 + breaks)
    return continued
