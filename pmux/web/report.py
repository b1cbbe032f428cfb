"""All that a job's page shows, gathered from its log as that grows."""

import contextlib
import heapq
import json
import os
import time

from pmux.engine.joblog import Record, log_path, read_summary
from pmux.errors import PmuxError
from pmux.web.findings import findings, phases
from pmux.web.origin import read_origin
from pmux.web.tasks import Task, Tasks

_BATCH_SIZE = 1 << 18
_MOST_WARNINGS = 200
_MOST_PLANS = 20
_SLOWEST = 10


class JobReport:
    def __init__(self, folder: str, job: str) -> None:
        self._folder = folder
        self._job = job
        self._offset = 0
        self._tasks = Tasks(self._summary()["started"])
        self._latest_plan: Record = {}
        self._plans: list[list[str]] = []
        self._warnings: list[str] = []
        self._warning_count = 0

    def data(self, since: int = 0) -> Record:
        """`since` is the number of tasks that the caller has already."""
        summary = self._summary()  # first, so that a job that is said to have ended has all its tasks
        written = self._read_on()
        tasks, end, running = self._tasks, summary["end"] or {}, summary["state"] == "running"
        seconds = end.get("seconds", max((time.time() if running else written) - summary["started"], tasks.end))
        hosts = tasks.hosts.values()
        slowest = heapq.nlargest(_SLOWEST, tasks.rows, key=tasks.own_seconds)
        return {
            "id": self._job,
            **{name: summary.get(name) for name in ("state", "started", "host", "pid", "folder", "command")},
            "origin": read_origin(self._folder, self._job),
            "commands": summary.get("commands", {}),
            "error": end.get("error", ""),
            "seconds": round(seconds, 4),
            "progress": tasks.progress,
            **{name: end.get(name, self._latest_plan.get(name, 0)) for name in ("files", "bytes")},
            "bytes_read": sum(host.bytes for host in hosts),
            "brick_bytes": sum(host.brick_bytes for host in hosts),
            "cache_hits": tasks.cache_hits,
            "first_inputs": self._latest_plan.get("first_inputs", []),
            "plans": list(self._plans),
            "phases": phases(tasks, seconds) if end else None,
            "maps_end": tasks.maps_end,
            "findings": findings(tasks, seconds) if summary["state"] in ("ok", "partial") else [],
            "hosts": [{"name": name, **vars(host)} for name, host in sorted(tasks.hosts.items())],
            "slowest": [task._asdict() | {"own_seconds": round(tasks.own_seconds(task), 4)} for task in slowest],
            "failure_count": sum(host.failures for host in hosts),
            "failures": list(tasks.failures),
            "retries": tasks.retries,
            "warning_count": self._warning_count,
            "warnings": list(self._warnings),
            "task_count": tasks.count,
            "task_columns": Task._fields,
            "tasks": tasks.rows[since:],
        }

    def _summary(self) -> Record:
        summary = read_summary(self._folder, self._job)
        if not summary or "started" not in summary:
            raise PmuxError(f"the log of job {self._job} is empty or damaged")
        return summary

    def _read_on(self) -> float:
        """Returns when the log was last written."""
        with open(log_path(self._folder, self._job), "rb") as log:
            log.seek(self._offset)
            while lines := log.readlines(_BATCH_SIZE):
                if is_torn := not lines[-1].endswith(b"\n"):
                    lines.pop()
                self._offset += sum(map(len, lines))
                self._take_in(_records(lines))
                if is_torn:
                    break
            return os.fstat(log.fileno()).st_mtime

    def _take_in(self, records: list[Record]) -> None:
        for record in records:
            try:
                if record["event"] == "task":
                    self._tasks.add(record)
                elif record["event"] == "plan":
                    self._latest_plan = record
                    if record["explanation"] not in self._plans and len(self._plans) < _MOST_PLANS:
                        self._plans.append(record["explanation"])
                elif record["event"] == "warning":
                    self._warning_count += 1
                    self._warnings[_MOST_WARNINGS - 1 :] = [record["text"]]
            except (LookupError, TypeError):
                continue


def _records(lines: list[bytes]) -> list[Record]:
    """Parsed as one document, which is far quicker, unless a line is damaged."""
    records: list[Record] = []
    try:
        records = json.loads(b"[%b]" % b",".join(lines))
    except ValueError:
        for line in lines:
            with contextlib.suppress(ValueError):
                records.append(json.loads(line))
    return records
