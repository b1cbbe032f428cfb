"""Putting outputs in order, those too that are passed on while their tasks still run."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pmux.dispatcher.instructions import Fail
from pmux.worker.wire.protocol import Source

Checksum = Callable[[Source, int], int]  # continues a running checksum


class TaskOutput(NamedTuple):
    pieces: tuple[int, ...]  # consecutive, if order matters; for a reducer, its partition
    source: Source | None  # None for pieces that were skipped
    is_whole: bool = True  # otherwise more is to come for these pieces
    failure: Fail | None = None  # what cut it short
    repeated: int = 0  # bytes at its start that an earlier attempt has passed on

    @property
    def size(self) -> int:
        return self.source.size if self.source else 0


class Diverged(Exception):
    """A task that ran again did not begin with what had been passed on."""


class Sequencer:
    def __init__(self, ordered: bool, remembers: bool, checksum: Checksum) -> None:
        self.head = 0  # how many pieces have been passed on
        self.held_bytes = 0  # of outputs that wait for earlier ones
        self.begun: deque[int] = deque()  # pieces of whose output some has been passed on; the rest must come next
        self._ordered = ordered
        self._remembers = remembers
        self._checksum = checksum
        self._held: dict[int, TaskOutput] = {}
        self._passed: list[TaskOutput] = []
        # Each is a length and a checksum within the output of `begun`.
        self._sent = self._reached = self._settled = (0, 0)

    @property
    def awaited(self) -> int | None:
        """The piece that must come next, if any must."""
        return self.begun[0] if self.begun else self.head if self._ordered else None

    def add(self, output: TaskOutput) -> Iterator[TaskOutput]:
        """The outputs that are now due."""
        self._drop_held(output.pieces[0])
        self._held[output.pieces[0]] = output
        self.held_bytes += output.size
        while due := self._held.pop(next(iter(self._held), -1) if self.awaited is None else self.awaited, None):
            self.head += len(due.pieces) * due.is_whole
            self.held_bytes -= due.size
            if self._remembers:
                self._passed.append(due)
            yield self._continuing(due) if self.begun or not due.is_whole else due

    def _continuing(self, due: TaskOutput) -> TaskOutput:
        repeated = min(due.size, self._sent[0] - self._reached[0])
        if due.source and repeated:
            self._reached = self._extended(self._reached, due.source.first(repeated))
            if self._reached[0] == self._sent[0] and self._reached != self._sent:
                raise Diverged
        if not due.is_whole:
            self.begun += sorted(set(due.pieces).difference(self.begun), key=due.pieces.index)
            if due.source and repeated < due.size:
                self._sent = self._reached = self._extended(self._reached, due.source.after(repeated))
        else:
            self.begun = deque(number for number in self.begun if number not in due.pieces)
            if not self.begun and self._reached != self._sent and not due.failure:
                raise Diverged
            if due.failure or not self.begun:
                self._sent = self._reached = (0, 0)
            self._settled = self._reached
        return due._replace(repeated=repeated)

    def _extended(self, stretch: tuple[int, int], source: Source) -> tuple[int, int]:
        return stretch[0] + source.size, self._checksum(source, stretch[1])

    def start_again(self, number: int) -> Source | None:
        """The piece is to run again. Returns what was held of its unfinished output."""
        if number == self.awaited:
            self._reached = self._settled
        return self._drop_held(number)

    def _drop_held(self, number: int) -> Source | None:
        unfinished = self._held.pop(number, None)
        self.held_bytes -= unfinished.size if unfinished else 0
        return unfinished.source if unfinished else None

    def restart_without(self, host: str) -> tuple[list[TaskOutput], list[int]] | None:
        """If outputs are lost with the host, forget all; return those to add again, and the pieces to redo."""
        kept: list[TaskOutput] = []
        redo: list[int] = []
        for output in (*self._passed, *self._held.values()):
            if output.source and output.size and output.source.file and output.source.host == host:
                redo += output.pieces
            else:
                kept.append(output)
        if not redo:
            return None
        self.head, self.held_bytes, self._held, self._passed = 0, 0, {}, []
        return kept, redo
