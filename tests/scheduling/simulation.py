"""A cluster in simulated time, around the real scheduler. A piece's output is its own number."""

import heapq
import itertools
import random
import time
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pmux.dispatcher import instructions as to
from pmux.dispatcher.scheduler import Scheduler
from pmux.dispatcher.sequence import TaskOutput
from pmux.worker.wire.protocol import LOCAL, Source, Trouble

TICK = 0.1
TIME_SLICE = 0.5


@dataclass
class Faults:
    losses: dict = field(default_factory=dict)  # host: when
    slowness: dict = field(default_factory=dict)  # host: how many times slower
    unreadable: set = field(default_factory=set)  # (host, input name)
    failures: Counter = field(default_factory=Counter)  # input name: how many tries fail
    delay: float = 0.0005  # the longest that a message takes
    duplicates: float = 0.0  # the share of replies that come twice
    reader_rate: float = float("inf")  # bytes a second


class Simulation:
    def __init__(self, plan, pieces, policy, slots, seconds_of, faults=None, seed=0, output_size=1, charges_cpu=False):
        self.plan, self.pieces, self.policy, self.slots = plan, pieces, policy, slots
        self.seconds_of = seconds_of
        self.faults = faults or Faults()
        self.random = random.Random(seed)
        self.output_size = output_size
        self.charges_cpu = charges_cpu  # the scheduler's real time passes in the simulation too
        self.now = self.cpu = 0.0
        self.events = []
        self.order = itertools.count()
        self.mapping = defaultdict(dict)  # host: attempt: pieces
        self.reducing = {}  # attempt: host and the sources fed
        self.lost = set()
        self.printed = []
        self.skipped = set()
        self.ran_on = Counter()
        self.tasks = 0
        self.unprinted = self.most_unprinted = 0
        self.reader_free_at = 0.0
        self.ending = None
        self.scheduler = self.tell(Scheduler, plan, pieces, policy, itertools.count(1), self.checksum)

    @staticmethod
    def checksum(source, so_far):
        return 0

    def tell(self, function, *arguments):
        began = time.process_time()
        result = function(*arguments)
        spent = time.process_time() - began
        self.cpu += spent
        self.now += spent * self.charges_cpu
        return result

    def after(self, seconds, action, *arguments):
        heapq.heappush(self.events, (self.now + seconds, next(self.order), action, arguments))

    def delay(self):
        return self.random.uniform(0, self.faults.delay)

    def run(self, longest=1e5, each_step=None):
        for host in self.scheduler.hosts:
            self.after(self.delay(), self.connect, host)
            if host in self.faults.losses:
                self.after(self.faults.losses[host], self.lose, host)
        self.tick()
        while self.ending is None:
            moment, _, action, arguments = heapq.heappop(self.events)
            self.now = max(self.now, moment)
            assert self.now < longest, "the job hangs"
            action(*arguments)
            for instruction in self.tell(self.scheduler.advance, self.now):
                assert self.ending is None, "an instruction came after the last"
                getattr(self, f"on_{type(instruction).__name__}")(instruction)
            if each_step and self.ending is None:
                each_step(self)
        assert not any(self.mapping.values()) and not self.reducing, "tasks outlive the job"
        return self

    def tick(self):
        self.after(TICK, self.tick)

    def connect(self, host):
        if host not in self.lost:
            self.tell(self.scheduler.host_ready, host, self.slots)

    def lose(self, host):
        self.lost.add(host)
        self.mapping.pop(host, None)
        self.tell(self.scheduler.host_lost, host, "simulated")

    def reply(self, seconds, host, attempt, outputs, troubles):
        self.after(seconds + self.delay(), self.arrive, host, attempt, outputs, troubles)
        if self.random.random() < self.faults.duplicates:
            self.after(seconds + self.faults.delay + self.delay(), self.arrive, host, attempt, outputs, troubles)

    def arrive(self, host, attempt, outputs, troubles):
        self.mapping[host].pop(attempt, None)
        self.reducing.pop(attempt, None)
        self.tell(self.scheduler.finished, attempt, host, outputs, troubles, self.now)

    def check_host(self, host):
        assert host not in self.lost
        assert not self.policy.hosts or host in self.policy.hosts

    def source(self, host, numbers):
        return Source(host, "output", 0, len(numbers) * self.output_size, array("q", numbers).tobytes())

    def on_StartMap(self, start):
        self.check_host(start.host)
        self.tasks += 1
        self.mapping[start.host][start.attempt] = start.pieces
        assert len(self.mapping[start.host]) <= self.slots
        keeper = start.host if self.scheduler.keeps_outputs else LOCAL
        seconds, outputs, troubles = self.delay(), [], []
        for group in self.groups(start.pieces):
            numbers = tuple(piece.number for piece in group)
            names = {piece.input.name for piece in group}
            assert all(p.input.place.shared or start.host in p.input.place.holders for p in group)
            seconds += sum(map(self.seconds_of, group)) * self.faults.slowness.get(start.host, 1)
            if any((start.host, name) in self.faults.unreadable for name in names):
                troubles.append(Trouble("declined", "simulated", numbers))
            elif failing := [name for name in names if self.faults.failures[name] > 0]:
                self.faults.failures.subtract(failing)
                troubles.append(Trouble("failed", "simulated", numbers))
                break
            else:
                outputs.append(TaskOutput(numbers, self.source(keeper, numbers)))
                self.ran_on[start.host, start.host in group[0].input.place.holders] += len(group)
            if seconds > TIME_SLICE:
                break
        self.reply(seconds, start.host, start.attempt, outputs, troubles)

    def groups(self, pieces):
        program = self.plan.program
        group = []
        for piece in pieces:
            if group and not (program.joinable and (program.any_order or piece.number == group[-1].number + 1)):
                yield group
                group = []
            group.append(piece)
        yield group

    def on_StartReduce(self, start):
        self.check_host(start.host)
        self.reducing[start.attempt] = start.host, []

    def on_FeedReducer(self, feed):
        host, fed = self.reducing[feed.attempt]
        assert host == feed.host and not self.lost.intersection(source.host for source in feed.sources)
        fed += feed.sources
        if feed.last:
            numbers = array("q", b"".join(source.data for source in fed))
            self.reply(self.delay() * 3, host, feed.attempt, [TaskOutput((), self.source(LOCAL, numbers))], [])

    def on_Stop(self, stop):
        self.mapping[stop.host].pop(stop.attempt, None)
        self.reducing.pop(stop.attempt, None)

    def on_Deliver(self, deliver):
        self.printed.append(array("q", deliver.source.data))
        size = deliver.source.size
        self.unprinted += size
        self.most_unprinted = max(self.most_unprinted, self.unprinted)
        self.reader_free_at = max(self.reader_free_at, self.now) + size / self.faults.reader_rate
        self.after(self.reader_free_at - self.now, self.consume, size)

    def consume(self, size):
        self.unprinted -= size
        self.tell(self.scheduler.consumed, size)

    def on_Skip(self, skip):
        self.skipped.add(skip.input.name)

    def on_Fail(self, ending):
        self.ending = ending

    on_Succeed = on_Fail

    @property
    def succeeded(self):
        return isinstance(self.ending, to.Succeed)
