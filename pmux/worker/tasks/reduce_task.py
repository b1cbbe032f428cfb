"""One reduce task."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence

from ..files.inputs import save
from ..process.context import SlotContext
from ..stages.stream import BLOCK_SIZE, Stream, Surroundings, as_bytes
from ..wire.errors import InputBrokenOff
from ..wire.fetcher import Fetcher
from ..wire.protocol import Consumed, Feed, Finished, ReduceTask, Source
from ..wire.steps import INPUT, Command, CountOrPass, MergeRuns, Step
from .chain import Names
from .outputs import OutputWriter
from .pipeline import Pipeline

_MOST_RUNS = 500  # in one command line


def run_reduce(task: ReduceTask, context: SlotContext) -> Finished:
    steps = task.program.reducer or ()
    partition = task.partition if task.program.partitions > 1 else None
    names = Names(variables=(("PMUX_PARTITION", str(task.partition)),), large=task.job_bytes > BLOCK_SIZE)
    with (
        contextlib.closing(Fetcher(context, task.credentials, partition)) as fetcher,
        contextlib.closing(OutputWriter(task.attempt, context, task.room)) as writer,
    ):
        outputs = (output for sources in _feeds(task, context) for output in fetcher.each(sources))
        if steps and isinstance(steps[0], MergeRuns):
            merge = _taking_files(steps[0].command)
            steps = (merge, *steps[1:])
            names = names._replace(inputs=_run_files(outputs, merge, context))

        def reduce(steps: Sequence[Step], text: Stream) -> None:
            with Pipeline(steps, context, task.job_bytes) as pipeline:
                writer.write_segment(pipeline.run(text, names), [task.partition])

        blocks = (block for output in outputs for block in output)
        if task.program.if_distinct and isinstance(counting := task.program.mapper[-1], CountOrPass):
            from ..stages.distinct import MostlyDistinct, all_counted

            surroundings = Surroundings(task.job_bytes, context.work, False, lambda command, text: iter(()))
            try:
                reduce(steps, all_counted(counting.counter, surroundings, blocks))
            except MostlyDistinct as distinct:
                reduce(task.program.if_distinct, distinct.lines)
        else:
            reduce(steps, blocks)
        return writer.finish()


def _feeds(task: ReduceTask, context: SlotContext) -> Iterator[tuple[Source, ...]]:
    count = size = 0
    while True:
        feed = context.next_message(Feed)
        yield feed.sources
        if feed.breaks_off:
            raise InputBrokenOff("its input broke off")
        if feed.last:
            return
        count, size = count + len(feed.sources), size + sum(source.size for source in feed.sources)
        if task.reports_reading and size >= task.room // 4:
            context.send(Consumed(task.attempt, count))
            count = size = 0


def _taking_files(command: Command) -> Command:
    return command._replace(argv=(*command.argv, INPUT), script=f'{command.script} "$PMUX_INPUT"')


def _run_files(outputs: Iterator[Iterator[bytes]], merge: Command, context: SlotContext) -> tuple[str, ...]:
    files = [save(output, context.work_path()) for output in outputs]
    while len(files) > _MOST_RUNS:
        groups = [tuple(files[start : start + _MOST_RUNS]) for start in range(0, len(files), _MOST_RUNS)]
        files = []
        for group in groups:
            with Pipeline([merge], context, 0) as pipeline:
                files.append(save(as_bytes(pipeline.run(iter(()), Names(group))), context.work_path()))
            for path in group:
                os.unlink(path)
    return tuple(files) or (os.devnull,)
