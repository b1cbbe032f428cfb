"""Values by key, in bounded memory: on their way into a shuffle, and out of it."""

import operator
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any, cast

from pmux.dataflow.hosted.graph import Node, as_pair
from pmux.dataflow.hosted.packets import ANY_STRING, Packer
from pmux.functions.hosted.roles import chunks_of
from pmux.worker.stages.count_records import read_records
from pmux.worker.stages.key_counts import merge_counts
from pmux.worker.stages.stream import BLOCK_SIZE, Stream, Surroundings
from pmux.worker.wire.steps import CountKeys, MergeCounts

Pair = tuple[Any, Any]
_ABSENT = object()
_SPILL_FILES = 32
_DEEPEST_SPILL = 3
_LARGE_ENTRY = 4096  # bytes


def _resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class GroupTable:
    """Each key's list, count or combined value."""

    def __init__(self, node: Node, memory: int) -> None:
        self.kind = node.kind
        self._merge: Callable[[Any, Any], Any] = {"group": operator.iadd, "count": operator.add}.get(
            node.kind, node.argument
        )
        self._values: dict[Any, Any] = {}
        self._listed = 0
        self.memory = memory
        self._most_bytes = _resident_bytes() + memory
        self._most_entries = 1 << 62
        self.take()

    def add(self, items: Iterable[Any]) -> None:
        """Elements of a collection."""
        if self.kind == "count":
            self._values.update(items)
            return
        pairs = (item if type(item) is tuple and len(item) == 2 else as_pair(item) for item in items)
        if self.kind == "combine":
            self.merge(pairs)
            return
        lists = self._values
        for key, value in pairs:
            self._listed += 1
            if (values := lists.get(key)) is None:
                lists[key] = [value]
            else:
                values.append(value)

    def merge(self, pairs: Iterable[Pair]) -> None:
        """What was taken from other tables."""
        values, so_far, merge, is_listing = self._values, self._values.get, self._merge, self.kind == "group"
        for key, value in pairs:
            if is_listing:
                self._listed += len(value)
            old = so_far(key, _ABSENT)
            values[key] = value if old is _ABSENT else merge(old, value)

    def is_full(self) -> bool:
        """Only the process's size shows what users' objects weigh. It may never shrink, so entries count too."""
        entries = self._listed or len(self._values)
        if entries < self._most_entries and (resident := _resident_bytes()) > self._most_bytes:
            self._most_bytes = resident + self.memory // 2
            self._most_entries = max(entries, self.memory // _LARGE_ENTRY)
            return True
        return entries >= self._most_entries

    def has_only_strings(self) -> bool:
        return set(map(type, self._values)) <= {str}

    def take(self) -> Iterable[Pair]:
        pairs = self._values.items()
        self._values, self._listed = Counter() if self.kind == "count" else {}, 0
        return pairs


class Merger:
    """A table that spills, with all of a key's pairs in one file."""

    def __init__(self, table: GroupTable, packer: Packer, depth: int = 0) -> None:
        self._table = table
        self._packer = packer
        self._depth = depth
        self._folder = ""
        self._counted: IO[bytes] | None = None

    def receive(self, data: bytes) -> None:
        """A packet's pairs, or the worker's count records."""
        if not isinstance(content := self._packer.loads(data), bytes):
            self.merge(content)
            return
        self._counted = self._counted or tempfile.TemporaryFile()  # noqa: SIM115
        self._counted.write(content)

    def _merge_counted(self, file: IO[bytes]) -> None:
        surroundings = Surroundings(file.tell(), tempfile.gettempdir(), False, lambda command, text: iter(()))
        file.seek(0)
        stream = iter(partial(file.read, BLOCK_SIZE), b"")
        merged = merge_counts(MergeCounts(as_records=CountKeys()), surroundings, stream)
        for record in read_records(cast(Stream, merged)):
            keys, counts = zip(*record.items(), strict=True)
            self.merge(zip(b"\n".join(keys).decode(errors=ANY_STRING).split("\n"), counts, strict=True))

    def merge(self, pairs: Iterable[Pair]) -> None:
        self._table.merge(pairs)
        if self._depth < _DEEPEST_SPILL and self._table.is_full():
            self._spill()

    def _spill(self) -> None:
        self._folder = self._folder or tempfile.mkdtemp(prefix="groups-")
        shares: list[list[Pair]] = [[] for _ in range(_SPILL_FILES)]
        for pair in self._table.take():
            shares[hash((self._depth, pair[0])) % _SPILL_FILES].append(pair)
        for number, share in enumerate(shares):
            with open(f"{self._folder}/{number}", "ab") as file:
                for data in map(self._packer.dumps, chunks_of(share)):
                    file.writelines((len(data).to_bytes(8, "big"), data))

    def results(self) -> Iterator[list[Pair]]:
        if self._counted:
            with self._counted:
                self._merge_counted(self._counted)
        if not self._folder:
            yield from chunks_of(self._table.take())
            return
        self._spill()
        for number in range(_SPILL_FILES):
            share = Merger(self._table, self._packer, self._depth + 1)
            with open(f"{self._folder}/{number}", "rb") as file:
                os.unlink(file.name)
                while size := int.from_bytes(file.read(8), "big"):
                    share.receive(file.read(size))
            yield from share.results()
