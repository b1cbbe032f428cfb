"""Running an optimised dataflow as a plan for each stage."""

import contextlib
import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import chain

from pmux.dataflow import cutting
from pmux.dataflow.hosted import packets
from pmux.dataflow.hosted.graph import OUTPUTS, Graph
from pmux.dataflow.optimiser import explain_stage, last_stage
from pmux.dataflow.shipping import check_hosts, python_steps
from pmux.dataflow.totalling import lines_of
from pmux.dispatcher.events import Result
from pmux.dispatcher.spool import Spool
from pmux.engine import streams
from pmux.engine.job import Job
from pmux.engine.options import MOST_REDUCERS
from pmux.engine.targets import Target, check_targets
from pmux.errors import TaskFailed
from pmux.plan.model import Plan
from pmux.worker.protocol import STREAM, Input, Piece, Source
from pmux.worker.steps import CountLines, Intake, Partition, Program, SniffRecords, Step

_BYTES_PER_REDUCER = 8 << 20
_SPOOL_FILE_SIZE = 8 << 20
_PLACE_IN_PIECE = re.compile(r": line (\d+) after byte (\d+): ")


class Execution:
    """Packets that a stage makes for an output, or for a later stage, wait in the dispatcher's scratch folder."""

    def __init__(self, job: Job, graph: Graph) -> None:
        self._job = job
        self._graph = graph
        self._spool = Spool(job.session.local_worker().scratch)
        self._waiting: dict[int, list[Source]] = {}  # by node; each is a whole file
        self._open: dict[int, int] = {}  # the number of each node's last file

    def run(self, files: Mapping[int, Sequence[str]], written: Sequence[str], partitions: int = 0) -> None:
        """`files` has each source's names, and `written` the paths that the results will go to."""
        job, graph = self._job, self._graph
        found = {source: job.find(names, written).inputs for source, names in files.items()}
        names = list(chain.from_iterable(files.values()))
        check_targets(job.options, names, list(chain.from_iterable(found.values())), list(map(Target, written)))
        found = {source: self._located(some) for source, some in found.items()}
        inputs = [input for some in found.values() for input in some]
        check_hosts(job, inputs)
        enough = sum(input.size for input in inputs) // _BYTES_PER_REDUCER + 1
        partitions = partitions or min(enough, cutting.slots_of(job, inputs), MOST_REDUCERS)
        size = cutting.piece_size(job, inputs)
        cut = [pair for source, some in found.items() for pair in self._with_sizes(source, some, size)]
        pieces = cutting.pieces_of([input for input, _ in cut], [size for _, size in cut])
        try:
            self._keep(job.run_pieces(self._plan(1, partitions), pieces))
        except TaskFailed as failure:
            raise self._with_true_line(failure, inputs) from None
        for stage in range(2, last_stage(graph) + 1):
            spooled = [self._as_input(s, stage) for node in graph.shuffles(stage) for s in self._waiting.pop(node, [])]
            self._keep(job.run_pieces(self._plan(stage, partitions), cutting.pieces_of(spooled, [0] * len(spooled))))
            for input in spooled:
                os.unlink(input.path)

    def output(self, node: int) -> Iterator[bytes]:
        for source in self._waiting.get(node, []):
            with open(os.path.join(self._spool.scratch, source.file), "rb") as file:
                yield from map(packets.contents, file)

    def _located(self, inputs: list[Input]) -> list[Input]:
        session = self._job.session
        inputs = session.locate(inputs)
        keeper = streams.Streams(session.pool, self._spool.scratch, self._job.interrupt)
        return [keeper.spooled(input) if input.size == STREAM else input for input in inputs]

    def _with_sizes(self, source: int, inputs: list[Input], size: int) -> Iterator[tuple[Input, int]]:
        """CSV stays whole, since users' functions must never see what a cut amid a record would make of it."""
        node = self._graph.nodes[source]
        inputs = [input._replace(note=f"\n{source}") for input in inputs]
        large = [input for input in inputs if cutting.is_worth_cutting(input, size) and not input.spooled]
        cuttable = {input: input for input in large}
        if node.kind == "records":
            layouts = zip(large, cutting.layouts_of(self._job, large, SniffRecords(node.argument)), strict=True)
            cuttable = {
                i: cutting.with_layout(i, layout) for i, layout in layouts if layout.cuttable and not layout.delimiter
            }
        return ((cuttable[input], size) if input in cuttable else (input, 0) for input in inputs)

    def _plan(self, stage: int, partitions: int) -> Plan:
        graph = self._graph
        mapper: tuple[Step, ...] = python_steps("map", stage, partitions) if stage == 1 else ()
        reducer = python_steps("reduce", stage, partitions) if graph.shuffles(stage) else None
        if reducer and partitions > 1:
            mapper += (Partition(partitions, b"\t"),)
        intake = cutting.FRAMED if stage == 1 else Intake(content="raw", direct=False)
        prints_unshuffled = any(n.kind in OUTPUTS and not graph.stages[number] for number, n in graph.nodes.items())
        any_order = stage > 1 or not prints_unshuffled
        program = Program(intake, mapper, reducer, partitions if reducer else 1, joinable=True, any_order=any_order)
        # Starting Python is the cost that large tasks save.
        return Plan(program, pure_mapper=stage > 1, shrinks=True, explanation=tuple(explain_stage(graph, stage)))

    def _keep(self, results: Generator[Result, None, None]) -> None:
        with contextlib.closing(results):
            for line in (line for result in results for line in lines_of(result.blocks)):
                node = packets.addressee(line)
                files = self._waiting.setdefault(node, [])
                if not files or files[-1].end >= _SPOOL_FILE_SIZE:
                    self._open[node] = next(self._job.session.pool.attempts)
                else:
                    files.pop()
                files.append(self._spool.append(self._open[node], line)._replace(start=0))

    def _as_input(self, source: Source, stage: int) -> Input:
        path = os.path.join(self._spool.scratch, source.file)
        return Input(f"(the input of stage {stage})", path, source.end, spooled=source)

    def _with_true_line(self, failure: TaskFailed, inputs: Sequence[Input]) -> TaskFailed:
        """A task knows only the lines of its own piece."""
        place = _PLACE_IN_PIECE.search(str(failure).partition("\n")[0])
        input = next((input for input in inputs if input.name == failure.file), None)
        if not place or not input:
            return failure
        counting = Program(Intake(direct=False), (CountLines(),))
        [before] = cutting.probe(self._job, counting, [Piece(0, input, 0, int(place[2]))], "find the line that failed")
        message = str(failure).replace(place[0], f": line {int(before) + int(place[1])}: ", 1)
        return TaskFailed(message, failure.file, failure.host, failure.stderr, failure.rerun)
