"""The hosts' slots, and the map attempts that run in them."""

from collections.abc import Iterator

from pmux.dispatcher.instructions import Instruction, StartMap, Stop
from pmux.dispatcher.queues import WorkQueues


class Attempt:
    def __init__(self, host: str, numbers: list[int], cost: int, began: float) -> None:
        self.host = host
        self.numbers = numbers
        self.cost = cost
        self.began = began
        self.twin: int | None = None  # another attempt at the same pieces
        self.doubled = False
        self.is_blocked = False  # its output has overflowed, and must be passed on first


class Slots:
    def __init__(self, queues: WorkQueues, ids: Iterator[int], out: list[Instruction]) -> None:
        self.counts: dict[str, int] = {}  # has every host that is ready
        self.running: dict[int, Attempt] = {}
        self.running_on: dict[str, set[int]] = {}
        self.idle: set[str] = set()  # hosts with a free slot
        self.queues = queues
        self._ids = ids
        self._out = out

    def free(self, host: str) -> int:
        return max(self.counts[host] - len(self.running_on[host]), 0)

    def start(self, host: str, numbers: list[int], now: float, spare: int = 0) -> int:
        number = next(self._ids)
        self.running[number] = Attempt(host, numbers, sum(self.queues.costs[n] for n in numbers), now)
        self.running_on[host].add(number)
        if not self.free(host):
            self.idle.discard(host)
        self._out.append(StartMap(number, host, tuple(self.queues.pieces[n] for n in numbers), spare))
        return number

    def end(self, number: int) -> Attempt:
        attempt = self.running.pop(number)
        self.running_on[attempt.host].remove(number)
        self.queues.woken.add(attempt.host)
        if attempt.twin in self.running:
            self.running[attempt.twin].twin = None
        return attempt

    def stop(self, number: int) -> Stop:
        return Stop(number, self.end(number).host)
