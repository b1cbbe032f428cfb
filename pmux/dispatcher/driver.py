"""One run of a plan on a pool: it carries out the scheduler's instructions, and tells it what happens."""

import time
import zlib
from collections.abc import Generator, Sequence
from functools import partial
from queue import Empty, SimpleQueue
from typing import Protocol

from pmux.dispatcher import instructions as to
from pmux.dispatcher.events import CommandStderr, Event, HostDropped, Result, TaskRecord, Tick
from pmux.dispatcher.pool import Pool
from pmux.dispatcher.scheduler import DeclineRule, Scheduler
from pmux.dispatcher.spool import Spool
from pmux.dispatcher.transports import LOADING_CRYPTOGRAPHY
from pmux.errors import PmuxError
from pmux.plan.model import Plan
from pmux.worker.tasks.outputs import local_blocks
from pmux.worker.wire import protocol
from pmux.worker.wire.errors import explain
from pmux.worker.wire.protocol import LOCAL, CacheSettings, Finished, Piece, Ready, Segment, Source
from pmux.worker.wire.steps import Command, Search

_QUIET_SECONDS = 0.1
_LIKELY_UNCACHED = 2 << 20
_ROOMS_IN_ALL = 8  # with more slots than this, each has less room, down to as small a share
_OF_A_TASK = (Finished, protocol.Output, protocol.Overflow, protocol.Consumed, protocol.Read, protocol.Block)


class Carrier(Protocol):
    """Gets a driver's orders to hosts, and stands between the scheduler and those that are not this machine."""

    @property
    def decline_rule(self) -> DeclineRule | None: ...
    def begin(self, driver: "Driver") -> None: ...
    def place(self, order: to.Order) -> None: ...
    def host_ready(self, host: str, ready: Ready) -> None: ...
    def host_lost(self, host: str, reason: str) -> None: ...
    def finished(self, host: str, finished: Finished) -> None: ...
    def end(self) -> None: ...


