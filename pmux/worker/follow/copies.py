"""Telling a new log from the copy of a known one, which compression, rotation, rsync or an editor has made."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..files.identity import SECOND
from ..process.context import SlotContext
from .files import File, file_at, is_draft, live_name, unpacked_name
from .text import Changing, Log, Text, Unfollowable, begin_alike, open_text

_RENAMING_TIME = 3 * SECOND


class Copies:
    """The scan goes on adding to `logs`, to `at` (those found, by path) and to `awaited` (those still sought)."""

    def __init__(
        self,
        files: Sequence[File],
        logs: Sequence[Log],
        at: Mapping[str, Log],
        awaited: Sequence[Log],
        context: SlotContext,
    ) -> None:
        self._logs = logs
        self._at = at
        self._awaited = awaited
        self._context = context
        self._steady: set[str] = set()
        self._families: dict[str, list[File]] = defaultdict(list)
        for file in files:
            self._families[live_name(file.path)].append(file)

    def is_copy(self, file: File, text: Text, has_appeared: bool) -> bool:
        """Raises Changing if only time can tell."""
        if any(begin_alike(log.head, text.head) for log in self._awaited):
            raise Changing
        live = live_name(file.path)
        if live == file.path:
            return self._is_draft_of_a_log(file, text, has_appeared)
        self._check_steady(live)
        for other in self._families[live]:
            is_namesake = text.packed and other.path == unpacked_name(file.path)
            may_be_source = is_namesake or (text.is_young and self._may_be_source(other, file, text))
            if other.key != file.key and may_be_source and self._is_start_of(text, other):
                if text.is_young:
                    raise Changing
                return True
        return False

    def _is_draft_of_a_log(self, file: File, text: Text, has_appeared: bool) -> bool:
        """It may be about to take the log's place. Under an ordinary name it is given only a little time for that."""
        if is_draft(file.path):
            others = [log for log in self._alike(file, text) if not is_draft(log.origin)]
            name = os.path.basename(file.path)
            return any(os.path.basename(log.origin) in name or self._agrees(text, log) for log in others)
        if has_appeared and text.is_newer_than(_RENAMING_TIME):
            others = list(self._alike(file, text))
            if not any(log.origin == file.path for log in others) and any(self._agrees(text, log) for log in others):
                raise Changing
        return False

    def _alike(self, file: File, text: Text) -> Iterator[Log]:
        folder = os.path.dirname(file.path)
        return (log for log in self._logs if begin_alike(log.head, text.head) and os.path.dirname(log.path) == folder)

    def _agrees(self, text: Text, log: Log) -> bool:
        """Whether one of the two is the start of the other."""
        if text.packed or log.packed or log.passive or log.misses:
            return False
        if text.length >= log.offset:
            return text.holds(log)
        with contextlib.suppress(Unfollowable), open_text(log.path, log.key, self._context) as source:
            return text.is_start_of(source)
        return False

    def shows_truncation(self, text: Text, live: Log) -> bool:
        """Whether this is a copy of a log that has since been emptied, and has come to begin with the same text.

        `live` is that log as the last scan left it.
        """
        if live.offset and text.holds(live):
            with contextlib.suppress(Unfollowable), open_text(live.path, live.key, self._context) as now:
                return not text.is_start_of(now)
        return False

    def _may_be_source(self, other: File, file: File, text: Text) -> bool:
        if unpacked_name(other.path) != other.path:
            return unpacked_name(other.path) == file.path and other.path in self._at
        return text.packed or other.path == live_name(file.path)

    def _is_start_of(self, text: Text, other: File) -> bool:
        known = self._at.get(other.path)
        head = known.head if known else ""
        if head and not begin_alike(head, text.head):
            return False
        with contextlib.suppress(Unfollowable), open_text(other.path, other.key, self._context) as source:
            if not source.head.startswith(head):
                raise Changing
            if text.packed and text.is_young:  # unpacking what is still being written would settle nothing
                return begin_alike(source.head, text.head)
            return source.head.startswith(text.head) and text.is_start_of(source)
        return bool(head)

    def _check_steady(self, live: str) -> None:
        """A listing made during a rotation can show one log twice, under unrelated names."""
        for listed in () if live in self._steady else self._families[live]:
            if not (now := file_at(listed.path)) or now.key != listed.key:
                raise Changing
        self._steady.add(live)
