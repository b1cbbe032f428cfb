"""Asking hosts something outside a job's tasks: a listing, say, or just whether they are there."""

import threading
from collections.abc import Iterable
from typing import NamedTuple

from pmux.dispatcher.pool import Pool
from pmux.worker.wire.protocol import CallTask, Finished, Ready


class Call(NamedTuple):
    host: str
    function: str = ""  # empty to get the host's Ready
    arguments: tuple[object, ...] = ()


class Reply(NamedTuple):
    value: object = None
    error: str = ""


def call_all(pool: Pool, calls: Iterable[Call]) -> list[Reply]:
    """Each host takes its calls one at a time."""
    waiter = _Waiter(pool, list(calls))
    pool.soon(waiter.begin)
    while not waiter.done.wait(0.5) and not pool.error:
        pass
    if pool.error:
        raise pool.error
    return waiter.replies


class _Waiter:
    def __init__(self, pool: Pool, calls: list[Call]) -> None:
        self.done = threading.Event()
        self.replies = [Reply()] * len(calls)
        self._pool = pool
        self._calls = calls
        self._left: dict[str, list[int]] = {}
        self._attempts: set[int] = set()
        for position, call in reversed(list(enumerate(calls))):
            self._left.setdefault(call.host, []).append(position)

    def begin(self) -> None:
        self._pool.listeners.append(self)
        self._pool.connect_for(self, list(reversed(self._left)))

    def host_ready(self, host: str, ready: Ready) -> None:
        positions = self._left.get(host, [])
        while positions and not self._calls[positions[-1]].function:
            self.replies[positions.pop()] = Reply(ready)
        if not positions:
            self._left.pop(host, None)
            return
        _, function, arguments = self._calls[positions[-1]]
        self._attempts.add(attempt := next(self._pool.attempts))
        self._pool.send(host, CallTask(attempt, function, arguments))

    def host_lost(self, host: str, reason: str) -> None:
        for position in self._left.pop(host, []):
            self.replies[position] = Reply(error=reason)

    def hear(self, host: str, message: object) -> None:
        if isinstance(message, Finished) and message.attempt in self._attempts:
            error = message.troubles[0].message if message.troubles else ""
            self.replies[self._left[host].pop()] = Reply(message.value, error)
            self.host_ready(host, self._pool.ready[host])

    def advance(self, now: float) -> None:
        if not self._left:
            self._pool.listeners.remove(self)
            self.done.set()

    def broke(self, error: BaseException) -> None:
        self.done.set()
