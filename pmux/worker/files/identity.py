"""Telling whether a file is the one that was seen before, and still holds the same bytes.

An inode number does not settle it: `copytruncate` keeps it, and a new file may be given a removed one's.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
import time
import zlib
from collections.abc import Sequence

from ..wire.protocol import Input

SECOND = 1_000_000_000
CLOCK_TICK = SECOND // 50  # files' times move in steps no longer than this, or else in whole seconds
TAIL_SIZE = 4096
_EDGE = 256
_HASHED_WHOLE = 4 << 20
_HASHED_END = 1 << 16
_ALWAYS_MARKED = 32
_LIVE_NANOSECONDS = 60 * SECOND
_STATX_SIZE = 256
_STATX_BIRTH = 0x800
_EMPTY_PATH = 0x1000
_GET_GENERATION = 0x80087601  # FS_IOC_GETVERSION


def signature_of(facts: os.stat_result, is_linked: bool = False) -> str:
    """Pipelines store it. Making or removing a hard link changes the ctime, which `is_linked` leaves out."""
    return f"{facts.st_ino} {facts.st_size} {facts.st_mtime_ns} {0 if is_linked else facts.st_ctime_ns}"


def is_aged(facts: os.stat_result, now: int) -> bool:
    """Whether a further change would be sure to give another ctime."""
    return now - facts.st_ctime_ns > (CLOCK_TICK if facts.st_ctime_ns % SECOND else 2 * SECOND)


def samples(fd: int, start: int, end: int, size: int, count: int = 2) -> list[bytes]:
    """Evenly spaced, from one end of the range to the other."""
    room = max(end - start - size, 0)
    offsets = sorted({start + room * step // (count - 1) for step in range(count)})
    return [os.pread(fd, min(size, end - offset), offset) for offset in offsets]


def tail_mark(fd: int, offset: int) -> int:
    """Of the bytes before the offset. Followers store it."""
    return zlib.crc32(os.pread(fd, min(offset, TAIL_SIZE), max(offset - TAIL_SIZE, 0)))


def content_mark(path: str) -> str:
    """The same for a copy. A large file is known by its size, its last change and its two ends."""
    from hashlib import sha256

    with contextlib.suppress(OSError), open(path, "rb") as file:
        facts = os.fstat(file.fileno())
        if facts.st_size <= _HASHED_WHOLE:
            return sha256(file.read()).hexdigest()
        ends = b"".join(samples(file.fileno(), 0, facts.st_size, _HASHED_END))
        return f"{facts.st_size} {facts.st_mtime_ns} {sha256(ends).hexdigest()}"
    return "unreadable"


def mark_of(first: bytes, last: bytes) -> int:
    """Of a text that begins and ends so. Never 0."""
    return zlib.crc32(first[:_EDGE] + last[-_EDGE:]) + 1


def read_mark(fd: int, size: int) -> int:
    """Of a file's first `size` bytes."""
    ends = samples(fd, 0, size, _EDGE)
    return mark_of(ends[0], ends[-1])


def marked(inputs: Sequence[Input]) -> list[Input]:
    """Mark the files that are being written, and the newest others. To open all would cost a seek for each."""
    times = sorted(input.mtime for input in inputs)[-_ALWAYS_MARKED:]
    live = time.time_ns() - _LIVE_NANOSECONDS
    found, spare = list(inputs), _ALWAYS_MARKED
    for position, input in enumerate(inputs):
        is_here = input.size > 0 and not input.place.holders
        if is_here and (input.mtime > live or (input.mtime >= times[0] and (spare := spare - 1) >= 0)):
            found[position] = input if input.path.startswith("/sys/") else _with_mark(input)
    return found


def _with_mark(input: Input) -> Input:
    with contextlib.suppress(OSError):
        fd = os.open(input.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_RANDOM)  # or a network file system would fetch much more
            if os.fstat(fd).st_ino == input.inode:
                return input._replace(mark=read_mark(fd, input.size))
        finally:
            os.close(fd)
    return input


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


def generation(fd: int) -> int:
    """Tells a file from a later one with the same inode; 0 if the system does not tell. Followers store it."""
    with contextlib.suppress(OSError):
        return int.from_bytes(fcntl.ioctl(fd, _GET_GENERATION, bytes(8)), "little")
    return 0


def birth(fd: int) -> int:
    """When the inode was made, in nanoseconds; 0 if the system does not tell."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        facts = ctypes.create_string_buffer(_STATX_SIZE)
        if ctypes.CDLL(None).statx(fd, b"", _EMPTY_PATH, _STATX_BIRTH, facts) == 0:
            known, seconds, nanoseconds = struct.unpack_from("=I76xqI", facts.raw)
            return int(seconds * SECOND + nanoseconds) if known & _STATX_BIRTH else 0
    return 0
