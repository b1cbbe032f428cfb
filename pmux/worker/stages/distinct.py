"""Lines that hardly repeat are sorted sooner than they are counted."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ..wire.steps import CountKeys, CountOrPass
from .blocks import blocks
from .count_records import Record, read_records
from .key_counts import count_keys, looks_distinct, read_once, scratch_path
from .sorted_counts import repeated
from .stream import Chunk, Stream, Surroundings

_BLOCKS_PER_SAMPLE = 16


def count_or_pass(step: CountOrPass, surroundings: Surroundings, stream: Stream) -> Iterator[Any]:
    for is_distinct, stretch in groupby(_judged(stream), key=lambda pair: pair[0]):
        text = (block for _, block in stretch)
        if is_distinct:
            yield from (Record(0, b"", bytes(block)).encode() for block in text)
        else:
            yield from count_keys(step.counter, surroundings, text)


def _judged(stream: Stream) -> Iterator[tuple[bool, Chunk]]:
    is_distinct = False
    for number, block in enumerate(blocks(stream)):
        if number % _BLOCKS_PER_SAMPLE == 0:
            is_distinct = looks_distinct(block)
        yield is_distinct, block


class MostlyDistinct(Exception):
    def __init__(self, lines: Stream) -> None:
        self.lines = lines  # all of them, as they were before any was counted


def all_counted(counter: CountKeys, surroundings: Surroundings, stream: Stream) -> Iterator[Any]:
    """The records of `count_or_pass` as `counter` would have made them. It may end by raising MostlyDistinct."""
    counts_path, lines_path = scratch_path(surroundings), scratch_path(surroundings)
    counted = passed = 0
    with open(counts_path, "wb") as counts, open(lines_path, "wb") as lines:
        for record in read_records(stream):
            if record.counts:
                counted += sum(record.numbers())
                counts.write(data := record.encode())
                yield data
            else:
                passed += record.keys.count(b"\n")
                lines.write(record.keys)

    def every_line() -> Stream:
        for record in read_records(read_once(counts_path)):
            yield from repeated(record.lines(), list(record.numbers()), 0)
        yield from read_once(lines_path)

    if passed > counted:
        raise MostlyDistinct(every_line())
    if passed:
        yield from count_keys(counter, surroundings, read_once(lines_path))
