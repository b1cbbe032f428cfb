"""Finding where rotation has put a log that is no longer in the file that held it."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..files.identity import SECOND
from ..process.context import SlotContext
from .files import File, Key, file_at, live_name, nearby, unpacked_name
from .text import HEAD_SIZE, Changing, Log, Text, Unfollowable, begin_alike, open_text

_SAVING_TIME = 10 * SECOND  # for a log to be written anew under its name
_COPY_TO_TRUNCATION = 60 * SECOND
_SYNCING_TIME = 60 * SECOND


def stem(path: str) -> str:
    return os.path.basename(live_name(path)).partition(".")[0]


def is_same_file(log: Log, text: Text) -> bool:
    """Given the same inode."""
    return text.generation == log.generation or not (text.generation and log.generation)


def may_grow_into(text: Text, log: Log) -> bool:
    """Whether it may be the log, being written anew."""
    is_start = text.size < log.offset and (not text.head or begin_alike(log.head, text.head))
    return is_start and text.is_young and text.is_newer_than(_SAVING_TIME)


class Search:
    """Among the listed files that no log has claimed, and the unlisted ones near the missing logs."""

    def __init__(self, missing: list[Log], unclaimed: Iterable[File], claimed: set[Key], context: SlotContext) -> None:
        self._claimed = claimed
        self._context = context
        self._by_inode: dict[int, File] = {}
        self._by_stem: dict[str, list[File]] = defaultdict(list)
        self._packed_by_head: dict[str, list[File]] = defaultdict(list)
        files = {file.path: file for file in unclaimed}
        for file in files.values():
            if unpacked_name(file.path) != file.path:
                with contextlib.suppress(Changing, Unfollowable), open_text(file.path, file.key, context) as text:
                    self._packed_by_head[text.head].append(file)
        # A compressed log has been read to its end, so it matters only where it might be counted again.
        sought = [log for log in missing if not (log.gone or log.packed or log.passive)]
        inodes = {log.inode for log in sought}
        stems = {stem(path) for log in sought for path in (log.path, log.origin)}
        for entry in nearby({os.path.dirname(log.path) for log in sought}):
            may_be_one = entry.inode() in inodes or stem(entry.name) in stems
            if may_be_one and entry.path not in files and (found := file_at(entry.path)):
                files[entry.path] = found
        for file in files.values():
            self._by_inode[file.key[1]] = file
            self._by_stem[stem(file.path)].append(file)

    def renamed(self, log: Log) -> File | None:
        file = self._by_inode.get(log.inode)
        if not file or file.key in self._claimed or not (file.key == log.key or file.path == log.path):
            return None
        with contextlib.suppress(Unfollowable), open_text(file.path, file.key, self._context) as text:
            is_known = log.head or log.generation or stem(file.path) == stem(log.path)
            if is_known and is_same_file(log, text) and text.holds(log):
                return file
        return None

    def successor(self, log: Log) -> File | None:
        """A compressed form, a copy made before truncation, or a longer version put in its place."""
        for file in self._candidates(log):
            with contextlib.suppress(Unfollowable), open_text(file.path, file.key, self._context) as text:
                if _continues(log, file, text):
                    return file
                if _is_being_rewritten(log, file, text):
                    raise Changing
        return None

    def _candidates(self, log: Log) -> Iterator[File]:
        files = set(self._packed_by_head.get(log.head, ()))
        if not log.gone:
            files.update(self._by_stem.get(stem(log.path), ()), self._by_stem.get(stem(log.origin), ()))
        else:
            files.update(file for file in self._by_stem.get(stem(log.origin), ()) if _may_be_back(log, file))

        def rank(file: File) -> tuple[bool, bool, int, str]:
            # Generations may begin alike. This log's is the oldest that is not older than the log.
            return file.path == log.path, file.mtime < log.mtime - SECOND, file.mtime, file.path

        return (file for file in sorted(files, key=rank) if file.key not in self._claimed)


def _may_be_back(log: Log, file: File) -> bool:
    """It has been restored; or a mirror has replaced it, and only later brought its rotated form."""
    if file.path == log.path and file.mtime == log.mtime:
        return True
    is_rotated_form = file.path != live_name(file.path) == live_name(log.origin)
    return is_rotated_form and (len(log.head) == HEAD_SIZE or time.time_ns() < log.gone + _SYNCING_TIME)


def _is_being_rewritten(log: Log, file: File, text: Text) -> bool:
    was_replaced = file.path == log.path and log.inode and not (log.packed or log.gone)
    return bool(was_replaced) and len(log.head) == HEAD_SIZE and may_grow_into(text, log)


def _continues(log: Log, file: File, text: Text) -> bool:
    if text.ctime < log.mtime - _COPY_TO_TRUNCATION or not text.head:
        return False
    was_absent = log.gone or (log.misses and file.path == log.path)
    if len(log.head) < HEAD_SIZE and was_absent and not _may_be_back(log, file):
        return False  # a few bytes in common may be chance
    if file.path == log.path and not log.inode:
        return False
    if log.packed:
        if file.path == log.path and len(log.head) == HEAD_SIZE:
            return text.holds(log)
        repacked = file.path != log.path and unpacked_name(file.path) == unpacked_name(log.path)
        if not (repacked or abs(text.mtime - log.mtime) < SECOND):
            return False
        return text.holds(log) and (log.passive or text.length == log.offset)
    is_rotated = live_name(file.path) != file.path
    was_truncated = not log.inode
    same_name = os.path.basename(file.path) == os.path.basename(log.path)
    if not (text.packed or is_rotated or was_truncated or same_name):
        return False
    if text.holds(log):
        return True
    if log.gone:
        return False
    # Lines that came between the copy and the truncation may have been read, and are in no file now.
    return was_truncated and is_rotated and log.head.startswith(text.head) and text.length < log.offset
