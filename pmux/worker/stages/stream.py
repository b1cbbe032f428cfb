"""What flows between steps: an iterator of chunks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain as concatenated
from typing import Callable, NamedTuple, Protocol, Union

from ..wire.steps import Command

BLOCK_SIZE = 1 << 20
LONGEST_LINE = 32 << 20  # that a built-in stage takes; at a longer one, the real program takes over


class Selection(Protocol):
    """Whole lines that a built-in stage has found but not copied, so that the next one can go on from them."""

    def __bytes__(self) -> bytes: ...


Chunk = Union[bytes, Selection]
Stream = Iterator[Chunk]
Parts = list[bytes]  # one chunk for each partition


class Surroundings(NamedTuple):
    """What an in-process step may know of its task."""

    input_bytes: int  # about how much this host will read in the job: small jobs repay no import
    scratch: str  # a private folder for spills
    continues: bool  # earlier text of the same stream went to another task
    run_real: Callable[[Command, Iterable[bytes]], Iterator[bytes]]  # a Command's real output for some text


class LongLine(Exception):
    def __init__(self, rest: Iterator[bytes]) -> None:
        self.rest = rest  # the stream, from the start of that line


def as_bytes(stream: Iterable[Chunk]) -> Iterator[bytes]:
    for chunk in stream:
        if data := bytes(chunk):
            yield data


def whole_lines(stream: Iterable[Chunk], bounded: bool = False) -> Stream:
    """The same stream, cut at line ends. Only the last chunk may lack its newline, and none is b"".

    If `bounded`, it raises LongLine in place of holding one.
    """
    stream = iter(stream)
    unfinished: list[bytes] = []
    for chunk in stream:
        if not isinstance(chunk, bytes):
            if not unfinished:
                yield chunk
                continue
            chunk = bytes(chunk)
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([*unfinished, memoryview(chunk)[:end]]) if unfinished else chunk[:end]
            unfinished = []
        if end < len(chunk):
            unfinished.append(chunk[end:])
            if bounded and not end and sum(map(len, unfinished)) > LONGEST_LINE:
                raise LongLine(concatenated(unfinished, as_bytes(stream)))
    if unfinished:
        yield b"".join(unfinished)


def gathered(stream: Iterable[Chunk], size: int = BLOCK_SIZE // 2) -> Stream:
    """The same stream with small chunks of bytes joined, for steps that pay a fixed price for each."""
    held: list[bytes] = []
    total = 0
    for chunk in stream:
        if isinstance(chunk, bytes):
            held.append(chunk)
            total += len(chunk)
            if total < size:
                continue
        if held:
            yield b"".join(held)
            held, total = [], 0
        if not isinstance(chunk, bytes):
            yield chunk
    if held:
        yield b"".join(held)