class Driver:
    """All but `events` and `interrupt` runs in the pool's thread."""

    def __init__(
        self,
        pool: Pool,
        plan: Plan,
        pieces: Sequence[Piece],
        policy: to.Policy,
        cache: CacheSettings | None,
        carrier: Carrier,
    ) -> None:
        self._pool = pool
        self._plan = plan
        self._policy = policy
        self._cache = cache
        self._carrier = carrier
        self.scheduler = Scheduler(plan, pieces, policy, pool.attempts, self._checksum, carrier.decline_rule)
        self._hosts = set(self.scheduler.hosts)
        self._spool = Spool(pool.ready[LOCAL].scratch)
        self._outbox: SimpleQueue[object] = SimpleQueue()
        self.started: dict[int, tuple[to.StartMap | to.StartReduce, float]] = {}
        self._marks: dict[int, int] = {}
        self._early: dict[int, list[Segment]] = {}  # those that a running task has finished and passed on
        self._has_delivered = False
        self._stderr_number = next(pool.attempts)
        self._host_bytes = self.scheduler.text_bytes // max(len(self._hosts - {LOCAL}), 1)
        self._first_text = next((piece.number for piece in pieces if piece.input.size), 0)
        self._credentials = b""
        if self.scheduler.keeps_outputs and not policy.relay and len(self._hosts - {LOCAL}) > 1:
            for host in self.scheduler.hosts:
                pool.soon(partial(pool.connect, host))
            with LOADING_CRYPTOGRAPHY:
                from pmux.dispatcher.credentials import make_credentials

                self._credentials = make_credentials()

    def events(self) -> Generator[Event, None, None]:
        """Closing the generator stops the run."""
        self._pool.soon(self._begin)
        try:
            while True:
                try:
                    item = self._outbox.get(timeout=_QUIET_SECONDS)
                except Empty:
                    item = self._pool.error or Tick()
                if isinstance(item, BaseException):
                    raise item
                if isinstance(item, to.Succeed):
                    return
                if isinstance(item, to.Deliver):
                    fresh = item.source.after(item.repeated) if item.repeated else item.source
                    yield Result(local_blocks(self._spool.scratch, fresh), item.piece, fresh.size)
                    if item.source.size:
                        self._pool.soon(partial(self._consumed, item.source))
                elif isinstance(item, Source):
                    yield CommandStderr(b"".join(local_blocks(self._spool.scratch, item)))
                    self._pool.soon(partial(self._spool.release, item))
                else:
                    assert isinstance(item, Event)
                    yield item
                    if isinstance(item, to.Fail):
                        return
        finally:
            self._pool.soon(self._end)

    def interrupt(self, error: BaseException) -> None:
        """From any thread."""
        self._outbox.put(error)

    def _begin(self) -> None:
        self._pool.listeners.append(self)
        self._carrier.begin(self)

    def _end(self) -> None:
        if self in self._pool.listeners:
            self._pool.listeners.remove(self)
        self._carry_out(self.scheduler.stop_all())
        self._carrier.end()
        self._spool.clear()

    def _consumed(self, source: Source) -> None:
        self._spool.release(source)
        self.scheduler.consumed(source.size)

    def host_ready(self, host: str, ready: Ready) -> None:
        self._carrier.host_ready(host, ready)

    def host_lost(self, host: str, reason: str) -> None:
        if self.scheduler.ended:
            return
        if host == LOCAL:
            self.broke(PmuxError(f"on this machine, {reason}"))
        else:
            self._carrier.host_lost(host, reason)

    def report_loss(self, host: str, reason: str) -> list[int]:
        """Returns the attempts that were running there, each still to be recorded."""
        self._outbox.put(HostDropped(host, reason))
        return [attempt for attempt, (start, _) in self.started.items() if start.host == host]

    def broke(self, error: BaseException) -> None:
        self._outbox.put(error)
        self.scheduler.ended = True

    def hear(self, host: str, message: object) -> None:
        try:
            self._hear(host, message)
        except OSError as error:
            self.broke(PmuxError(explain(error)))

    def _hear(self, host: str, message: object) -> None:
        if isinstance(message, protocol.Stderr):
            self._outbox.put(self._spool.keep(self._stderr_number, message.lines))
            return
        if not isinstance(message, _OF_A_TASK) or message.attempt not in self.started:
            return
        if isinstance(message, Finished):
            (self.finish if host == LOCAL else self._carrier.finished)(host, message)
        elif isinstance(message, protocol.Output):
            self._spool.append(message.attempt, message.data)
        elif isinstance(message, protocol.Overflow):
            self._early.setdefault(message.attempt, []).extend(message.so_far.segments[:-1])
            outputs = self._spool.set_aside(message.so_far, next(self._pool.attempts))
            self.scheduler.overflowed(message.attempt, host, outputs)
        elif isinstance(message, protocol.Consumed):
            self.scheduler.reducer_read(*message)
        elif isinstance(message, protocol.Read):
            self._pool.send(message.source.host, message)
        else:
            self._pool.send(self.started[message.attempt][0].host, message)

    def finish(self, host: str, finished: Finished) -> None:
        kinds = [trouble.kind for trouble in finished.troubles]
        if "foreign" in kinds and host != LOCAL and self._has_delivered:
            self._pool.drop(host, finished.troubles[0].message)
            return
        if not self._is_same_file_throughout(finished):
            return
        outputs = self._spool.outputs(host, finished)
        wanted = self.scheduler.finished(finished.attempt, host, outputs, finished.troubles, time.monotonic())
        self.record(finished, (kinds[-1] if kinds else "ok") if wanted or kinds else "cancelled")
        for output in () if wanted else outputs:
            assert output.source
            self._spool.release(output.source)

    def _checksum(self, source: Source, so_far: int) -> int:
        """Known commands print the same again. Others are checked, where the loss of a host makes that worth it."""
        builtins = (step.builtin for step in self._plan.program.mapper if isinstance(step, Command))
        # A search's findings depend on where its blocks happened to end.
        defers = any(isinstance(builtin, Search) and builtin.defers != "never" for builtin in builtins)
        if self._plan.pure_mapper and self._plan.pure_reducer and not defers:
            return 0
        if self._hosts == {LOCAL}:
            return next(self._pool.attempts)  # it equals no other
        for block in local_blocks(self._spool.scratch, source):
            so_far = zlib.crc32(block, so_far)
        return so_far

    def _is_same_file_throughout(self, finished: Finished) -> bool:
        """A log that is truncated between two of its pieces, and grows back, would pass every other check."""
        start = self.started[finished.attempt][0]
        for piece in start.pieces if finished.marks and isinstance(start, to.StartMap) else ():
            mark = dict(finished.marks).get(piece.number)
            if mark is not None and self._marks.setdefault(id(piece.input), mark) != mark:
                self.broke(PmuxError(f"{piece.input.name}: it was truncated or rewritten during the job"))
                return False
        return True

    def record(self, finished: Finished, status: str) -> None:
        start, began = self.started.pop(finished.attempt)
        if not finished.segments:
            self._spool.discard(finished.attempt)
        whole = [segment for segment in finished.segments if segment.is_whole]
        finished = finished._replace(segments=(*self._early.pop(finished.attempt, ()), *whole))
        pieces, partition = (start.pieces, None) if isinstance(start, to.StartMap) else ((), start.partition)
        if finished.segments or finished.troubles:
            touched = {number for segment in finished.segments for number in segment.pieces}
            touched.update(number for trouble in finished.troubles for number in trouble.pieces)
            pieces = tuple(piece for piece in pieces if piece.number in touched) or pieces
        seconds = time.time() - began
        summary = finished._replace(rest=b"")
        self._outbox.put(TaskRecord(start.attempt, start.host, pieces, partition, began, seconds, status, summary))

    def advance(self, now: float) -> None:
        self._carry_out(self.scheduler.advance(now))

    def _carry_out(self, instructions: list[to.Instruction]) -> None:
        for instruction in instructions:
            if isinstance(instruction, to.Order):
                self._carrier.place(instruction)
            elif isinstance(instruction, to.Release):
                self._spool.release(instruction.source)
            else:
                self._has_delivered |= isinstance(instruction, to.Deliver) and instruction.source.size > 0
                self._outbox.put(instruction)

    def send(self, order: to.Order, as_told: to.StartMap | None = None) -> None:
        """`as_told` is for a host that is to hear of a task in other terms than the job's records."""
        if isinstance(order, (to.StartMap, to.StartReduce)):
            self.started[order.attempt] = order, time.time()
            self._pool.send(order.host, self._task(as_told or order))
        elif isinstance(order, to.FeedReducer):
            self._pool.send(order.host, protocol.Feed(order.attempt, order.sources, order.last, order.breaks_off))
        elif isinstance(order, to.Resume):
            self._pool.send(order.host, protocol.Proceed(order.attempt))
        else:
            self._pool.send(order.host, protocol.Cancel(order.attempt))
            if order.attempt in self.started:
                self.record(Finished(order.attempt), "cancelled")

    def _task(self, order: to.StartMap | to.StartReduce) -> protocol.Task:
        program, timeout = self._plan.program, self._policy.timeout
        slots = sum(ready.slots for ready in self._pool.ready.values()) if self._policy.room else 0
        room = self._policy.room * _ROOMS_IN_ALL // min(max(slots, _ROOMS_IN_ALL), _ROOMS_IN_ALL**2)
        drains = self.scheduler.outlet.drains
        if isinstance(order, to.StartReduce):
            size = min(self.scheduler.text_bytes, _LIKELY_UNCACHED) if self._cache else self.scheduler.text_bytes
            return protocol.ReduceTask(
                order.attempt, program, order.partition, size, self._credentials, timeout, room, reports_reading=drains
            )
        return protocol.MapTask(
            order.attempt,
            program,
            [(number, input[:], start, end) for number, input, start, end in order.pieces],
            self._host_bytes,
            keep=self.scheduler.keeps_outputs,
            credentials=b"" if order.host == LOCAL else self._credentials,
            spare_slots=order.spare_slots,
            first_text=self._first_text,
            timeout=timeout,
            cache=self._cache,
            room=room * drains,
            salvages=self._policy.salvages or self.scheduler.defers_failures,
        )


class DirectCarrier:
    """Each order goes to the host that the scheduler chose."""

    decline_rule = None

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def begin(self, driver: Driver) -> None:
        self._driver, self._hosts = driver, set(driver.scheduler.hosts)
        self._pool.connect_for(driver, driver.scheduler.hosts)

    def place(self, order: to.Order) -> None:
        self._driver.send(order)

    def host_ready(self, host: str, ready: Ready) -> None:
        if host in self._hosts:
            self._driver.scheduler.host_ready(host, ready.slots)

    def host_lost(self, host: str, reason: str) -> None:
        if host in self._hosts:
            for attempt in self._driver.report_loss(host, reason):
                self._driver.record(Finished(attempt), "lost")
            self._driver.scheduler.host_lost(host, reason)

    def finished(self, host: str, finished: Finished) -> None:
        self._driver.finish(host, finished)

    def end(self) -> None:
        pass
