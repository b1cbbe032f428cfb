"""Counts and sums of records by key, in bounded memory.

The output is lines of JSON: `Batch` lists, whose keys may repeat, and a `Report` object for each part of a file.
A CSV part may have been cut from its file amid a record, which only the part before it can tell. So its batches
stand between a DOUBTFUL line and its report.
"""

from __future__ import annotations

import contextlib
import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal, localcontext
from typing import TYPE_CHECKING, Any, Callable, NamedTuple

from ..stages import sizes
from ..stages.stream import Stream, Surroundings, as_bytes
from ..wire.errors import TaskError
from ..wire.frames import Frame, unframed
from ..wire.steps import Grouping, TotalRecords
from .fields import MISSING, BadRecord, cell_text, column_of, composed, excerpt, key_text, lookup, plain_name
from .numbers import EXACT, ZERO, number_of
from .reader import AS_WRITTEN, Numbered, RecordReader, Stopped

if TYPE_CHECKING:
    from ..fast.record_groups import FastTotals

DOUBTFUL = b"null\n"
MEMORY_BUDGET = 160 << 20
BATCH = 1 << 16  # groups
_ENTRY_SIZE = 200  # for a count or a sum, beyond the key's text
_MOST_FIELDS_SHOWN = 30

Key = tuple[str, ...]
Expand = Callable[[Any], Iterable[Any]]


class Batch(NamedTuple):
    grouping: int
    keys: Sequence[Sequence[str]]  # by column, as are the sums
    counts: Sequence[int]
    sums: Sequence[Sequence[str]]

    def encode(self) -> bytes:
        return json.dumps(self, separators=(",", ":")).encode() + b"\n"


class Report(NamedTuple):
    """Line numbers count from the start of the text that was read."""

    name: str
    start: int
    lines: int
    size: int
    unfinished: bool
    bad: int
    problems: list[tuple[int, str]]
    has_records: bool
    seen: list[str]  # of the fields that were asked for
    fields: list[str]  # some that there are
    columns: Sequence[str] | None = None  # of a table: the fields that were asked for and that its header names


class Totals:
    """Each key has a number, which is its place in the lists of counts and sums."""

    def __init__(self, sums: int) -> None:
        self.numbers: dict[Key, int] = defaultdict(itertools.count().__next__)
        self.counts: list[int] = []
        self.sums: list[list[Decimal]] = [[] for _ in range(sums)]
        self._text_size = 0

    @property
    def size(self) -> int:
        """About how much memory it holds."""
        return self._text_size + len(self.counts) * _ENTRY_SIZE * (1 + len(self.sums))

    def add(self, keys: Iterable[Key], counts: Iterable[int], sums: Iterable[Iterable[Decimal]]) -> None:
        places, totals = list(map(self.numbers.__getitem__, keys)), self.counts
        fresh = len(self.numbers) - len(totals)
        self._text_size += sum(map(len, map("".join, itertools.islice(reversed(self.numbers), fresh))))
        totals += [0] * fresh
        for place, count in zip(places, counts):
            totals[place] += count
        for column, amounts in zip(self.sums, sums):
            column += [ZERO] * fresh
            with localcontext(EXACT):
                for place, amount in zip(places, amounts):
                    column[place] += amount

    def batches(self, grouping: int) -> Iterator[Batch]:
        keys = list(self.numbers)
        for some in (slice(start, start + BATCH) for start in range(0, len(keys), BATCH)):
            sums = [[format(total, "f") for total in column[some]] for column in self.sums]
            yield Batch(grouping, list(zip(*keys[some])), self.counts[some], sums)


def fields_of(groupings: Iterable[Grouping], others: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys([*(name for keys, sums in groupings for name in keys + sums), *others]))


def no_column(names: Iterable[str], columns: Sequence[str]) -> str:
    others = ", ".join(map(excerpt, columns[:_MOST_FIELDS_SHOWN]))
    return f"it has no column {' or '.join(map(repr, names))}; it has {others}"


def total_records(step: TotalRecords, surroundings: Surroundings, stream: Stream) -> Stream:
    vectorised = step.vectorised and sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_KEYS)
    return total_parts(step, as_bytes(stream), AS_WRITTEN, vectorised=vectorised)


def total_parts(
    step: TotalRecords,
    frames: Iterable[bytes],
    decoder: json.JSONDecoder,
    expand: Expand | None = None,
    vectorised: bool = False,
    transformed: Sequence[str] = (),
) -> Iterator[bytes]:
    """`expand` turns each record into those to be counted, or raises BadRecord. They should have `transformed` too."""
    tables = _Tables(step, vectorised)
    for part, text in unframed(frames):
        reader = RecordReader(part, text, step, decoder)
        is_doubtful = bool(part.start and reader.layout.delimiter)
        if is_doubtful:
            yield from tables.flush()
            yield DOUBTFUL
        totalling = _Totalling(step.groupings, reader, tables, expand, transformed)
        with contextlib.suppress(Stopped):
            yield from totalling.run()
        if is_doubtful:
            yield from tables.flush()
        yield json.dumps(totalling.report(part)._asdict()).encode() + b"\n"
    yield from tables.flush()


