"""The simulated cluster, with tasks that print bit by bit and pause when their room is full.

A source's offsets stand for its bytes: they are its place in all that the mappers, or the reducers, should print.
A task is a generator. It yields the seconds that it works for, or None to wait for the scheduler.
"""

from collections import deque
from itertools import accumulate

from simulation import TIME_SLICE, Simulation

from pmux.dispatcher.sequence import TaskOutput
from pmux.worker.wire.protocol import LOCAL, Source

RATE = 400e6  # bytes a second that a task prints


class Task:
    def __init__(self, attempt, host, room):
        self.attempt, self.host, self.room = attempt, host, room
        self.segments = []  # pieces, start and end of what it has not yet handed over
        self.feeds = deque()
        self.is_paused = self.is_waiting = False
        self.steps = None

    @property
    def size(self):
        return sum(end - start for _, start, end in self.segments)


class OverflowSimulation(Simulation):
    def __init__(self, plan, pieces, policy, slots, sizes, faults, seed):
        super().__init__(plan, pieces, policy, slots, None, faults, seed)
        self.offsets = [0, *accumulate(sizes)]
        self.live = {}  # attempt: task
        self.scratch = {}  # file: size, for outputs that have not been released
        self.most_held = self.overflows = self.repeated = 0
        self.inputs_of_reducers = {}

    @staticmethod
    def checksum(source, so_far):
        return so_far + source.end**2 - source.start**2

    def begin(self, task, steps):
        self.check_host(task.host)
        self.live[task.attempt], task.steps = task, steps
        self.after(self.delay(), self.step, task)

    def step(self, task):
        if task.attempt in self.live and task.host not in self.lost:
            if (seconds := next(task.steps, None)) is None:
                task.is_waiting = True
            else:
                self.after(seconds, self.step, task)

    def wake(self, task):
        if task.is_waiting:
            task.is_waiting = False
            self.after(self.delay(), self.step, task)

    def write(self, task, size):
        """Onto the last segment."""
        while size:
            chunk = min(size, self.policy.room // 2)
            size -= chunk
            yield chunk / RATE * self.faults.slowness.get(task.host, 1)
            task.segments[-1][2] += chunk
            if 0 < task.room <= task.size:
                pieces, _, end = task.segments[-1]
                *whole, last = self.hand_over(task, LOCAL)
                task.segments, task.is_paused = [[pieces, end, end]], True
                self.overflows += 1
                self.scheduler.overflowed(task.attempt, task.host, [*whole, last._replace(is_whole=False)])
                while task.is_paused:
                    yield None

    def hand_over(self, task, keeper):
        outputs = []
        for pieces, start, end in task.segments:
            outputs.append(TaskOutput(pieces, Source(keeper, f"output-{next(self.order)}", start, end)))
            if task.room and start < end:  # the others are kept whole by design
                self.scratch[outputs[-1].source.file] = end - start
        self.most_held = max(self.most_held, sum(self.scratch.values()))
        return outputs

    def finish(self, task, keeper):
        yield self.delay()
        del self.live[task.attempt]
        assert self.scheduler.finished(task.attempt, task.host, self.hand_over(task, keeper), [], self.now)

    def on_StartMap(self, start):
        task = Task(start.attempt, start.host, self.policy.room * self.scheduler.outlet.drains)
        self.begin(task, self.map(task, [piece.number for piece in start.pieces]))

    def map(self, task, numbers):
        began = self.now
        for number in numbers:
            if self.plan.program.joinable and task.segments and task.segments[-1][0][-1] == number - 1:
                task.segments[-1][0] += (number,)
            elif self.now > began + TIME_SLICE:
                break
            else:
                task.segments.append([(number,), self.offsets[number], self.offsets[number]])
            yield from self.write(task, self.offsets[number + 1] - self.offsets[number])
        yield from self.finish(task, task.host if self.scheduler.keeps_outputs else LOCAL)

    def on_StartReduce(self, start):
        task = Task(start.attempt, start.host, self.policy.room)
        self.begin(task, self.reduce(task, start.partition))

    def reduce(self, task, partition):
        """Like `cat`, and every partition has all the lines."""
        task.segments = [[(partition,), partition * self.offsets[-1], partition * self.offsets[-1]]]
        read, count, size = [], 0, 0
        while True:
            while not task.feeds:
                yield None
            feed = task.feeds.popleft()
            for source in feed.sources:
                yield from self.write(task, source.size)
                assert source.file in self.scratch or not self.scheduler.outlet.drains, "released before it was read"
                read.append(source)
                count, size = count + 1, size + source.size
            if feed.last:
                break
            if self.scheduler.outlet.drains and size >= task.room // 4:
                self.scheduler.reducer_read(task.attempt, count)
                count = size = 0
        self.inputs_of_reducers[partition] = read
        yield from self.finish(task, LOCAL)

    def on_FeedReducer(self, feed):
        assert not self.lost.intersection(source.host for source in feed.sources)
        self.live[feed.attempt].feeds.append(feed)
        self.wake(self.live[feed.attempt])

    def on_Resume(self, resume):
        task = self.live[resume.attempt]
        assert task.is_paused and task.host == resume.host
        task.is_paused = False
        self.wake(task)

    def on_Stop(self, stop):
        del self.live[stop.attempt]

    def on_Release(self, release):
        if release.source.size:
            del self.scratch[release.source.file]

    def on_Deliver(self, deliver):
        source = deliver.source
        self.printed.append(source.after(deliver.repeated))
        self.repeated += deliver.repeated
        self.reader_free_at = max(self.reader_free_at, self.now) + source.size / self.faults.reader_rate
        if source.size:
            self.after(self.reader_free_at - self.now, self.consume, source)

    def consume(self, source):
        del self.scratch[source.file]
        self.scheduler.consumed(source.size)
