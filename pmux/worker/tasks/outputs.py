"""A task's output: one file of segments, and reading it back.

An unpartitioned segment is a plain range of the file. A partitioned one is written as runs, each with all
the partitions in turn, and the segment's range holds its index: for each partition, each run's two offsets.
"""

from __future__ import annotations

import os
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..files.ranges import file_blocks
from ..process.context import SlotContext
from ..process.scratch import write_all
from ..stages.stream import BLOCK_SIZE
from ..wire.protocol import Block, Finished, Output, Overflow, Proceed, Read, Segment, Source

_RIDES_IN_REPLY = 1 << 16
_RUN_SIZE = 8 << 20


def output_name(attempt: int) -> str:
    return f"output-{attempt}"


class OutputWriter:
    def __init__(self, attempt: int, context: SlotContext, room: int, keep: bool = False, partitions: int = 1) -> None:
        self.has_overflowed = False  # in the latest segment
        self._attempt = attempt
        self._context = context
        self._room = room
        self._in_file = keep or context.is_local  # the dispatcher reads its own machine's files itself
        self._partitions = partitions
        self._fd = -1
        self._segments: list[Segment] = []
        self._held: list[bytes] = []
        self._start = self._size = self._written = 0

    def write_segment(self, chunks: Iterable[Any], pieces: Sequence[int]) -> None:
        """`pieces` may grow while the chunks are made."""
        if self._partitions > 1:
            chunks = self._write_runs(chunks)
        self._start, self.has_overflowed = self._size, False
        for chunk in chunks:
            self._append(bytes(chunk))
            if 0 < self._room <= self._size:
                self._overflow(pieces)
        self.end_segment(pieces)

    def end_segment(self, pieces: Sequence[int], is_whole: bool = True) -> None:
        self._segments.append(Segment(tuple(pieces), self._start, self._size, is_whole))

    def _overflow(self, pieces: Sequence[int]) -> None:
        self.end_segment(pieces, is_whole=False)
        so_far = self.finish()
        self.close()
        self._fd, self._segments, self._held, self.has_overflowed = -1, [], [], True
        self._start = self._size = self._written = 0
        self._context.send(Overflow(self._attempt, so_far))
        self._context.next_message(Proceed)

    def _write_runs(self, chunks: Iterable[list[bytes]]) -> list[bytes]:
        index = [array("q") for _ in range(self._partitions)]
        held: list[list[bytes]] = []
        size = 0
        for parts in chunks:
            held.append(parts)
            size += sum(map(len, parts))
            if size >= _RUN_SIZE:
                self._write_run(held, index)
                held, size = [], 0
        if size:
            self._write_run(held, index)
        if not index[0]:
            return []
        return [array("q", [len(index[0])]).tobytes(), *(offsets.tobytes() for offsets in index)]

    def _write_run(self, held: list[list[bytes]], index: list[array[int]]) -> None:
        for offsets, chunks in zip(index, zip(*held)):
            offsets.append(self._size)
            for chunk in chunks:
                self._append(chunk)
            offsets.append(self._size)

    def _append(self, data: bytes) -> None:
        if data:
            self._held.append(data)
            self._size += len(data)
            if self._size - self._written > _RIDES_IN_REPLY:
                self._flush()

    def _flush(self) -> None:
        data = b"".join(self._held)
        self._held, self._written = [], self._size
        if not self._in_file:
            for start in range(0, len(data), BLOCK_SIZE):
                self._context.send(Output(self._attempt, data[start : start + BLOCK_SIZE]))
            return
        if self._fd < 0:
            path = os.path.join(self._context.scratch, output_name(self._attempt))
            self._fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        write_all(self._fd, data)

    def finish(self) -> Finished:
        if self._held and (self._fd >= 0 or self._partitions > 1):
            self._flush()
        file = output_name(self._attempt) if self._fd >= 0 else ""
        return Finished(self._attempt, tuple(self._segments), file=file, rest=b"".join(self._held))

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)


def _ranges(fd: int, source: Source, partition: int | None) -> list[tuple[int, int]]:
    if partition is None:
        return [(source.start, source.end)]
    [entries] = array("q", os.pread(fd, 8, source.start))
    offsets = array("q", os.pread(fd, entries * 8, source.start + 8 + partition * entries * 8))
    return list(zip(offsets[::2], offsets[1::2]))


def _open(scratch: str, source: Source) -> int:
    kind, _, number = source.file.partition("-")
    if kind not in ("output", "spool") or not number.isdigit():
        raise FileNotFoundError(f"{source.file!r} is not an output")
    return os.open(os.path.join(scratch, source.file), os.O_RDONLY)


def _exactly(fd: int, start: int, end: int) -> Iterator[bytes]:
    for data in file_blocks(fd, start, end):
        start += len(data)
        yield data
    if start < end:
        raise OSError("a scratch file was cut short")


def local_blocks(scratch: str, source: Source, partition: int | None = None) -> Iterator[bytes]:
    if not source.file:
        if source.data:
            yield source.data
        return
    fd = _open(scratch, source)
    try:
        for start, end in _ranges(fd, source, partition):
            yield from _exactly(fd, start, end)
    finally:
        os.close(fd)


def answer(scratch: str, read: Read) -> Block:
    try:
        fd = _open(scratch, read.source)
        try:
            blocks: list[bytes] = []
            passed = 0
            for start, end in _ranges(fd, read.source, read.partition):
                first = start + read.offset - passed
                blocks += _exactly(fd, max(start, first), min(end, first + BLOCK_SIZE))
                passed += end - start
        finally:
            os.close(fd)
    except (OSError, ValueError) as error:
        return Block(read.attempt, read.request, b"", 0, str(error))
    return Block(read.attempt, read.request, b"".join(blocks), passed)
