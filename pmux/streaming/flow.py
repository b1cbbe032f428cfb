"""Streams in Python: a source, functions of single events, and keyed operators that keep state."""

import contextlib
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, BinaryIO, Generic, NamedTuple, TypeVar

from pmux.engine.job import Job
from pmux.engine.keywords import FileNames, names_of, options_of
from pmux.engine.options import MOST_REDUCERS, Options
from pmux.errors import InputsSkipped, UsageError
from pmux.functions.parcel import check_function
from pmux.plan.steps import EndLine
from pmux.streaming.follower import Follower, check_interval
from pmux.streaming.generated import Events, Generated
from pmux.streaming.hosted.operators import Operator, Transform, read_events, transformed
from pmux.streaming.identity import identity_of
from pmux.streaming.operators import Operators
from pmux.streaming.plans import following, plan_rounds
from pmux.streaming.shell import Following, empty, job_here, scratch_file, updates
from pmux.streaming.state import FollowState, open_state

Event = TypeVar("Event")
Other = TypeVar("Other")
Key = TypeVar("Key")
Folder = str | os.PathLike[str] | None
_ROUND_SIZE = 4 << 20  # a round's events are held in memory


class _Source(NamedTuple):
    options: Options
    every: float
    names: list[str]
    events: Events | None = None

    def open(self, job: Job, state: FollowState) -> tuple[Follower | Generated, Callable[[BinaryIO], object]]:
        """The source, and the function that takes a round from it."""
        if self.events is not None:
            generated = Generated(self.events, state, self.every)
            return generated, generated.take
        plan = plan_rounds(job, job.options.request()).mapping
        plan = plan._replace(program=plan.program._replace(mapper=(*plan.program.mapper, EndLine())))
        follower = Follower(job, self.names, state, self.every, _ROUND_SIZE, self.options.keep_going)
        return follower, partial(follower.take, plan)


@dataclass(frozen=True)
class Stream(Generic[Event]):
    """A description. Nothing runs until `events` or `batches` is read."""

    _source: _Source
    _operators: tuple[Operator, ...] = ()
    _transforms: tuple[Transform, ...] = ()  # since the last operator

    def map(self, function: Callable[[Event], Other]) -> "Stream[Other]":
        return self._then("map", function)

    def filter(self, function: Callable[[Event], object]) -> "Stream[Event]":
        return self._then("filter", function)

    def flat_map(self, function: Callable[[Event], Iterable[Other]]) -> "Stream[Other]":
        return self._then("flat_map", function)

    def _then(self, kind: str, function: Callable[[Any], Any]) -> "Stream[Any]":
        check_function(kind, function)
        return replace(self, _transforms=(*self._transforms, (kind, function)))

    def key_by(self, function: Callable[[Event], Key]) -> "Keyed[Key, Event]":
        check_function("key_by", function)
        return Keyed(self, function)

    def events(self, state: Folder = None) -> Generator[Event, None, None]:
        """The events of `batches`, one by one."""
        with contextlib.closing(self.batches(state)) as batches:
            for batch in batches:
                yield from batch

    def batches(self, state: Folder = None) -> Generator[list[Event], None, None]:
        """Run the stream, and yield the events of each round that has any.

        Asking for the next batch checkpoints the operators' states and the source's position in the folder `state`.
        """
        source, is_text = self._source, self._source.events is None
        names = [operator.name for operator in self._operators]
        title = " ".join(["stream of", *(source.names[:3] or ["generated events"]), *(f"| {name}" for name in names)])
        with contextlib.ExitStack() as cleanup:
            job = cleanup.enter_context(Job(following(source.options), title=title))
            job.logs_tasks = False
            saved = cleanup.enter_context(open_state(_path(state), job, identity_of(job, is_text, names)))
            file, spare = (cleanup.enter_context(scratch_file(job)) for _ in range(2))
            operators = Operators(self._operators, is_text, cleanup.enter_context(job_here(job)), saved)
            rounds, take = source.open(job, saved)
            cleanup.callback(rounds.close)
            while True:
                take(empty(file))
                for number in range(len(names)):
                    if file.tell():
                        operators.run(number, file, empty(spare))
                        file, spare = spare, file
                file.seek(0)
                blocks = read_events(file, is_text and not names)
                if batch := [event for block in blocks for event in transformed(block, self._transforms)]:
                    yield batch
                rounds.commit()
                if rounds.ended:
                    break
                rounds.wait()
        if job.skipped:
            raise InputsSkipped(job.skipped)


@dataclass(frozen=True)
class Keyed(Generic[Key, Event]):
    _stream: Stream[Event]
    _key: Callable[[Event], Key]

    def process(
        self,
        function: Callable[[Key, Event, dict[Any, Any]], Iterable[Other] | None],
        partitions: int = 1,
        name: str | None = None,
    ) -> Stream[Other]:
        """Call `function(key, event, state)` for each event, and pass on the events that it yields.

        `state` is the key's own dict: empty at first, and forgotten whenever it is left empty.
        Keys are dealt out to `partitions` processes. A checkpoint knows the operator by `name`, or the function's.
        """
        check_function("process", function)
        if not (isinstance(partitions, int) and 1 <= partitions <= MOST_REDUCERS):
            raise UsageError(f"partitions must be between 1 and {MOST_REDUCERS}")
        stream = self._stream
        name = name or getattr(function, "__name__", type(function).__name__)
        operator = Operator(stream._transforms, self._key, function, str(name), partitions)
        return Stream(stream._source, (*stream._operators, operator))


def follow(files: FileNames, every: float = 1.0, **options: object) -> Stream[str]:
    """The lines of these files, without their newlines, as `--follow` finds them. Keywords are its options."""
    return Stream(_Source(_stream_options(every, options, "reducer", "pipe"), every, names_of(files)))


def generate(
    events: Iterable[Event] | Callable[[int], Iterable[Event]], every: float = 1.0, **options: object
) -> Stream[Event]:
    """The items of an iterable. After a restart, as many are skipped as were dealt with before.

    A function is given that number instead, and returns the events from there on.
    """
    if not (isinstance(events, Iterable) or callable(events)):
        raise UsageError("generate takes an iterable, or a function of the position that returns one")
    return Stream(_Source(_stream_options(every, options, "mapper", "reducer", "pipe", "hosts"), every, [], events))


def results(
    files: FileNames, every: float = 1.0, state: Folder = None, **options: object
) -> Generator[str, None, None]:
    """Each text that `pmux --follow` would print: with a reducer the whole result, and without one the new output."""
    chosen = _stream_options(every, options)
    with Job(following(chosen)) as job:
        settings = Following(names_of(files), every, _path(state), chosen.keep_going)
        with contextlib.closing(updates(job, chosen.request(), settings)) as news:
            for update in news:
                yield b"".join(update.blocks).decode(errors="surrogateescape")
    if job.skipped:
        raise InputsSkipped(job.skipped)


def _stream_options(every: float, keywords: Mapping[str, object], *refused: str) -> Options:
    check_interval(every)
    for name in keywords.keys() & {"output", *refused}:
        raise UsageError(f"{name} is not an option of this stream")
    return options_of(keywords)


def _path(folder: Folder) -> str | None:
    return None if folder is None else os.fspath(folder)
