"""Counts of distinct lines: short ones in numpy tables, one for each width, and the rest in a dictionary."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..stages.count_records import Record
from ..stages.stream import Chunk, Parts, Stream
from ..stages.tally import BATCH, Tally
from ..wire.steps import MergeCounts
from .bits import Ints, Words
from .lines import NEWLINE, Lines, Octets
from .table import NEWLINES, CountTable, key_rows

_WIDTHS = (1, 2, 4, 8)  # in words. A key always goes to the narrowest table that fits it.
_COUNT_COLUMNS = 7  # as in `uniq -c`
WIDE_COUNT = 10**_COUNT_COLUMNS


class TableTally(Tally):
    def __init__(self) -> None:
        super().__init__()
        self._tables = {width: CountTable(width) for width in _WIDTHS}

    @property
    def keys(self) -> int:
        return super().keys + sum(table.keys for table in self._tables.values())

    @property
    def size(self) -> int:
        return super().size + sum(table.size for table in self._tables.values())

    def add_lines(self, block: Chunk) -> None:
        lines = Lines.of(block)
        total = self.lines + len(lines)
        long, _ = self._add_short(lines, None)
        if long:
            super().add_lines(long)
        self.lines = total

    def add_record(self, record: Record) -> None:
        counts = np.frombuffer(record.counts, np.int64)
        if record.width:  # only a table writes these, so its keys are of the right sizes
            rows = np.frombuffer(record.keys, np.uint64).reshape(len(counts), -1) ^ NEWLINES
            self._tables[record.width // 8].add(rows, counts)
            return
        long, long_counts = self._add_short(Lines.of(record.keys), counts)
        if long and long_counts is not None:
            super().add_record(Record(0, long_counts.tobytes(), long))

    def _add_short(self, lines: Lines, counts: Ints | None) -> tuple[bytes, Ints | None]:
        """Returns the lines that no table fits, and their counts."""
        for width, table in self._tables.items():
            sizes = lines.ends - lines.starts
            fits = sizes <= 8 * width
            if fits.all():
                table.add(key_rows(lines.buffer, lines.starts, sizes, width), counts)
                return b"", None
            if fits.any():
                these, others = fits.nonzero()[0], (~fits).nonzero()[0]
                rows = key_rows(lines.buffer, lines.starts.take(these), sizes.take(these), width)
                table.add(rows, None if counts is None else counts.take(these))
                lines, counts = lines.take(others), None if counts is None else counts.take(others)
        return bytes(lines), counts

    def records(self, parts: int, separator: bytes) -> Iterator[Parts]:
        for table in self._tables.values():
            for rows, counts in table.contents(BATCH):
                if parts == 1:
                    yield [_encode(rows, counts)]
                    continue
                from .partition import deal  # building its tables takes a while

                hands = deal(_as_lines(rows), parts, separator)
                yield [_encode(rows.take(hand, axis=0), counts.take(hand)) for hand in hands]
        yield from super().records(parts, separator)

    def report(self, step: MergeCounts) -> Stream:
        sign = -1 if step.smallest else 1
        for table in self._tables.values():
            least = table.nth_best(step.top, sign) if step.top else None
            for rows, counts in table.contents(BATCH):
                if least is not None:
                    wanted = counts * sign >= least
                    rows, counts = rows[wanted], counts[wanted]
                if step.repeated is not None:
                    wanted = (counts > 1) == step.repeated
                    rows, counts = rows[wanted], counts[wanted]
                if len(rows):
                    yield from _with_counts(rows, counts) if step.show_counts else [_as_lines(rows)]
        yield from super().report(step)


def _encode(rows: Words, counts: Ints) -> bytes:
    return Record(8 * rows.shape[1], counts.tobytes(), (rows ^ NEWLINES).tobytes()).encode()


def _as_lines(rows: Words) -> Lines:
    sizes = np.zeros(len(rows), np.int64)
    for column in np.bitwise_count((rows.view(np.uint8) != 0).view(np.uint64)).T:
        sizes += column
    starts = np.arange(len(rows), dtype=np.int64) * (8 * rows.shape[1])
    return Lines((rows ^ NEWLINES).tobytes() + b"\n", starts, starts + sizes)


def _with_counts(rows: Words, counts: Ints) -> Stream:
    """The lines that `uniq -c` would print, with each count written into a word before its key."""
    wide = counts >= WIDE_COUNT
    if wide.any():
        record = Record(8 * rows.shape[1], counts[wide].tobytes(), (rows[wide] ^ NEWLINES).tobytes())
        yield b"".join(b"%d %s\n" % (count, key) for key, count in record.items())
        rows, counts = rows[~wide], counts[~wide]
    if len(rows):
        yield _as_lines(np.concatenate([(figures(counts) ^ NEWLINE).view(np.uint64), rows], axis=1))


def figures(counts: Ints) -> Octets:
    """The 8 bytes that `uniq -c` puts before a line, for counts that are not wide."""
    text = np.full((len(counts), 8), ord(" "), np.uint8)
    for column in reversed(range(_COUNT_COLUMNS)):
        if not counts.any():
            break
        tens = counts // 10
        text[:, column] = np.where(counts > 0, counts - 10 * tens + ord("0"), ord(" "))
        counts = tens
    return text
