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

from sktransport.cli.files import HEADER_ROWS, DataFile, Source, note
from sktransport.cli.numerals import DOUBTFUL, PADDED, readings

_STATED = {b"\xef\xbb": "utf-8-sig", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}
_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ALIGNMENTS = (rb"[ \t]+", rb"[ \t]{2,}|\t")
_GAPS = ("", ".", *DOUBTFUL)
_HEAD_BYTES, _SAMPLE_LINES = 2**20, 1000
# More different numbers than these in the sample are measurements, and need not be kept as text.
_MOST_FRACTIONS, _MOST_INTEGERS = 20, 500


def read_delimited(source: Source) -> DataFile:
    """Read the wanted columns as text or, where they plainly are measurements, as numbers."""
    with source.opening():
        data = pa.input_stream(source.path, _COMPRESSED.get(source.path.suffix.lower())).read()
        encoding = _STATED.get(data[:2], source.encoding or "utf-8")
        # What cannot be decoded is refused later, if it is in a column that is used.
        if encoding != "utf-8" or not _is_utf8(data):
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
                        return _read(replace(source, sep=sep), header, *table, aligned=bool(gap))
                    except ClickException as error:
                        errors.append(error)
                        break
    raise errors[0] if errors else source.no_header(rows)


def _is_utf8(data: bytes) -> bool:
    """Check without the copies that decoding makes, which take half as long as the reading."""
    buffers = pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)
    with suppress(pa.ArrowInvalid):
        return not pa.LargeStringArray.from_buffers(1, *buffers).validate(full=True)
    return False


def _align(data: bytes, gap: bytes) -> bytes:
    """Put one tab between columns that are aligned with spaces."""
    if not gap:
        return data
    data = b"\n".join(map(bytes.strip, data.splitlines()))
    return re.sub(rb'("[^"\n]*")|' + gap, lambda found: found[1] or b"\t", data)


def _read(
    source: Source, header: list[str], data: bytes, head: list[bytes], top: int, aligned: bool
) -> DataFile:
    """Read what is under the first ``top`` lines, and number each row by its line."""
    sep, start = source.sep or "", sum(map(len, head[:top]))
    first = b"".join(head[top:-1][:_SAMPLE_LINES]) or b"\n"
    if sep != " " and (spaced := f'{sep} "'.encode()) in first:
        first, data = (part.replace(spaced, f'{sep}"'.encode()) for part in (first, data[start:]))
        start = 0
    body, (sample, uneven) = memoryview(data)[start:] or first, _cut(source, header, first, {})
    if sample.empty and not aligned and _are_named([*uneven.values()][:20], sep):
        note(f"The header of {source.path} is one name short, so the first field is a row's name.")
        sample, _ = _cut(source, header := ["", *header], first, {})
    source, varied = _measurements(sample, source)
    # Until the file has shown its decimal mark, a later 1.234 could be either number.
    plain = pa.float64() if source.decimal else pa.int64()
    try:
        frame, uneven = _cut(source, header, body, dict.fromkeys(varied, plain), 2**20)
    except pa.ArrowInvalid:  # a cell is not a plain number, or is longer than a block
        frame, uneven = _cut(source, header, body, dict.fromkeys(varied, pa.string()))
    lines = pd.RangeIndex(len(frame) + len(uneven))
    if b'"' in data and len(lines) != data.count(b"\n", start, -1) + 1:
        lines = _first_lines(source, data[start:], top + 1)[: len(lines)]
    lines += top + 1
    for position, row in uneven.items():
        if row.text.strip(f"{sep} \t\x1a"):
            raise source.error(
                f"line {lines[position]} has {row.actual_columns} field(s) and the header has "
                f"{len(header)}, so its values may be in the wrong columns. Correct it, quoting "
                f"any value that contains {sep!r}. For notes at the end, pass {{--}}skip-footer N."
            )
    frame.index = lines.delete([*uneven]) if uneven else lines
    file = DataFile(source, frame, typed=False).without_blanks()
    for name in file.frame[varied].select_dtypes(exclude="number") if source.decimal else ():
        texts = file.frame[name]
        numbers, *_ = readings(texts, source).values()
        if texts[numbers.isna().to_numpy()].isin([*_GAPS, *source.marks(name)]).all():
            file.frame[name] = numbers.to_numpy()
    return file


