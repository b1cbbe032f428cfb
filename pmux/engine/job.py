"""A job: plans run on a session's hosts, under one log."""

import contextlib
import os
import select
import stat
from collections.abc import Callable, Generator, Sequence
from functools import partial
from itertools import pairwise
from typing import cast

from pmux.dispatcher import events as ev
from pmux.dispatcher.driver import Driver
from pmux.dispatcher.instructions import Fail, Skip
from pmux.dispatcher.pieces import MOST_PIECES, cut, cut_size
from pmux.engine.messages import failure_line, failure_text, redacted, rerun_command, shown
from pmux.engine.options import Options
from pmux.engine.recording import Recorder
from pmux.engine.session import Session
from pmux.engine.stats import Stats, host_name
from pmux.errors import PmuxError, TaskFailed, UsageError
from pmux.plan.model import Facts, Plan
from pmux.plan.planner import plan_job
from pmux.storage.finding import Found
from pmux.worker.protocol import LOCAL, STREAM, Input, Piece, Prepare
from pmux.worker.scratch import write_all
from pmux.worker.steps import Command

Planner = Callable[[Facts], Plan]
TASK_ROOM = 128 << 20  # an output is held until its task has ended well, up to this size
_MOST_PROBLEMS_SHOWN = 10
_NAMES_LOGGED = 20
_LEAST_LIKELY_SIZE = 2000
_SLOW_TO_FIND = 500  # names; the local worker gets ready meanwhile


class Reporter:
    """Hears how a job is going, in the thread that reads its output."""

    def command_stderr(self, lines: bytes) -> None:
        with contextlib.suppress(OSError):
            write_all(2, lines)

    def warning(self, text: str) -> None:
        self.command_stderr(os.fsencode(f"pmux: {text}\n"))

    def skipped(self, text: str) -> None:
        self.warning(f"skipped {text}")

    def planned(self, plan: Plan) -> None:
        pass

    def task_ended(self, task: ev.TaskRecord) -> None:
        pass

    def progress(self, stats: Stats) -> None:
        pass


