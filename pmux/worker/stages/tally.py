"""Counts of distinct lines, in memory, with the standard library alone."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from ..wire.steps import MergeCounts
from .blocks import join_lines, split_lines
from .count_records import Record
from .deferred import NonEmptyLines
from .keys import deal
from .stream import BLOCK_SIZE, Chunk, Parts, Stream

BATCH = 1 << 16  # keys handled at a time
ENTRY_SIZE = 130  # what a dictionary spends on an entry, beyond the key's text


class Tally:
    def __init__(self) -> None:
        self._counts: Counter[bytes] = Counter()
        self._text_size = 0
        self.lines = 0  # added so far

    @property
    def keys(self) -> int:
        return len(self._counts)

    @property
    def size(self) -> int:
        """About how much memory it holds."""
        return self._text_size + ENTRY_SIZE * len(self._counts)

    def add_lines(self, block: Chunk) -> None:
        known = len(self._counts)
        if isinstance(block, NonEmptyLines):
            self._add_non_empty(split_lines(block.buffer))
        else:
            self._counts.update(lines := split_lines(block))
            self.lines += len(lines)
        self._measure_since(known)

    def _add_non_empty(self, lines: list[bytes]) -> None:
        """Counting the empty lines too, and taking them back, is quicker than leaving them out."""
        before = self._counts[b""]
        self._counts.update(lines)
        self.lines += len(lines) - (self._counts[b""] - before)
        self._counts[b""] = before
        if not before:
            del self._counts[b""]

    def add_record(self, record: Record) -> None:
        counts, known = self._counts, len(self._counts)
        for key, count in record.items():
            counts[key] = counts.get(key, 0) + count
        self._measure_since(known)

    def records(self, parts: int, separator: bytes) -> Iterator[Parts]:
        for keys in self._batches(self._counts):
            hands = deal(keys, parts, separator) if parts > 1 else [keys]
            yield [Record.of(hand, [self._counts[key] for key in hand]).encode() for hand in hands]

    def report(self, step: MergeCounts) -> Stream:
        counts = self._counts
        wanted: Iterable[bytes] = counts
        if 0 < step.top < len(counts):
            sign = -1 if step.smallest else 1
            least = heapq.nlargest(step.top, (sign * count for count in counts.values()))[-1]
            wanted = (key for key, count in counts.items() if sign * count >= least)
        if step.repeated is not None:
            wanted = (key for key in wanted if (counts[key] > 1) == step.repeated)
        for keys in self._batches(wanted):
            yield join_lines([b"%7d %s" % (counts[key], key) for key in keys] if step.show_counts else keys)

    def _measure_since(self, known: int) -> None:
        self._text_size += sum(map(len, islice(reversed(self._counts), len(self._counts) - known)))

    def _batches(self, keys: Iterable[bytes]) -> Iterator[list[bytes]]:
        filling_a_block = BLOCK_SIZE * len(self._counts) // (self._text_size + 1)
        remaining = iter(keys)
        while batch := list(islice(remaining, min(BATCH, filling_a_block + 1))):
            yield batch
