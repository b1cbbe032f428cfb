"""Telling from the start of a file how its records are written."""

from __future__ import annotations

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from ..stages.blocks import blocks
from ..stages.stream import LONGEST_LINE, LongLine, Stream, Surroundings, as_bytes
from ..wire.errors import TaskError
from ..wire.steps import FileLayout, Grouping, Reading, SniffRecords
from .fields import BLANKS, plain_name
from .numbers import mark_shown_by
from .rows import SampleRow, are_whole_rows, header_among, named

SAMPLE_SIZE = 1 << 16  # the lines that begin within this many bytes decide
LONGEST_RECORD = 16 << 20  # of CSV, where a stray quote would otherwise swallow the file
STRAY_QUOTE = "a quote joins lines that could each be a row; add --no-quoting if they are, or else --format=csv"
_SAMPLE_ROWS = 200
_DELIMITERS = ",;\t|"
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


class _Guess(NamedTuple):
    score: tuple[float, ...]
    delimiter: str
    header: SampleRow | None
    records: list[SampleRow]
    rival: SampleRow | None = None  # a row that could be the header too


def sniff_records(step: SniffRecords, _surroundings: Surroundings, stream: Stream) -> Stream:
    layout, _ = laid_out(stream, step.reading, step.groupings, is_whole=False)
    yield json.dumps(layout).encode() + b"\n"


def csv_reader(lines: Iterable[str], delimiter: str, quoting: bool) -> Any:
    csv.field_size_limit(1 << 30)
    style: Any = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=delimiter, quoting=style, skipinitialspace=True, strict=True)


def has_stray_quote(lines: Sequence[str], delimiter: str, width: int, reading: Reading) -> bool:
    """For the lines of one record. Many writers of tabs and bars never quote, so a quote there may be just text."""
    return len(lines) > 1 and delimiter in "\t|" and reading.format != "csv" and are_whole_rows(lines, delimiter, width)


def laid_out(
    stream: Stream, reading: Reading, groupings: Sequence[Grouping], is_whole: bool = True
) -> tuple[FileLayout, Iterator[bytes]]:
    """A file's layout, and all its text as UTF-8, in blocks of lines."""
    start, chunks = _peek(as_bytes(stream))
    encoding = next((name for mark, name in _MARKS if start.startswith(mark)), reading.encoding)
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    if not is_utf8:
        start, chunks = _peek(_transcoded(chunks, encoding, is_whole))
    ends_with_returns = b"\r" in start[:SAMPLE_SIZE] and b"\n" not in start[: SAMPLE_SIZE + 1]
    if ends_with_returns:
        chunks = (chunk.replace(b"\r", b"\n") for chunk in chunks)
    start, text = _peek(record_blocks(chunks))
    sample = start[: start.find(b"\n", SAMPLE_SIZE - 1) + 1 or None].decode("utf-8-sig", "surrogateescape")
    layout = _layout_of(sample, reading, groupings)
    return layout._replace(cuttable=layout.cuttable and is_utf8 and not ends_with_returns), text


def record_blocks(stream: Stream) -> Iterator[bytes]:
    try:
        yield from as_bytes(blocks(stream, bounded=True))
    except LongLine:
        raise TaskError(f"it has a line of over {LONGEST_LINE >> 20} MB, which is too long for a record") from None


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    start = bytearray()
    while len(start) <= SAMPLE_SIZE and (chunk := next(chunks, b"")):
        start += chunk
    return bytes(start), chain([bytes(start)] if start else [], chunks)


def _transcoded(chunks: Iterator[bytes], encoding: str, is_whole: bool) -> Iterator[bytes]:
    """The mere start of a file may end amid a character."""
    decode = codecs.getincrementaldecoder(encoding)().decode
    try:
        yield from filter(None, (decode(chunk).encode() for chunk in chunks))
        yield decode(b"", is_whole).encode()
    except UnicodeError as error:
        raise TaskError(f"it is not {encoding} text: {getattr(error, 'reason', error)} (see --encoding)") from None


