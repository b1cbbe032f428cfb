"""Where a task's elements stop: at a shuffle, an output or a shell stage."""

import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from pmux.dataflow.hosted.groups import GroupTable, Pair
from pmux.dataflow.hosted.packets import Packer, stable_hash
from pmux.functions.hosted.roles import chunks_of
from pmux.functions.hosted.tracebacks import explained
from pmux.worker.fast import libraries
from pmux.worker.stages.blocks import blocks
from pmux.worker.stages.stream import BLOCK_SIZE, as_bytes
from pmux.worker.tasks.chain import Names, judge, spawn, start_chain
from pmux.worker.wire.errors import TaskError
from pmux.worker.wire.steps import Command

if TYPE_CHECKING:
    from pmux.dataflow.hosted.strings import StringCounts

Send = Callable[[int, bytes], None]  # to a partition
_BETWEEN_CHECKS = 1 << 15  # elements
_REPAYS_NUMPY = 1 << 17
_SHELL_BATCH = 16 << 20


class Shuffle:
    def __init__(self, table: GroupTable, packer: Packer, partitions: int, send: Send) -> None:
        self._table = table
        self._packer = packer
        self._partitions = partitions
        self._send = send
        self._added = 0  # at most

    def add(self, items: Iterator[Any]) -> None:
        for first in items:
            self._table.add(chain([first], islice(items, _BETWEEN_CHECKS)))
            self._added += _BETWEEN_CHECKS
            if self._table.kind == "group" or self._table.is_full():  # lists gain nothing by waiting
                self.flush()

    def flush(self) -> None:
        for some in chunks_of(self._table.take(), _BETWEEN_CHECKS):
            hands: list[list[Pair]] = [some]
            if self._partitions > 1:
                hands = [[] for _ in range(self._partitions)]
                for pair in some:
                    hands[stable_hash(pair[0]) % self._partitions].append(pair)
            for partition, hand in enumerate(hands):
                if hand:
                    self._send(partition, self._packer.dumps(hand))


class Count(Shuffle):
    """Once enough plain strings have come to repay importing numpy, the rest are counted with it."""

    _strings: "StringCounts | None" = None
    _is_decided = False

    def add(self, items: Iterator[Any]) -> None:
        if not self._strings:
            super().add(items)
            self._decide()
            return
        for chunk in chunks_of(items):
            if not self._strings.add(chunk):
                try:
                    super().add(iter(chunk))
                except TypeError as error:  # the element's line has gone by
                    raise TaskError(explained(error)) from None
        self._make_room()

    def add_words(self, lines: Iterator[str]) -> None:
        text = "\n".join(lines)
        if self._strings:
            self._strings.add_words(text)
            self._make_room()
        else:
            self.add(iter(text.split()))

    def _decide(self) -> None:
        if not self._is_decided and self._added >= _REPAYS_NUMPY:
            self._is_decided = True
            if self._table.has_only_strings() and libraries.load("numpy"):
                from pmux.dataflow.hosted.strings import StringCounts

                self._strings = StringCounts()

    def _make_room(self) -> None:
        if self._strings and self._strings.size > self._table.memory // 2:
            self.flush()

    def flush(self) -> None:
        super().flush()
        for parts in self._strings.take(self._partitions) if self._strings else ():
            for partition, records in enumerate(parts):
                self._send(partition, self._packer.dumps(records))


class OutputSink:
    """All of it goes through one partition, and so keeps its order."""

    def __init__(self, encode: Callable[[Any], Any], pack: Callable[[list[Any]], bytes], send: Send) -> None:
        self._encode = encode
        self._pack = pack
        self._send = send

    def add(self, items: Iterator[Any]) -> None:
        for chunk in chunks_of(self._encode(item) for item in items):
            self._send(0, self._pack(chunk))

    def flush(self) -> None:
        pass


class Shell:
    """Runs its commands on one batch of lines after another."""

    def __init__(self, commands: Sequence[Command], pass_on: Callable[[list[str]], None]) -> None:
        self._commands = commands
        self._pass_on = pass_on
        self._batch = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, items: Iterator[Any]) -> None:
        for chunk in chunks_of(as_line(item) for item in items):
            self._batch.write(as_text(chunk))
            if self._batch.tell() >= _SHELL_BATCH:
                self.flush()

    def flush(self) -> None:
        if not self._batch.tell():
            return
        self._batch.seek(0)
        reader, writer = os.pipe()
        with self._batch, open(reader, "rb") as printed:
            start = partial(spawn, names=Names(), environment=os.environ)
            pids = list(start_chain(self._commands, self._batch.fileno(), writer, start))
            os.close(writer)
            for block in as_bytes(blocks(iter(partial(printed.read, BLOCK_SIZE), b""))):
                self._pass_on(lines_of(block))
        judge(self._commands, [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids])
        self._batch = tempfile.TemporaryFile()  # noqa: SIM115


Sink = Shuffle | OutputSink | Shell


def lines_of(block: bytes) -> list[str]:
    lines = block.decode(errors="surrogateescape").split("\n")
    lines.pop()
    return lines


def as_text(lines: Iterable[str]) -> bytes:
    return "\n".join([*lines, ""]).encode(errors="surrogateescape")


def as_line(item: Any) -> str:
    """A tuple's fields are joined by tabs; anything nested is written as JSON."""
    if isinstance(item, tuple):
        line = "\t".join(map(_as_field, item))
        is_plain = line.count("\t") == max(len(item) - 1, 0)
    else:
        line, is_plain = _as_field(item), True
    if not is_plain or "\n" in line:
        raise ValueError(f"{item!r:.60} holds a newline or a tab, which would break its line; write it as JSON")
    return line


def _as_field(value: Any) -> str:
    return as_json(value) if isinstance(value, dict | list | tuple) else "" if value is None else str(value)


def _plain(value: object) -> str:
    if not isinstance(value, Decimal) and not hasattr(value, "isoformat"):
        raise TypeError(f"{value!r:.60} cannot be written as JSON")
    return str(value)


as_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
