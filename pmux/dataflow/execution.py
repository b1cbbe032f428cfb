"""Running an optimised dataflow as a plan for each stage."""

import contextlib
import os
from collections.abc import Generator, Iterator, Mapping, Sequence
from itertools import chain, groupby

from pmux.dataflow.hosted import packets
from pmux.dataflow.hosted.graph import OUTPUTS, Graph
from pmux.dataflow.optimiser import explain_stage, last_stage
from pmux.engine.job import Job
from pmux.engine.kit import Input, Result
from pmux.engine.options import MOST_REDUCERS
from pmux.engine.output import write_to
from pmux.engine.targets import Target, check_targets
from pmux.errors import TaskFailed
from pmux.functions.parcel import check_hosts, python_steps
from pmux.plan.model import Plan
from pmux.plan.steps import CountLines, Intake, Partition, Program, SniffRecords, Step
from pmux.records.layouts import FRAMED, record_ends
from pmux.records.totals import lines_of

_RUN_STAGE = "pmux.dataflow.hosted.runner:run_stage"
_BYTES_PER_REDUCER = 8 << 20
_SPOOL_FILE_SIZE = 8 << 20


class Execution:
    """Packets that a stage makes for an output, or for a later stage, wait in the dispatcher's scratch folder."""

    def __init__(self, job: Job, graph: Graph) -> None:
        self._job = job
        self._graph = graph
        self._waiting: dict[int, list[tuple[str, int]]] = {}  # by node: files, and their sizes

    def run(self, files: Mapping[int, Sequence[str]], written: Sequence[str], partitions: int = 0) -> None:
        """`files` has each source's names, and `written` the paths that the results will go to."""
        job, graph = self._job, self._graph
        found = {source: job.find(names, written).inputs for source, names in files.items()}
        names = list(chain.from_iterable(files.values()))
        check_targets(job.options, names, list(chain.from_iterable(found.values())), list(map(Target, written)))
        noted = [input._replace(note=f"\n{source}") for source, some in found.items() for input in some]
        inputs = job.locate(noted, keeps_streams=True)
        check_hosts(job, inputs)
        enough = sum(input.size for input in inputs) // _BYTES_PER_REDUCER + 1
        partitions = partitions or min(enough, job.session.slots_for(inputs), MOST_REDUCERS)
        try:
            self._keep(job.results(inputs, self._plan(1, partitions), self._record_ends))
        except TaskFailed as failure:
            raise self._with_true_line(failure, inputs) from None
        for stage in range(2, last_stage(graph) + 1):
            waiting = [file for node in graph.shuffles(stage) for file in self._waiting.pop(node, [])]
            kept = [job.kept(f"(the input of stage {stage})", *file) for file in waiting]
            self._keep(job.results(kept, self._plan(stage, partitions)))
            for path, _ in waiting:
                os.unlink(path)

    def output(self, node: int) -> Iterator[bytes]:
        for path, _ in self._waiting.get(node, []):
            with open(path, "rb") as file:
                yield from map(packets.contents, file)

    def _record_ends(self, large: list[Input]) -> dict[Input, Input]:
        """CSV stays whole, since users' functions must never see what a cut amid a record would make of it."""
        cuttable: dict[Input, Input] = {}
        for note, inputs in groupby(large, lambda input: input.note):
            node = self._graph.nodes[int(note)]
            if node.kind == "records":
                cuttable |= record_ends(self._job, SniffRecords(node.argument), False, list(inputs))
            else:
                cuttable |= {input: input for input in inputs}
        return cuttable

    def _plan(self, stage: int, partitions: int) -> Plan:
        graph = self._graph
        mapper: tuple[Step, ...] = python_steps(_RUN_STAGE, 0, partitions) if stage == 1 else ()
        reducer = python_steps(_RUN_STAGE, stage, partitions) if graph.shuffles(stage) else None
        if reducer and partitions > 1:
            mapper += (Partition(partitions, b"\t"),)
        intake = FRAMED if stage == 1 else Intake(content="raw", direct=False)
        prints_unshuffled = any(n.kind in OUTPUTS and not graph.stages[number] for number, n in graph.nodes.items())
        any_order = stage > 1 or not prints_unshuffled
        program = Program(intake, mapper, reducer, partitions if reducer else 1, joinable=True, any_order=any_order)
        # Starting Python is the cost that large tasks save.
        return Plan(program, pure_mapper=stage > 1, shrinks=True, explanation=tuple(explain_stage(graph, stage)))

    def _keep(self, results: Generator[Result, None, None]) -> None:
        with contextlib.closing(results):
            for line in lines_of(results):
                files = self._waiting.setdefault(packets.addressee(line), [])
                path, size = files.pop() if files and files[-1][1] < _SPOOL_FILE_SIZE else (self._job.scratch_path(), 0)
                with open(path, "ab", buffering=0) as file:
                    write_to(file.fileno(), line, "the scratch folder (see --tmp-dir)")
                files.append((path, size + len(line)))

    def _with_true_line(self, failure: TaskFailed, inputs: Sequence[Input]) -> TaskFailed:
        """A task knows only the lines of its own piece."""
        trouble, input = failure.trouble, next((input for input in inputs if input.name == failure.file), None)
        if not trouble.after_byte or not input:
            return failure
        head, counting = input._replace(span=(0, trouble.after_byte)), Program(Intake(direct=False), (CountLines(),))
        [before] = self._job.probe([head], counting, "find the line that failed")
        line = int(before) + trouble.line
        true = trouble._replace(message=f"line {line}:{trouble.message.partition(':')[2]}", line=line, after_byte=0)
        message = str(failure).replace(trouble.message, true.message, 1)
        return TaskFailed(message, failure.file, failure.host, failure.stderr, failure.rerun, true)
