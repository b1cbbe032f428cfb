"""A reduce task that reads the job's inputs itself, as `cat FILE... |` would."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator, Iterator

from ..files.compressed import decompressor
from ..files.inputs import open_input, read_small
from ..files.readahead import read_ahead
from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE
from ..wire.errors import TASK_ERRORS, TaskError, trouble_of
from ..wire.protocol import STREAM, Finished, Input, ReduceTask
from ..wire.steps import Program, ReadInputs
from .chain import Names
from .outputs import OutputWriter
from .pipeline import Pipeline


def run_direct(task: ReduceTask, context: SlotContext) -> Finished:
    """A trouble's piece is the position of the input that could not be read."""
    reading, *steps = task.program.reducer or ()
    assert isinstance(reading, ReadInputs)
    names = Names(variables=(("PMUX_PARTITION", "0"),), large=reading.size > BLOCK_SIZE)
    reader = _Reader(task.program, context)
    text = reader.text([Input._make(fields) for fields in reading.inputs])
    with contextlib.closing(OutputWriter(task.attempt, context, task.room)) as writer:
        try:
            with Pipeline(steps, context, reading.size) as pipeline, contextlib.closing(text):
                writer.write_segment(pipeline.run(text, names), [0])
        except TASK_ERRORS as error:
            if not reader.failed:
                raise
            context.flush_stderr()
            return Finished(task.attempt, troubles=(trouble_of(error, reader.failed, context.stderr_tail),))
        return writer.finish()


class _Reader:
    def __init__(self, program: Program, context: SlotContext) -> None:
        self.failed: tuple[int, ...] = ()
        self._is_raw = program.intake.content == "raw"
        self._ends_lines = bool(program.mapper)
        self._context = context

    def text(self, inputs: list[Input]) -> Generator[bytes, None, None]:
        small: list[bytes] = []
        size = 0
        for position, input in enumerate(inputs):
            if data := read_small(input, self._context):
                small.append(data)
                size += len(data)
            if small and (not data or size >= BLOCK_SIZE // 4 or position + 1 == len(inputs)):
                yield b"".join(small)
                small, size = [], 0
            try:
                yield from () if data else self._whole(input)
            except TASK_ERRORS:
                self.failed = (position,)
                raise

    def _whole(self, input: Input) -> Iterator[bytes]:
        if input.size == STREAM:
            self._claim(input)
        with contextlib.closing(open_input(input, self._context)) as opened:
            text = opened.stored(0, input.size) if self._is_raw else opened.text(0, input.size)
            if opened.codec and not (self._is_raw or opened.is_stream) and decompressor(opened.codec):
                text = read_ahead(text)
            data = b"\n"
            try:
                for data in filter(None, text):
                    yield data
            except GeneratorExit:  # the commands have read all that they want
                opened.check_intact()
                raise
            opened.check_intact()
        if self._ends_lines and not data.endswith(b"\n"):
            yield b"\n"

    def _claim(self, stream: Input) -> None:
        """A task whose process has died is run again."""
        try:
            os.mkdir(f"{stream.path}.read")
        except FileExistsError:
            raise TaskError("pmux's task process died, and a stream cannot be read again") from None
