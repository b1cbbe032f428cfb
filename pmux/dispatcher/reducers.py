"""The scheduler's reduce side. Reducers start while maps still run, and are fed outputs as these fall due."""

from bisect import insort
from collections import Counter, deque
from collections.abc import Iterator, Mapping

from pmux.dispatcher.instructions import FeedReducer, Order, StartReduce, Stop
from pmux.worker.wire.protocol import Source

_SOURCES_PER_FEED = 512
_FEED_SECONDS_EACH = 0.002  # with many reducers, outputs are gathered for a while to save messages


class _Running:
    def __init__(self, host: str, partition: int) -> None:
        self.host = host
        self.partition = partition
        self.fed = 0
        self.fed_all = False


class Reducers:
    def __init__(self, partitions: int, attempts: Iterator[int], eager: bool) -> None:
        self.running: dict[int, _Running] = {}
        self.sources: list[Source] = []
        self.breaks_off = False  # a mapper has failed where the sources end
        self._partitions = partitions
        self._attempts = attempts
        self._eager = eager  # starting before there is any input can do no harm
        self._waiting = deque(range(partitions))
        self._load: Counter[str] = Counter()
        self._next_feed = 0.0
        self._unfed = False
        self._settled: tuple[int, bool] | None = None  # the state in which no further reducer could start

    @property
    def all_finished(self) -> bool:
        return not self._waiting and not self.running

    def add(self, source: Source) -> None:
        self.sources.append(source)
        self._unfed = True

    def take_read(self, attempt: int, count: int) -> list[Source]:
        """Forget sources that the only reducer has read."""
        read, self.sources = self.sources[:count], self.sources[count:]
        self.running[attempt].fed -= count
        return read

    def advance(self, slots: Mapping[str, int], hosts: int, mapped: bool, paused: bool, now: float) -> list[Order]:
        """`slots` has the hosts that are ready to reduce, of the number of `hosts` that may be."""
        orders: list[Order] = []
        # The partition that paused reducers are waiting for gets a slot, though they may hold them all.
        if paused and slots and self._waiting and all(self._waiting[0] < r.partition for r in self.running.values()):
            orders.append(self._start_next(min(slots, key=self._load.__getitem__)))
        state = (len(slots) + hosts, mapped)
        if self._waiting and state != self._settled and (mapped or self.sources or self._eager):
            self._settled = state
            orders += self._start(slots, self._partitions if mapped else -(-self._partitions // hosts))
        if self._unfed and (mapped or now >= self._next_feed):
            self._unfed = False
            self._next_feed = now + (len(self.running) - 1) * _FEED_SECONDS_EACH
            for attempt, running in self.running.items():
                orders += self._feed(attempt, running, mapped)
        return orders

    def _start(self, slots: Mapping[str, int], fair_share: int) -> Iterator[Order]:
        hosts = sorted(slots, key=self._load.__getitem__)
        while hosts := [host for host in hosts if self._load[host] < min(slots[host], fair_share)]:
            for host in hosts:
                if not self._waiting:
                    return
                yield self._start_next(host)

    def _start_next(self, host: str) -> StartReduce:
        attempt = next(self._attempts)
        self.running[attempt] = _Running(host, self._waiting.popleft())
        self._load[host] += 1
        self._unfed = True
        return StartReduce(attempt, host, self.running[attempt].partition)

    def _feed(self, attempt: int, running: _Running, mapped: bool) -> Iterator[Order]:
        while running.fed < len(self.sources) or (mapped and not running.fed_all):
            sources = tuple(self.sources[running.fed : running.fed + _SOURCES_PER_FEED])
            running.fed += len(sources)
            running.fed_all = mapped and running.fed == len(self.sources)
            yield FeedReducer(attempt, running.host, sources, running.fed_all, running.fed_all and self.breaks_off)

    def map_phase_ended(self) -> None:
        self._unfed = True

    def end(self, attempt: int, again: bool) -> None:
        running = self.running.pop(attempt)
        self._load[running.host] -= 1
        self._settled = None
        if again:
            insort(self._waiting, running.partition)

    def stop(self, host: str | None = None) -> list[Stop]:
        """Those on one host, or all."""
        stops = [Stop(attempt, r.host) for attempt, r in self.running.items() if host in (None, r.host)]
        for stop in stops:
            self.end(stop.attempt, again=True)
        self._settled = None
        return stops
