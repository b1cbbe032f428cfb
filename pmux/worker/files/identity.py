"""Telling whether an open file still holds the bytes that were listed.

An inode number does not settle it: `copytruncate` keeps it, and a new file may be given a removed one's.
"""

from __future__ import annotations

import contextlib
import os
import struct
import time
import zlib
from collections.abc import Sequence

from ..wire.protocol import Input

_EDGE = 256
_ALWAYS_MARKED = 32
_LIVE_NANOSECONDS = 60_000_000_000
_STATX_SIZE = 256
_STATX_BIRTH = 0x800
_EMPTY_PATH = 0x1000


def mark_of(first: bytes, last: bytes) -> int:
    """Of a text that begins and ends so. Never 0."""
    return zlib.crc32(first[:_EDGE] + last[-_EDGE:]) + 1


def read_mark(fd: int, size: int) -> int:
    """Of a file's first `size` bytes."""
    edge = min(size, _EDGE)
    first = os.pread(fd, edge, 0)
    return mark_of(first, os.pread(fd, edge, size - edge) if size > edge else first)


def marked(inputs: Sequence[Input]) -> list[Input]:
    """Mark the files that are being written, and the newest others. To open all would cost a seek for each."""
    times = sorted(input.mtime for input in inputs)[-_ALWAYS_MARKED:]
    live = time.time_ns() - _LIVE_NANOSECONDS
    found, spare = list(inputs), _ALWAYS_MARKED
    for position, input in enumerate(inputs):
        is_here = input.size > 0 and not input.place.holders
        if is_here and (input.mtime > live or (input.mtime >= times[0] and (spare := spare - 1) >= 0)):
            found[position] = _with_mark(input)
    return found


def _with_mark(input: Input) -> Input:
    if input.path.startswith("/sys/"):
        return input
    try:
        fd = os.open(input.path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return input
    try:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)  # or a network file system would fetch much more
        is_same = os.fstat(fd).st_ino == input.inode
        return input._replace(mark=read_mark(fd, input.size)) if is_same else input
    except OSError:
        return input
    finally:
        os.close(fd)


def is_untouched(facts: os.stat_result, input: Input) -> bool:
    return (facts.st_size, facts.st_mtime_ns) == (input.size, input.mtime)


def holds_listed(fd: int, facts: os.stat_result, input: Input) -> bool:
    """Whether the file begins with what it held when it was listed."""
    if facts.st_size < input.size:
        return False
    if input.mark:
        return read_mark(fd, input.size) == input.mark
    if not (input.ctime and input.size) or is_untouched(facts, input):
        return True
    # It had been quiet, and so its last line was whole.
    return birth(fd) <= input.ctime and facts.st_size > input.size and os.pread(fd, 1, input.size - 1) == b"\n"


def birth(fd: int) -> int:
    """When the inode was made, in nanoseconds; 0 if the system does not tell."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        facts = ctypes.create_string_buffer(_STATX_SIZE)
        if ctypes.CDLL(None).statx(fd, b"", _EMPTY_PATH, _STATX_BIRTH, facts) == 0:
            known, seconds, nanoseconds = struct.unpack_from("=I76xqI", facts.raw)
            return int(seconds * 1_000_000_000 + nanoseconds) if known & _STATX_BIRTH else 0
    return 0
