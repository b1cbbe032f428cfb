"""A shell job that keeps running."""

import contextlib
import hashlib
import os
import stat
import time
from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from pmux.engine.job import Job
from pmux.engine.kit import file_blocks
from pmux.engine.messages import shown
from pmux.errors import UsageError
from pmux.plan.model import Plan, Request
from pmux.streaming.follower import Follower, check_interval
from pmux.streaming.identity import identity_of
from pmux.streaming.plans import plan_rounds
from pmux.streaming.state import open_state
from pmux.streaming.totals import KeptOutputs
from pmux.streaming.upgrade import upgrade

_ROUND_SIZE = 256 << 20
_CATCHING_UP_SECONDS = 2.0  # between results, while a backlog is being read


class Following(NamedTuple):
    names: Sequence[str]
    every: float = 1.0
    state: str | None = None
    keep_going: bool = False


class Update(NamedTuple):
    """Its lines count as delivered once the next update is asked for."""

    blocks: Iterator[bytes]
    is_whole: bool  # it is the result so far, and not an addition to the output


@contextlib.contextmanager
def job_here(job: Job) -> Iterator[Job]:
    """For work on the state, which only this machine has."""
    if not job.options.hosts:
        yield job
        return
    with Job(job.options._replace(hosts=()), title=f"the results of {job.session.job_id}") as here:
        here.logs_tasks = False
        yield here


def scratch_file(job: Job) -> BinaryIO:
    return open(job.scratch_path(), "x+b")


def empty(file: BinaryIO) -> BinaryIO:
    if file.tell():
        file.truncate(file.seek(0))
    return file


def updates(job: Job, request: Request, following: Following, output: int = -1) -> Generator[Update, None, None]:
    """They end only if all the inputs are streams, or if `output` is a pipe that its reader closes."""
    check_interval(following.every)
    rounds = plan_rounds(job, request)
    if job.options.output is not None and not rounds.reducing:
        raise UsageError("with --follow, --output needs a reducer, whose result it holds; use >>FILE to collect lines")
    _refuse_feedback(following.names, output if job.options.output is None else job.options.output)
    with contextlib.ExitStack() as cleanup:
        state = cleanup.enter_context(
            open_state(following.state, job, identity_of(job), partial(upgrade, job, request))
        )
        follower = Follower(job, following.names, state, following.every, _ROUND_SIZE, following.keep_going)
        cleanup.callback(follower.close)
        if output >= 0:
            follower.end_when_closed(output)
        file = cleanup.enter_context(scratch_file(job))
        if rounds.reducing:
            totals = KeptOutputs(cleanup.enter_context(job_here(job)), partial(plan_rounds, job, request), state)
            cleanup.callback(totals.close)
            yield from _results(follower, totals, file, following.every)
        else:
            yield from _additions(follower, rounds.mapping, file)


def _refuse_feedback(names: Sequence[str], output: str | int) -> None:
    """Folders and globs leave the output out by themselves."""
    for name in names:
        with contextlib.suppress(OSError):
            written = os.stat(output)
            if stat.S_ISREG(written.st_mode) and os.path.samestat(written, os.stat(0 if name == "-" else name)):
                raise UsageError(f"{shown(name)} is both an input and the output, so --follow would read its own lines")


def _additions(follower: Follower, plan: Plan, file: BinaryIO) -> Iterator[Update]:
    while True:
        if follower.take(plan, empty(file)) and file.tell():
            yield Update(file_blocks(file.fileno()), is_whole=False)
        follower.commit()
        if follower.ended:
            return
        follower.wait()


def _results(follower: Follower, totals: KeptOutputs, file: BinaryIO, every: float) -> Iterator[Update]:
    is_stale, printed, printed_at = True, b"", time.monotonic()
    while True:
        is_stale |= totals.update(follower)
        follower.commit()
        is_overdue = time.monotonic() > printed_at + max(every, _CATCHING_UP_SECONDS)
        if is_stale and (is_overdue or not follower.behind):
            digest = hashlib.sha256()
            empty(file)
            for block in totals.result():
                file.write(block)
                digest.update(block)
            file.flush()
            if digest.digest() != printed:
                yield Update(file_blocks(file.fileno()), is_whole=True)
            is_stale, printed, printed_at = False, digest.digest(), time.monotonic()
        if follower.ended:
            return
        follower.wait()
