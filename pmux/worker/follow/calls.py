"""The calls by which a follower learns what is new on a host. Logs travel as plain tuples."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..files.dependencies import Mark, marks
from ..process.context import SlotContext
from ..wire.protocol import Selector
from .files import File, forget_folders, list_files, real_path
from .moves import for_new_globs
from .scan import Scan
from .text import Changing, Log, Unfollowable, open_text

Row = tuple[Any, ...]
_LISTING_SHARE = 0.01  # of a core


class _Glance(NamedTuple):
    """Where a listing is costly, most glances check only the files and folders that the last one found."""

    asked: object
    digest: bytes
    stamps: dict[str, tuple[int, ...]]
    good_until: float


_last_glance: _Glance | None = None


def _stamp(path: str) -> tuple[int, ...]:
    try:
        facts = os.stat(path)
    except OSError:
        return ()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def watched_paths(logs: Sequence[Log]) -> list[str]:
    return sorted({path for log in logs if not (log.gone or log.passive) for path in (log.path, log.origin)})


def _digest(files: list[File], problems: list[tuple[str, str]]) -> bytes:
    return hashlib.sha256(ascii((sorted(file[1:] for file in files), problems)).encode()).digest()


def glance_at_logs(context: object, globs: Sequence[str], selector: Selector, root: str, watched: list[str]) -> bytes:
    """While this is what the last scan gave, there is no need for another."""
    global _last_glance
    last = _last_glance
    is_recent = last and last.asked == (globs, watched) and time.monotonic() < last.good_until
    if last and is_recent and all(_stamp(path) == stamp for path, stamp in last.stamps.items()):
        return last.digest
    began = time.process_time()
    files, problems = list_files(globs, selector, root, watched)
    stamps: dict[str, tuple[int, ...]] = {file.path: (file.key[1], file.size, file.mtime) for file in files}
    stamps.update((folder, _stamp(folder)) for folder in {os.path.dirname(path) for path in stamps})
    digest = _digest(files, problems)
    good_until = time.monotonic() + (time.process_time() - began) / _LISTING_SHARE
    _last_glance = _Glance((globs, watched), digest, stamps, good_until)
    return digest


def scan_logs(
    context: SlotContext,
    globs: Sequence[str],
    selector: Selector,
    root: str,
    rows: list[Row],
    since: int,
    budget: int,
    oldest_first: bool,
) -> Row:
    """What the logs will be once their news has been read. `since` is 0 at the first scan for these globs."""
    global _last_glance
    _last_glance = None
    forget_folders()
    logs = [_without_links(Log(*row)) for row in rows]
    if not since:
        logs = for_new_globs(logs, list_files(globs, selector, root, ())[0], context)
    files, problems = list_files(globs, selector, root, watched_paths(logs))
    scan = Scan(files, since, budget, context)
    scan.run(logs, oldest_first)
    digest = _digest(files, problems) if scan.settled else b""
    rows = [tuple(log) for log in scan.logs]
    return rows, scan.reads, scan.notes, problems + scan.problems, since or scan.now, scan.behind, digest


def _without_links(log: Log) -> Log:
    return log._replace(origin=real_path(log.origin), path=real_path(log.path))


def confirm_logs(
    context: SlotContext, rows: list[Row], files: Sequence[str] = (), variables: Sequence[str] = ()
) -> tuple[bool, list[Mark]]:
    """What a round rests on: its logs, and the files and variables that its commands name."""
    return _have_stayed(rows, context), marks(files, variables, context.environment) if files or variables else []


def _have_stayed(rows: list[Row], context: SlotContext) -> bool:
    """Whether these files have stayed in place and only grown since the scan, so that tasks read the right text."""
    with contextlib.suppress(Changing, Unfollowable):
        for log in (Log(*row) for row in rows):
            with open_text(log.path, log.key, context) as text:
                same_text = (text.size, text.mtime) == (log.size, log.mtime) if log.packed else text.holds(log)
                if not same_text or text.generation != log.generation:
                    return False
        return True
    return False
