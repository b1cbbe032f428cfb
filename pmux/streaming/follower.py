"""The continuous source: round after round, a job over the lines that are new."""

import contextlib
import os
import select
import stat
import time
from collections.abc import Sequence
from typing import BinaryIO

from pmux.engine.job import Job
from pmux.engine.kit import Input
from pmux.engine.reruns import reruns
from pmux.errors import PmuxError, TaskFailed, UsageError
from pmux.plan.model import Plan
from pmux.streaming.inbox import Inbox, is_stream
from pmux.streaming.logs import Logs
from pmux.streaming.premises import Premises
from pmux.streaming.state import FollowState

_SHORTEST_INTERVAL = 0.01
_LONGEST_INTERVAL = 7 * 86400
_STALE_FOR = 3.0  # seconds; a GlusterFS mount keeps what it knows of a file for one
_SMALLEST_ROUND = 1 << 20
_WORTH_LOCATING = 32 << 20  # less than this is read through the mount sooner than its servers are asked


def check_interval(every: float) -> None:
    if not (isinstance(every, int | float) and _SHORTEST_INTERVAL <= every <= _LONGEST_INTERVAL):
        raise UsageError(f"--every must be between {_SHORTEST_INTERVAL} seconds and a week")


class _Rotated(Exception):
    pass


class Follower:
    """In each round: `take`, then do whatever belongs in the same commit, `commit`, and `wait`.

    A round reads about `round_size` bytes from each host at the most. The job's own `keep_going` must be off.
    """

    def __init__(
        self, job: Job, names: Sequence[str], state: FollowState, every: float, round_size: int, keep_going: bool
    ) -> None:
        job.logs_tasks = False
        self._job = job
        self._state = state
        self._every = every
        self._round_size = self._budget = round_size
        self._keep_going = keep_going and not job.options.salvages  # grep fails for its pattern, not for some lines
        self._began = self._declined_since = 0.0
        self._is_disturbed = False
        self._has_news = False
        self._output = -1
        streams = dict.fromkeys(filter(is_stream, names))
        self._logs = Logs(job, [name for name in names if name not in streams], state, keep_going)
        self._inboxes = [Inbox(name, state, job) for name in streams]
        self._sources: list[Logs | Inbox] = [self._logs, *self._inboxes]
        self._premises = Premises(job, state, self._logs.paths)
        state.commit()

    def close(self) -> None:
        for inbox in self._inboxes:
            inbox.close()

    @property
    def behind(self) -> bool:
        """More is known to be waiting."""
        return self._is_disturbed or self._logs.behind

    @property
    def ended(self) -> bool:
        """Only streams end."""
        return not self._logs and all(inbox.is_spent for inbox in self._inboxes)

    def end_when_closed(self, fd: int) -> None:
        self._job.end_when_closed(fd)
        self._output = fd if stat.S_ISFIFO(os.fstat(fd).st_mode) else -1

    def take(self, plan: Plan, file: BinaryIO, may_skip: bool = True) -> bool:
        """Write the mapper's output for the new lines. False if there were none."""
        self._began = time.monotonic()
        news = self._logs.look(self._budget)
        news += (item for inbox in self._inboxes for item in inbox.look())
        self._has_news = bool(news)
        self._premises.before_round(plan, self._has_news)
        self._is_disturbed = bool(news) and not self._map(plan, self._located(plan, news), file, may_skip)
        if news:
            self._premises.check_hosts()
        if self._is_disturbed:  # a shorter round is likelier to fit between two rotations
            self._budget = max(min(self._budget, sum(input.length for input in news)) // 2, _SMALLEST_ROUND)
            self._has_news = False
            for source in self._sources:
                source.forget()
        else:
            self._budget = min(self._budget * 2, self._round_size)
        return self._has_news

    def _located(self, plan: Plan, news: list[Input]) -> list[Input]:
        if sum(input.length for input in news) < _WORTH_LOCATING and not self._job.options.hosts:
            return news
        return self._job.session.locate(news, plan.pure_mapper)

    def _map(self, plan: Plan, news: list[Input], file: BinaryIO, may_skip: bool) -> bool:
        """False, with nothing written, if a rotation came in the way."""
        start = file.tell()

        def mend(error: PmuxError) -> bool:
            file.truncate(file.seek(start))
            if not self._logs.confirm() or self._may_be_stale(error):
                raise _Rotated
            if not (self._keep_going and may_skip and isinstance(error, TaskFailed) and error.host and error.file):
                return False
            self._job.skip(error.file, f"new lines: {str(error).splitlines()[0]}")
            news[:] = [input for input in news if input.name != error.file]
            return True

        with contextlib.suppress(_Rotated):
            for attempt in reruns(mend):
                with attempt, contextlib.closing(self._job.blocks(self._continuing(plan, news), plan)) as blocks:
                    file.writelines(blocks)
            if self._logs.confirm():
                file.flush()
                self._declined_since = 0.0
                return True
        file.truncate(file.seek(start))
        return False

    def _may_be_stale(self, error: PmuxError) -> bool:
        """A host may see a rotation that this machine's mount still hides behind its cache."""
        if not (isinstance(error, TaskFailed) and error.trouble.kind == "declined"):
            return False
        self._declined_since = self._declined_since or time.monotonic()
        return time.monotonic() - self._declined_since < _STALE_FOR

    def _continuing(self, plan: Plan, news: list[Input]) -> list[Input]:
        """The first piece is taken to open the stream, which an earlier round may have done."""
        if not (news and plan.program.one_stream and self._state.get("begun", False)):
            return news
        return [news[0]._replace(span=(news[0].size, news[0].size)), *news]

    def commit(self) -> None:
        """What the last `take` found has been dealt with."""
        for source in self._sources:
            source.save()
        if self._has_news and not self._state.get("begun", False):
            self._state.set("begun", True)
        self._state.commit()

    def wait(self) -> None:
        """Until the next round is due. Meanwhile, streams are emptied so that their writers can go on."""
        deadline = self._began + (0 if self.behind else self._every)
        poller = select.poll()
        inboxes = {inbox.fd: inbox for inbox in self._inboxes if not inbox.ended}
        for fd in inboxes:
            poller.register(fd, select.POLLIN)
        if self._output >= 0:
            poller.register(self._output, 0)
        while True:
            for fd, _ in poller.poll(max(deadline - time.monotonic(), 0) * 1000):
                if fd == self._output:
                    raise BrokenPipeError
                inboxes[fd].receive()
                if inboxes[fd].ended or inboxes[fd].size >= self._round_size:
                    return
            if time.monotonic() >= deadline:
                return
