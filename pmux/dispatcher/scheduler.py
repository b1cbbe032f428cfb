"""Which piece runs where, and what follows when it ends. Pure: events in, instructions out.

Invariant: a piece is in exactly one of a queue, a running attempt (with that attempt's twin), and the sequencer.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from pmux.dispatcher.costs import FILE_COST
from pmux.dispatcher.instructions import Fail, Instruction, Policy, Release, Resume, Skip, StartReduce, Succeed
from pmux.dispatcher.outlet import Outlet
from pmux.dispatcher.pace import Pace
from pmux.dispatcher.queues import WorkQueues, large_first
from pmux.dispatcher.reducers import Reducers
from pmux.dispatcher.relief import Relief
from pmux.dispatcher.sequence import Checksum, Diverged, TaskOutput
from pmux.dispatcher.slots import Slots
from pmux.plan.model import Plan
from pmux.worker.wire.protocol import LOCAL, STREAM, Piece, Trouble

_CRASH_RETRIES = 2
_USUAL_SLOTS = 4
_DIVERGED = Trouble("failed", "a task had to run again after part of its output was passed on, and may not repeat it")

DeclineRule = Callable[[Sequence[int], str], bool]  # told that a host cannot read pieces, says whether to try another


class Scheduler:
    def __init__(
        self,
        plan: Plan,
        pieces: Sequence[Piece],
        policy: Policy,
        attempts: Iterator[int],
        checksum: Checksum,
        decline_rule: DeclineRule | None = None,
    ) -> None:
        program = plan.program
        self.ended = False
        self._plan = plan
        self._pieces = pieces
        self._policy = policy
        self._out: list[Instruction] = []
        self._queues = WorkQueues(pieces, policy)
        self.text_bytes = sum(self._queues.costs) - FILE_COST * len(pieces)
        self._pace = Pace(plan, policy)
        self._reducers = None if program.reducer is None else Reducers(program.partitions, attempts, plan.pure_reducer)
        is_exact = plan.pure_mapper and program.partitions == 1 and not policy.keep_going
        self.defers_failures = plan.stops_early and is_exact and self._reducers is not None
        self._unfinished: TaskOutput | None = None  # what the task that has just failed had printed
        self._slots = Slots(self._queues, attempts, self._out)
        self._relief = Relief(policy, self._slots, self._pace)
        self._decline_rule = decline_rule or self._queues.decline
        self._failures: Counter[tuple[str, int]] = Counter()
        self._last_trouble: dict[int, tuple[str, str]] = {}
        self._loss_reasons: dict[str, str] = {}

        places = {piece.input.place for piece in pieces}
        holders = {host for place in places for host in place.holders}
        spares = [] if policy.hosts else [LOCAL, *sorted(holders), *{place.last_resort for place in places}]
        slots = _USUAL_SLOTS * max(len(policy.hosts or holders), 1)
        order = range(len(pieces)) if plan.stops_early else large_first(self._queues.costs, slots)
        stranded = [number for number in order if not self._queues.put(number)]
        remote = [host for host in policy.hosts or self._queues.hosts() if host != LOCAL]
        # One reducer does best where its output is wanted, unless the user has named the hosts.
        # One that can end the job early is no use where it would have to wait for all the maps.
        is_late = plan.stops_early and plan.pure_reducer and not policy.reduces_early
        spreads = program.partitions > 1 or (policy.hosts and not is_late)
        self.keeps_outputs = bool(self._reducers and remote and spreads)
        self._reduce_hosts = set(remote if self.keeps_outputs else [LOCAL])
        self._reduce_slots: dict[str, int] = {}
        self.hosts = list(dict.fromkeys([*remote, *spares, *self._queues.hosts()]))
        self.outlet = Outlet(plan, pieces, policy, self._reducers, self.keeps_outputs, checksum, self._out)
        for number in stranded:
            self._requeue([number])

    def host_ready(self, host: str, slots: int) -> None:
        """May be said again, of a host that has gained slots."""
        self._slots.counts[host] = max(slots, self._slots.counts.get(host, 0))
        self._slots.running_on.setdefault(host, set())
        self._queues.woken.add(host)
        if host in self._reduce_hosts:
            self._reduce_slots.setdefault(host, slots)

    def host_lost(self, host: str, reason: str) -> None:
        self._loss_reasons[host] = reason
        redo = self._queues.lose(host)
        for number in sorted(self._slots.running_on.get(host, ())):
            attempt = self._slots.end(number)
            if attempt.twin is None:
                redo += attempt.numbers
        for known in (self._slots.running_on, self._slots.counts, self._reduce_slots):
            known.pop(host, None)
        self._slots.idle.discard(host)
        self._reduce_hosts.discard(host)
        self.outputs_lost(host, redo)

    def outputs_lost(self, host: str, redo: Sequence[int] = ()) -> None:
        """The map outputs that the host kept are made again, with the pieces in `redo`."""
        if self._reducers and not self._reducers.all_finished:
            redo = [*redo, *self._replace_reducers(self._reducers, host)]
        self._requeue(sorted(redo))

    def _replace_reducers(self, reducers: Reducers, host: str) -> list[int]:
        if not self._reduce_hosts:
            if self._policy.hosts or host == LOCAL:
                self._fail(Fail(Trouble("failed", f"no host is left to run the reducer ({host} was lost)")))
            self._reduce_hosts.add(LOCAL)
            if LOCAL in self._slots.counts:
                self._reduce_slots[LOCAL] = self._slots.counts[LOCAL]
        restart = self.outlet.maps.restart_without(host)
        self._out += reducers.stop(None if restart else host)
        if not restart:
            return []
        self.outlet.forget_reduced()
        for output in restart[0]:
            self._accept(output)
        return restart[1]

    def consumed(self, size: int) -> None:
        self.outlet.printed(size)
        self._queues.woken |= self._slots.idle

    def reducer_read(self, attempt: int, count: int) -> None:
        if self._awaits(attempt):
            self.outlet.reduced(attempt, count)
            self._queues.woken |= self._slots.idle

    def overflowed(self, number: int, host: str, outputs: Sequence[TaskOutput]) -> None:
        """The last output is unfinished, and the task waits until it has been passed on."""
        if self.ended or not self._awaits(number):
            return
        attempt = self._slots.running.get(number)
        self.outlet.block(Resume(number, host), attempt is None, outputs[-1].pieces[0])
        if attempt:
            if attempt.twin is not None:
                self._out.append(self._slots.stop(attempt.twin))
            done = {piece for output in outputs[:-1] for piece in output.pieces}
            attempt.numbers = [piece for piece in attempt.numbers if piece not in done]
            attempt.doubled = attempt.is_blocked = True
        for output in outputs:
            self._accept(output, is_result=attempt is None)

    def _awaits(self, attempt: int) -> bool:
        return attempt in self._slots.running or bool(self._reducers and attempt in self._reducers.running)

    def finished(
        self, number: int, host: str, outputs: Sequence[TaskOutput], troubles: Sequence[Trouble], now: float
    ) -> bool:
        """False if the result is not wanted: it is late, a duplicate, or has lost to its twin."""
        if self.ended or not self._awaits(number):
            return False
        if number not in self._slots.running:
            self._reduced(number, host, outputs, troubles)
            return True
        attempt = self._slots.end(number)
        if any(trouble.kind == "declined" for trouble in troubles):
            self._relief.unable.add(attempt.host)
        if attempt.twin is not None:
            if troubles:
                return False
            self._out.append(self._slots.stop(attempt.twin))
        if outputs and not outputs[-1].is_whole:
            *outputs, self._unfinished = outputs
        done = [piece for output in outputs for piece in output.pieces]
        if done:
            self._pace.record(attempt.host, sum(self._queues.costs[piece] for piece in done), now - attempt.began)
        for output in outputs:
            self._accept(output)
        untouched = set(attempt.numbers).difference(done)
        for trouble in troubles:
            affected = trouble.pieces or sorted(untouched)
            untouched.difference_update(affected)
            self._troubled(affected, host, trouble)
        self._requeue(sorted(untouched))
        if self._unfinished and self._unfinished.source:
            self._out.append(Release(self._unfinished.source))
        self._unfinished = None
        return True

    def _accept(self, output: TaskOutput, is_result: bool = False) -> None:
        was_full = self.outlet.is_full
        try:
            (self.outlet.add_result if is_result else self.outlet.add_map_output)(output)
        except Diverged:
            self._fail(Fail(_DIVERGED))
        if was_full:
            self._queues.woken |= self._slots.idle

    def _troubled(self, numbers: Sequence[int], host: str, trouble: Trouble) -> None:
        input = self._pieces[numbers[0]].input
        if trouble.kind in ("inexact", "foreign"):
            self._fail(Fail(trouble, host, input))
        elif any(self._pieces[number].input is not input for number in numbers):
            self._queues.alone.update(numbers)  # to find out which file it was
            self._requeue(numbers)
        elif trouble.kind == "declined":
            self._last_trouble.update(dict.fromkeys(numbers, (host, trouble.message)))
            if self._decline_rule(numbers, host):
                self._requeue(numbers)
            else:
                self._give_up(numbers, host, Trouble("failed", trouble.message))
        elif input.size != STREAM and self._may_retry(trouble, numbers):
            self._requeue(numbers)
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
        if self._unfinished and self._unfinished.pieces == tuple(numbers):
            unfinished, self._unfinished = self._unfinished, None
            self._accept(unfinished._replace(is_whole=True, failure=failure))
            return
        for number in numbers:
            self._accept(TaskOutput((number,), None, failure=failure))

    def _requeue(self, numbers: Sequence[int]) -> None:
        """At the front of their queues."""
        if self.outlet.is_full:  # hosts may then be idle beside a queue that is not empty
            self._queues.woken |= self._slots.idle
        self._queues.alone.update(self.outlet.maps.begun)
        for number in reversed(numbers):
            self.outlet.start_again(False, number)
            if not self.ended and not self._queues.put(number, first=True):
                host, why = self._last_trouble.get(number) or ("", self._why_stranded(self._pieces[number]))
                self._give_up([number], host, Trouble("declined", why))

    def _why_stranded(self, piece: Piece) -> str:
        place = piece.input.place
        lost = [host for host in (self._policy.hosts if place.shared else place.holders) if host in self._loss_reasons]
        if not lost:
            return "it is on none of the hosts that --hosts names"
        return f"no host that can read it is left ({lost[-1]}: {self._loss_reasons[lost[-1]]})"

    def _reduced(self, number: int, host: str, outputs: Sequence[TaskOutput], troubles: Sequence[Trouble]) -> None:
        assert self._reducers
        running = self._reducers.running[number]
        self._reducers.end(number, again=bool(troubles))
        self._queues.woken |= self._slots.idle
        if not troubles:
            self._accept(outputs[0]._replace(pieces=(running.partition,)), is_result=True)
        for trouble in troubles:
            is_final = trouble.kind in ("inexact", "foreign") or self.outlet.has_let_go
            if self.outlet.failure and trouble.kind == "failed":
                self._fail(self.outlet.failure)
            elif is_final or not self._may_retry(trouble, [-1 - running.partition]):
                self._fail(Fail(trouble, host, partition=running.partition))

    def _fail(self, failure: Fail) -> None:
        if not self.ended:
            self._out += [*self.stop_all(), failure]

    def stop_all(self) -> list[Instruction]:
        self.ended = True
        stops = [self._slots.stop(number) for number in list(self._slots.running)]
        return [*stops, *(self._reducers.stop() if self._reducers else ())]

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
        for host in sorted(woken & self._slots.counts.keys()):
            self._fill(host, now)
        if outlet.has_blocked(reducers=False):
            self._start_awaited(now)
        if self._policy.helps and not outlet.is_full:
            self._relief.help(now, may_double=self._plan.pure_mapper)
        if reducers:
            paused = outlet.has_blocked(reducers=True)
            for order in reducers.advance(self._reduce_slots, len(self._reduce_hosts), outlet.is_mapped, paused, now):
                if isinstance(order, StartReduce):
                    outlet.start_again(True, order.partition)
                self._out.append(order)

    def _resume(self, close_pipe: bool) -> None:
        """With no reducer left to read it, a mapper that prints without end is stopped, as SIGPIPE would stop it."""
        for resume, pieces in self.outlet.resumable():
            if (attempt := self._slots.running.get(resume.attempt)) and close_pipe:
                self._out.append(self._slots.stop(resume.attempt))
                self._accept(TaskOutput(pieces, None))
                self._requeue(sorted(set(attempt.numbers).difference(pieces)))
            elif self._awaits(resume.attempt):
                self._out.append(resume)
                if attempt:
                    attempt.is_blocked = False

    def _start_awaited(self, now: float) -> None:
        """The piece that blocked tasks are waiting for gets a slot, though they hold them all."""
        number = self.outlet.maps.awaited
        if number is not None and (queue := self._queues.queue_of(number)) and not self.outlet.is_backed_up:
            for host in self._slots.counts.keys() & queue.hosts:
                if all(self._slots.running[attempt].is_blocked for attempt in self._slots.running_on[host]):
                    self._queues.remove(number)
                    self._slots.start(host, [number], now)
                    return

    def _fill(self, host: str, now: float) -> None:
        while self._slots.free(host) and (numbers := self._next_batch(host)):
            spare = max(self._slots.free(host) - 1 - self._queues.waiting, 0)
            self._slots.start(host, numbers, now, spare)
        (self._slots.idle.add if self._slots.free(host) else self._slots.idle.discard)(host)

    def _next_batch(self, host: str) -> list[int]:
        if not self.outlet.is_full:
            if not (queue := self._queues.next_queue(host)):
                return []
            return self._queues.take(queue, *self._pace.batch(queue, host, len(queue.hosts) * self._slots.counts[host]))
        head = self.outlet.maps.awaited
        if head is not None and not self.outlet.is_backed_up:  # only what the held outputs are waiting for may run
            for number in range(
                head, min(head + 2 * self._slots.counts[host] * len(self._slots.counts), len(self._pieces))
            ):
                queue = self._queues.queue_of(number)
                if queue and host in queue.hosts:
                    self._queues.remove(number)
                    return [number]
        return []
