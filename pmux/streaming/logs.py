"""The files that are followed, on every host: asking what is new, and keeping how far each has been read."""

import json
import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from pmux.engine.job import Job
from pmux.engine.kit import LOCAL, Input, Place, Selector, expand_hosts, split_host_path
from pmux.engine.messages import shown
from pmux.errors import PmuxError
from pmux.streaming.state import FollowState
from pmux.worker.follow.calls import watched_paths
from pmux.worker.follow.text import Log

_FIRST_PAUSE = 1.0  # before a lost host is tried again
_LONGEST_PAUSE = 60.0
_ABSENT = "No such file or directory"
_NO_MATCH = "no file matches"


class _Scan(NamedTuple):
    rows: list[tuple[Any, ...]]
    reads: list[tuple[int, int, int]]
    notes: list[tuple[str, str]]
    problems: list[tuple[str, str]]
    since: int
    behind: bool
    digest: bytes


class _Host:
    def __init__(self, name: str, globs: list[str], root: str, state: FollowState) -> None:
        self.name = name
        self.globs = globs
        self.root = root
        rows = state.database.execute("SELECT log FROM logs WHERE host = ?", [name])
        self.logs = sorted((Log(*json.loads(row)) for (row,) in rows), key=lambda log: log.mtime)
        self.watched = watched_paths(self.logs)
        asked, since = state.get(f"host {name}", (None, 0))
        self.since: int = since if asked == [root, *globs] else 0
        self.digest = b""  # of its files, if the last scan left nothing to do
        self.is_starting = True
        self.problems: dict[tuple[str, str], bool] = {}  # and whether each has been reported
        self.pause = 0.0  # 0 unless it is lost
        self.next_try = 0.0

    def shown(self, name: str) -> str:
        return shown(name if self.name == LOCAL else f"{self.name}:{name}")


