"""A follower's record of a log, and the samples by which it knows the log's text again in any file."""

from __future__ import annotations

import contextlib
import errno
import os
import time
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from ..files.identity import SECOND, TAIL_SIZE, generation, tail_mark
from ..files.inputs import OpenInput
from ..process.context import SlotContext
from ..wire.errors import TaskError, Unreadable
from ..wire.protocol import Input
from .files import Key

HEAD_SIZE = 128
_SETTLING = 2 * SECOND
_NANOSECONDS_TO_FLUSH_A_BYTE = 50
_MOST_REMEMBERED = 1000

# What came of unpacking a file: its length and last checksum, or what is wrong. Some are met at every scan.
_unpacked: dict[tuple[Key, int, int], tuple[int, int] | str] = {}
_first_met: dict[tuple[Key, int], int] = {}


class Log(NamedTuple):
    """One text, whichever file holds it now. Times are in nanoseconds, by its host's clock."""

    name: str  # as it was first found
    origin: str  # ... and where
    path: str
    device: int = 0
    inode: int = 0  # 0 once its file has been truncated
    generation: int = 0  # tells a file from a later one with the same inode; 0 if unknown
    size: int = -1  # of the file, if nothing in it was left to read
    mtime: int = 0
    offset: int = 0  # how much of the text has been read
    head: str = ""  # its first bytes, as Latin-1
    tail: int = 0  # a checksum of the bytes before `offset`
    packed: bool = False
    passive: bool = False  # it has the name of a rotated log, but is none of the follower's business
    born: int = 0  # when it appeared; 0 if it was there at the start
    misses: int = 0  # scans in a row that could not find it
    gone: int = 0  # when the search was given up

    @property
    def key(self) -> Key:
        return self.device, self.inode


class Changing(Exception):
    """A file is being moved or written, and a later scan must judge it."""


class Unfollowable(Exception):
    """A file cannot be read, and nothing suggests that this will pass."""


class Text:
    def __init__(self, opened: OpenInput, key: Key, facts: os.stat_result) -> None:
        self.fd = opened.fd
        self.packed = bool(opened.codec)
        self.size = facts.st_size
        self.mtime = facts.st_mtime_ns
        self.ctime = facts.st_ctime_ns
        self._opened = opened
        self._version = key, self.size, self.ctime
        self._length = -1 if self.packed else self.size
        self._tails = {0: 0}
        if isinstance(outcome := _unpacked.get(self._version), tuple):
            self._length, self._tails[outcome[0]] = outcome
        self.head = self._read_head().decode("latin-1")

    @property
    def is_young(self) -> bool:
        """Whatever made it may not have done with its source yet."""
        return abs(time.time_ns() - self.ctime) < _SETTLING + self.size * _NANOSECONDS_TO_FLUSH_A_BYTE

    def is_newer_than(self, nanoseconds: int) -> bool:
        """Counted from when this was first asked, so that a busy file cannot be put off for ever."""
        if len(_first_met) > 100 * _MOST_REMEMBERED:
            _first_met.clear()
        now = time.time_ns()
        return 0 <= now - _first_met.setdefault((self._version[0], self.generation), min(now, self.ctime)) < nanoseconds

    @cached_property
    def generation(self) -> int:
        return generation(self.fd)

    @property
    def length(self) -> int:
        if self._length < 0:
            self._unpack(0)
        return self._length

    def tail(self, offset: int) -> int:
        if not self.packed:
            return tail_mark(self.fd, offset)
        if offset not in self._tails:
            self._unpack(offset)
        return self._tails.get(offset, -1)

    def holds(self, log: Log) -> bool:
        """Whether it begins with all that has been read of the log."""
        if not self.head.startswith(log.head):
            return False
        return not log.offset or (self.tail(log.offset) == log.tail and self.length >= log.offset)

    def is_start_of(self, other: Text) -> bool:
        return self.length <= other.length and self.tail(self.length) == other.tail(self.length)

    def _read_head(self) -> bytes:
        if not self.packed:
            return os.pread(self.fd, min(HEAD_SIZE, self.size), 0)
        head = b""
        with self._unpacking():
            for block in self._opened.text(0, self.size):
                if len(head := head + block[:HEAD_SIZE]) >= HEAD_SIZE:
                    break
        return head[:HEAD_SIZE]

    def _unpack(self, offset: int) -> None:
        if isinstance(outcome := _unpacked.get(self._version), str):
            raise Unfollowable(outcome)
        length, recent = 0, b""
        with self._unpacking():
            for block in self._opened.text(0, self.size):
                if length < offset <= length + len(block):
                    self._tails[offset] = zlib.crc32((recent + block[: offset - length])[-TAIL_SIZE:])
                length += len(block)
                recent = (recent + block[-TAIL_SIZE:])[-TAIL_SIZE:]
        if os.fstat(self.fd).st_size != self.size:
            raise Changing
        self._length, self._tails[length] = _unpacked[self._version] = length, zlib.crc32(recent)

    @contextlib.contextmanager
    def _unpacking(self) -> Iterator[None]:
        if len(_unpacked) > _MOST_REMEMBERED:
            _unpacked.clear()
        try:
            yield
        except (TaskError, Unreadable) as error:
            if self.is_young:
                raise Changing from None
            _unpacked[self._version] = str(error)
            raise Unfollowable(str(error)) from None


def begin_alike(one: str, other: str) -> bool:
    return bool(one and other) and (one.startswith(other) or other.startswith(one))


@contextlib.contextmanager
def open_text(path: str, key: Key, context: SlotContext) -> Iterator[Text]:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            facts = os.fstat(file.fileno())
            if facts.st_ino != key[1]:
                raise Changing
            opened = OpenInput(Input(path, path, facts.st_size), path, file.fileno(), context)
            opened.read_head()
            yield Text(opened, key, facts)
    except OSError as error:
        # A network file system goes on listing a file for a moment after another client has removed it.
        raise (Changing() if error.errno in (errno.ENOENT, errno.ESTALE) else Unfollowable(error.strerror)) from None
