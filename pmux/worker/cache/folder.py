"""The cache's files: checksummed entries under a size cap. Any of them may vanish or be damaged at any time."""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
import zlib
from collections.abc import Iterator

from ..files.drafts import Draft
from ..files.ranges import file_blocks
from ..process.scratch import empty_folder, remove_file

FORMAT = 1
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_DISK_BLOCK = 4096
_AFTER_EVICTION = 0.8


class CacheFolder:
    """An entry is frames, each with its length before it, and then a CRC-32 of its key and all of that."""

    def __init__(self, folder: str, limit: int = 0) -> None:
        self.top = os.path.expanduser(folder)
        self._folder = os.path.join(self.top, f"v{FORMAT}")
        self.limit = limit

    def path(self, key: str) -> str:
        return os.path.join(self._folder, key[:2], key[2:])

    def read(self, key: str) -> Iterator[bytes] | None:
        """None unless the entry is there and whole."""
        try:
            fd = os.open(self.path(key), os.O_RDONLY)
        except OSError:
            return None
        with contextlib.suppress(OSError):
            end = os.fstat(fd).st_size - _CHECKSUM.size
            checksum = zlib.crc32(key.encode())
            for block in file_blocks(fd, 0, end):
                checksum = zlib.crc32(block, checksum)
            if end >= 0 and os.pread(fd, _CHECKSUM.size, end) == _CHECKSUM.pack(checksum):
                os.utime(fd)  # the least recently used go first
                return _frames(fd, end)
        os.close(fd)
        return None

    def make_folders(self, path: str) -> None:
        for folder in (os.path.dirname(self.top), self.top, self._folder, os.path.dirname(path)):
            os.makedirs(folder, 0o700, exist_ok=True)

    def entries(self) -> list[tuple[float, int, str]]:
        """When each was last used, its size on disk, and its path."""
        found = []
        for folder, _, names in os.walk(self._folder):
            for name in names if folder != self._folder else ():
                with contextlib.suppress(OSError):
                    facts = os.stat(path := os.path.join(folder, name))
                    found.append((facts.st_mtime, _on_disk(facts.st_size), path))
        return found

    def grew(self, size: int) -> None:
        """A running total saves looking at every entry until the cap is near."""
        ledger = os.open(os.path.join(self._folder, "size"), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            noted = os.pread(ledger, _LENGTH.size, 0)
            total = _LENGTH.unpack(noted)[0] + _on_disk(size) if len(noted) == _LENGTH.size else self.limit + 1
            os.pwrite(ledger, _LENGTH.pack(self._evict() if total > self.limit else total), 0)
        finally:
            os.close(ledger)

    def _evict(self) -> int:
        entries = sorted(self.entries(), reverse=True)
        total = sum(size for _, size, _ in entries)
        target = self.limit * _AFTER_EVICTION if total > self.limit else total
        while total > target:
            _, size, path = entries.pop()
            remove_file(path)
            total -= size
        return total


class EntryWriter:
    """A cache that cannot be written only makes the next run slower, so errors are dropped."""

    def __init__(self, folder: CacheFolder, key: str) -> None:
        self._folder = folder
        self._checksum = zlib.crc32(key.encode())
        self._size = 0
        self._draft: Draft | None = None
        path = folder.path(key)
        with contextlib.suppress(OSError):
            if not os.path.isdir(os.path.dirname(path)):
                folder.make_folders(path)
            self._draft = Draft(path, 0o600)

    def add(self, *frames: bytes) -> None:
        data = b"".join(part for frame in frames for part in (_LENGTH.pack(len(frame)), frame))
        self._checksum = zlib.crc32(data, self._checksum)
        self._write(data)

    def _write(self, data: bytes) -> None:
        self._size += len(data)
        with contextlib.suppress(OSError):
            if self._draft and self._size <= self._folder.limit:
                self._draft.write(data)
                return
        self.close()

    def commit(self) -> None:
        self._write(_CHECKSUM.pack(self._checksum))
        with contextlib.suppress(OSError):
            if self._draft:
                self._draft.commit()
                self._folder.grew(self._size)

    def close(self) -> None:
        if self._draft:
            self._draft.close()
            self._draft = None


def _on_disk(size: int) -> int:
    return -(-size // _DISK_BLOCK) * _DISK_BLOCK


def _frames(fd: int, end: int) -> Iterator[bytes]:
    with open(fd, "rb") as entry:
        while entry.tell() < end:
            yield entry.read(_LENGTH.unpack(entry.read(_LENGTH.size))[0])


def cache_info(context: object, folder: str) -> tuple[str, int, int]:
    """Its path, entries and bytes."""
    cache = CacheFolder(folder)
    entries = cache.entries()
    return cache.top, len(entries), sum(size for _, size, _ in entries)


def clear_cache(context: object, folder: str) -> tuple[str, int, int]:
    before = cache_info(context, folder)
    empty_folder(before[0])
    return before
