"""Running a task's share of a dataflow. Elements are pushed through chains of generators, a block at a time."""

import codecs
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import length_hint
from typing import Any

from pmux.dataflow.hosted import packets, sinks
from pmux.dataflow.hosted.graph import OUTPUTS, SHUFFLES, Graph
from pmux.dataflow.hosted.groups import GroupTable, Merger
from pmux.functions.hosted.roles import Task, applied, chunks_of
from pmux.functions.hosted.tracebacks import explained
from pmux.worker.records.fields import excerpt
from pmux.worker.records.reader import RecordReader, Stopped
from pmux.worker.stages.blocks import blocks
from pmux.worker.stages.stream import as_bytes
from pmux.worker.wire.errors import TaskError
from pmux.worker.wire.frames import Frame, unframed
from pmux.worker.wire.steps import TotalRecords

Place = int | tuple[Any, Any] | None  # a line's number, or the pair that a shuffle gave
_FRAMES_PER_NODE = 6


def run_stage(task: Task, stage: int, partitions: int) -> None:
    """The map side has stage 0, as the graph's sources do."""
    _Runner(task, partitions).run(stage)


class _Runner:
    def __init__(self, task: Task, partitions: int) -> None:
        graph: Graph = task.work
        self._graph = graph
        self._consumers = graph.consumers()
        self._packer = packets.Packer(task.classes, trusting=True)
        self._labels = packets.labels_for(partitions)
        self._task = task
        self._sinks: dict[int, sinks.Sink] = {}
        self._place: Callable[[], Place] = lambda: None  # of the element that is passing through
        self._start = 0  # of the part of a file that is being read
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_PER_NODE * len(graph.nodes))

    def run(self, stage: int) -> None:
        try:
            if stage:
                self._reduce(stage)
            else:
                self._map()
            for number in self._graph.nodes:  # a shell stage may yet feed a later sink
                if number in self._sinks:
                    self._sinks[number].flush()
        except TaskError:
            raise
        except BaseException as error:
            raise self._failure(self._place(), explained(error)) from None

    def _map(self) -> None:
        for part, text in unframed(self._task.blocks()):
            source, self._start = int(part.note.rpartition("\n")[2]), part.start
            read = self._read_lines if self._graph.nodes[source].kind == "lines" else self._read_records
            read(source, part, text)

    def _reduce(self, stage: int) -> None:
        mergers = {number: Merger(self._table(number), self._packer) for number in self._graph.shuffles(stage)}
        for line in self._task.source:
            if merger := mergers.get(packets.addressee(line)):
                merger.receive(packets.contents(line))
            else:
                self._task.output.write(line)
        for number, merger in mergers.items():
            for pairs in merger.results():
                self._give(self._consumers[number], pairs, pairs)

    def _failure(self, place: Place, why: str) -> TaskError:
        if isinstance(place, int):
            after = f" after byte {self._start}" if self._start else ""
            return TaskError(f"line {place}{after}: {why}", place, self._start)
        return TaskError(f"key {excerpt(place[0])}: {why}" if place else why)

    def _read_lines(self, source: int, part: Frame, text: Iterator[bytes]) -> None:
        first = 1
        for block in as_bytes(blocks(text)):
            if first == 1 and not part.start:
                block = block.removeprefix(codecs.BOM_UTF8)
            lines = sinks.lines_of(block.replace(b"\r\n", b"\n") if b"\r" in block else block)
            self._give(self._consumers[source], lines, range(first, first + len(lines)))
            first += len(lines)

    def _read_records(self, source: int, part: Frame, text: Iterator[bytes]) -> None:
        reader = RecordReader(part, text, TotalRecords(self._graph.nodes[source].argument, ()), json.JSONDecoder())
        try:
            for batch in reader.batches():
                for chunk in chunks_of(reader.as_dicts(batch)):
                    numbers, records = zip(*chunk, strict=True)
                    self._give(self._consumers[source], records, numbers)
        except Stopped:
            raise self._failure(*reader.problems[0]) from None

    def _give(self, consumers: Sequence[int], items: Sequence[Any], places: Sequence[Place]) -> None:
        outer = self._place
        for consumer in consumers:
            remaining = iter(items)
            self._place = partial(_place_reached, remaining, places)
            self._feed(consumer, remaining)
        self._place = outer

    def _feed(self, number: int, items: Iterator[Any]) -> None:
        kind, _, function, _ = self._graph.nodes[number]
        consumers, place = self._consumers[number], self._place
        if self._splits_lines(number) and isinstance(sink := self._sinks.get(consumers[0]), sinks.Count):
            sink.add_words(items)
            return
        if kind in SHUFFLES or kind in OUTPUTS or kind == "shell":
            if number not in self._sinks:
                self._sinks[number] = self._new_sink(number)
            self._sinks[number].add(items)
            return
        made = items if kind == "flatten" else applied(kind, function, items)
        if len(consumers) == 1:
            self._feed(consumers[0], made)
            return
        for chunk in chunks_of((item, place()) for item in made):
            self._give(consumers, *zip(*chunk, strict=True))

    def _splits_lines(self, number: int) -> bool:
        kind, parents, function, _ = self._graph.nodes[number]
        is_split = kind == "flat_map" and function is str.split and len(self._consumers[number]) == 1
        return is_split and self._graph.nodes[parents[0]].kind in ("lines", "shell")

    def _new_sink(self, number: int) -> sinks.Sink:
        kind, _, argument, _ = self._graph.nodes[number]

        def send(partition: int, data: bytes) -> None:
            self._task.output.write(packets.packet(self._labels[partition], number, data))

        if kind in SHUFFLES:
            shuffle = sinks.Count if kind == "count" else sinks.Shuffle
            return shuffle(self._table(number), self._packer, len(self._labels), send)
        if kind == "shell":
            return sinks.Shell(argument, lambda lines: self._give(self._consumers[number], lines, [None] * len(lines)))
        if kind == "collect":
            return sinks.OutputSink(lambda item: item, self._packer.dumps, send)
        return sinks.OutputSink(sinks.as_json if argument == "json" else sinks.as_line, sinks.as_text, send)

    def _table(self, number: int) -> GroupTable:
        return GroupTable(self._graph.nodes[number], self._graph.memory)


def _place_reached(remaining: Iterator[Any], places: Sequence[Place]) -> Place:
    return places[len(places) - length_hint(remaining) - 1]
