"""Files that appear whole or not at all. A named draft is locked, so that a later job can tell what to sweep up."""

from __future__ import annotations

import contextlib
import fcntl
import os
import stat
import time
import zlib

from ..process.scratch import remove_file, write_all

DRAFT_PREFIX = ".pmux-draft-"
_LONG_UNTOUCHED = 7 * 24 * 3600


class Draft:
    """Where the file system allows, it has no name until `commit`, so not even `kill -9` leaves it behind."""

    def __init__(self, path: str, mode: int = 0o666) -> None:
        self._path = path
        self._folder = os.path.dirname(path) or "."
        self.name = ""  # its path, while it has one
        try:
            self.fd = os.open(self._folder, os.O_WRONLY | os.O_TMPFILE, mode)
        except OSError:
            self._open_named(mode)

    def _open_named(self, mode: int) -> None:
        while True:
            self.name = self._new_name()
            self.fd = os.open(self.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
            self._lock()
            if os.path.exists(self.name):  # another job's sweep may have come before the lock
                return
            os.close(self.fd)

    def _new_name(self) -> str:
        return os.path.join(self._folder, _prefix_here() + os.urandom(6).hex())

    def _lock(self) -> None:
        with contextlib.suppress(OSError):  # where there are no locks, nothing is swept either
            fcntl.flock(self.fd, fcntl.LOCK_EX)

    def _link(self, path: str) -> None:
        # Python follows the link only if it is given a folder's descriptor, which an absolute path ignores.
        os.link(f"/proc/self/fd/{self.fd}", path, src_dir_fd=self.fd)

    def write(self, data: bytes) -> None:
        write_all(self.fd, data)

    def commit(self, durable: bool = False) -> None:
        if durable:
            os.fsync(self.fd)
        os.close(os.dup(self.fd))  # a network file system reports a failed write only now; the lock stays
        if not self.name:
            try:
                self._link(self._path)
            except FileExistsError:  # only a rename can replace it
                self._lock()
                self.name = self._new_name()
                self._link(self.name)
        if self.name:
            os.rename(self.name, self._path)
            self.name = ""
        self.close()

    def close(self) -> None:
        if self.fd >= 0:
            with contextlib.suppress(OSError):
                os.close(self.fd)
            self.fd = -1
        if self.name:
            remove_file(self.name)


def sweep_drafts(folder: str) -> None:
    """Remove this user's abandoned drafts. Another host's locks may not reach here, so its drafts must be old too."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(DRAFT_PREFIX):
                with contextlib.suppress(OSError):
                    _remove_if_abandoned(entry)


def _remove_if_abandoned(entry: os.DirEntry[str]) -> None:
    facts = entry.stat(follow_symlinks=False)
    is_ours = stat.S_ISREG(facts.st_mode) and facts.st_uid == os.geteuid()
    if is_ours and (entry.name.startswith(_prefix_here()) or facts.st_mtime < time.time() - _LONG_UNTOUCHED):
        lock = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            os.unlink(entry.path)
        finally:
            os.close(lock)


def _prefix_here() -> str:
    return f"{DRAFT_PREFIX}{zlib.crc32(os.fsencode(os.uname().nodename)):08x}-"
