"""Which piece runs where, and what follows when it ends. Pure: events in, instructions out.

Invariant: a piece is in exactly one of a queue, a running attempt (with that attempt's twin), and the sequencer.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from pmux.dispatcher.costs import FILE_COST
from pmux.dispatcher.instructions import (
    Fail,
    Instruction,
    Policy,
    Release,
    Resume,
    Skip,
    StartMap,
    StartReduce,
    Stop,
    Succeed,
)
from pmux.dispatcher.outlet import Outlet
from pmux.dispatcher.pace import Pace
from pmux.dispatcher.queues import Queue, WorkQueues, large_first
from pmux.dispatcher.reducers import Reducers
from pmux.dispatcher.sequence import Checksum, Diverged, TaskOutput
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import LOCAL, STREAM, Piece, Trouble

_CRASH_RETRIES = 2
_HELP_SECONDS = 0.25
_USUAL_SLOTS = 4
_DIVERGED = Trouble("failed", "a task had to run again after part of its output was passed on, and may not repeat it")


class _Attempt:
    def __init__(self, host: str, numbers: list[int], cost: int, began: float) -> None:
        self.host = host
        self.numbers = numbers
        self.cost = cost
        self.began = began
        self.twin: int | None = None
        self.doubled = False
        self.is_blocked = False  # its output has overflowed, and must be passed on first


class Scheduler:
    def __init__(
        self,
        plan: Plan,
        pieces: Sequence[Piece],
        policy: Policy,
        attempts: Iterator[int],
        checksum: Checksum = lambda source, so_far: 0,
    ) -> None:
        program = plan.program
        self.ended = False
        self._plan = plan
        self._pieces = pieces
        self._policy = policy
        self._attempts = attempts
        self._out: list[Instruction] = []
        self._queues = WorkQueues(pieces, policy)
        self.text_bytes = sum(self._queues.costs) - FILE_COST * len(pieces)
        self._pace = Pace(plan, policy)
        self._reducers = None if program.reducer is None else Reducers(program.partitions, attempts, plan.pure_reducer)
        is_exact = plan.pure_mapper and program.partitions == 1 and not policy.keep_going
        self.defers_failures = plan.stops_early and is_exact and self._reducers is not None
        self._remnant: TaskOutput | None = None  # what the task that has just failed had printed
        self._running: dict[int, _Attempt] = {}
        self._running_on: dict[str, set[int]] = {}  # has every host that is ready
        self._slots: dict[str, int] = {}
        self._idle: set[str] = set()  # hosts with a free slot
        self._no_mount: set[str] = set()
        self._failures: Counter[tuple[str, int]] = Counter()
        self._last_trouble: dict[int, tuple[str, str]] = {}
        self._loss_reasons: dict[str, str] = {}
        self._next_help = 0.0

        places = {piece.input.place for piece in pieces}
        holders = {host for place in places for host in place.holders}
        spares = [] if policy.hosts else [LOCAL, *sorted(holders), *{place.last_resort for place in places}]
        slots = _USUAL_SLOTS * max(len(policy.hosts or holders), 1)
        order = range(len(pieces)) if plan.stops_early else large_first(self._queues.costs, slots)
        stranded = [number for number in order if not self._queues.put(number)]
        remote = [host for host in policy.hosts or self._queues.hosts() if host != LOCAL]
        # One reducer does best where its output is wanted, unless the user has named the hosts.
        self.keeps_outputs = bool(self._reducers and remote and (policy.hosts or program.partitions > 1))
        self._reduce_hosts = set(remote if self.keeps_outputs else [LOCAL])
        self._reduce_slots: dict[str, int] = {}
        self.hosts = list(dict.fromkeys([*remote, *spares, *self._queues.hosts()]))
        self.outlet = Outlet(plan, pieces, policy, self._reducers, self.keeps_outputs, checksum, self._out)
        self._requeue(stranded)

    def host_ready(self, host: str, slots: int) -> None:
        self._slots[host] = slots
        self._running_on[host] = set()
        self._queues.woken.add(host)
        if host in self._reduce_hosts:
            self._reduce_slots[host] = slots

    def host_lost(self, host: str, reason: str) -> None:
        self._loss_reasons[host] = reason
        redo = self._queues.lose(host)
        for number in sorted(self._running_on.get(host, ())):
            attempt = self._end(number)
            if attempt.twin is None:
                redo += attempt.numbers
        for known in (self._running_on, self._slots, self._reduce_slots):
            known.pop(host, None)
        self._idle.discard(host)
        self._reduce_hosts.discard(host)
        if self._reducers and not self._reducers.all_finished:
            redo += self._mend_reducers(self._reducers, host)
        self._requeue(sorted(redo, reverse=True), first=True)

    def _mend_reducers(self, reducers: Reducers, host: str) -> list[int]:
        if not self._reduce_hosts:
            if self._policy.hosts or host == LOCAL:
                self._fail(Fail(Trouble("failed", f"no host is left to run the reducer ({host} was lost)")))
            self._reduce_hosts.add(LOCAL)
            if LOCAL in self._slots:
                self._reduce_slots[LOCAL] = self._slots[LOCAL]
        restart = self.outlet.maps.restart_without(host)
        # Those that wait for their turn to print may hold the slots that an earlier one now needs.
        self._out += reducers.stop(None if restart or self.outlet.has_blocked(reducers=True) else host)
        if not restart:
            return []
        self.outlet.forget_reduced()
        for output in restart[0]:
            self._accept(output)
        return restart[1]

    def consumed(self, size: int) -> None:
        self.outlet.printed(size)
        self._queues.woken |= self._idle

    def reducer_read(self, attempt: int, count: int) -> None:
        if self.awaits(attempt):
            self.outlet.reduced(attempt, count)
            self._queues.woken |= self._idle

    def overflowed(self, number: int, host: str, outputs: Sequence[TaskOutput]) -> None:
        """The last output is unfinished, and the task waits until it has been passed on."""
        if self.ended or not self.awaits(number):
            return
        attempt = self._running.get(number)
        self.outlet.block(Resume(number, host), attempt is None, outputs[-1].pieces[0])
        if attempt:
            if attempt.twin is not None:
                self._out.append(Stop(attempt.twin, self._end(attempt.twin).host))
            done = {piece for output in outputs[:-1] for piece in output.pieces}
            attempt.numbers = [piece for piece in attempt.numbers if piece not in done]
            attempt.doubled = attempt.is_blocked = True
        for output in outputs:
            self._accept(output, is_result=attempt is None)

    def awaits(self, attempt: int) -> bool:
        return attempt in self._running or bool(self._reducers and attempt in self._reducers.running)

    def finished(self, number: int, outputs: Sequence[TaskOutput], troubles: Sequence[Trouble], now: float) -> bool:
        """False if the result is not wanted: it is late, a duplicate, or has lost to its twin."""
        if self.ended or not self.awaits(number):
            return False
        if number not in self._running:
            self._reduced(number, outputs, troubles)
            return True
        attempt = self._end(number)
        if any(trouble.kind == "declined" for trouble in troubles):
            self._no_mount.add(attempt.host)
        if attempt.twin is not None:
            if troubles:
                return False
            self._out.append(Stop(attempt.twin, self._end(attempt.twin).host))
        if outputs and not outputs[-1].is_whole:
            *outputs, self._remnant = outputs
        done = [piece for output in outputs for piece in output.pieces]
        if done:
            self._pace.record(attempt.host, sum(self._queues.costs[piece] for piece in done), now - attempt.began)
        for output in outputs:
            self._accept(output)
        untouched = set(attempt.numbers).difference(done)
        for trouble in troubles:
            affected = trouble.pieces or sorted(untouched)
            untouched.difference_update(affected)
            self._troubled(affected, attempt.host, trouble)
        self._requeue(sorted(untouched, reverse=True), first=True)
        if self._remnant and self._remnant.source:
            self._out.append(Release(self._remnant.source))
        self._remnant = None
        return True

    def _end(self, number: int) -> _Attempt:
        attempt = self._running.pop(number)
        self._running_on[attempt.host].remove(number)
        self._queues.woken.add(attempt.host)
        if attempt.twin in self._running:
            self._running[attempt.twin].twin = None
        return attempt

    def _accept(self, output: TaskOutput, is_result: bool = False) -> None:
        was_full = self.outlet.is_full
        try:
            (self.outlet.add_result if is_result else self.outlet.add_map_output)(output)
        except Diverged:
            self._fail(Fail(_DIVERGED))
        if was_full:
            self._queues.woken |= self._idle

    def _troubled(self, numbers: Sequence[int], host: str, trouble: Trouble) -> None:
        input = self._pieces[numbers[0]].input
        if trouble.kind in ("inexact", "foreign"):
            self._fail(Fail(trouble, host, input))
        elif any(self._pieces[number].input is not input for number in numbers):
            self._queues.alone.update(numbers)  # to find out which file it was
            self._requeue(reversed(numbers), first=True)
        elif trouble.kind == "declined":
            for number in numbers:
                self._queues.declined.setdefault(number, set()).add(host)
                self._last_trouble[number] = host, trouble.message
            self._requeue(reversed(numbers), first=True)
        elif input.size != STREAM and self._may_retry(trouble, numbers):
            self._requeue(reversed(numbers), first=True)
        else:
            self._give_up(numbers, host, trouble)

    def _may_retry(self, trouble: Trouble, keys: Sequence[int]) -> bool:
        self._failures.update((trouble.kind, key) for key in keys)
        allowed = self._policy.retries + (_CRASH_RETRIES if trouble.kind == "crashed" else 0)
        return all(self._failures[trouble.kind, key] <= allowed for key in keys)

    def _give_up(self, numbers: Sequence[int], host: str, trouble: Trouble) -> None:
        input = self._pieces[numbers[0]].input
        failure = Fail(trouble, host, input)
        if self._policy.keep_going:
            self._out.append(Skip(input, host, trouble))
        elif not self.defers_failures:
            self._fail(failure)
            return
        if self._remnant and self._remnant.pieces == tuple(numbers):
            remnant, self._remnant = self._remnant, None
            self._accept(remnant._replace(is_whole=True, failure=failure))
            return
        for number in numbers:
            self._accept(TaskOutput((number,), None, failure=failure))

    def _requeue(self, numbers: Iterable[int], first: bool = False) -> None:
        if self.outlet.is_full:  # hosts may then be idle beside a queue that is not empty
            self._queues.woken |= self._idle
        self._queues.alone.update(self.outlet.maps.begun)
        for number in numbers:
            self.outlet.start_again(False, number)
            if not self.ended and not self._queues.put(number, first):
                host, why = self._last_trouble.get(number) or ("", self._why_stranded(self._pieces[number]))
                self._give_up([number], host, Trouble("declined", why))

    def _why_stranded(self, piece: Piece) -> str:
        place = piece.input.place
        lost = [host for host in (self._policy.hosts if place.shared else place.holders) if host in self._loss_reasons]
        if not lost:
            return "it is on none of the hosts that --hosts names"
        return f"no host that can read it is left ({lost[-1]}: {self._loss_reasons[lost[-1]]})"

    def _reduced(self, number: int, outputs: Sequence[TaskOutput], troubles: Sequence[Trouble]) -> None:
        assert self._reducers
        running = self._reducers.running[number]
        self._reducers.end(number, again=bool(troubles))
        self._queues.woken |= self._idle
        if not troubles:
            self._accept(outputs[0]._replace(pieces=(running.partition,)), is_result=True)
        for trouble in troubles:
            is_final = trouble.kind in ("inexact", "foreign") or self.outlet.has_let_go
            if self.outlet.failure and trouble.kind == "failed":
                self._fail(self.outlet.failure)
            elif is_final or not self._may_retry(trouble, [-1 - running.partition]):
                self._fail(Fail(trouble, running.host, partition=running.partition))

    def _fail(self, failure: Fail) -> None:
        if not self.ended:
            self._out += [*self.stop_all(), failure]

    def stop_all(self) -> list[Instruction]:
        self.ended = True
        stops: list[Instruction] = [Stop(number, self._end(number).host) for number in list(self._running)]
        return stops + (self._reducers.stop() if self._reducers else [])

    def advance(self, now: float) -> list[Instruction]:
        """Call after each event, and a few times a second."""
        if not self.ended:
            self._conclude_or_continue(now)
        instructions = self._out[:]
        self._out.clear()
        return instructions

    def _conclude_or_continue(self, now: float) -> None:
        reducers = self._reducers
        outlet = self.outlet
        if reducers and reducers.all_finished and not self._plan.pure_mapper:
            self._resume(close_pipe=True)
        # A reducer that has read all it wants ends the job, unless the mapper has work of its own to do.
        enough = outlet.is_mapped or bool(reducers and reducers.all_finished and self._plan.pure_mapper)
        outlet.deliver_results(are_final=enough)
        if enough and (not reducers or outlet.results.head == self._plan.program.partitions):
            self._out += [*self.stop_all(), Succeed()]
            return
        self._resume(close_pipe=False)
        woken, self._queues.woken = self._queues.woken, set()
        for host in sorted(woken & self._slots.keys()):
            self._fill(host, now)
        if outlet.has_blocked(reducers=False):
            self._start_awaited(now)
        if now >= self._next_help and self._idle - {LOCAL} and not outlet.is_full:
            self._next_help = now + _HELP_SECONDS
            self._help(now)
        if reducers:
            for order in reducers.advance(self._reduce_slots, len(self._reduce_hosts), outlet.is_mapped, now):
                if isinstance(order, StartReduce):
                    outlet.start_again(True, order.partition)
                self._out.append(order)

    def _resume(self, close_pipe: bool) -> None:
        """With no reducer left to read it, a mapper that prints without end is stopped, as SIGPIPE would stop it."""
        for resume, pieces in self.outlet.resumable():
            if (attempt := self._running.get(resume.attempt)) and close_pipe:
                self._out.append(Stop(resume.attempt, self._end(resume.attempt).host))
                self._accept(TaskOutput(pieces, None))
                self._requeue(sorted(set(attempt.numbers).difference(pieces), reverse=True), first=True)
            elif self.awaits(resume.attempt):
                self._out.append(resume)
                if attempt:
                    attempt.is_blocked = False

    def _start_awaited(self, now: float) -> None:
        """The piece that blocked tasks are waiting for gets a slot, though they hold them all."""
        number = self.outlet.maps.awaited
        if number is not None and (queue := self._queues.queue_of(number)) and not self.outlet.is_backed_up:
            for host in self._slots.keys() & queue.hosts:
                if all(self._running[attempt].is_blocked for attempt in self._running_on[host]):
                    self._queues.remove(number)
                    self._start(host, [number], now)
                    return

    def _free(self, host: str) -> int:
        return max(self._slots[host] - len(self._running_on[host]), 0)

    def _fill(self, host: str, now: float) -> None:
        while self._free(host) and (numbers := self._next_batch(host)):
            spare = max(self._free(host) - 1 - self._queues.waiting, 0)
            self._start(host, numbers, now, spare)
        (self._idle.add if self._free(host) else self._idle.discard)(host)

    def _next_batch(self, host: str) -> list[int]:
        if not self.outlet.is_full:
            queue = self._queues.next_queue(host)
            return self._take(queue, host) if queue else []
        head = self.outlet.maps.awaited
        if head is not None and not self.outlet.is_backed_up:  # only what the held outputs are waiting for may run
            for number in range(head, min(head + 2 * self._slots[host] * len(self._slots), len(self._pieces))):
                queue = self._queues.queue_of(number)
                if queue and host in queue.hosts:
                    self._queues.remove(number)
                    return [number]
        return []

    def _take(self, queue: Queue, host: str) -> list[int]:
        return self._queues.take(queue, *self._pace.batch(queue, host, len(queue.hosts) * self._slots[host]))

    def _start(self, host: str, numbers: list[int], now: float, spare: int = 0) -> int:
        number = next(self._attempts)
        self._running[number] = _Attempt(host, numbers, sum(self._queues.costs[n] for n in numbers), now)
        self._running_on[host].add(number)
        if not self._free(host):
            self._idle.discard(host)
        self._out.append(StartMap(number, host, tuple(self._pieces[n] for n in numbers), spare))
        return number

    def _help(self, now: float) -> None:
        """Idle hosts take the work of slow ones."""
        helpers = sorted(self._idle - self._no_mount - {LOCAL})
        for queue in self._queues.busy_queues() if helpers else ():
            if queue.stealable:
                self._steal(queue, helpers, now)
        if self._plan.pure_mapper and self._pace.rate():
            for number, attempt in list(self._running.items()):
                if helpers and not attempt.doubled:
                    self._double(number, attempt, helpers, now)

    def _steal(self, queue: Queue, helpers: list[str], now: float) -> None:
        rates = {}
        for host in self._slots.keys() & queue.hosts:
            running = (self._running[number] for number in self._running_on[host])
            rates[host] = self._pace.slowest(host, ((attempt.cost, now - attempt.began) for attempt in running))
        total_rate = sum(rate * self._slots[host] for host, rate in rates.items())
        while helpers and queue.cost and total_rate:
            number = self._queues.first(queue)
            cost = self._queues.costs[number]
            rate = max(rates.values())
            if not self._pace.finishes_sooner(helpers[-1], cost, queue.cost / total_rate + cost / rate, rate):
                return
            budget = min(self._pace.batch(queue, helpers[-1], len(helpers) + 1)[0], cost * 64)
            self._start(helpers[-1], self._queues.take(queue, budget, 1 if self._policy.timeout else 64), now)
            if not self._free(helpers[-1]):
                helpers.pop()

    def _double(self, number: int, attempt: _Attempt, helpers: list[str], now: float) -> None:
        # A task that has run far too long is taken to need a third as long again.
        if self._policy.sticky or not self._pace.finishes_sooner("", attempt.cost, (now - attempt.began) / 3, 0):
            return
        inputs = [self._pieces[piece].input for piece in attempt.numbers]
        for helper in helpers:
            able = all(i.size != STREAM and (i.place.shared or helper in i.place.holders) for i in inputs)
            if able and helper != attempt.host:
                attempt.twin = self._start(helper, attempt.numbers, now)
                twin = self._running[attempt.twin]
                twin.twin, twin.doubled, attempt.doubled = number, True, True
                if not self._free(helper):
                    helpers.remove(helper)
                return
