"""Cutting a stream into blocks of lines, and handing the real program those that a built-in declines."""

from __future__ import annotations

from itertools import chain as concatenated
from typing import Callable

from ..wire.steps import Command, EndLine
from .stream import BLOCK_SIZE, Chunk, LongLine, Stream, Surroundings, gathered, whole_lines

LARGEST_REAL_BLOCK = 16 * BLOCK_SIZE

# What a command prints for a block of lines; None if only the real program can tell.
BlockFilter = Callable[[Chunk], "Chunk | None"]


def end_line(_step: EndLine, _surroundings: Surroundings, stream: Stream) -> Stream:
    ended = True
    for chunk in stream:
        if chunk:
            ended = not isinstance(chunk, bytes) or chunk.endswith(b"\n")
            yield chunk
    if not ended:
        yield b"\n"


def blocks(stream: Stream, bounded: bool = False) -> Stream:
    """The stream in blocks of a useful size, each of whole lines that all end in a newline."""
    for block in whole_lines(gathered(stream), bounded):
        yield block + b"\n" if isinstance(block, bytes) and not block.endswith(b"\n") else block


def split_lines(block: Chunk) -> list[bytes]:
    lines = bytes(block).split(b"\n")
    lines.pop()
    return lines


def join_lines(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def is_ascii(block: Chunk) -> bool:
    # A selection is copied only if the text around it leaves a doubt.
    surrounding: bytes | None = getattr(block, "buffer", None)
    return (surrounding is not None and surrounding.isascii()) or bytes(block).isascii()


def is_utf8(block: Chunk) -> bool:
    try:
        return is_ascii(block) or bool(bytes(block).decode())
    except UnicodeDecodeError:
        return False


def filter_blocks(
    builtin: BlockFilter, command: Command, surroundings: Surroundings, stream: Stream, ends_lines: bool = True
) -> Stream:
    """Run a command that treats each line alone. Unless it `ends_lines`, an unfinished one is the real program's."""
    declined: list[bytes] = []
    size = extra = 0  # `extra` grows while blocks are declined, so that a process is started for more text each time
    try:
        for block in blocks(stream, bounded=True) if ends_lines else whole_lines(gathered(stream), bounded=True):
            is_ended = not isinstance(block, bytes) or block.endswith(b"\n")
            if is_ended and not declined and (output := builtin(block)) is not None:
                extra = 0
                yield from filter(None, [output])
                continue
            size += len(bytes(block)) if declined else 0
            declined.append(bytes(block))
            if size >= extra:
                yield from gathered(surroundings.run_real(command, declined))
                declined, size, extra = [], 0, min(2 * extra + BLOCK_SIZE, LARGEST_REAL_BLOCK)
    except LongLine as long:
        yield from surroundings.run_real(command, concatenated(declined, long.rest))
    else:
        yield from surroundings.run_real(command, declined) if declined else ()
