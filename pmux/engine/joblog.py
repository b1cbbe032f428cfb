"""The job log: a file of JSON lines for each job, locked for as long as its dispatcher lives."""

import contextlib
import fcntl
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from pmux.errors import PmuxError
from pmux.worker.process.scratch import remove_file, write_all

FORMAT = 1
SUFFIX = ".jsonl"
MOST_JOBS = 10_000
MOST_BYTES = 1 << 30
MOST_DAYS = 30
_PRUNE_SECONDS = 600
_TAIL_SIZE = 1 << 13

Record = dict[str, Any]


def new_job_id() -> str:
    """Ids sort by time."""
    now = time.time()
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1000):03}{os.urandom(2).hex()}"


class JobLog:
    """A log that cannot be written is no reason to fail the job; `error` then says why."""

    def __init__(self, folder: str, job: str, header: Record) -> None:
        self.error = ""
        self._fd = -1
        try:
            for path in (os.path.dirname(folder), folder):
                os.makedirs(path or ".", 0o700, exist_ok=True)
            _prune(folder)
            self._fd = os.open(os.path.join(folder, job + SUFFIX), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with contextlib.suppress(OSError):
                fcntl.flock(self._fd, fcntl.LOCK_EX)
        except OSError as error:
            self.error = f"cannot keep a job log in {folder}: {error.strerror}"
        self.write({"event": "job", "format": FORMAT, "id": job, **header})

    def write(self, record: Record) -> None:
        try:
            if self._fd >= 0:
                write_all(self._fd, json.dumps(record, separators=(",", ":")).encode() + b"\n")
        except OSError as error:
            self.error = f"cannot write the job log: {error.strerror}"
            self.close()

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1


def _prune(folder: str) -> None:
    stamp = os.path.join(folder, ".pruned")
    with contextlib.suppress(FileNotFoundError):
        if 0 <= time.time() - os.stat(stamp).st_mtime < _PRUNE_SECONDS:
            return
    os.close(os.open(stamp, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600))
    total = 0
    for position, job in enumerate(reversed(job_ids(folder))):
        with contextlib.suppress(OSError):
            facts = os.stat(path := os.path.join(folder, job + SUFFIX))
            total += facts.st_size
            old = facts.st_mtime < time.time() - MOST_DAYS * 86400
            if (old or position >= MOST_JOBS or (position and total > MOST_BYTES)) and not is_locked(path):
                remove_file(path)


def is_locked(path: str) -> bool:
    try:
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def _is_job_id(text: str) -> bool:
    return [len(part) for part in text.split("-")] == [8, 6, 7] and text.replace("-", "").isalnum()


def job_ids(folder: str) -> list[str]:
    """Oldest first."""
    try:
        names = os.listdir(folder)
    except FileNotFoundError:
        return []
    return sorted(job for name in names if name.endswith(SUFFIX) and _is_job_id(job := name.removesuffix(SUFFIX)))


def log_path(folder: str, job: str) -> str:
    path = os.path.join(folder, job + SUFFIX)
    if not _is_job_id(job) or not os.path.isfile(path):
        raise PmuxError(f"there is no job {job!r} in {folder}")
    return path


def _parsed(line: bytes) -> Record | None:
    """None for the torn line that a killed dispatcher or a full disk may leave."""
    try:
        record = json.loads(line)
    except ValueError:
        return None
    if not isinstance(record, dict) or "event" not in record:
        return None
    if record.get("format", FORMAT) > FORMAT:
        raise PmuxError(f"the log of job {record.get('id')} is from a newer pmux")
    return record


def read_records(folder: str, job: str) -> Iterator[Record]:
    with open(log_path(folder, job), "rb") as log:
        yield from filter(None, map(_parsed, log))


def read_summary(folder: str, job: str) -> Record | None:
    """The first record with its `state`, and under `end` the last, if the job has one."""
    path = log_path(folder, job)
    running = is_locked(path)  # asked first, so that a job that ends meanwhile is not called interrupted
    with open(path, "rb") as log:
        header = _parsed(log.readline())
        log.seek(max(os.fstat(log.fileno()).st_size - _TAIL_SIZE, 0))
        last = _parsed(log.read().rstrip(b"\n").rpartition(b"\n")[2])
    if not header or header["event"] != "job":
        return None
    if last and last["event"] == "end":
        return header | {"state": last["state"], "end": last}
    return header | {"state": "running" if running else "interrupted", "end": None}