class _Tables:
    """The totals of all the files in a task."""

    def __init__(self, step: TotalRecords, vectorised: bool) -> None:
        self.totals = [Totals(len(sums)) for _, sums in step.groupings]
        self.fast: FastTotals | None = None
        if vectorised:
            from ..fast import record_groups

            self.fast = record_groups.FastTotals(step.groupings, fields_of(step.groupings), step.reading.quoting)

    @property
    def size(self) -> int:
        return sum(totals.size for totals in self.totals) + (self.fast.size if self.fast else 0)

    def flush(self) -> Iterator[bytes]:
        for number, totals in enumerate(self.totals):
            yield from map(Batch.encode, totals.batches(number))
            self.totals[number] = Totals(len(totals.sums))
        yield from map(Batch.encode, self.fast.drain() if self.fast else ())


class _Totalling:
    """One part of a file."""

    def __init__(
        self,
        groupings: Sequence[Grouping],
        reader: RecordReader,
        tables: _Tables,
        expand: Expand | None,
        transformed: Sequence[str],
    ) -> None:
        self._groupings = groupings
        self._reader = reader
        self._tables = tables
        self._expand = expand
        self._names = fields_of(groupings, transformed)
        self._unseen = set(self._names)
        self._fields = [] if expand else list(filter(None, reader.layout.columns))
        self._has_records = False
        self._places: list[int | None] = []  # of the names among the columns
        if reader.layout.delimiter and not expand:
            try:
                self._places = [column_of(reader.layout.columns, name) for name in self._names]
            except BadRecord as error:
                raise TaskError(str(error)) from None
            if self._fields and (lacking := [name for name, at in zip(self._names, self._places) if at is None]):
                raise TaskError(no_column(lacking, self._fields))
            self._unseen -= {name for name, place in zip(self._names, self._places) if place is not None}

    def run(self) -> Iterator[bytes]:
        reader, fast = self._reader, self._tables.fast
        if fast:
            fast.begin_file(reader.layout, self._places)
        for records in reader.batches(fast.take if fast else None):
            self._add(reader.as_dicts(records) if self._expand else records)
            if self._tables.size > MEMORY_BUDGET:
                yield from self._tables.flush()
        if fast and fast.seen is not None:
            self._note(fast.example)
            self._unseen -= fast.seen

    def report(self, part: Frame) -> Report:
        reader = self._reader
        header = set(map(plain_name, reader.layout.columns))
        return Report(
            name=part.name,
            start=part.start,
            lines=reader.lines,
            size=reader.size,
            unfinished=reader.unfinished,
            bad=reader.bad,
            problems=reader.problems,
            has_records=self._has_records,
            seen=[name for name in self._names if name not in self._unseen],
            fields=self._fields[:_MOST_FIELDS_SHOWN],
            columns=[name for name in self._names if plain_name(name) in header] if header else None,
        )

    def _note(self, record: Any) -> None:
        self._has_records = True
        if isinstance(record, dict) and not self._fields:
            self._fields = list(map(str, record))

    def _add(self, records: Iterator[Numbered]) -> None:
        names, expand, values_of = self._names, self._expand, self._values_reader()
        key_places = sorted({names.index(name) for keys, _ in self._groupings for name in keys})
        sum_places = sorted({names.index(name) for _, sums in self._groupings for name in sums})
        key_rows: list[list[str]] = []
        sum_rows: list[list[Decimal]] = []
        for line, record in records:
            kept = len(key_rows)
            try:
                for each in expand(record) if expand else (record,):
                    values = values_of(each)
                    key_rows.append([key_text(values[place]) for place in key_places])
                    if sum_places:
                        sum_rows.append([self._number(values, place) for place in sum_places])
                    if not self._has_records:
                        self._note(each)
                    if self._unseen:
                        self._unseen -= {name for name, value in zip(names, values) if value is not MISSING}
            except (BadRecord, RecursionError) as error:
                del key_rows[kept:], sum_rows[kept:]
                self._reader.reject(line, str(error) if isinstance(error, BadRecord) else "it is nested too deeply")
        if key_rows:
            keys = dict(zip((names[place] for place in key_places), zip(*key_rows)))
            if self._reader.layout.delimiter:
                keys = {name: tuple(map(composed, column)) for name, column in keys.items()}
            sums = dict(zip((names[place] for place in sum_places), zip(*sum_rows)))
            for totals, grouping in zip(self._tables.totals, self._groupings):
                rows = list(zip(*(keys[name] for name in grouping.keys)))
                totals.add(rows, [1] * len(rows), (sums[name] for name in grouping.sums))

    def _values_reader(self) -> Callable[[Any], list[Any]]:
        names, places = self._names, self._places
        if places:
            return lambda cells: [MISSING if place is None else cell_text(cells[place]) for place in places]
        return lambda record: [record[name] if name in record else lookup(record, name) for name in names]

    def _number(self, values: list[Any], place: int) -> Decimal:
        try:
            return number_of(values[place], self._reader.layout.decimal)
        except BadRecord as error:
            raise BadRecord(f"{self._names[place]}: {error}") from None
