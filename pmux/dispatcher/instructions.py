"""What the scheduler is told of a job, and what it asks its driver to do."""

from typing import NamedTuple

from pmux.worker.wire.protocol import Input, Piece, Source, Trouble


class Policy(NamedTuple):
    ordered: bool = True  # outputs are passed on in input order
    retries: int = 0
    keep_going: bool = False
    timeout: float = 0.0
    files_per_task: int = 0  # 0 lets the scheduler choose
    hosts: tuple[str, ...] = ()  # if any, tasks run only there
    sticky: bool = False  # a file goes to the same host in every job, where its cache is
    relay: bool = False  # hosts do not connect to each other
    room: int = 0  # a task's output of this size is passed on before the task has ended; 0 for never
    salvages: bool = False  # the output of a skipped input is printed as far as it goes, as grep's is
    task_seconds: float = 0.1  # long enough to hide a task's fixed cost, and short enough to keep output flowing
    helps: bool = True  # idle hosts take the work of slow ones
    reduces_early: bool = True  # a reducer on a host may start before the maps have ended


class StartMap(NamedTuple):
    attempt: int
    host: str
    pieces: tuple[Piece, ...]
    spare_slots: int = 0


class StartReduce(NamedTuple):
    attempt: int
    host: str
    partition: int


class FeedReducer(NamedTuple):
    attempt: int
    host: str
    sources: tuple[Source, ...]
    last: bool
    breaks_off: bool = False


class Resume(NamedTuple):
    """Let a task that has overflowed go on."""

    attempt: int
    host: str


class Release(NamedTuple):
    """An output is no longer needed."""

    source: Source


class Stop(NamedTuple):
    attempt: int
    host: str


class Deliver(NamedTuple):
    """The next part of the job's output."""

    source: Source
    piece: Piece | None = None  # the first that it came from; None for a reducer's output
    repeated: int = 0  # bytes at its start that have been delivered before


class Skip(NamedTuple):
    input: Input
    host: str
    trouble: Trouble


class Fail(NamedTuple):
    trouble: Trouble
    host: str = ""
    input: Input | None = None
    partition: int | None = None


class Succeed(NamedTuple):
    pass


Order = StartMap | StartReduce | FeedReducer | Resume | Stop  # for a host
Instruction = Order | Release | Deliver | Skip | Fail | Succeed
