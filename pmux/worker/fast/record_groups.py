"""Counting and summing the records of a block at once. Keys are decoded only when they leave, once each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any

import numpy as np

from ..records.totals import BATCH, Batch
from ..stages.blocks import is_utf8, split_lines
from ..stages.count_records import read_records
from ..stages.keys import WHOLE_LINE
from ..stages.stream import Chunk
from ..wire.steps import FileLayout, Grouping
from .allocator import keep_freed_memory
from .bits import Bits, Ints, Mask
from .csv_records import csv_cells, decode_cells
from .fields import MOST_DIGITS, whole_numbers
from .json_records import QUOTE, Cells, decode_tokens, json_cells, narrowed
from .lines import Lines, Spans, octets, words_at
from .tally import TableTally

_GLUE = b"\0"  # between the parts of a key, none of which can hold it
_SMALLEST_BLOCK = 1 << 14  # below this, numpy's fixed costs outweigh its speed
_LOW_BITS = 25  # amounts are added in two halves, so that neither can overflow
_POWERS = np.array([10**power for power in range(2 * MOST_DIGITS + 1)], object)
_NULL = int.from_bytes(b"null", "little")

Group = tuple[list[bytes], Sequence[int], list[list[str]]]  # keys as written, counts, and columns of sums

keep_freed_memory()


_Amounts = list[tuple[Ints, Ints]]  # terms that add up to each amount: digits, and their decimal places


class FastTotals:
    def __init__(self, groupings: Sequence[Grouping], names: list[str], quoting: bool) -> None:
        self._groupings = groupings
        self._names = tuple(names)
        self._summed = {name for grouping in groupings for name in grouping.sums}
        self._csv_quoting = quoting
        self._tables: dict[tuple[bool, int], _Counts | _Sums] = {}  # by whether the keys are CSV, and by grouping

    def begin_file(self, layout: FileLayout, places: Sequence[int | None]) -> None:
        self.seen: set[str] | None = None  # the names that its records have, once there has been a record
        self.example: Any = None
        self._layout = layout
        self._places = places
        self._quoting = self._csv_quoting or not layout.delimiter

    @property
    def size(self) -> int:
        return sum(table.size for table in self._tables.values())

    def take(self, block: bytes) -> tuple[int, list[tuple[int, bytes]]] | None:
        """A reader's `Shortcut`."""
        if len(block) < _SMALLEST_BLOCK or not is_utf8(block):
            return None
        lines = Lines.of(block)
        if self._layout.delimiter:
            found = csv_cells(lines, self._layout, self._places, self._quoting)
        else:
            found = list(json_cells(lines, self._names))
        if not found:
            return None
        left = np.ones(len(lines), np.bool_)
        for cells in found:
            left[self._add(lines, cells)] = False
        others = left.nonzero()[0]
        bounds = zip(others.tolist(), lines.starts.take(others).tolist(), lines.ends.take(others).tolist())
        return len(lines), [(index, block[start:end]) for index, start, end in bounds]

    def _add(self, lines: Lines, cells: Cells) -> Ints:
        """Returns the indices of the lines that it has counted."""
        indices, spans = cells.indices, cells.spans
        nothing = np.zeros(len(indices), np.int64)
        amounts: dict[str, _Amounts] = {}
        valid = np.ones(len(indices), np.bool_)
        for name in self._summed:
            amounts[name], is_number = self._amounts(lines.buffer, spans[self._names.index(name)] or (nothing, nothing))
            valid &= is_number
        if not valid.all():
            kept = valid.nonzero()[0]
            indices, spans, nothing = indices.take(kept), narrowed(spans, kept), nothing.take(kept)
            amounts = {name: [(d[kept], s[kept]) for d, s in terms] for name, terms in amounts.items()}
        if not len(indices):
            return indices
        self.example = cells.example
        self.seen = {*(self.seen or ()), *(name for name, span in zip(self._names, spans) if span)}
        for number, (keys, sums) in enumerate(self._groupings):
            which = bool(self._layout.delimiter), number
            if which not in self._tables:
                self._tables[which] = _Sums(len(sums)) if sums else _Counts()
            columns = [spans[self._names.index(name)] or (nothing, nothing) for name in keys]
            self._tables[which].add(lines.join(columns, _GLUE), [amounts[name] for name in sums])
        return indices

    def _amounts(self, buffer: bytes, span: Spans) -> tuple[_Amounts, Mask]:
        """For cells that are empty, or digits with at most a sign and a decimal mark."""
        data, (starts, ends) = octets(buffer), span
        empty = starts == ends
        if not self._layout.delimiter:
            empty |= (words_at(buffer, starts) & np.uint64(0xFFFFFFFF)) == _NULL
        if self._quoting:
            quoted = (data.take(starts) == QUOTE) & ~empty
            starts, ends = starts + quoted, ends - quoted
            empty |= starts == ends
        negative = (data.take(starts) == ord("-")) & ~empty
        starts = starts + negative
        digits, valid = whole_numbers(buffer, starts, ends)
        terms = [(digits, np.zeros_like(digits))]
        if not (valid | empty).all():
            marks = Bits((data | 2) == ord(".")).first(starts, ends)  # a point or a comma
            digits, valid = whole_numbers(buffer, starts, marks)
            valid &= (ends - marks != 4) | (data.take(marks) == ord(self._layout.decimal or "."))
            valid &= ends - marks != 1
            terms = [(digits, terms[0][1])]
            firsts = np.minimum(marks + 1, ends)
            for _ in range(2):  # a float's 17 digits do not fit in one term
                lasts = np.minimum(firsts + MOST_DIGITS, ends)
                if (present := (lasts > firsts) & ~empty).any():
                    fractions, are_digits = whole_numbers(buffer, firsts, lasts)
                    valid &= are_digits | ~present
                    terms.append((fractions * present, (lasts - marks - 1) * present))
                firsts = lasts
            valid &= firsts == ends
        signs = np.where(empty, 0, np.where(negative, -1, 1))
        return [(digits * signs, scales) for digits, scales in terms], valid | empty

    def drain(self) -> Iterator[Batch]:
        while self._tables:
            (is_csv, number), table = self._tables.popitem()
            width = len(self._groupings[number].keys)
            for keys, counts, sums in table.groups():
                cells = keys if width == 1 else _GLUE.join(keys).split(_GLUE)
                parts = decode_cells(cells, self._csv_quoting) if is_csv else decode_tokens(cells)
                yield Batch(number, [parts[column::width] for column in range(width)], counts, sums)