def _are_named(rows: list[Any], sep: str) -> bool:
    """Tell R's row names from a separator too many in each line, which must not shift columns."""
    names = {row.text.partition(sep)[0] for row in rows}
    return (
        {row.actual_columns - row.expected_columns for row in rows} == {1}
        and all(name[:1] == '"' or (sep == "\t" and name.isdigit()) for name in names)
        and len(names) == len(rows)
        and not all(row.text.endswith(sep) for row in rows)
    )


def _measurements(sample: pd.DataFrame, source: Source) -> tuple[Source, list[str]]:
    """Learn from a file's first rows its decimal mark, and which columns cannot be codes."""
    names, marks = [], set(source.decimal or ".,")
    for name in set(sample) - set(source.codes):
        texts = sample[name].cat.categories.astype(object).str.strip()
        first, *_ = (found := readings(texts, source)).values()
        marks &= set(found)
        most = _MOST_FRACTIONS if any(first % 1 > 0) else _MOST_INTEGERS
        if first.count() > most and not texts.str.match(PADDED).any():
            names.append(name)
    return replace(source, decimal=marks.pop() if len(marks) == 1 else None), names


def _cut(
    source: Source, header: list[str], body: Any, types: dict[str, Any], block: int = 2**30
) -> tuple[pd.DataFrame, dict[int, Any]]:
    """Cut text into cells, and set aside by position the rows that have too many or too few."""
    uneven = {}

    def set_aside(row: Any) -> str:
        uneven[row.number - 1] = row
        return "skip"

    wanted = {name: str(j) for name, j in source.positions(header).items()}
    text, names = pa.dictionary(pa.int32(), pa.string()), [*map(str, range(len(header)))]
    every_line = {"newlines_in_values": True, "ignore_empty_lines": False}
    table = arrow.read_csv(
        pa.py_buffer(body),
        arrow.ReadOptions(use_threads=False, block_size=block, column_names=names),
        arrow.ParseOptions(delimiter=source.sep, invalid_row_handler=set_aside, **every_line),
        arrow.ConvertOptions(
            include_columns=sorted(set(wanted.values())),
            column_types={j: types.get(name, text) for name, j in wanted.items()},
            # Where no column is text, "NA" must stay apart from a blank row.
            null_values=[*_GAPS, *source.na] if len(types) < len(wanted) else [""],
            decimal_point=source.decimal or ".",
        ),
    )
    return pd.DataFrame({n: table[j].to_pandas() for n, j in wanted.items()}, copy=False), uneven


def _first_lines(source: Source, body: bytes, first: int) -> Any:
    """Find the lines that start a row. pyarrow would let a quoted cell run on for ever."""
    text = b"\n".join(body.splitlines()).decode() + "\n"
    sep, line, seen, continued = re.escape(source.sep or ""), 0, 0, list[int]()
    for cell in re.finditer(rf'"(?<![^{sep}\n]")((?:[^"]++|"")*+)(" *?(?=[{sep}\n]))?', text):
        if breaks := cell[1].count("\n"):
            line, seen = line + text.count("\n", seen, cell.start()), cell.start()
            # Two ditto marks, each alone in its field, would swallow the rows between them.
            if not cell[2] or re.fullmatch(f"{sep}[{sep}\n]|\n{sep}", cell[1][0] + cell[1][-1]):
                raise source.error(f"the quotation marks from line {first + line} do not pair up.")
            continued += range(line + 1, line + 1 + breaks)
    return pd.RangeIndex(text.count("\n")).delete(continued)
