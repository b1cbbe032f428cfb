"""One map task: a batch of pieces, run in as few pipelines as the program allows."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..files.compressed import decompressor, is_archive
from ..files.inputs import OpenInput, open_input, read_small
from ..files.readahead import read_ahead
from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE, LONGEST_LINE, gathered
from ..wire.errors import TASK_ERRORS, CommandError, Damaged, Inexact, Moved, TaskError, Unreadable, trouble_of
from ..wire.protocol import Finished, Input, MapTask, Trouble
from ..wire.steps import Command, Search
from .chain import Names
from .handover import STDIN_LABEL, Handover, check_names, hand_over, label_of
from .holes import from_first_grep, hides_holes, is_sparse, with_short_holes
from .outputs import OutputWriter
from .pipeline import Pipeline
from .searches import fitted, is_small

_TIME_SLICE = 0.5  # after this, pieces not yet begun go back to the scheduler, for idle slots to share
_NAME_BYTES = 1 << 16  # in one command line


class Span(NamedTuple):
    """Adjacent pieces of one input."""

    numbers: tuple[int, ...]
    input: Input
    start: int
    end: int


def run_map(task: MapTask, context: SlotContext) -> Finished:
    writer = OutputWriter(task.attempt, context, task.room, task.keep, task.program.partitions)
    with contextlib.closing(writer):
        return _Mapping(task, context, writer).run()


def _spans(task: MapTask) -> deque[Span]:
    spans: deque[Span] = deque()
    for number, fields, start, end in task.pieces:
        input = Input._make(fields)
        last = spans[-1] if start and spans else None
        if last and (last.numbers[-1] + 1, last.input, last.end) == (number, input, start) and not task.cache:
            spans[-1] = Span((*last.numbers, number), input, last.start, end)
        else:
            spans.append(Span((number,), input, start, end))
    return spans


class _Mapping:
    def __init__(self, task: MapTask, context: SlotContext, writer: OutputWriter) -> None:
        self._task = task
        self._program = task.program
        self._context = context
        self._writer = writer
        self._waiting = _spans(task)
        self._troubles: list[Trouble] = []
        self._marks: list[tuple[int, int]] = []
        self._cache_hits = 0
        self._group: list[int] = []  # the pieces in the pipeline that is running
        self._damage: Damaged | None = None  # met by that pipeline, which goes on with the text before it
        self._redone: set[int] = set()
        self._from_grep = [] if task.program.intake.framed else from_first_grep(task.program.mapper)
        first = task.program.mapper[0] if task.program.mapper else None
        self._searches = isinstance(first, Command) and isinstance(first.builtin, Search)

    def run(self) -> Finished:
        deadline = time.monotonic() + _TIME_SLICE
        while self._waiting:
            self._group, self._damage, brick_bytes = [], None, self._context.brick_bytes
            self._writer.has_overflowed = False
            try:
                with contextlib.ExitStack() as cleanup:
                    span, opened = self._open_next(cleanup)
                    self._writer.write_segment(self._output(span, opened), self._group)
            except TASK_ERRORS as error:
                self._context.flush_stderr()
                brick_changed = isinstance(error, Unreadable) and self._context.brick_bytes > brick_bytes
                may_redo = self._redone.isdisjoint(self._group) and not self._writer.has_overflowed
                if may_redo and (brick_changed or isinstance(error, Moved)):
                    self._context.brick_bytes = brick_bytes
                    self._redo(through_mount=brick_changed)
                    continue
                self._troubles.append(trouble_of(error, tuple(self._group), self._context.stderr_tail))
                if self._task.salvages and isinstance(error, (Damaged, CommandError)) and self._program.partitions == 1:
                    self._writer.end_segment(self._group, is_whole=False)
                if self._troubles[-1].kind != "declined" or self._writer.has_overflowed:
                    break
            finally:
                self._context.tidy()
            if time.monotonic() > deadline:
                break
        return self._writer.finish()._replace(
            troubles=tuple(self._troubles),
            brick_bytes=self._context.brick_bytes,
            cache_hits=self._cache_hits,
            marks=tuple(self._marks),
        )

    def _redo(self, through_mount: bool) -> None:
        """A rotation has renamed one of the group's files, or a rebalance has changed its brick."""
        group = set(self._group)
        self._redone |= group
        for span in reversed([span for span in _spans(self._task) if span.numbers[0] in group]):
            if through_mount and span.input.place.mount:
                span = span._replace(input=span.input._replace(place=span.input.place._replace(holders=(), roots=())))
            self._waiting.appendleft(span)

    def _open_next(self, cleanup: contextlib.ExitStack) -> tuple[Span, OpenInput]:
        span = self._waiting.popleft()
        self._group += span.numbers
        opened = open_input(span.input, self._context)
        cleanup.callback(opened.close)
        self._admit(span, opened)
        return span, opened

    def _admit(self, span: Span, opened: OpenInput) -> None:
        if opened.codec and self._program.intake.naming in ("copy", "stored") and is_archive(opened.codec, opened.fd):
            opened.codec = ""  # the command may well know what to do with it
        opened.has_holes = bool(self._from_grep) and span.input.size > LONGEST_LINE and is_sparse(opened.fd)
        if self._program.intake.content == "gzip" and opened.codec != "gzip":
            raise TaskError("it is not in gzip format")
        if self._opens_the_stream(span) and opened.codec and not next(opened.text(0, span.end), b""):
            raise Inexact("the first file holds no text")
        if self._program.intake.prints_name and self._program.intake.naming == "none":  # pmux is to print it
            is_plain = opened.is_measured and not (opened.codec or span.input.spooled or span.input.name == "-")
            if not (is_plain and span.input.name.isprintable()):
                raise Inexact("wc would print this file's name in another way")
        if opened.on_brick:
            self._context.brick_bytes += span.end - span.start
        if not _is_whole(span):
            self._marks.append((span.numbers[0], opened.mark))

    def _opens_the_stream(self, span: Span) -> bool:
        return self._program.one_stream and not self._continues(span) and span.input.size > 0

    def _follower(self, any_order: bool) -> Span | None:
        """The next span, if it may share the pipeline."""
        span = self._waiting[0] if self._waiting else None
        if not span or not (any_order or span.numbers[0] == self._group[-1] + 1):
            return None
        return None if self._program.one_stream and self._opens_the_stream(span) else span

    def _small_followers(self) -> Iterator[bytes]:
        intake, any_order = self._program.intake, self._program.any_order
        if intake.framed or intake.content == "gzip":
            return
        while (span := self._follower(any_order)) and span.end - span.start == span.input.size:
            if not (data := read_small(span.input, self._context)):
                return
            self._group += self._waiting.popleft().numbers
            yield data

    def _open_follower(self, any_order: bool) -> tuple[Span, OpenInput] | None:
        """One that cannot be opened is left to fail alone."""
        if not (span := self._follower(any_order)):
            return None
        with contextlib.suppress(*TASK_ERRORS), contextlib.ExitStack() as cleanup:
            opened = open_input(span.input, self._context)
            cleanup.callback(opened.close)
            self._admit(span, opened)
            cleanup.pop_all()
            return span, opened
        return None

    def _output(self, span: Span, opened: OpenInput) -> Iterator[Any]:
        if not self._task.cache or opened.is_stream:
            yield from self._mapped(span, opened, joins=self._program.joinable)
            return
        from ..cache.reuse import Cache

        def map_range(start: int, end: int) -> Iterator[Any]:
            # The other files are likely to have as little that is new, which may repay no import.
            share = min((end - start) / max(span.end - span.start, 1), 1.0)
            return self._mapped(span._replace(start=start, end=end), opened, joins=False, share=share)

        label = label_of(span.input, self._program, self._context)
        cache = Cache(self._task, self._context, opened, label, self._continues(span))
        yield from cache.output(span.start, span.end, map_range)
        self._cache_hits += bool(cache.hits)

    def _continues(self, span: Span) -> bool:
        is_amid_file = span.start > 0 or span.input.skip > 0
        return is_amid_file or (self._program.one_stream and span.numbers[0] != self._task.first_text)

    def _mapped(self, span: Span, opened: OpenInput, joins: bool, share: float = 1.0) -> Iterator[Any]:
        program, context = self._program, self._context
        label = label_of(span.input, program, context)
        joins = joins and bool(self._waiting)
        text = self._joined(span, opened) if joins else self._text(span, opened)
        copies = 1
        if self._task.spare_slots and (opened.codec or opened.is_stream) and program.splittable:
            copies += self._task.spare_slots
        handover = Handover(text)
        named: list[tuple[Input, str]] = []
        try:
            job_bytes = int(self._task.job_bytes * share)
            opens_job = span.numbers[0] == 0  # so nothing has been printed
            steps = [fitted(step, opened, label, _is_uncut(span), opens_job) for step in program.mapper]
            with Pipeline(steps, context, job_bytes, self._continues(span), self._task.salvages) as pipeline:
                fed = (
                    with_short_holes(text, partial(hides_holes, self._from_grep, context)) if self._from_grep else text
                )
                handover = Handover(gathered(fed) if joins else fed)
                # Given the file itself, a program would read what has been added since.
                if pipeline.begins_with_program and _is_whole(span) and not (joins or opened.is_exact):
                    handover = hand_over(opened, fed, program, context, span.numbers[0] in self._redone)
                more = self._more_files(handover.name == label and not opened.codec)
                named += [(span.input, handover.name), *more] if handover.is_path else []
                large = span.input.size < 0 or sum(b - a for _, _, a, b in self._task.pieces[:64]) > BLOCK_SIZE
                variables = (("PMUX_FILE", "-" if label == STDIN_LABEL else label),)
                names = Names((handover.name, *(path for _, path in more)), label, variables, large or joins)
                yield from pipeline.run(handover.stdin, names, span.input.name, handover.after_first, copies)
        except CommandError:
            check_names(named, opened, program.intake, context)
            raise
        finally:
            text.close()
            if handover.check:
                handover.check()
        check_names(named, opened, program.intake, context)
        if self._damage:
            raise self._damage
        if not (program.intake.may_shrink and not opened.on_brick and pipeline.begins_with_program):
            opened.check_intact()
        if self._was_excused(pipeline.first_status):
            deque(opened.text(span.start, span.end), maxlen=0)

    def _was_excused(self, status: int) -> bool:
        """Whether `--ok-exit` let a status pass that may have meant a read error."""
        first = self._program.mapper[0] if status > 0 else None
        return isinstance(first, Command) and status in first.ok and status != first.no_match

    def _text(self, span: Span, opened: OpenInput) -> Generator[bytes, None, None]:
        if not self._program.intake.framed:
            return self._content(span, opened)
        from ..wire.frames import Frame, framed

        is_last = span.end >= span.input.size or bool(opened.codec)
        return framed(Frame(span.input.name, span.start, is_last, span.input.note), self._content(span, opened))

    def _content(self, span: Span, opened: OpenInput) -> Generator[bytes, None, None]:
        if self._program.intake.content == "raw" or not opened.codec:
            yield from opened.stored(span.start, span.end)
            return
        text = opened.text(span.start, span.end)
        if self._task.spare_slots and not opened.is_stream and decompressor(opened.codec):
            text = read_ahead(text)
        try:
            yield from opened.salvaging(text) if self._task.salvages else text
        except Damaged as damage:
            if not self._task.salvages:
                raise
            self._damage = damage

    def _joined(self, span: Span, opened: OpenInput) -> Generator[bytes, None, None]:
        ended = yield from self._text_and_ending(span, opened)
        while ended and not self._damage:
            yield from self._small_followers()
            if not (follower := self._open_follower(self._program.any_order)):
                return
            self._group += self._waiting.popleft().numbers
            with contextlib.closing(follower[1]):
                ended = yield from self._text_and_ending(*follower)
                follower[1].check_intact()

    def _text_and_ending(self, span: Span, opened: OpenInput) -> Generator[bytes, None, bool]:
        data = b"\n"
        for data in self._text(span, opened):
            yield data
        return data.endswith(b"\n")

    def _more_files(self, first_is_named: bool) -> list[tuple[Input, str]]:
        """Further files for the same command line, with their paths."""
        files: list[tuple[Input, str]] = []
        may_batch = self._program.intake.many_names and not self._task.cache and self._redone.isdisjoint(self._group)
        room = _NAME_BYTES if first_is_named and may_batch else 0
        while room > 0 and (follower := self._open_follower(any_order=False)):
            span, opened = follower
            opened.close()
            unpacks = opened.has_holes or (opened.codec and self._program.intake.content != "raw")
            if unpacks or (self._searches and not is_small(opened)) or not _is_uncut(span):
                break
            if opened.path != label_of(span.input, self._program, self._context):
                break
            self._group += self._waiting.popleft().numbers
            files.append((span.input, opened.path))
            room -= len(opened.path) + 1
        return files


def _is_whole(span: Span) -> bool:
    return not span.input.skip and span.start == 0 and span.end == span.input.size


def _is_uncut(span: Span) -> bool:
    return _is_whole(span) and len(span.numbers) == 1