class _Counts:
    def __init__(self) -> None:
        self._tally = TableTally()

    @property
    def size(self) -> int:
        return self._tally.size

    def add(self, keys: Chunk, _amounts: list[_Amounts]) -> None:
        self._tally.add_lines(keys)

    def groups(self) -> Iterator[Group]:
        for record in read_records(parts[0] for parts in self._tally.records(1, WHOLE_LINE)):
            keys, counts = zip(*record.items())
            yield list(keys), counts, []


class _Sums:
    """Each key has a number, which is its row in arrays of counts and of sums, one for each scale."""

    def __init__(self, columns: int) -> None:
        self._numbers: dict[bytes, int] = defaultdict(count().__next__)
        self._text_size = 0
        self._counts: Ints = np.zeros(0, np.int64)
        # The rows of each array: high halves, low halves, and 1 where the scale has been met.
        self._columns: list[dict[int, Ints]] = [{} for _ in range(columns)]

    @property
    def size(self) -> int:
        arrays = sum(array.nbytes for column in self._columns for array in column.values())
        return self._text_size + 130 * len(self._numbers) + arrays

    def add(self, keys: Chunk, amounts: list[_Amounts]) -> None:
        known, lines = len(self._numbers), split_lines(keys)
        rows = np.fromiter(map(self._numbers.__getitem__, lines), np.int64, len(lines))
        self._text_size += sum(map(len, islice(reversed(self._numbers), len(self._numbers) - known)))
        if len(self._numbers) > len(self._counts):
            self._grow(2 * len(self._numbers) - len(self._counts))
        np.add.at(self._counts, rows, 1)
        for column, (digits, scales) in ((c, term) for c, terms in zip(self._columns, amounts) for term in terms):
            for scale in np.bincount(scales).nonzero()[0].tolist():
                if scale not in column:
                    column[scale] = np.zeros((3, len(self._counts)), np.int64)
                chosen = scales == scale
                these, values = rows[chosen], digits[chosen]
                np.add.at(column[scale][0], these, values >> _LOW_BITS)
                np.add.at(column[scale][1], these, values & ((1 << _LOW_BITS) - 1))
                column[scale][2][these] = 1

    def _grow(self, more: int) -> None:
        self._counts = np.pad(self._counts, (0, more))
        for column in self._columns:
            column.update({scale: np.pad(array, ((0, 0), (0, more))) for scale, array in column.items()})

    def groups(self) -> Iterator[Group]:
        keys = list(self._numbers)
        for start in range(0, len(keys), BATCH):
            rows = slice(start, min(start + BATCH, len(keys)))
            yield keys[rows], self._counts[rows].tolist(), [_texts(column, rows) for column in self._columns]


def _texts(column: dict[int, Ints], rows: slice) -> list[str]:
    """Each sum has as many decimal places as the longest of its amounts."""
    places = np.zeros(rows.stop - rows.start, np.int64)
    for scale in sorted(column):
        places[column[scale][2, rows] > 0] = scale
    totals = np.zeros(len(places), object)
    for scale, array in column.items():
        halves = array[:2, rows].astype(object)
        totals += ((halves[0] << _LOW_BITS) + halves[1]) * _POWERS.take(np.maximum(places - scale, 0))
    return [f"{total}e-{scale}" for total, scale in zip(totals.tolist(), places.tolist())]
