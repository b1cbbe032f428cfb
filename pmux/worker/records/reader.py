"""Reading records with the standard library. This is the reference for every faster way."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import json
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Callable, Optional

from ..stages.blocks import split_lines
from ..stages.stream import Stream
from ..wire.errors import TaskError
from ..wire.frames import Frame
from ..wire.steps import FileLayout, TotalRecords
from .fields import BLANKS, BadRecord, NumberText, Row, cell_text, excerpt
from .layout import LONGEST_RECORD, STRAY_QUOTE, csv_reader, has_stray_quote, laid_out, record_blocks
from .rows import header_spellings, is_total, may_label_totals

Numbered = tuple[int, Any]  # a line's number, and a JSON object or a list of cells
# Deals with the lines of a block that it is sure of. Gives the number of lines and the others, by index from 0;
# or None to leave the whole block.
Shortcut = Callable[[bytes], Optional[tuple[int, list[tuple[int, bytes]]]]]

AS_WRITTEN = json.JSONDecoder(parse_int=NumberText, parse_float=NumberText, parse_constant=NumberText)
UNCLOSED = "a quote is never closed (see --no-quoting)"
MOST_PROBLEMS = 5
_NEIGHBOURS = 2  # lines on each side, since an empty one may set a subtotal apart
_NOT_UTF8 = "it is not UTF-8 text; name the encoding, such as --encoding=cp1252"
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_IS_TOTAL = "it looks like a row of totals, which would count its records twice; remove it, or add --keep-total"


class Stopped(Exception):
    """A bad record has ended the reading, and is among the reader's problems."""


class _StrayQuote(csv.Error):
    pass


