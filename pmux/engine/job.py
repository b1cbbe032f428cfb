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
from pmux.dispatcher.instructions import Fail, Policy, Skip
from pmux.engine.cutter import RecordEnds, cut, piece_size
from pmux.engine.direct import fed_directly
from pmux.engine.messages import failure_line, failure_text, redacted, rerun_command, shown
from pmux.engine.notices import Notices
from pmux.engine.options import Options
from pmux.engine.recorder import Recorder
from pmux.engine.reruns import reruns
from pmux.engine.seams import Seams
from pmux.engine.session import Session
from pmux.engine.stats import Stats, host_name
from pmux.errors import PmuxError, TaskFailed
from pmux.plan.distinct import with_way_out
from pmux.plan.model import Facts, Plan
from pmux.plan.planner import plan_job
from pmux.storage.search import Found
from pmux.worker.process.scratch import write_all
from pmux.worker.wire.protocol import LOCAL, STREAM, Assumption, Input, Piece, Prepare, Source
from pmux.worker.wire.steps import Command, Program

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

    def notice(self, text: str) -> None:
        """Advice, for someone who is watching."""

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
        self._driver: Driver | None = None
        self._interruption: BaseException | None = None
        self._recorder = Recorder(self.session, self.stats, title)
        self._notices = Notices(self.session, self.stats)
        self.logs_tasks = True  # a job that runs for ever turns this off, and then only failed tasks are logged
        for host in self.options.hosts:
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
        if len(names) >= _SLOW_TO_FIND and not self.session.backend.is_remote:
            prepare = Prepare(self.planner()(Facts()).program, len(names) * _LEAST_LIKELY_SIZE)
            self.session.pool.soon(partial(self.session.pool.send, LOCAL, prepare))
        found = self.session.find(names, own_paths)
        problems = [f"{shown(name)}: {why}" for name, why in found.problems]
        if problems and not self.options.keep_going:
            more = len(problems) - _MOST_PROBLEMS_SHOWN
            raise PmuxError("\n  ".join(problems[:_MOST_PROBLEMS_SHOWN] + [f"and {more} more"] * (more > 0)))
        for (name, _), text in zip(found.problems, problems, strict=True):
            self.skip(name, text)
        return found

    def scratch_path(self) -> str:
        """An unused name, good until the job ends. Other hosts can fetch what it holds, by `kept`."""
        return f"{self.session.local_worker().scratch}/spool-{next(self.session.pool.attempts)}"

    def kept(self, name: str, path: str, size: int) -> Input:
        """The start of the file at a `scratch_path`, as an input."""
        return Input(name, path, size, spooled=Source(LOCAL, os.path.basename(path), 0, size))

    def locate(self, inputs: list[Input], planner: Planner | None = None, keeps_streams: bool = False) -> list[Input]:
        """Make inputs ready for `results`. A small job whose plan can run anywhere stays on this machine."""
        session, backend = self.session, self.session.backend
        if session.volumes.holds_any(inputs):
            plan = planner and planner(session.facts(inputs))
            is_pure = plan and plan.pure_mapper and (plan.pure_reducer or plan.program.partitions == 1)
            inputs = session.locate(inputs, runs_anywhere=bool(is_pure))
        if all(input.size != STREAM for input in inputs):
            return inputs
        from pmux.engine.streams import Streams, as_file

        streams = Streams(session.pool, session.local_worker().scratch, self.interrupt)

        def prepared(input: Input) -> Input:
            if not backend.is_remote and (file := as_file(input)):
                return file
            if keeps_streams or self.options.retries or not backend.places_tasks:
                return streams.spooled(input)
            return streams.spooled(input, TASK_ROOM) if backend.is_remote else streams.piped(input)

        return [prepared(input) if input.size == STREAM else input for input in inputs]

    def planner(self) -> Planner:
        """For the commands in the options."""
        return partial(plan_job, self.options.request())

    def output(self, inputs: list[Input], planner: Planner | None = None) -> Generator[bytes, None, None]:
        """The output for inputs as `find` gives them."""
        planner, between = planner or self.planner(), os.fsencode(self.options.between_files)
        inputs = self.locate(inputs, planner)
        seams = Seams(self.session, inputs, partial(self._plan_to_print, planner), self.skipped)
        has_printed = False
        with contextlib.closing(self.results(inputs, seams.plan, whole=False)) as results:
            for blocks in seams.files(results):
                for number, block in enumerate(blocks):
                    yield from [between] if between and has_printed and not number else ()
                    has_printed = True
                    yield block
        self.matched |= seams.matched

    def _plan_to_print(self, planner: Planner, facts: Facts) -> Plan:
        """Its map outputs are not kept, and so may take any form."""
        is_own = not (self.options.cache or self.session.backend.is_remote)
        return with_way_out(planner(facts), planner, facts) if is_own else planner(facts)

    def results(
        self, inputs: list[Input], work: Plan | Planner, ends: RecordEnds | None = None, whole: bool = True
    ) -> Generator[ev.Result, None, None]:
        """Cut and run located inputs. With `whole`, a task's output is never in two parts.

        Until something has been printed, a planner is asked again whenever the hosts or the data break its plan.
        """
        foreign: set[str] = set()
        broken: set[Assumption] = set()
        totals, skipped_before = self.stats.totals(), len(self.skipped)
        has_streams = any(input.size == STREAM for input in inputs)
        may_restart = callable(work) and not has_streams

        def planned() -> Plan:
            return work(self.session.facts(inputs, frozenset(foreign), broken)) if callable(work) else work

        def learn(error: PmuxError) -> bool:
            nonlocal inputs
            if not (may_restart and isinstance(error, TaskFailed)):
                return False
            known = len(foreign) + len(broken)
            foreign.update(error.trouble.programs)
            broken.update(filter(None, [error.trouble.assumption]))
            skipped = set(self.skipped[skipped_before:])  # they have been reported as left out
            inputs = [input for input in inputs if input.name not in skipped]
            if is_news := len(foreign) + len(broken) > known:
                self.stats.go_back(totals)
            return is_news

        if has_streams and (trusted := planned().program.trusted):  # they cannot be read again, so ask first
            replies = self.session.ask(
                (host, "foreign_programs", (trusted,)) for host in self.session.hosts_for(inputs)
            )
            foreign.update(name for reply in replies for name in cast(list[str], reply.value or []))
        for attempt in reruns(learn):
            plan = planned()
            with attempt, contextlib.closing(self._run(plan, inputs, ends, whole)) as results:
                for result in results:
                    may_restart = may_restart and not result.size
                    yield result

    def blocks(self, inputs: list[Input], plan: Plan) -> Generator[bytes, None, None]:
        with contextlib.closing(self.results(inputs, plan)) as results:
            for result in results:
                yield from result.blocks

    def probe(self, inputs: list[Input], program: Program, purpose: str) -> list[bytes]:
        """Each input's output, from a run that does not count in the job's totals."""
        totals = self.stats.totals()
        with contextlib.closing(self.results(inputs, Plan(program, explanation=(purpose,)))) as results:
            found = {piece.number: b"".join(blocks) for blocks, piece, _ in (results if inputs else ()) if piece}
        self.stats.go_back(totals)
        return [found.get(number, b"") for number in range(len(inputs))]

    def _pieces(self, plan: Plan, inputs: Sequence[Input], ends: RecordEnds | None) -> list[Piece]:
        total = sum(input.length for input in inputs)
        size = piece_size(self.options, plan, total, self.session.slots_for(inputs), has_rule=bool(ends))
        return cut(inputs, size, ends, spooled_too=not self.session.backend.is_remote)

    def _run(
        self, plan: Plan, inputs: Sequence[Input], ends: RecordEnds | None, whole: bool
    ) -> Generator[ev.Result, None, None]:
        direct = None if whole else fed_directly(self.session, plan, inputs)
        pieces = cut(inputs) if direct else self._pieces(plan, inputs, ends)
        names = [b.input.name for a, b in pairwise([None, *pieces]) if b and (not a or a.input is not b.input)]
        self.stats.files += len(names) - sum(piece.start > 0 for piece in pieces if piece.input.span == piece[2:])
        self.stats.bytes += sum(max(piece.end - piece.start, 0) for piece in pieces)
        self.stats.pieces += len(pieces)
        if self.logs_tasks:
            self._recorder.plan(plan, names[:_NAMES_LOGGED])
        self._reporter.planned(plan)
        cache = None
        if self.options.cache:
            from pmux.engine.cache_settings import cache_settings

            cache = cache_settings(self.session, plan)
        self._driver = self.session.backend.start(
            direct or plan, [] if direct else pieces, self._policy(plan, whole), cache
        )
        if self._interruption:
            raise self._interruption
        with contextlib.closing(self._driver.events()) as events:
            for event in events:
                if isinstance(event, Fail):
                    if direct and event.trouble.pieces:
                        event = Fail(event.trouble, event.host, inputs[event.trouble.pieces[0]])
                    raise self._failure(event, plan)
                if isinstance(event, ev.Result):
                    yield event
                else:
                    self._note(event, plan)
        if direct:
            self.stats.done_bytes, self.stats.done_pieces = self.stats.bytes, self.stats.pieces

    def _policy(self, plan: Plan, whole: bool) -> Policy:
        policy = self.options.policy()
        may_start_again = any(isinstance(step, Command) and step.tentative for step in plan.program.mapper)
        is_held = whole or may_start_again or policy.retries or (policy.keep_going and not policy.salvages)
        ordered = policy.ordered or plan.program.reducer is not None
        return policy._replace(room=0 if is_held else TASK_ROOM, ordered=ordered)

    def _note(self, event: ev.Event, plan: Plan) -> None:
        if isinstance(event, ev.TaskRecord):
            self.matched |= event.finished.matched
            size = self.stats.add(event)
            if self.logs_tasks or event.status != "ok":
                self._recorder.task(event, size, self._rerun_of(event))
            self._reporter.task_ended(event)
            if event.host != LOCAL and event.status == "ok" and self.session.backend.places_tasks:
                for text in self._notices.after(event, size, plan):
                    self._reporter.notice(text)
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
        input = failure.input
        rerun = rerun_command(self.options, input, failure.host) if input and failure.host and not self._title else ""
        secrets = self.session.passed
        stderr = redacted(failure.trouble.stderr.decode(errors="replace"), secrets)
        trouble = failure.trouble._replace(message=redacted(failure.trouble.message, secrets), stderr=stderr.encode())
        text = failure_text(failure._replace(trouble=trouble), plan.program.partitions, rerun)
        return TaskFailed(text, input.name if input else None, host_name(failure.host), stderr, rerun, trouble)
