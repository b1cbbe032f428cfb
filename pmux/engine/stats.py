"""Running totals of a job."""

import os
import time

from pmux.dispatcher.events import TaskRecord
from pmux.worker.wire.protocol import LOCAL


def host_name(host: str) -> str:
    return os.uname().nodename if host == LOCAL else host


class HostStats:
    def __init__(self) -> None:
        self.tasks = 0
        self.bytes = 0
        self.seconds = 0.0


class Stats:
    def __init__(self) -> None:
        self.began = time.time()
        self.files = 0
        self.bytes = 0
        self.pieces = 0
        self.done_bytes = 0
        self.done_pieces = 0
        self.brick_bytes = 0
        self.cache_hits = 0
        self.hosts: dict[str, HostStats] = {}

    @property
    def seconds(self) -> float:
        return time.time() - self.began

    def totals(self) -> dict[str, int]:
        return {name: value for name, value in vars(self).items() if isinstance(value, int)}

    def go_back(self, totals: dict[str, int]) -> None:
        """For a job that starts again. The hosts keep the work that they did."""
        vars(self).update(totals)

    def add(self, task: TaskRecord) -> int:
        """Returns the bytes of input that the task dealt with."""
        done = {number for segment in task.finished.segments for number in segment.pieces}
        if task.status == "cancelled":
            done.clear()
        size = sum(max(piece.end - piece.start, 0) for piece in task.pieces if piece.number in done)
        self.done_bytes = min(self.done_bytes + size, self.bytes)  # lost outputs are made twice
        self.done_pieces = min(self.done_pieces + len(done), self.pieces)
        if done:
            self.brick_bytes = min(self.brick_bytes + task.finished.brick_bytes, self.done_bytes)
            self.cache_hits += task.finished.cache_hits
        host = self.hosts.setdefault(host_name(task.host), HostStats())
        host.tasks += 1
        host.bytes += size
        host.seconds += task.seconds
        return size


def human_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.95 or unit == "TB":
            break
        size /= 1000
    return f"{size:.0f} B" if unit == "B" else f"{size:.1f} {unit}"
