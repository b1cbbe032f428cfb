"""Keeping grep from holding a sparse file's hole in memory, where it reads as one huge line of NULs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import dropwhile, repeat
from typing import Callable

from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE, LONGEST_LINE
from ..wire.steps import Command, CountLines, EndLine, Step
from .pipeline import Pipeline

_SHORT_HOLE = bytes(1 << 17)  # longer than any repeat that a pattern can count


def is_sparse(fd: int) -> bool:
    facts = os.fstat(fd)
    return facts.st_size - facts.st_blocks * 512 > LONGEST_LINE


def from_first_grep(steps: Sequence[Step]) -> list[Step]:
    """Empty unless a grep is the first to look at the lines."""
    rest = list(dropwhile(lambda step: isinstance(step, EndLine), steps))
    return rest if rest and _finds_lines(rest[0]) else []


def _finds_lines(step: Step) -> bool:
    return isinstance(step, Command) and step.finds_lines


def hides_holes(steps: Sequence[Step], context: SlotContext, line: bytes) -> bool:
    """Whether the leading greps drop the line's NULs, or pass on the line only to be counted."""
    for step in steps:
        if not _finds_lines(step):
            return isinstance(step, CountLines)
        with Pipeline([step], context, 0) as grep:
            output = grep.first_output(line)
        if b"\0" not in output or line not in output:
            return b"\0" not in output
        line = output
    return False


def with_short_holes(text: Iterator[bytes], may_shorten: Callable[[bytes], bool]) -> Iterator[bytes]:
    """The same text, but that long runs of NULs are shortened in each long line whose short form is accepted."""
    line = _Line()
    for block in text:
        if not line.size and block.endswith(b"\n"):
            yield block
            continue
        first, last = block.find(b"\n") + 1, block.rfind(b"\n") + 1
        if first:
            yield from line.add(block[:first])
            yield from line.end(may_shorten)
            yield from filter(None, [block[first:last]])
            line = _Line()
        yield from line.add(block[last:])
    yield from line.end(may_shorten)


class _Line:
    def __init__(self) -> None:
        self.size = 0
        self._parts: list[tuple[bytes, int]] = []  # some text, and the number of NULs after it
        self._held = 0

    def add(self, data: bytes) -> Iterator[bytes]:
        """Yields the line so far, once it has too much text to hold."""
        self.size += len(data)
        is_hole = data[-1:] == b"\0" and data == bytes(len(data))
        text, nuls = self._parts.pop() if is_hole and self._parts else (b"", 0)
        self._parts.append((text, nuls + len(data)) if is_hole else (data, 0))
        self._held += min(nuls + len(data), len(_SHORT_HOLE)) - min(nuls, len(_SHORT_HOLE)) if is_hole else len(data)
        if self._held > LONGEST_LINE:
            yield from self._whole()

    def end(self, may_shorten: Callable[[bytes], bool]) -> Iterator[bytes]:
        if self._held <= LONGEST_LINE < self.size:
            short = b"".join(text + _SHORT_HOLE[:nuls] for text, nuls in self._parts)
            if may_shorten(short):
                self._parts = [(short, 0)]
        return self._whole()

    def _whole(self) -> Iterator[bytes]:
        parts, self._parts = self._parts, []
        for text, nuls in parts:
            yield from filter(None, [text, bytes(nuls % BLOCK_SIZE)])
            yield from repeat(bytes(BLOCK_SIZE * (nuls >= BLOCK_SIZE)), nuls // BLOCK_SIZE)
