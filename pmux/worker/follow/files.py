"""The files that a follower looks at: those that the user named, and what rotation makes of them."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..files.lister import Lister
from ..wire.protocol import Selector

_PACKED = re.compile(r"\.(?:gz|bz2|xz|zst)(?:\.tmp|\.part)?$")
_DATE = r"[._-](?:19|20)\d\d-?\d\d-?\d\d[\dT_.:-]*?"
_ROTATED = re.compile(rf"(?<=[^/])(?:(?:\.\d+|\.old|-\d{{10}})$|{_DATE}(?=(?:\.[a-z]+)?$))")
# What rsync and vim write beside a file is never a log. A suffix that is a word or a number is not rsync's.
_NEVER_A_LOG = re.compile(r"/\.[^/]+\.(?:(?![a-z]{6}$|\d{6}$)[A-Za-z0-9]{6}|sw[n-p])$|/\.~tmp~/")
_DRAFT = re.compile(r"^(?:[.#]|te?mp|sed\w{6}$)|~$|[._-](?:te?mp|part|partial|filepart|new|bak|orig)(?:[._-]\w+|\d+)?$")
Key = tuple[int, int]  # a device and an inode


class File(NamedTuple):
    name: str
    path: str
    key: Key
    size: int
    mtime: int
    named: bool  # the user's names and filters select it


def unpacked_name(path: str) -> str:
    return _PACKED.sub("", path)


@lru_cache(1 << 16)
def live_name(path: str) -> str:
    """app.log, for app.log.2.gz, app.log-20240131 and app-2024-01-31.log."""
    return _ROTATED.sub("", unpacked_name(path), count=1)


def is_draft(path: str) -> bool:
    """Whether it is named as temporary files and backups are."""
    return bool(_DRAFT.search(os.path.basename(path)))


def real_path(path: str) -> str:
    """Without links to folders, which may be pointed elsewhere while the file is still being read."""
    folder, name = os.path.split(path)
    return os.path.join(_real_folder(folder), name)


_real_folder = lru_cache(None)(os.path.realpath)


def forget_folders() -> None:
    _folder_device.cache_clear()
    _real_folder.cache_clear()


def file_at(path: str) -> File | None:
    with contextlib.suppress(OSError):
        facts = os.lstat(path)
        if stat.S_ISREG(facts.st_mode):
            return File(path, path, (_device(path), facts.st_ino), facts.st_size, facts.st_mtime_ns, named=False)
    return None


def _device(path: str) -> int:
    return _folder_device(os.path.dirname(path))


@lru_cache(None)
def _folder_device(folder: str) -> int:
    try:
        return os.stat(folder).st_dev
    except OSError:
        return 0


def list_files(
    globs: Sequence[str], selector: Selector, root: str, watched: Sequence[str]
) -> tuple[list[File], list[tuple[str, str]]]:
    """The named files, then the `watched` paths and the rotated forms of both; and the names that failed."""
    forget_folders()
    lister = Lister(selector, root)
    own = tuple(os.path.join(os.path.expanduser(path), "") for path in selector.own_paths)
    own += tuple(real_path(path.rstrip("/")) + "/" for path in own)
    files: dict[str, File] = {}
    for glob in globs:
        for name, path, size, inode, mtime, *_ in lister.inputs(glob, expands=True):
            path = os.path.normpath(path) if "/../" not in path else path
            if size < 0:
                lister.problems.append((name, "not a regular file"))
            elif name == glob or not (path.startswith(own) or _NEVER_A_LOG.search(path)):
                path = real_path(path)
                files.setdefault(path, File(name, path, (_device(path), inode), size, mtime, named=True))
    for path in sorted({*watched, *_rotated_forms({*files, *watched})} - files.keys()):
        if not f"{path}/".startswith(own) and (file := file_at(path)):
            files[path] = file
    return list(files.values()), lister.all_problems()


def _rotated_forms(paths: set[str]) -> Iterator[str]:
    for folder in {os.path.dirname(path) for path in paths}:
        prefix = os.path.join(folder, "")
        with contextlib.suppress(OSError):
            yield from (prefix + name for name in os.listdir(folder) if live_name(prefix + name) in paths)


def nearby(folders: Iterable[str], depth: int = 1) -> Iterator[os.DirEntry[str]]:
    """The files in these folders and in those directly below, where rotation may have put a log."""
    for folder in folders:
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry
                elif depth:
                    yield from nearby([entry.path], depth - 1)
