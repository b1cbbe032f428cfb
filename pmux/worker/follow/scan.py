"""One look at a host's logs: which file holds which log now, and what is new in each."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator, Sequence

from ..files.identity import CLOCK_TICK, SECOND
from ..files.ranges import last_line_start, line_start
from ..process.context import SlotContext
from .copies import Copies
from .files import File, Key, is_draft, live_name
from .search import Search, is_same_file, may_grow_into
from .text import HEAD_SIZE, Changing, Log, Text, Unfollowable, open_text

_MOST_MISSES = 3  # a listing can overlook a file that is being renamed
_LAST_WORDS = 5 * SECOND  # after this, a rotated log's unfinished line is taken to be all there is
_ROTATION_TIME = 60 * SECOND
_GONE_ALWAYS_KEPT = 256
_GONE_KEPT_FOR = 86_400 * SECOND


class Scan:
    """`since` is when following began, or 0 if it begins now. About `budget` bytes are taken."""

    def __init__(self, files: Sequence[File], since: int, budget: int, context: SlotContext) -> None:
        self.now = time.time_ns()
        self.logs: list[Log] = []
        self.reads: list[tuple[int, int, int]] = []  # a position in `logs`, where its news begins, and its file's size
        self.notes: list[tuple[str, str]] = []
        self.problems: list[tuple[str, str]] = []
        self.behind = False  # the budget ran out
        self.settled = True  # another scan of the same files would find nothing
        self._since = since
        self._budget = budget
        self._context = context
        self._files: dict[Key, File] = {}
        for file in files:
            self._files.setdefault(file.key, file)
        self._claimed: set[Key] = set()
        self._at: dict[str, Log] = {}  # the logs that have been found, by path
        self._blank: dict[Key, Log] = {}  # logs of which nothing has been read, so that their files are judged anew
        self._awaited: list[Log] = []  # missing logs whose search was disturbed
        self._copies = Copies(files, self.logs, self._at, self._awaited, context)
        self._before: dict[Key, Log] = {}
        self._by_path = {file.path: file for file in files}

    def run(self, logs: Sequence[Log], oldest_first: bool) -> None:
        logs = sorted(logs, key=lambda log: bool(log.gone))
        self._before = {log.key: log for log in logs if not log.gone}
        missing = [
            log for log in logs if not (self._find_saved(log, self._files.get(log.key)) or self._find_in_place(log))
        ]
        if any(not log.gone for log in missing) or (missing and self._unclaimed()):
            missing = self._search(missing)
        self._remember(missing)
        new = sorted(self._unclaimed(), key=lambda file: file.mtime if oldest_first or self._born(file) else 0)
        for file in sorted(new, key=lambda file: is_draft(file.path)):
            with self._judging(file), open_text(file.path, file.key, self._context) as text:
                self._admit(file, text)
        self.logs += (log._replace(size=-1) for key, log in self._blank.items() if key not in self._claimed)

    def _born(self, file: File) -> int:
        blank = self._blank.get(file.key)
        return blank.born if blank and blank.mtime == file.mtime else self.now if self._since else 0

    def _unclaimed(self) -> list[File]:
        return [file for key, file in self._files.items() if key not in self._claimed]

    @contextlib.contextmanager
    def _judging(self, file: File) -> Iterator[None]:
        try:
            yield
        except Changing:
            self.settled = False
        except Unfollowable as error:
            if file.named or file.path in self._at:
                self.problems.append((file.name, str(error)))

    def _keep(self, log: Log) -> None:
        file = self._files.get(log.key)
        if file and file.named and is_draft(log.origin) and live_name(log.path) == log.path and not is_draft(log.path):
            log = log._replace(name=file.name, origin=log.path)  # it has been put in place, and not rotated
        self._claimed.add(log.key)
        self._at[log.path] = log
        self.logs.append(log)

    def _find_saved(self, log: Log, backup: File | None) -> bool:
        """An editor moves a file to a backup's name, and writes its text anew under the old one."""
        file = self._by_path.get(log.origin)
        if not file or file.key in self._claimed or log.gone or not log.head:
            return False
        backup = None if backup == file else backup  # inodes are used again
        path = backup.path if backup else log.path
        if path == log.origin or not (path.endswith("~") or (is_draft(path) and len(log.head) == HEAD_SIZE)):
            return False
        try:
            with open_text(file.path, file.key, self._context) as text:
                if text.holds(log):
                    self._advance(log, file, text)
                    return True
                if may_grow_into(text, log):
                    raise Changing
        except Changing:
            self._claimed.add(file.key)
            self._awaited.append(log)
            return True
        except Unfollowable:
            pass
        return False

    def _find_in_place(self, log: Log) -> bool:
        file = self._files.get(log.key)
        if not file or file.key in self._claimed:
            return False
        is_wanted_after_all = log.passive and file.named
        found = log._replace(path=file.path, misses=0, gone=0) if file.path != log.path or log.misses else log
        is_unchanged = (file.size, file.mtime) == (log.size, log.mtime) and not is_wanted_after_all
        if is_unchanged and file.path == log.path:
            self._keep(found)
            return True
        with self._judging(file), open_text(file.path, file.key, self._context) as text:
            if not is_same_file(log, text):
                return False
            if not log.head:
                self._blank[file.key] = log
            elif is_unchanged and log.packed and text.head.startswith(log.head):
                self._keep(found)
            elif not text.holds(log):
                return False
            elif not is_wanted_after_all:
                self._advance(log, file, text)
            return True
        self._keep(found)
        return True

    def _search(self, missing: list[Log]) -> list[Log]:
        """Returns the logs that are still missing."""
        search = Search(missing, self._unclaimed(), self._claimed, self._context)
        displaced, still = [], []
        for log in missing:
            try:
                file = None if log.gone else search.renamed(log)
                if not file and log.head and not self._find_saved(log, None):
                    displaced.append(self._detached(log))
            except Changing:
                self._awaited.append(log)
                continue
            if file:
                self._adopt(log, file)
        for log in sorted(displaced, key=lambda log: (bool(log.gone), log.passive, log.packed, log.mtime)):
            try:
                file = search.successor(log)
            except Changing:
                self._awaited.append(log)
                continue
            if file:
                self._adopt(log, file)
            else:
                still.append(log)
        return still

    def _detached(self, log: Log) -> Log:
        file = self._files.get(log.key)
        if not file or log.gone:
            return log
        with contextlib.suppress(Unfollowable), open_text(file.path, file.key, self._context) as text:
            if file.path != log.path or not is_same_file(log, text):
                return log
        if not log.passive:
            self.notes.append((log.name, "it was truncated; reading it again from its start"))
        return log._replace(inode=0)

    def _adopt(self, log: Log, file: File) -> None:
        if file.path != log.origin and self._find_saved(log, file):
            return
        if not log.head or (log.passive and file.named):
            self._files.setdefault(file.key, file)
            if not log.head:
                self._blank[file.key] = log._replace(device=file.key[0], path=file.path)
            return
        with contextlib.suppress(Changing, Unfollowable), open_text(file.path, file.key, self._context) as text:
            self._advance(log, file, text)
            return
        self._claimed.add(file.key)
        self._awaited.append(log)

    def _remember(self, missing: list[Log]) -> None:
        gone = [log for log in missing if log.gone]
        for log in (log for log in missing if not log.gone):
            self.settled = False
            if log.misses + 1 < _MOST_MISSES:
                self.logs.append(log._replace(misses=log.misses + 1))
            elif not log.passive:
                gone.append(log._replace(misses=_MOST_MISSES, gone=self.now))
                if log.inode and log.path == log.origin == live_name(log.path):
                    self.notes.append((log.name, "it has gone; what was read of it stays counted"))
        gone.sort(key=lambda log: -log.gone)
        self.logs += gone[:_GONE_ALWAYS_KEPT]
        self.logs += (log for log in gone[_GONE_ALWAYS_KEPT:] if self.now < log.gone + _GONE_KEPT_FOR)
        self.logs += self._awaited
        self.settled &= not self._awaited

    def _admit(self, file: File, text: Text) -> None:
        """A file that holds no known log."""
        blank = self._blank.get(file.key)
        log = Log(blank.name, blank.origin, file.path) if blank else Log(file.name, file.path, file.path)
        if text.head and self._copies.is_copy(file, text, has_appeared=bool(self._born(file))):
            return
        wanted = file.named or (blank and not blank.passive) or self._is_missed_generation(file, text)
        self._advance(log._replace(born=self._born(file), passive=not wanted), file, text)

    def _is_missed_generation(self, file: File, text: Text) -> bool:
        """Whether it was begun and rotated between two scans."""
        if not 0 < self._since <= text.mtime:
            return False
        live = self._at.get(live_name(file.path))
        if not live or text.mtime < live.born + _ROTATION_TIME:
            return True
        return live.key in self._before and self._copies.shows_truncation(text, self._before[live.key])

    def _advance(self, log: Log, file: File, text: Text) -> None:
        start = end = 0
        is_read = True
        if not log.passive:
            start = log.offset if text.packed and self._budget <= 0 else min(log.offset, text.length)
            end, is_read = self._end(log, file, start, text)
        if not text.packed and abs(self.now - text.mtime) < CLOCK_TICK:
            is_read = False  # it could be rewritten with no change to its size or time
        log = log._replace(
            path=file.path,
            device=file.key[0],
            inode=file.key[1],
            generation=text.generation,
            size=text.size if is_read else -1,
            mtime=text.mtime,
            offset=end,
            head=text.head if log.passive else text.head[:end],
            tail=log.tail if end == log.offset else text.tail(end),
            packed=text.packed,
            misses=0,
            gone=0,
        )
        if end > start:
            self._budget -= end - start
            self.reads.append((len(self.logs), start, text.size))
        self.settled &= is_read
        self._keep(log)

    def _end(self, log: Log, file: File, start: int, text: Text) -> tuple[int, bool]:
        """Where to stop reading, and whether that is all until the file changes."""
        if self._budget <= 0 and (text.packed or text.size > start):
            self.behind = True
            return start, False
        if text.packed:
            return text.length, True
        end = last_line_start(text.fd, start, text.size)
        if end - start > self._budget:
            self.behind = True
            return min(line_start(text.fd, start + max(self._budget, 0), end), end), False
        was_moved = file.path != log.origin and not is_draft(log.origin)
        is_rotated = was_moved or not file.named or _is_beside_its_successor(file.path)
        if end == text.size or not is_rotated:
            return end, True
        return (text.size, True) if self.now > text.ctime + _LAST_WORDS else (end, False)


def _is_beside_its_successor(path: str) -> bool:
    return live_name(path) != path and os.path.exists(live_name(path))
