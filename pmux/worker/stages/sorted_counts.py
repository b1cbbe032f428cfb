"""A sort of lines that repeat: the real `sort` reads each of them once."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat
from operator import add, mul

from ..wire.errors import Inexact
from ..wire.steps import RequireUntied, SortCounts, SortUnique
from . import key_counts
from .blocks import blocks, join_lines, split_lines
from .count_records import read_records
from .shortlist import shortlist
from .stream import BLOCK_SIZE, Stream, Surroundings, as_bytes
from .tally import ENTRY_SIZE

_BATCH = 1024  # distinct lines


def sort_counts(step: SortCounts, surroundings: Surroundings, stream: Stream) -> Stream:
    counts: dict[bytes, int] = {}
    are_distinct = True

    def unsorted() -> Stream:
        nonlocal are_distinct
        size = 0
        for record in read_records(stream):
            if not record.counts:
                are_distinct = False
                yield record.keys
            elif size > key_counts.MEMORY_BUDGET:
                are_distinct = False
                yield from repeated(record.lines(), list(record.numbers()), step.most)
            else:
                counts.update(zip(lines := record.lines(), record.numbers()))
                size += len(record.keys) + ENTRY_SIZE * len(lines)
                yield join_lines(lines)

    text = shortlist(step.shortlist, surroundings, unsorted()) if step.shortlist else unsorted()
    batches = map(split_lines, blocks(surroundings.run_real(step.sort, as_bytes(text))))
    first = next(batches, [])  # by now, sort has read everything
    counted = ((lines, list(map(counts.get, lines, repeat(1)))) for group in ([first], batches) for lines in group)
    if step.uniq and are_distinct:
        yield from (b"".join(map(b"%7d %s\n".__mod__, zip(times, lines))) for lines, times in counted if lines)
        return
    whole = (chunk for lines, times in counted for chunk in repeated(lines, times, step.most))
    yield from surroundings.run_real(step.uniq, whole) if step.uniq else whole


def repeated(lines: list[bytes], counts: list[int], most: int) -> Iterator[bytes]:
    for at in range(0, len(lines), _BATCH):
        ended, times = list(map(add, lines[at : at + _BATCH], repeat(b"\n"))), counts[at : at + _BATCH]
        if most:
            times = list(map(min, times, repeat(most)))
        if sum(times) * max(map(len, ended)) <= 4 * BLOCK_SIZE:
            yield b"".join(map(mul, ended, times))
            continue
        for line, count in zip(ended, times):
            at_once = BLOCK_SIZE // len(line) + 1
            for left in range(count, 0, -at_once):
                yield line * min(left, at_once)


def sort_unique(step: SortUnique, surroundings: Surroundings, stream: Stream) -> Stream:
    path = key_counts.scratch_path(surroundings)
    lost = 0

    def tallied(text: Iterator[bytes], sign: int) -> Iterator[bytes]:
        nonlocal lost
        for data in text:
            lost += sign * data.count(b"\n")
            yield data

    with open(path, "wb") as file:
        file.writelines(tallied(surroundings.run_real(step.sort, tallied(as_bytes(stream), 1)), -1))
    if lost:
        raise Inexact("distinct lines have equal keys", "keys repeat")
    yield from key_counts.read_once(path)


def require_untied(step: RequireUntied, _surroundings: Surroundings, stream: Stream) -> Stream:
    for block in blocks(stream):
        if key_counts.split_off_doubtful(block, step.only == "ascii")[1]:
            raise Inexact("some lines may collate as equal")
        yield block
