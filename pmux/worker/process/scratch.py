"""A worker's private folder. It is locked while in use, so that a later job can tell what to sweep up."""

from __future__ import annotations

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterable, Mapping
from functools import cache

from ..wire.errors import TaskError
from .locales import chosen

PREFIX = "pmux-scratch-"
_LEAST_ROOM = 64 << 10


def make_scratch(tmp_dir: str) -> str:
    """The lock is held until this process and its forks have ended."""
    parent = os.path.abspath(os.path.expanduser(tmp_dir) or _default_parent())
    # Locks may not reach across a shared file system, so each host sweeps only its own folders.
    own_prefix = f"{PREFIX}{os.uname().nodename}-{os.getuid()}-"
    try:
        os.makedirs(parent, 0o700, exist_ok=True)
        _sweep(parent, own_prefix)
        while True:
            path = os.path.join(parent, own_prefix + os.urandom(6).hex())
            os.mkdir(path, 0o700)
            with contextlib.suppress(FileNotFoundError):
                lock = os.open(path, os.O_RDONLY)
                with contextlib.suppress(OSError):
                    fcntl.flock(lock, fcntl.LOCK_SH)
                if os.path.isdir(path):  # another job's sweep may have come before the lock
                    return path
    except OSError as error:
        raise TaskError(f"cannot make a scratch folder in {parent}: {error.strerror}") from None


def _default_parent() -> str:
    # /tmp comes last because it is often held in memory.
    usable = (path for path in (os.environ.get("TMPDIR"), "/var/tmp") if path and os.access(path, os.W_OK))
    return next(usable, "/tmp")


def _sweep(parent: str, prefix: str) -> None:
    with contextlib.suppress(PermissionError):
        for name in os.listdir(parent):
            if name.startswith(prefix):
                _remove_if_abandoned(os.path.join(parent, name))


def _remove_if_abandoned(path: str) -> None:
    with contextlib.suppress(OSError):
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            if os.fstat(lock).st_uid == os.getuid():
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove_tree(path)
        finally:
            os.close(lock)


def check_room(folder: str, complaints: bytes, environments: Iterable[Mapping[str, str]]) -> None:
    """For a command whose failure is excused: a full disk is not. The command may have freed its space by now."""
    space = os.statvfs(folder)
    is_full = space.f_blocks and (space.f_bavail if os.getuid() else space.f_bfree) * space.f_frsize < _LEAST_ROOM
    locales = {("C", "C", "")}
    for each in environments if complaints else ():
        locales.add((chosen(each, "LC_MESSAGES"), chosen(each, "LC_CTYPE"), each.get("LANGUAGE", "")))
    for number in (errno.ENOSPC, errno.EDQUOT):
        if is_full or (complaints and any(_wording(number, *names) in complaints for names in locales)):
            raise TaskError(f"--ok-exit does not excuse a full disk (see --tmp-dir): {os.strerror(number)}")


@cache
def _wording(number: int, messages: str, characters: str, language: str) -> bytes:
    """The C library's text for an error, as a program prints it in that locale."""
    import locale

    with contextlib.ExitStack() as undo, contextlib.suppress(locale.Error, LookupError, ValueError):
        os.putenv("LANGUAGE", language)
        if "LANGUAGE" in os.environ:
            undo.callback(os.putenv, "LANGUAGE", os.environ["LANGUAGE"])
        else:
            undo.callback(os.unsetenv, "LANGUAGE")
        for category, name in ((locale.LC_MESSAGES, messages), (locale.LC_CTYPE, characters)):
            undo.callback(locale.setlocale, category, locale.setlocale(category))
            locale.setlocale(category, name)
        return os.strerror(number).encode(locale.nl_langinfo(locale.CODESET))
    return os.strerror(number).encode()


def empty_folder(path: str) -> None:
    """Written out because shutil is slow to import, and gives up on folders that a command made read-only."""
    with contextlib.suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                remove_tree(entry.path)
            else:
                remove_file(entry.path)


def remove_tree(path: str) -> None:
    with contextlib.suppress(OSError):
        os.chmod(path, 0o700)
        empty_folder(path)
        os.rmdir(path)


def remove_file(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]
