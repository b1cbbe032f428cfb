"""Lazy collections. Operations only add to a graph, which runs when a result is asked for."""

import contextlib
import os
import pickle
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Literal, TypeVar

from pmux.dataflow import optimiser
from pmux.dataflow.execution import Execution
from pmux.dataflow.hosted.graph import Kind, Node, from_side, joined
from pmux.dataflow.hosted.packets import Packer
from pmux.dataflow.shell_stages import shell_steps
from pmux.engine.job import Job
from pmux.engine.keywords import FileName, FileNames, names_of, options_of
from pmux.engine.messages import shown
from pmux.engine.output import replace_file
from pmux.errors import PmuxError, UsageError
from pmux.functions.parcel import Parcel, check_function
from pmux.records.application import refuse_shell_options
from pmux.records.settings import reading_of

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Format = Literal["lines", "json"]
MOST_OPERATIONS = 2000
_NAMES_SHOWN = 3


class Flow:
    """Where collections come from. Keywords are those of `pmux.run` that are not about its commands or output.

    `memory` is about what each process may hold, in bytes, before it sends values on or spills them to disk.
    """

    def __init__(self, *, memory: int = 256 << 20, **keywords: Any) -> None:
        self.skipped: list[str] = []  # the inputs that `keep_going` left out of the last run
        self._options = options_of(keywords)
        refuse_shell_options(self._options)
        if not isinstance(memory, int) or memory < 1 << 16:
            raise UsageError("memory is in bytes, and must be at least 65536")
        self._memory = memory
        self._partitions = self._options.num_r if "num_r" in keywords else 0
        self._nodes: list[Node] = []
        self._files: dict[int, list[str]] = {}

    def read_lines(self, files: FileNames) -> "Collection[str]":
        """Without their line ends. Bytes that are not UTF-8 come as surrogates, and are written back as they were."""
        return self._source("lines", files, None)

    def read_records(self, files: FileNames, **reading: Any) -> "Collection[dict[str, Any]]":
        """JSON Lines, CSV or TSV. Keywords: format, delimiter, fields, encoding, quoting, keep_total."""
        return self._source("records", files, reading_of(**reading))

    def collect(self, *collections: "Collection[Any]") -> list[list[Any]]:
        """The elements of each, from one run."""
        with self._run([self._output(each) for each in collections]) as (outputs, packer):
            return [list(_loaded(output, packer)) for output in outputs]

    def write(self, targets: Mapping[Any, "Collection[Any]"], format: Format = "lines") -> None:
        """Write each collection to its path, from one run. Each file is replaced atomically, once all is done."""
        if format not in ("lines", "json"):
            raise UsageError(f"the format is lines or json, not {format!r}")
        paths = names_of(targets)
        if len(set(map(os.path.realpath, paths))) < len(paths):
            raise UsageError("two collections would be written to one file")
        for path in paths:
            if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
                raise UsageError(f"cannot write {shown(path)}: it is a folder, or its folder does not exist")
        pairs = zip(paths, targets.values(), strict=True)
        nodes = [Node("write", (self._number(each),), format, f"write({shown(path)})") for path, each in pairs]
        with self._run(nodes, paths) as (outputs, _):
            for path, output in zip(paths, outputs, strict=True):
                replace_file(path, output)

    def explain(self, *collections: "Collection[Any]") -> str:
        """What a run for these would do. Nothing is read."""
        graph = optimiser.optimised(self._nodes, [self._output(each) for each in collections], self._memory)
        return "\n".join(optimiser.explain(graph, self._nodes))

    def _source(self, kind: Kind, files: FileNames, argument: object) -> "Collection[Any]":
        names = names_of(files)
        listed = [*map(shown, names[:_NAMES_SHOWN]), *["..."] * (len(names) > _NAMES_SHOWN)]
        source = self._add(kind, (), argument, f"read_{kind}({', '.join(listed)})")
        self._files[source._number] = names
        return source

    def _add(self, kind: Kind, parents: Sequence["Collection[Any]"], argument: object, label: str) -> "Collection[Any]":
        if len(self._nodes) >= MOST_OPERATIONS:
            raise UsageError(f"a Flow can hold at most {MOST_OPERATIONS} operations")
        self._nodes.append(Node(kind, tuple(map(self._number, parents)), argument, label))
        return Collection(self, len(self._nodes) - 1)

    def _number(self, collection: "Collection[Any]") -> int:
        if not isinstance(collection, Collection) or collection._flow is not self:
            raise UsageError("only collections of the same Flow can be used together")
        return collection._number

    def _output(self, collection: "Collection[Any]") -> Node:
        return Node("collect", (self._number(collection),), None, "output")

    @contextlib.contextmanager
    def _run(self, outputs: list[Node], written: Sequence[str] = ()) -> Iterator[tuple[list[Iterator[bytes]], Packer]]:
        first = len(self._nodes)
        graph = optimiser.optimised(self._nodes, outputs, self._memory)
        files = {source: names for source, names in self._files.items() if source in graph.nodes}
        if sum(names.count("-") for names in files.values()) > 1:
            raise UsageError("standard input can be read by only one collection")
        parcel = Parcel(graph, self._options)
        title = f"dataflow: {', '.join(graph.nodes[source].label for source in files)}"
        with parcel.shipped() as options, Job(options, title=title) as job:
            execution = Execution(job, graph)
            execution.run(files, written, self._partitions)
            self.skipped = job.skipped
            yield [execution.output(first + n) for n in range(len(outputs))], Packer(parcel.classes, trusting=False)


