"""The list of jobs: filtered, sorted and cut into pages."""

import contextlib
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from pmux.engine.joblog import MOST_JOBS, Record, job_ids, log_path, read_summary
from pmux.errors import PmuxError, UsageError
from pmux.web.origin import read_origin

_SORT_KEYS = ("started", "state", "command", "seconds", "files", "bytes", "user")
_MOST_COMMAND = 2000
_TAIL_SIZE = 1 << 16
_PROGRESS = re.compile(rb'"progress":([\d.]+)')  # within a string, its quotes would be escaped


class Query(NamedTuple):
    words: list[str]
    state: str
    via_gateway: bool
    earliest: float
    latest: float
    sort: str
    descending: bool
    offset: int
    limit: int


def read_query(parameters: Mapping[str, str]) -> Query:
    """`mapper`, `client`, `start-date` and `end-date` are pmux-gw's."""
    sort = parameters.get("sort") or "-started"
    if sort.removeprefix("-") not in _SORT_KEYS:
        raise UsageError(f"sort takes one of {', '.join(_SORT_KEYS)}, with - before it for the largest first")
    first, last = _day(parameters, "start-date"), _day(parameters, "end-date")
    if first and last and first > last:
        first, last = last, first
    return Query(
        words=" ".join(parameters.get(name, "") for name in ("q", "mapper", "client")).lower().split(),
        state=parameters.get("state", ""),
        via_gateway=parameters.get("via") == "gateway",
        earliest=first.timestamp() if first else 0,
        latest=(last + timedelta(days=1)).timestamp() if last else float("inf"),
        sort=sort.removeprefix("-"),
        descending=sort.startswith("-"),
        offset=whole_number(parameters, "offset", 0),
        limit=min(whole_number(parameters, "limit", 100), MOST_JOBS),
    )


def whole_number(parameters: Mapping[str, str], name: str, default: int) -> int:
    text = parameters.get(name) or str(default)
    if not (text.isdecimal() and len(text) < 10):
        raise UsageError(f"{name} takes a whole number")
    return int(text)


def _day(parameters: Mapping[str, str], name: str) -> datetime | None:
    if not (text := parameters.get(name)):
        return None
    with contextlib.suppress(ValueError):
        if 1970 < (day := datetime.strptime(text.replace("-", "/"), "%Y/%m/%d")).year < 9999:
            return day
    raise UsageError(f"{name} takes a date such as 2013/04/30")


class _Entry(NamedTuple):
    row: Record
    text: str  # what a filter's words are looked for in


class JobList:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._entries: dict[str, _Entry] = {}
        self._ended: set[str] = set()  # their logs will not change, so they are read once
        self._lock = threading.Lock()

    def preload(self) -> None:
        with contextlib.suppress(OSError):
            self._current()

    def data(self, query: Query) -> Record:
        rows = [
            row
            for row, text in self._current()
            if query.earliest <= row["started"] < query.latest
            and (row["user"] or not query.via_gateway)
            and all(word in text for word in query.words)
        ]
        states = Counter(row["state"] for row in rows)
        if query.state:
            rows = [row for row in rows if row["state"] == query.state]
        known = [row for row in rows if row[query.sort] is not None]
        known.sort(key=lambda row: row[query.sort], reverse=query.descending)
        rows = known + [row for row in rows if row[query.sort] is None]
        page = rows[query.offset : query.offset + query.limit]
        return {"total": len(rows), "offset": query.offset, "limit": query.limit, "states": states, "jobs": page}

    def _current(self) -> list[_Entry]:
        """Newest first."""
        with self._lock:
            jobs = reversed(job_ids(self._folder))
            found = ((job, self._entries[job] if job in self._ended else self._read(job)) for job in jobs)
            self._entries = {job: entry for job, entry in found if entry}
            self._ended.intersection_update(self._entries)
            return list(self._entries.values())

    def _read(self, job: str) -> _Entry | None:
        """None for a log that was just pruned, is not yet begun, is damaged or is a newer pmux's."""
        try:
            if not (summary := read_summary(self._folder, job)):
                return None
            end = summary["end"] or self._so_far(summary, job)
            origin = read_origin(self._folder, job) or {}
            row = {
                "id": job,
                "state": summary["state"],
                "started": float(summary["started"]),
                "command": summary["command"][:_MOST_COMMAND],
                "host": summary["host"],
                "user": origin.get("user"),
                "client": origin.get("client"),
                **{name: end.get(name) for name in ("seconds", "files", "bytes", "progress", "error")},
            }
        except (OSError, PmuxError, LookupError, TypeError, ValueError):
            return None
        if summary["end"]:
            self._ended.add(job)
        words = (row[name] or "" for name in ("id", "state", "command", "host", "user", "client", "error"))
        return _Entry(row, " ".join(words).lower())

    def _so_far(self, summary: Record, job: str) -> Record:
        with open(log_path(self._folder, job), "rb") as log:
            facts = os.fstat(log.fileno())
            shares = _PROGRESS.findall(os.pread(log.fileno(), _TAIL_SIZE, max(facts.st_size - _TAIL_SIZE, 0)))
        until = time.time() if summary["state"] == "running" else facts.st_mtime
        return {"seconds": round(max(until - summary["started"], 0), 4), "progress": float(shares[-1]) if shares else 0}
