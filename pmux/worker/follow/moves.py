"""Known logs, when a follower starts with other names or in another folder."""

from __future__ import annotations

import contextlib
import os

from ..process.context import SlotContext
from .files import File, live_name
from .text import HEAD_SIZE, Changing, Log, Unfollowable, open_text


def for_new_globs(logs: list[Log], files: list[File], context: SlotContext) -> list[Log]:
    """Logs that are no longer asked for are remembered, but not followed, unless their folder has been copied."""
    families = {live_name(file.path) for file in files}
    known = {live_name(log.origin) for log in logs}
    strays = [log for log in logs if live_name(log.origin) not in families]
    newcomers = [file for file in files if live_name(file.path) not in known]
    moves = _moves(strays, newcomers, context) if strays else {}

    def placed(log: Log) -> Log:
        if live_name(log.origin) in families:
            return log
        old = os.path.dirname(log.origin)
        if old in moves:
            origin, path = (
                moves[old] + at[len(old) :] if at.startswith(f"{old}/") else at for at in (log.origin, log.path)
            )
            if live_name(origin) in families and live_name(origin) not in known:
                return log._replace(origin=origin, path=path)
        return log._replace(misses=1, gone=log.mtime or 1)

    return [placed(log) for log in logs]


def _moves(logs: list[Log], files: list[File], context: SlotContext) -> dict[str, str]:
    """The new folder for each old one. It is only a guess: the scan then compares each log's text."""
    folders: dict[tuple[object, ...], str] = {}
    for file in files:
        head = ""
        with contextlib.suppress(Changing, Unfollowable), open_text(file.path, file.key, context) as text:
            head = text.head
        for sign in _signs(file.name, file.path, file.mtime, head):
            folders.setdefault(sign, os.path.dirname(file.path))
    moves: dict[str, str] = {}
    for log in logs:
        for sign in _signs(log.name, log.origin, log.mtime, log.head):
            if sign in folders:
                moves.setdefault(os.path.dirname(log.origin), folders[sign])
    return moves


def _signs(name: str, path: str, mtime: int, head: str) -> list[tuple[object, ...]]:
    base = os.path.basename(live_name(path))
    return [(live_name(name),), (base, head, mtime), *([(base, head)] if len(head) == HEAD_SIZE else [])]