class Logs:
    def __init__(self, job: Job, names: Sequence[str], state: FollowState, keep_going: bool) -> None:
        self.behind = False
        self._job = job
        self._state = state
        self._keep_going = keep_going
        self._own_paths = state.folder, os.path.realpath("/proc/self/fd/1"), os.path.realpath("/proc/self/fd/2")
        self._scans: dict[_Host, _Scan] = {}
        globs: dict[str, list[str]] = {}
        for name in names:
            hosts, glob = self._whereabouts(name)
            for host in hosts:
                globs.setdefault(host, []).append(glob)
        folder = job.session.folder
        self._hosts = [_Host(host, globs[host], folder if host == LOCAL else "~", state) for host in globs]

    def _whereabouts(self, name: str) -> tuple[list[str], str]:
        options = self._job.options
        if options.locator_host and options.storage != "local":
            return expand_hosts(options.locator_host)[:1], os.path.join(self._job.session.folder, name)
        return (None if os.path.lexists(name) else split_host_path(name)) or ([LOCAL], name)

    def __bool__(self) -> bool:
        return bool(self._hosts)

    def paths(self) -> set[str]:
        """Of the files that hold logs, or have held them, on any host."""
        logs = [log for host in self._hosts for log in host.logs]
        logs += (Log(*row) for scan in self._scans.values() for row in scan.rows)
        return {path for log in logs for path in (log.path, log.origin)}

    def look(self, budget: int) -> list[Input]:
        """What has come since the last `save`; about `budget` bytes from each host at the most."""
        selector = self._job.session.selector(self._own_paths)
        hosts = [host for host in self._hosts if self._is_reachable(host)]
        quiet = {host: (*self._view(host, selector), host.watched) for host in hosts if host.digest}
        digests = self._ask("glance_at_logs", quiet)
        by_age = self._job.options.order == "mtime"
        questions = {
            host: (*self._view(host, selector), [tuple(log) for log in host.logs], host.since, budget, by_age)
            for host in hosts
            if host not in quiet or digests.get(host, host.digest) != host.digest
        }
        self._scans = {host: _Scan(*answer) for host, answer in self._ask("scan_logs", questions).items()}
        self.behind = any(scan.behind for scan in self._scans.values())
        for host, scan in self._scans.items():
            host.digest = b""
            self._judge_problems(host, scan.problems)
        return [self._news(host, scan, *read) for host, scan in self._scans.items() for read in scan.reads]

    def _view(self, host: _Host, selector: Selector) -> tuple[object, ...]:
        folder = self._job.session.folder
        own = [path if path.startswith("~") else os.path.join(folder, path) for path in selector.own_paths]
        own = [path for path in own if host.name == LOCAL or path.startswith("~")]
        return host.globs, selector._replace(own_paths=tuple(own)), host.root

    def _is_reachable(self, host: _Host) -> bool:
        session = self._job.session
        if host.pause and host.name in session.ready_hosts():
            host.pause = 0.0
            self._job.warn(f"{host.name} is back")
        if host.pause and session.is_lost(host.name) and time.monotonic() >= host.next_try:
            host.pause = min(host.pause * 2, _LONGEST_PAUSE)
            host.next_try = time.monotonic() + host.pause
            session.reconnect(host.name)
        return not host.pause

    def _ask(self, function: str, questions: dict[_Host, tuple[object, ...]]) -> dict[_Host, Any]:
        """The answers of the hosts that gave one."""
        session = self._job.session
        replies = session.ask((host.name, function, words) for host, words in questions.items()) if questions else []
        answers = {}
        for host, (value, error) in zip(questions, replies, strict=True):
            if not error:
                answers[host] = value
            elif host.name == LOCAL:
                raise PmuxError(error)
            elif not session.is_lost(host.name) or (host.is_starting and not (host.since or self._keep_going)):
                raise PmuxError(f"{host.shown(host.globs[0])}: cannot be listed: {error}")
            else:
                host.pause, host.next_try = _FIRST_PAUSE, time.monotonic() + _FIRST_PAUSE
                self._job.warn(f"lost {host.name}: {error}; its logs will be read when it is back")
        return answers

    def _judge_problems(self, host: _Host, problems: list[tuple[str, str]]) -> None:
        """At the very start they fail the job, as they would any other. Later, most pass with a rotation."""
        earlier, host.problems = host.problems, {}
        for name, why in problems:
            is_absent = why in (_ABSENT, _NO_MATCH)
            if is_absent and not (host.is_starting and name in host.globs):
                continue
            if host.is_starting and not (host.since or self._keep_going or why == _NO_MATCH):
                raise PmuxError(f"{host.shown(name)}: {why}")
            is_due = host.is_starting or (name, why) in earlier
            if is_due and not earlier.get((name, why)):
                self._job.warn(f"{host.shown(name)}: {why}; waiting for that to change")
            host.problems[name, why] = is_due
        host.is_starting = False

    def _news(self, host: _Host, scan: _Scan, position: int, start: int, size: int) -> Input:
        log = Log(*scan.rows[position])
        input = Input(log.name, log.path, size, log.inode, log.mtime)
        if host.name != LOCAL:
            input = input._replace(name=f"{host.name}:{log.name}", place=Place((host.name,), ("",), shared=False))
        return input._replace(skip=start) if log.packed else input._replace(span=(start, log.offset))

    def confirm(self) -> bool:
        """Whether the news was still where `look` found it, all the while that it was being read."""
        read = {host: [scan.rows[at] for at, _, _ in scan.reads] for host, scan in self._scans.items() if scan.reads}
        answers = self._ask("confirm_logs", {host: (rows,) for host, rows in read.items()})
        return all(host in answers and answers[host][0] for host in read)

    def forget(self) -> None:
        """The next `look` is to find the same news again."""
        self._scans = {}

    def save(self) -> None:
        database = self._state.database
        for host, scan in self._scans.items():
            logs = [Log(*row) for row in scan.rows]
            for statement, changed in (
                ("DELETE FROM logs WHERE host = ? AND log = ?", set(host.logs) - set(logs)),
                ("INSERT INTO logs VALUES (?, ?)", set(logs) - set(host.logs)),
            ):
                if changed:
                    database.executemany(statement, ((host.name, json.dumps(log)) for log in changed))
            if host.since != scan.since:
                self._state.set(f"host {host.name}", ([host.root, *host.globs], scan.since))
            host.logs, host.watched, host.since = logs, watched_paths(logs), scan.since
            host.digest = scan.digest if all(host.problems.values()) and not scan.reads else b""
            for name, note in scan.notes:
                self._job.warn(f"{host.shown(name)}: {note}")
        self.forget()