class Job:
    """A context manager. Leaving it ends whatever still runs, on every host.

    `title` names the job in the log, for a front end whose work is not in the options.
    """

    def __init__(self, options: Options, reporter: Reporter | None = None, may_fork: bool = False, title: str = ""):
        self.session = Session(options, may_fork)
        self.options = self.session.options
        self.stats = Stats()
        self.skipped: list[str] = []  # the names of inputs that `keep_going` left out
        self.matched = False  # for `pmux grep`
        self._reporter = reporter or Reporter()
        self._title = title
        self._plan: Plan | None = None
        self._driver: ev.Backend | None = None
        self._interruption: BaseException | None = None
        self._recorder = Recorder(self.session, self.stats, title)
        self.logs_tasks = True  # a job that runs for ever turns this off, and then only failed tasks are logged
        for host in () if options.dask else self.options.hosts:
            self.session.connect(host)

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, error_type: type[BaseException] | None, error: BaseException | None, trace: object) -> None:
        try:
            self.session.__exit__(error_type)
        finally:
            if error is None:
                self._recorder.end("partial" if self.skipped else "ok", "")
            elif isinstance(error, Exception) and not isinstance(error, BrokenPipeError):
                self._recorder.end("failed", str(error))
            else:
                self._recorder.end("interrupted", "")
            if self._recorder.log.error:
                self._reporter.warning(self._recorder.log.error)

    def interrupt(self, error: BaseException) -> None:
        """From any thread: have the reader of the output raise this."""
        self._interruption = error
        if self._driver:
            self._driver.interrupt(error)

    def end_when_closed(self, fd: int) -> None:
        """If `fd` is a pipe, notice its reader's going without waiting for the next write."""

        def closed(events: int) -> None:
            self.session.pool.unwatch(fd)
            self.interrupt(BrokenPipeError())

        if stat.S_ISFIFO(os.fstat(fd).st_mode):
            self.session.pool.soon(partial(self.session.pool.watch, fd, select.EPOLLERR, closed))

    def warn(self, text: str) -> None:
        self._recorder.warning(text)
        self._reporter.warning(text)

    def skip(self, name: str, text: str) -> None:
        if name not in self.skipped[-64:]:  # pieces of one file fail together
            self.skipped.append(name)
            self._recorder.warning(f"skipped {text}")
            self._reporter.skipped(text)

    def check_commands(self) -> None:
        """Raise any UsageError now, before the time that finding the files may take."""
        plan_job(self.options.request()._replace(optimize=False), Facts())

    def find(self, names: Sequence[str], own_paths: Sequence[str] = ()) -> Found:
        if len(names) >= _SLOW_TO_FIND and not (self.options.hosts or self.options.dask):
            prepare = Prepare(plan_job(self.options.request(), Facts()).program, len(names) * _LEAST_LIKELY_SIZE)
            self.session.pool.soon(partial(self.session.pool.send, LOCAL, prepare))
        found = self.session.find(names, own_paths)
        problems = [f"{shown(name)}: {why}" for name, why in found.problems]
        if problems and not self.options.keep_going:
            more = len(problems) - _MOST_PROBLEMS_SHOWN
            raise PmuxError("\n  ".join(problems[:_MOST_PROBLEMS_SHOWN] + [f"and {more} more"] * (more > 0)))
        for (name, _), text in zip(found.problems, problems, strict=True):
            self.skip(name, text)
        return found

    def output(self, inputs: list[Input], planner: Planner | None = None) -> Generator[bytes, None, None]:
        """The job's output. Without a planner, it runs the commands in the options."""
        previous: Input | None = None
        with contextlib.closing(self.results(inputs, planner, whole=False)) as results:
            for blocks, piece, _ in results:
                for block in blocks:
                    if piece and piece.input is not previous:
                        if previous and self._plan and self._plan.between_files:
                            yield self._plan.between_files
                        previous = piece.input
                    yield block

    def results(
        self, inputs: list[Input], planner: Planner | None = None, whole: bool = True
    ) -> Generator[ev.Result, None, None]:
        """The same, with the piece that each part came from. With `whole`, a task's output is never in two parts."""
        planner = planner or partial(plan_job, self.options.request())
        plan = planner(self.session.facts(inputs))
        runs_anywhere = plan.pure_mapper and (plan.pure_reducer or plan.program.partitions == 1)
        inputs = self._with_streams(self.session.locate(inputs, runs_anywhere))
        if foreign := self._foreign_ahead_of_streams(plan, inputs):
            plan = planner(self.session.facts(inputs, foreign))
        upsets: set[str] = set()
        totals, skipped_before = self.stats.totals(), len(self.skipped)
        while True:
            has_printed = False
            failure = None
            with contextlib.closing(self._run(plan, self._pieces(plan, inputs), whole)) as events:
                for event in events:
                    if isinstance(event, Fail):
                        failure = event
                    else:
                        has_printed |= event.size > 0
                        yield event
            if failure is None:
                return
            kind, message = failure.trouble.kind, failure.trouble.message
            may_restart = not has_printed and all(input.size != STREAM for input in inputs)
            if kind == "foreign" and may_restart and not foreign.issuperset(message.split()):
                foreign |= set(message.split())
            elif kind == "inexact" and may_restart and message not in upsets:
                upsets.add(message)
            else:
                raise self._failure(failure, plan)
            skipped = set(self.skipped[skipped_before:])  # they have been reported as left out
            inputs = [input for input in inputs if input.name not in skipped]
            plan = planner(self.session.facts(inputs, foreign, upsets))
            self.stats.go_back(totals)

    def _with_streams(self, inputs: list[Input]) -> list[Input]:
        scratch = self.session.local_worker().scratch
        if all(input.size != STREAM for input in inputs):
            return inputs
        from pmux.engine.streams import Streams, as_file

        options = self.options
        streams = Streams(self.session.pool, scratch, self.interrupt)

        def prepared(input: Input) -> Input:
            if not (options.hosts or options.dask) and (file := as_file(input)):
                return file
            if options.retries or options.dask:
                return streams.spooled(input)
            return streams.spooled(input, TASK_ROOM) if options.hosts else streams.piped(input)

        return [prepared(input) if input.size == STREAM else input for input in inputs]

    def _foreign_ahead_of_streams(self, plan: Plan, inputs: list[Input]) -> frozenset[str]:
        """A job that reads a stream cannot start again, so its hosts are first asked about their programs."""
        if not (plan.program.trusted and any(input.size == STREAM for input in inputs)):
            return frozenset()
        hosts = self.options.hosts or {host for place in {input.place for input in inputs} for host in place.holders}
        replies = self.session.ask((host, "foreign_programs", (plan.program.trusted,)) for host in hosts)
        return frozenset(name for reply in replies for name in cast(list[str], reply.value or []))

    def _pieces(self, plan: Plan, inputs: Sequence[Input]) -> list[Piece]:
        options = self.options
        # A file that is skipped must leave no part of its output behind, though grep's own way is to.
        whole = (options.keep_going or options.unordered) and not options.split and options.grep is None
        if not plan.program.splittable or (whole and (options.keep_going or plan.program.reducer is None)):
            return cut(inputs)
        holders = {host for place in {input.place for input in inputs} for host in place.holders}
        slots = self.session.local_worker().slots * max(len(options.hosts or holders), 1)
        size = options.split or cut_size(inputs, slots)
        if options.cache and not options.split:
            from pmux.engine.caching import PIECE_SIZE

            size = PIECE_SIZE
        if sum(input.size // size for input in inputs) > MOST_PIECES:
            raise UsageError(f"--split={size} would cut the input into more than {MOST_PIECES:,} pieces")
        return cut(inputs, size, spooled_too=not (options.hosts or options.dask))

    def run_pieces(self, plan: Plan, pieces: Sequence[Piece]) -> Generator[ev.Result, None, None]:
        """For a front end that cuts located inputs itself. Pieces are numbered from 0."""
        self.session.local_worker()
        with contextlib.closing(self._run(plan, pieces)) as events:
            for event in events:
                if isinstance(event, Fail):
                    raise self._failure(event, plan)
                yield event

    def _run(self, plan: Plan, pieces: Sequence[Piece], whole: bool = True) -> Generator[ev.Result | Fail, None, None]:
        names = [b.input.name for a, b in pairwise([None, *pieces]) if b and (not a or a.input is not b.input)]
        self._plan = plan
        self.stats.files += len(names)
        self.stats.bytes += sum(max(piece.end - piece.start, 0) for piece in pieces)
        self.stats.pieces += len(pieces)
        if self.logs_tasks:
            self._recorder.plan(plan, names[:_NAMES_LOGGED])
        self._reporter.planned(plan)
        with contextlib.closing(self._events(plan, pieces, whole)) as events:
            for event in events:
                if isinstance(event, (ev.Result, Fail)):
                    yield event
                else:
                    self._note(event)

    def _events(self, plan: Plan, pieces: Sequence[Piece], whole: bool) -> Generator[ev.Event, None, None]:
        cache = None
        if self.options.cache:
            from pmux.engine.caching import cache_settings

            cache = cache_settings(self.session, plan)
        policy = self.options.policy()
        may_start_again = any(isinstance(step, Command) and step.tentative for step in plan.program.mapper)
        if not (whole or may_start_again or policy.retries or (policy.keep_going and not policy.salvages)):
            policy = policy._replace(room=TASK_ROOM)
        if plan.program.reducer is not None:
            policy = policy._replace(ordered=True)
        if self.options.dask:
            from pmux.engine.on_dask import dask_backend

            self._driver = dask_backend(self.session, plan, pieces, policy, cache)
        else:
            self._driver = Driver(self.session.pool, plan, pieces, policy, cache)
        if self._interruption:
            raise self._interruption
        return self._driver.events()

    def _note(self, event: ev.Event) -> None:
        if isinstance(event, ev.TaskRecord):
            self.matched |= event.finished.matched
            size = self.stats.add(event)
            if self.logs_tasks or event.status != "ok":
                self._recorder.task(event, size, self._rerun_of(event))
            self._reporter.task_ended(event)
        elif isinstance(event, ev.CommandStderr):
            self._reporter.command_stderr(event.lines)
        elif isinstance(event, ev.HostDropped):
            self.warn(f"dropped {event.host}: {event.reason}")
        elif isinstance(event, Skip):
            line = failure_line(Fail(event.trouble, event.host, event.input))
            self.skip(event.input.name, redacted(line, self.session.passed))
        self._reporter.progress(self.stats)

    def _rerun_of(self, task: ev.TaskRecord) -> str:
        if task.status != "failed" or not task.pieces or self._title:
            return ""
        numbers = task.finished.troubles[-1].pieces
        piece = next((piece for piece in task.pieces if piece.number in numbers), task.pieces[0])
        return rerun_command(self.options, piece.input, task.host)

    def _failure(self, failure: Fail, plan: Plan) -> TaskFailed:
        if failure.trouble.kind == "foreign":
            message = f"these are not the standard programs there: {failure.trouble.message} (see --no-optimize)"
            failure = failure._replace(trouble=failure.trouble._replace(message=message))
        input = failure.input
        rerun = rerun_command(self.options, input, failure.host) if input and failure.host and not self._title else ""
        secrets = self.session.passed
        stderr = redacted(failure.trouble.stderr.decode(errors="replace"), secrets)
        trouble = failure.trouble._replace(message=redacted(failure.trouble.message, secrets), stderr=stderr.encode())
        text = failure_text(failure._replace(trouble=trouble), plan.program.partitions, rerun)
        return TaskFailed(text, input.name if input else None, host_name(failure.host), stderr, rerun)
