"""`Summarise`, for a column of events at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..stages.blocks import split_lines
from ..stages.stream import Chunk
from ..stages.summaries import DASH, decimal, not_whole, scaled, unordered_values
from ..wire.expressions import COLUMN, EventKind
from .bits import Ints, Mask
from .evaluator import Part, Printed
from .fields import Delimited
from .lines import Lines, joined, octets
from .numbers import Declined, Floats, are_whole, decimal_texts, formatted, read_numbers
from .table import KeyNumbers

_BATCH = 1 << 16


def events_in(block: Chunk, kinds: list[int], is_numbered: bool) -> Iterator[tuple[int, int, list[Lines]]]:
    """Each kind's number, its count of events and its columns. `kinds` has how many columns each has."""
    if isinstance(block, Printed) and len(block.printings) <= len(kinds):
        for parts, size in block.printings:
            columns = [joined(some, size) for some in _between_columns(parts)]
            number = int(bytes(columns.pop(0).take(np.zeros(1, np.int64)))) if is_numbered else 0
            yield number, size, columns[: kinds[number]]
        return
    lines = Lines.of(block)
    if not is_numbered and kinds[0] <= 1:
        yield 0, len(lines), [lines][: kinds[0]]
        return
    fields = Delimited(lines, COLUMN)
    numbers = read_numbers(Lines(lines.buffer, *fields.span(lines, 1))).values if is_numbered else np.zeros(len(lines))
    for number, count in enumerate(kinds):
        if len(some := lines.where(numbers == number)):
            yield (
                number,
                len(some),
                [Lines(lines.buffer, *fields.span(some, n + 1 + is_numbered)) for n in range(count)],
            )


def _between_columns(parts: list[Part]) -> list[list[Part]]:
    columns: list[list[Part]] = [[]]
    for part in parts:
        first, *rest = part.split(COLUMN) if isinstance(part, bytes) else [part]
        columns[-1].append(first)
        columns += ([each] for each in rest)
    return columns


def _events(number: int, size: int, columns: list[Lines]) -> bytes:
    return bytes(joined([b"%d" % number, *(part for column in columns for part in (COLUMN, column))], size))


class _Keyed:
    def __init__(self, number: int, kind: EventKind) -> None:
        self._number = number
        self._kind = kind
        self._keys = KeyNumbers()
        self.magnitude = 0

    @property
    def size(self) -> int:
        return self._keys.size

    def _numbered(self, keys: Lines | None, size: int) -> tuple[Ints, Ints]:
        """The number of each event's key, and the events that have a key for the first time."""
        if keys is not None:
            return self._keys.of(keys)
        firsts, self._keys.count = np.arange(1 - self._keys.count), 1
        return np.zeros(size, np.int64), firsts


def _with_room(column: Floats, size: int, filler: float) -> Floats:
    return column if len(column) >= size else np.append(column, np.full(max(size, len(column)), filler))


def _decimals(texts: Lines) -> Floats:
    try:
        return read_numbers(texts).values
    except Declined:
        return np.array(list(map(decimal, split_lines(texts))))


def _written(sums: Floats) -> Lines:
    return decimal_texts(sums) if are_whole(sums, 2.0**53) else formatted(b"%.17g", sums)


