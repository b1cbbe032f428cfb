"""What a running job tells its caller, whichever back end runs it."""

from collections.abc import Iterator
from typing import NamedTuple

from pmux.dispatcher.instructions import Fail, Skip
from pmux.worker.wire.protocol import Finished, Piece


class Result(NamedTuple):
    """The next part of the output. Its blocks must be read before the next event is asked for."""

    blocks: Iterator[bytes]
    piece: Piece | None  # None for a reducer's output
    size: int


class CommandStderr(NamedTuple):
    lines: bytes


class HostDropped(NamedTuple):
    host: str
    reason: str


class TaskRecord(NamedTuple):
    attempt: int
    host: str
    pieces: tuple[Piece, ...]  # those that it dealt with
    partition: int | None  # set for a reducer
    began: float  # seconds since the epoch
    seconds: float
    status: str  # ok, lost, cancelled, or a kind of Trouble
    finished: Finished  # without its output


class Tick(NamedTuple):
    """Nothing has happened for a moment."""


# A Fail is the last. Otherwise the events just end.
Event = Result | CommandStderr | HostDropped | TaskRecord | Skip | Fail | Tick
