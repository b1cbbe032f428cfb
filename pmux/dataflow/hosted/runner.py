"""Running a task's share of a dataflow. Elements are pushed through chains of generators, a block at a time."""

import codecs
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import length_hint
from typing import Any, BinaryIO

from pmux.dataflow.hosted import packets, sinks
from pmux.dataflow.hosted.graph import SHUFFLES, Graph
from pmux.dataflow.hosted.groups import GroupTable, Merger, chunks_of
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


class FlowRunner:
    """`map` and `reduce` return why they failed, if they did."""

    def __init__(self, graph: Graph, classes: Sequence[type], partitions: int, output: BinaryIO) -> None:
        self._graph = graph
        self._consumers = graph.consumers()
        self._codec = packets.Packer(classes, trusting=True)
        self._labels = packets.labels_for(partitions)
        self._output = output
        self._sinks: dict[int, sinks.Sink] = {}
        self._place: Callable[[], Place] = lambda: None  # of the element that is passing through
        self._start = 0  # of the part of a file that is being read
        sys.setrecursionlimit(sys.getrecursionlimit() + _FRAMES_PER_NODE * len(graph.nodes))

    def map(self, frames: Iterable[bytes]) -> str:
        def work() -> None:
            for part, text in unframed(frames):
                source, self._start = int(part.note.rpartition("\n")[2]), part.start
                read = self._read_lines if self._graph.nodes[source].kind == "lines" else self._read_records
                read(source, part, text)

        return self._attempt(work)

    def reduce(self, stage: int, lines: Iterable[bytes]) -> str:
        def work() -> None:
            mergers = {number: Merger(self._table(number), self._codec) for number in self._graph.shuffles(stage)}
            for line in lines:
                if merger := mergers.get(packets.addressee(line)):
                    merger.receive(packets.contents(line))
                else:
                    self._output.write(line)
            for number, merger in mergers.items():
                for pairs in merger.results():
                    self._give(self._consumers[number], pairs, pairs)

        return self._attempt(work)

    def _attempt(self, work: Callable[[], None]) -> str:
        try:
            work()
            for number in self._graph.nodes:  # a shell stage may yet feed a later sink
                if number in self._sinks:
                    self._sinks[number].flush()
        except TaskError as error:
            return str(error)
        except BaseException as error:
            return self._located(self._place(), explained(error))
        return ""

    def _located(self, place: Place, why: str) -> str:
        if isinstance(place, int):
            return f"line {place}{f' after byte {self._start}' if self._start else ''}: {why}"
        return f"key {excerpt(place[0])}: {why}" if place else why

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
            raise TaskError(self._located(*reader.problems[0])) from None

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
        # Under `map` or `filter`, a StopIteration from the function would pass for the end of the data.
        if kind == "map":
            made: Iterator[Any] = (function(item) for item in items)
        elif kind == "flat_map":
            made = chain.from_iterable(function(item) for item in items)
        elif kind == "filter":
            made = (item for item in items if function(item))
        elif kind == "flatten":
            made = items
        else:
            if number not in self._sinks:
                self._sinks[number] = self._new_sink(number)
            self._sinks[number].add(items)
            return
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
            self._output.write(packets.packet(self._labels[partition], number, data))

        if kind in SHUFFLES:
            shuffle = sinks.Count if kind == "count" else sinks.Shuffle
            return shuffle(self._table(number), self._codec, len(self._labels), send)
        if kind == "shell":
            return sinks.Shell(argument, lambda lines: self._give(self._consumers[number], lines, [None] * len(lines)))
        if kind == "collect":
            return sinks.OutputSink(lambda item: item, self._codec.dumps, send)
        return sinks.OutputSink(sinks.as_json if argument == "json" else sinks.as_line, sinks.as_text, send)

    def _table(self, number: int) -> GroupTable:
        return GroupTable(self._graph.nodes[number], self._graph.memory)


def _place_reached(remaining: Iterator[Any], places: Sequence[Place]) -> Place:
    return places[len(places) - length_hint(remaining) - 1]
