"""A job's tasks, as its page needs them."""

from typing import NamedTuple

from pmux.engine.joblog import Record

FAILURES = ("failed", "crashed", "lost")
_SLOTLESS = ("lost", "cancelled")  # the worker never said where these ran
MOST_TASKS = 500_000
MOST_FAILURES = 200
_NAMES_OF_A_FAILURE = 10


class Task(NamedTuple):
    start: float  # in seconds since the job's start
    seconds: float
    host: str
    slot: int | None
    kind: str
    status: str
    retry: bool
    bytes: int
    input: str  # the first, or a reducer's partition
    inputs: int


class Host:
    def __init__(self) -> None:
        self.tasks = self.failures = self.bytes = self.brick_bytes = 0
        self.map_seconds = 0.0


class Tasks:
    """Totals cover every task; `rows` and `failures` are the first so many."""

    def __init__(self, started: float) -> None:
        self.rows: list[Task] = []
        self.failures: list[Record] = []
        self.hosts: dict[str, Host] = {}
        self.count = self.retries = self.cache_hits = 0
        self.progress = 0.0
        self.maps_start = float("inf")
        self.maps_end = self.end = 0.0
        self._started = started
        self._owed: dict[str, float] = {}  # inputs whose attempt failed, and when

    def add(self, record: Record) -> None:
        start, seconds, status = round(record["start"] - self._started, 4), record["seconds"], record["status"]
        names = record["inputs"] or [f"partition {record.get('partition', 0)}"]
        retry = bool(self._owed) and self._repays(names, start)
        slot = None if status in _SLOTLESS else record["slot"]
        host = self.hosts.get(record["host"]) or self.hosts.setdefault(record["host"], Host())
        task = Task(
            start, seconds, record["host"], slot, record["kind"], status, retry, record["bytes"], names[0], len(names)
        )
        end = start + seconds
        host.tasks += 1
        host.bytes += task.bytes
        if task.kind == "map":
            host.map_seconds += seconds
            host.brick_bytes += min(record.get("brick_bytes", 0), task.bytes)
            self.maps_start = min(self.maps_start, start)
            self.maps_end = max(self.maps_end, end)
        if status in FAILURES:
            host.failures += 1
            self._note_failure(task, names, record)
        self.count += 1
        self.retries += retry
        self.cache_hits += record.get("cache_hits", 0)
        self.progress = record["progress"]
        self.end = max(self.end, end)
        if len(self.rows) < MOST_TASKS:
            self.rows.append(task)

    def _repays(self, names: list[str], start: float) -> bool:
        again = [name for name in names if self._owed.get(name, float("inf")) <= start + 0.001]
        for name in again:
            del self._owed[name]
        return bool(again)

    def _note_failure(self, task: Task, names: list[str], record: Record) -> None:
        self._owed.update(dict.fromkeys(names, task.start + task.seconds))
        # The last is always kept, since it is the one that ended the job.
        self.failures[MOST_FAILURES - 1 :] = [
            task._asdict()
            | {"names": names[:_NAMES_OF_A_FAILURE]}
            | {name: record.get(name, "") for name in ("error", "stderr", "rerun")}
        ]

    def own_seconds(self, task: Task) -> float:
        """A reducer starts with the job, and until the last map ends it is mostly waiting."""
        if task.kind == "map" or task.start + task.seconds < self.maps_end:
            return task.seconds if task.kind == "map" else 0.0
        return task.start + task.seconds - max(task.start, self.maps_end)