def _layout_of(sample: str, reading: Reading, groupings: Sequence[Grouping]) -> FileLayout:
    if sample.startswith("PK\x03\x04"):
        raise TaskError("it is a workbook or a zip archive; save the sheet as CSV")
    first_line = sample.partition("\n")[0]
    if first_line.count("\0") * 4 > len(first_line) and first_line.strip("\0")[-1:] != "}":
        raise TaskError("it is not UTF-8 text; if it is UTF-16, add --encoding=utf-16")
    is_table = reading.format in ("csv", "tsv") or (not reading.format and (reading.delimiter or reading.fields))
    if not is_table:
        if re.match(r"\s*\[\s*[{\]]", sample):
            raise TaskError("it is a JSON array, not JSON Lines; `jq -c '.[]'` converts it")
        starts = [line.lstrip()[0] for line in sample.split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS] if line.strip()]
        if reading.format or not starts or starts[0] == "{" or sample.count('\n{"') * 2 >= sample.count("\n") > 1:
            return FileLayout(decimal=reading.decimal)
    return _table_layout(io.StringIO(sample, newline="\n").readlines(), reading, groupings)


def _table_layout(lines: list[str], reading: Reading, groupings: Sequence[Grouping]) -> FileLayout:
    wanted = {plain_name(name) for keys, sums in groupings for name in keys + sums}
    hint = re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE) if lines else None
    delimiters = reading.delimiter or (hint[1] if hint else "\t" if reading.format == "tsv" else _DELIMITERS)
    guesses = (_guess(_rows(lines, bool(hint), each, reading.quoting), each, reading, wanted) for each in delimiters)
    _, delimiter, header, records, rival = max(guesses, key=lambda guess: guess.score)
    if header and rival:
        either = f"line {rival.first_line + 1} or line {header.first_line + 1}"
        raise TaskError(f"its header could be {either}; name every column, or remove what is above the header")
    if header and has_stray_quote(lines[header.first_line : header.next_line], delimiter, len(header.cells), reading):
        raise TaskError(f"line {header.first_line + 1}: {STRAY_QUOTE}")
    columns = tuple(header.cells) if header else reading.fields
    if not columns and any(line.strip(BLANKS + delimiter) for line in lines[bool(hint) :]):
        raise TaskError("its header is not valid CSV: a quote is out of place (see --no-quoting)")
    if any("\udc80" <= character <= "\udcff" for character in "".join(columns)):
        raise TaskError("its header is not UTF-8 text; name the encoding, such as --encoding=cp1252 or utf-16")
    summed = {plain_name(name) for grouping in groupings for name in grouping.sums}
    places = [place for place, name in enumerate(columns) if plain_name(name) in summed]
    marks = {mark_shown_by(cell) for place in places for row in records for cell in row.cells[place : place + 1]} - {""}
    unknown = "?" if marks or delimiter == ";" else ""  # semicolons are the custom where commas are decimal marks
    return FileLayout(
        delimiter=delimiter,
        columns=columns,
        header=lines[header.first_line].rstrip("\r\n") if header else "",
        skip=header.next_line if header else int(bool(hint)),
        decimal=reading.decimal or (marks.pop() if len(marks) == 1 else unknown),
        cuttable=all(row.next_line == row.first_line + 1 for row in records),
    )


def _rows(lines: list[str], position: int, delimiter: str, quoting: bool) -> list[SampleRow]:
    """Those that can be read and are not empty."""
    rows: list[SampleRow] = []
    while position < len(lines) and len(rows) < _SAMPLE_ROWS:
        reader = csv_reader((line.replace("\0", "") for line in islice(lines, position, None)), delimiter, quoting)
        start = position
        try:
            for raw in reader:
                cells = [cell.strip(BLANKS) for cell in raw]
                if filled := len(cells) - cells.count(""):
                    rows.append(SampleRow(cells, position, start + reader.line_num, filled))
                position = start + reader.line_num
                if len(rows) == _SAMPLE_ROWS:
                    break
        except csv.Error:
            if not rows and delimiter in lines[position]:
                break  # the first record must not be taken for the header
            position += 1
    return rows


def _guess(rows: list[SampleRow], delimiter: str, reading: Reading, wanted: set[str]) -> _Guess:
    if not rows:
        return _Guess((), delimiter, None, [])
    if reading.fields:
        fitting = sum(len(row.cells) == len(reading.fields) for row in rows)
        is_header = list(map(plain_name, rows[0].cells)) == list(map(plain_name, reading.fields))
        header = rows[0]._replace(cells=list(reading.fields)) if is_header else None
        return _Guess((fitting,), delimiter, header, rows[is_header:])
    at, rival = header_among(rows, wanted)
    header, records = rows[at], rows[at + 1 :]
    fitting = sum(len(row.cells) == len(header.cells) for row in records)
    is_table = any(header.cells[1:]) and (at == 0 or fitting > 0)
    score = (named(header, wanted), is_table, (fitting + 1) / len(rows), header.filled)
    return _Guess(score, delimiter, header, records, rival)