class RecordReader:
    """A part that does not begin its file has the file's layout, in JSON, on the first line of its note."""

    def __init__(self, part: Frame, stream: Stream, step: TotalRecords, decoder: json.JSONDecoder) -> None:
        self.lines = 0  # read so far, as is `size`
        self.size = 0
        self.bad = 0
        self.problems: list[tuple[int, str]] = []
        self.unfinished = False  # a record goes on past the end of the text, and has been left unread
        self._step = step
        self._continues = part.start > 0
        self._is_last = part.is_last
        self._decode = decoder.decode
        self._recent = (b"", b"")  # the last block, and the one that is being read
        self._nearby: list[bytes] = []  # the latter's lines after the former's last, once they are wanted
        if self._continues:
            layout = FileLayout(*json.loads(part.note.partition("\n")[0]))
            self.layout, self._blocks = layout._replace(columns=tuple(layout.columns)), record_blocks(stream)
        else:
            self.layout, self._blocks = laid_out(stream, step.reading, step.groupings)
        columns = self.layout.columns
        self._width = max((place + 1 for place, name in enumerate(columns) if name), default=0)
        self._spellings = header_spellings(columns, self.layout.header)

    def reject(self, line: int, why: str) -> None:
        if not (self._step.keep_going or self._continues):
            raise TaskError(f"line {line}: {why}")
        self.bad += 1
        if len(self.problems) < MOST_PROBLEMS:
            self.problems.append((line, why))
        if not self._step.keep_going:
            raise Stopped  # only the dispatcher knows which line of the file this is

    def as_dicts(self, records: Iterator[Numbered]) -> Iterator[Numbered]:
        columns = self.layout.columns
        if not self.layout.delimiter:
            return records
        if twice := next((name for name in columns if name and columns.count(name) > 1), None):
            raise TaskError(f"two columns are named {excerpt(twice)}")
        named = [(place, name) for place, name in enumerate(columns) if name]
        return ((line, Row({name: cell_text(cells[at]) for at, name in named})) for line, cells in records)

    def batches(self, shortcut: Shortcut | None = None) -> Iterator[Iterator[Numbered]]:
        """The records of each block, which must be read before the next is asked for."""
        carried = b""

        def whole_block(block: bytes, is_last: bool = False) -> Iterator[Numbered]:
            nonlocal carried
            carried = yield from self._block(block, is_last)

        for block in self._body():
            self._recent, self._nearby = (self._recent[1], carried + block), []
            if not carried and shortcut and (outcome := shortcut(block)):
                yield self._single_lines((self.lines + 1 + index, line) for index, line in outcome[1])
                self.lines += outcome[0]
                self.size += len(block)
            else:
                yield whole_block(carried + block)
        if carried and self._is_last:
            yield whole_block(carried, is_last=True)
        self.unfinished = bool(carried) and not self._is_last

    def _body(self) -> Iterator[bytes]:
        skip = 0 if self._continues else self.layout.skip
        for number, block in enumerate(self._blocks):
            if number == 0 and not self._continues:  # the first block holds all that comes before the records
                body = block.removeprefix(codecs.BOM_UTF8).split(b"\n", skip)[-1]
                self.lines, self.size = skip, len(block) - len(body)
                block = body
            if block:
                yield block

    def _single_lines(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[Numbered]:
        if not self.layout.delimiter:
            yield from self._objects(lines)
            return
        for number, line in lines:
            yield from self._rows([line.decode()], number, is_clean=True, is_last=True)

    def _block(self, block: bytes, is_last: bool) -> Generator[Numbered, None, bytes]:
        """Returns the text of a record that does not end in it."""
        rest = b""
        if self.layout.delimiter:
            text = block.decode(errors="surrogateescape").replace("\r\n", "\n")
            lines = io.StringIO(text, newline="\n").readlines()
            is_clean = "\0" not in text and (text.isascii() or not _STRAY_BYTE.search(text))
            done = yield from self._rows(lines, self.lines + 1, is_clean, is_last)
            rest = block.split(b"\n", done)[-1] if done < len(lines) else b""
        else:
            done = block.count(b"\n")
            yield from self._objects(enumerate(split_lines(block), self.lines + 1))
        self.lines += done
        self.size += len(block) - len(rest)
        return rest

    def _objects(self, lines: Iterable[tuple[int, bytes]]) -> Iterator[Numbered]:
        for number, line in lines:
            try:
                text = line.decode().lstrip("\ufeff")  # `cat` leaves a byte order mark amid the text
                if not text or text.isspace():
                    continue
                record = self._decode(text)
            except UnicodeDecodeError:
                self.reject(number, _NOT_UTF8)
            except RecursionError:
                self.reject(number, "it is nested too deeply")
            except (ValueError, ArithmeticError) as error:
                self.reject(number, _why_not_json(text, error))
            else:
                if isinstance(record, dict):
                    yield number, record
                else:
                    self.reject(number, f"{excerpt(text)} is not a JSON object")

    def _rows(self, lines: list[str], first: int, is_clean: bool, is_last: bool) -> Generator[Numbered, None, int]:
        """Returns how many of the lines it has dealt with."""
        columns, spellings, position = self.layout.columns, self._spellings, 0
        delimiter, reading = self.layout.delimiter, self._step.reading
        if not is_clean:  # only newer Pythons read a NUL
            lines = [line.replace("\0", "\udc00") for line in lines]
        while position < len(lines):
            start = position
            source = map(lines.__getitem__, range(start, len(lines)))
            reader = csv_reader(source, delimiter, reading.quoting)
            try:
                for cells in reader:
                    end = start + reader.line_num
                    if end > position + 1 and has_stray_quote(lines[position:end], delimiter, self._width, reading):
                        raise _StrayQuote(STRAY_QUOTE)
                    lead = cells[0].strip(BLANKS + "\ufeff") if cells else ""
                    is_plain = lead and lead not in spellings and len(cells) == len(columns) and is_clean
                    if (is_plain and not may_label_totals(lead)) or self._is_record(cells, first + position):
                        yield first + position, cells
                    position = end
            except (csv.Error, BadRecord) as error:
                is_open = str(error) == "unexpected end of data"
                if is_open and not is_last and sum(map(len, lines[position:])) <= LONGEST_RECORD:
                    break
                self.reject(first + position, UNCLOSED if is_open else _why_not_csv(error))
                # A stray quote must not take the following lines with it.
                position = start + reader.line_num if isinstance(error, BadRecord) else position + 1
        return position

    def _neighbours(self, line: int) -> list[list[str]]:
        """The cells of the lines around this one."""
        if not self._nearby:
            before = (b"\n" * _NEIGHBOURS + self._recent[0]).rsplit(b"\n", _NEIGHBOURS + 1)[-_NEIGHBOURS - 1 : -1]
            self._nearby = before + split_lines(self._recent[1])
        at = line - self.lines - 1 + _NEIGHBOURS
        rows = []
        for text in self._nearby[max(at - _NEIGHBOURS, 0) : at] + self._nearby[at + 1 : at + 1 + _NEIGHBOURS]:
            with contextlib.suppress(csv.Error):
                for cells in csv_reader(
                    [text.decode(errors="replace")], self.layout.delimiter, self._step.reading.quoting
                ):
                    rows.append([cell.strip(BLANKS) for cell in cells])
        return rows

    def _is_record(self, raw: Sequence[str], line: int) -> bool:
        cells = tuple(cell.strip(BLANKS + "\ufeff") for cell in raw)
        text = "".join(cells)
        if not text or self._is_header(cells):
            return False
        if "\udc00" in text or _STRAY_BYTE.search(text):
            raise BadRecord("it holds a NUL byte" if "\udc00" in text else _NOT_UTF8)
        if not self._step.reading.keep_total and is_total(cells, partial(self._neighbours, line)):
            raise BadRecord(_IS_TOTAL)
        if len(cells) < self._width or any(cells[len(self.layout.columns) :]):
            whose = "the header has" if self.layout.header else "--fields names"
            separated = f"{len(cells)} field{'s' * (len(cells) > 1)} separated by {self.layout.delimiter!r}"
            raise BadRecord(f"it has {separated}, but {whose} {self._width}")
        return True

    def _is_header(self, cells: Sequence[str]) -> bool:
        spellings, columns = self._spellings, self.layout.columns
        if len(cells) != len(columns) or not all(cell in spellings for cell in cells if cell):
            return False
        names, expected = [spellings.get(cell, "").lower() for cell in cells], list(map(str.lower, columns))
        if names != expected and sorted(names) == sorted(expected):
            # Not a bad record, since skipping it would misread all those that follow.
            raise TaskError(
                "its header comes again with the columns in another order; give its parts as separate files"
            )
        return names == expected


def _why_not_json(text: str, error: Exception) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "it holds a number that is too long"
    if error.pos >= len(text.rstrip()):
        return "its JSON is cut short; each record must be whole on one line"
    return f"it is not valid JSON: {error.msg.removesuffix(' at').lower()} at column {error.pos + 1}"


def _why_not_csv(error: Exception) -> str:
    if isinstance(error, (BadRecord, _StrayQuote)):
        return str(error)
    if "new-line" in str(error):
        return "it holds a carriage return outside quotes"
    return "text follows a closing quote (see --no-quoting)"
