"""Reading an open file in blocks."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..stages.stream import BLOCK_SIZE

_PEEK = 1 << 12


def file_blocks(fd: int, start: int = 0, end: int = 1 << 62) -> Iterator[bytes]:
    while start < end and (data := os.pread(fd, min(BLOCK_SIZE, end - start), start)):
        start += len(data)
        yield data


def line_start(fd: int, offset: int, limit: int = 1 << 62) -> int:
    """The first offset from this one on at which a line begins or the file ends; at most about `limit`."""
    if offset == 0:
        return 0
    position, size = offset - 1, _PEEK
    while position < limit and (data := os.pread(fd, size, position)):
        if (found := data.find(b"\n")) >= 0:
            return position + found + 1
        position += len(data)
        size = min(size * 4, BLOCK_SIZE)
    return max(position, offset)


def last_line_start(fd: int, start: int, end: int) -> int:
    """The offset after the range's last newline, or its start."""
    while end > start:
        first = max(end - (_PEEK << 4), start)
        if found := os.pread(fd, end - first, first).rfind(b"\n") + 1:
            return first + found
        end = first
    return start


def line_blocks(fd: int, start: int, end: int, ends_line: bool = True) -> Iterator[bytes]:
    """The lines that begin within the range, in blocks cut at line ends so that no later step must copy them.

    Without `ends_line`, the last is not read beyond the range. Raises EOFError if the file is too short.
    """
    position = line_start(fd, start, end)
    while position < end:
        stop = min(position + BLOCK_SIZE, end)
        if stop < end:
            stop += os.pread(fd, min(_PEEK, end - stop), stop).find(b"\n") + 1
        data = os.pread(fd, stop - position, position)
        if not data:
            raise EOFError
        position += len(data)
        yield data
        if ends_line and position >= end and not data.endswith(b"\n"):
            yield from file_blocks(fd, position, line_start(fd, position))