class Collection(Generic[T]):
    """Elements in no promised order. Functions must not change the elements that they are given."""

    def __init__(self, flow: Flow, number: int) -> None:
        self._flow = flow
        self._number = number

    def map(self, function: Callable[[T], U]) -> "Collection[U]":
        return self._apply("map", function)

    def flat_map(self, function: Callable[[T], Iterable[U]]) -> "Collection[U]":
        return self._apply("flat_map", function)

    def filter(self, function: Callable[[T], object]) -> "Collection[T]":
        return self._apply("filter", function)

    def shell(self, command: str, by_line: bool = False) -> "Collection[str]":
        """The lines that a bash pipeline prints for these. It is run on batches, so it must treat each line alone.

        Commands that are known not to, or that seem not to, are refused unless `by_line` gives your word.
        """
        commands = shell_steps(command, by_line)
        return self._flow._add("shell", [self], commands, f"shell({shown(command)})")

    def flatten(self, *others: "Collection[T]") -> "Collection[T]":
        """The elements of this collection and of the others."""
        return self._flow._add("flatten", [self, *others], None, "flatten")

    def group_by_key(self: "Collection[tuple[K, V]]") -> "Grouped[K, V]":
        """From (key, value) pairs, one (key, list of values) for each key."""
        return Grouped(self._flow, self._flow._add("group", [self], None, "group_by_key")._number)

    def count(self) -> "Collection[tuple[T, int]]":
        """Each distinct element, with how often it occurs."""
        return self._flow._add("count", [self], None, "count")

    def join(
        self: "Collection[tuple[K, V]]",
        other: "Collection[tuple[K, U]]",
        how: Literal["inner", "left", "right", "outer"] = "inner",
    ) -> "Collection[tuple[K, tuple[Any, Any]]]":
        """A (key, (value, other value)) for each two pairs with equal keys. None stands for a side that has none."""
        if how not in ("inner", "left", "right", "outer"):
            raise UsageError(f"a join is inner, left, right or outer, not {how!r}")
        add = self._flow._add
        left = add("map", [self], partial(from_side, 0), "left side")
        right = add("map", [other], partial(from_side, 1), "right side")
        return add("flat_map", [left.flatten(right).group_by_key()], partial(joined, how), f"{how} join")

    def collect(self) -> list[T]:
        return self._flow.collect(self)[0]

    def __iter__(self) -> Iterator[T]:
        """As `collect`, without holding all the elements in memory."""
        with self._flow._run([self._flow._output(self)]) as ([output], packer):
            yield from _loaded(output, packer)

    def write(self, path: FileName, format: Format = "lines") -> None:
        """One line for each element: a tuple's fields joined by tabs, or with format="json" its JSON."""
        self._flow.write({path: self}, format)

    def explain(self) -> str:
        return self._flow.explain(self)

    def _apply(self, kind: Kind, function: Callable[..., object]) -> "Collection[Any]":
        check_function(kind, function)
        name = getattr(function, "__name__", type(function).__name__)
        return self._flow._add(kind, [self], function, f"{kind}({name})")


class Grouped(Collection[tuple[K, list[V]]]):
    def combine(self, function: Callable[[V, V], V]) -> Collection[tuple[K, V]]:
        """Fold each key's values into one. The function must not mind their order or grouping, as `max` does not."""
        return self._apply("combine", function)


def _loaded(output: Iterator[bytes], packer: Packer) -> Iterator[Any]:
    for data in output:
        try:
            items = packer.loads(data)
        except pickle.UnpicklingError as error:
            raise PmuxError(
                f"a result holds a {error}, which is not loaded from a host; map it to plain data"
            ) from None
        yield from items