class Sums(_Keyed):
    def __init__(self, number: int, kind: EventKind, has_counts: bool) -> None:
        super().__init__(number, kind)
        self._has_counts = has_counts
        self._totals = [np.zeros(0) for _ in range(kind.columns + (kind.key < 0))]  # the count, then the sums
        self._latest = np.zeros(0)
        self._events = 0

    def add(self, size: int, columns: list[Lines]) -> bytes:
        numbers, _ = self._numbered(columns.pop() if self._kind.key >= 0 else None, size)
        scales = self._kind.scales
        values = map(scaled, map(_decimals, columns), scales) if scales else map(self._whole, columns)
        amounts: list[Floats | float] = [*[1.0] * (not self._has_counts), *values]
        for position, amount in enumerate(amounts):
            totals = self._totals[position] = _with_room(self._totals[position], self._keys.count, 0)
            if self._keys.count > 1 or scales:
                np.add.at(totals, numbers, amount)  # one by one, in order
            else:
                totals[0] += np.broadcast_to(amount, size).sum()
        if self._kind.keeps_last:
            self._latest = _with_room(self._latest, self._keys.count, 0)
            self._latest[numbers] = np.arange(self._events, self._events + size)
        self._events += size
        return b""

    def _whole(self, texts: Lines) -> Floats:
        try:
            values = read_numbers(texts).values
        except Declined:
            raise not_whole() from None
        if (values != np.trunc(values)).any():
            raise not_whole()
        self.magnitude += 0 if self._has_counts else int(np.abs(values).sum())
        return values

    def flush(self) -> Iterator[bytes]:
        count, has_key = self._keys.count, self._kind.key >= 0
        keys = [Lines.of(b"".join(self._keys.texts))] * has_key
        passes = [(np.arange(count), 1), (self._latest[:count].argsort(), 0)]
        for order, factor in passes[: 1 + (self._kind.keeps_last and has_key)]:
            for rows in (order[start : start + _BATCH] for start in range(0, count, _BATCH)):
                sums = [_written(totals.take(rows) * factor + 0.0) for totals in self._totals]
                yield _events(self._number, len(rows), sums + [key.take(rows) for key in keys])


class Sieve(_Keyed):
    def __init__(self, number: int, kind: EventKind) -> None:
        super().__init__(number, kind)
        self._best = self._latest = np.zeros(0)
        self._held: list[tuple[bytes, Mask]] = []  # events that may be a key's last, and those that are kept anyway
        self._held_count = self._held_size = 0

    @property
    def size(self) -> int:
        return self._keys.size + self._held_size

    def add(self, size: int, columns: list[Lines]) -> bytes:
        kind = self._kind
        numbers, firsts = self._numbered(columns[kind.key] if kind.key >= 0 else None, size)
        keep = self._extremes(numbers, columns[kind.value]) if kind.extreme else np.zeros(size, np.bool_)
        keep[firsts] = True
        if not kind.keeps_last:
            return self._events_at(keep.nonzero()[0], columns)
        self._latest = _with_room(self._latest, self._keys.count, 0)
        self._latest[numbers] = np.arange(size)
        rows = (keep | (self._latest.take(numbers) == np.arange(size))).nonzero()[0]
        self._latest[numbers.take(rows)] = np.arange(len(rows)) + self._held_count
        self._held.append((self._events_at(rows, columns), keep.take(rows)))
        self._held_count += len(rows)
        self._held_size += len(self._held[-1][0]) + 2 * len(rows)
        return b""

    def _events_at(self, rows: Ints, columns: list[Lines]) -> bytes:
        return _events(self._number, len(rows), [column.take(rows) for column in columns]) if len(rows) else b""

    def _extremes(self, numbers: Ints, texts: Lines) -> Mask:
        kind = self._kind
        try:
            values, is_number, _ = read_numbers(texts)
        except Declined:
            raise unordered_values() from None
        sizes = texts.ends - texts.starts
        is_dash = (sizes == 1) & (octets(texts.buffer).take(texts.starts) == ord(DASH))
        is_low = is_dash | ((sizes == 0) & (kind.extreme > 0 and not kind.zero_resets))
        if not (is_number | is_low).all() or (kind.zero_resets and (is_number & (values == 0)).any()):
            raise unordered_values()
        values = np.where(is_low, -np.inf, values * kind.extreme)
        self._best = _with_room(self._best, self._keys.count, -np.inf)
        before = self._best.take(numbers)
        np.maximum.at(self._best, numbers, values)
        best = self._best.take(numbers)
        keep: Mask = (values == best) & ((values > before) | kind.keeps_ties)
        return keep | (best <= 0 if kind.extreme > 0 else is_low)

    def flush(self) -> Iterator[bytes]:
        is_last, done = np.zeros(self._held_count, np.bool_), 0
        is_last[self._latest[: self._keys.count].astype(np.int64)] = True
        for events, keep in self._held:
            yield bytes(Lines.of(events).where(keep | is_last[done : done + len(keep)]))
            done += len(keep)
