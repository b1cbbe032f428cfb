"""The messages between a dispatcher, its workers and their slots."""

# Annotations are not postponed here, because NamedTuple would compile each one at every start.
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Optional, Union

from .steps import Program

LOCAL = "(local)"  # the worker on the dispatcher's own machine; no host can have this name
STREAM = -1  # the size of an input that can be read only once
Address = tuple[str, int]


class Place(NamedTuple):
    """Where a file's bytes are. One object serves all the files that have the same answer."""

    holders: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()  # for each holder, the folder that stands in for `mount`
    mount: str = ""  # the GlusterFS mount point, if the roots are bricks
    shared: bool = True  # the file's path leads to the same file from other hosts too
    replicated: bool = False  # a brick may be stale or an arbiter's, so only the mount can be believed
    last_resort: str = LOCAL  # a host that is known to see a shared file


class Source(NamedTuple):
    """A stretch of some task's output."""

    host: str
    file: str  # in that host's scratch folder; empty if `data` holds it
    start: int
    end: int
    data: bytes = b""
    address: Optional[Address] = None  # where that host serves its peers

    @property
    def size(self) -> int:
        return self.end - self.start

    def first(self, size: int) -> "Source":
        return self._replace(end=self.start + size, data=self.data[:size])

    def after(self, size: int) -> "Source":
        return self._replace(start=self.start + size, data=self.data[size:])


class Input(NamedTuple):
    """A file, as it was when the job began."""

    name: str  # as the user knows it
    path: str  # absolute, or relative to the place's roots
    size: int
    inode: int = 0  # 0 if copies may differ in it
    mtime: int = 0  # in nanoseconds
    ctime: int = 0  # 0 if it was not listed, and whoever made it vouches for it
    mark: int = 0  # of its first and last bytes, if they were read when it was listed
    place: Place = Place()
    spooled: Optional[Source] = None  # a stream's text, which the dispatcher has kept, or passes on once
    skip: int = 0  # for a compressed file, how much of its text was dealt with before it was compressed
    note: str = ""  # from a front end to its steps, under `Intake.framed`
    span: Optional[tuple[int, int]] = None  # only the lines that begin in this range are wanted

    @property
    def length(self) -> int:
        return self.span[1] - self.span[0] if self.span else self.size

    def path_on(self, holder: str) -> str:
        """Where one of the holders keeps it."""
        root = self.place.roots[self.place.holders.index(holder)]
        return f"{root.rstrip('/')}/{self.path[len(self.place.mount) :].lstrip('/')}" if root else self.path


class Piece(NamedTuple):
    """The lines of a file that begin within a range of bytes. Output is ordered by `number`."""

    number: int
    input: Input
    start: int
    end: int


class Selector(NamedTuple):
    """Which of the files found are wanted."""

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    exclude_folders: Sequence[str] = ()
    newer_than: float = 0.0  # seconds since the epoch
    own_paths: tuple[str, ...] = ()  # pmux's output and state
    follow_links: bool = False  # those met in folders


class CacheSettings(NamedTuple):
    folder: str
    limit: int
    key: str  # covers all that the output depends on, bar the input
    named: bool  # the output may depend on the input's name
    joins: bool  # the outputs of two stretches of a file can stand for that of both
    mentions: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())  # files and variables that the commands name


class Setup(NamedTuple):
    """The first message to a worker."""

    job: str
    host: str
    folder: str  # the caller's working folder
    environment: dict[str, str]
    tmp_dir: str = ""
    slots: int = 0  # 0 for one on each usable core
    nice: int = 0
    patience: float = 0.0  # end after this many seconds without a word from the dispatcher; 0 for never
    ships: bool = False
    typed_names: bool = False  # commands print names as typed, whatever folder they run in
    library_paths: tuple[str, ...] = ()  # the dispatcher's, which a host may see too
    library_tag: str = ""  # the kind of interpreter that those are for
    root_dir: str = "~/.pmux"


class Ship(NamedTuple):
    """Append to a file in the commands' working folder."""

    name: str
    mode: int
    data: bytes


class Ready(NamedTuple):
    slots: int
    cores: int
    python: str
    fast: bool
    scratch: str
    machine: str
    libc: str  # as "glibc 2.36"; empty for any other


class Heartbeat(NamedTuple):
    pass


class Goodbye(NamedTuple):
    ended_well: bool  # then commands' background children get a moment to finish


class Fatal(NamedTuple):
    """The worker cannot go on."""

    reason: str


class MapTask(NamedTuple):
    attempt: int
    program: Program
    pieces: Sequence[tuple[int, tuple[Any, ...], int, int]]  # as plain tuples, which pickle several times faster
    job_bytes: int = 0  # this host's share of the job
    keep: bool = False  # the output stays on the host, for reducers to fetch
    credentials: bytes = b""  # serve it to peers that hold these
    spare_slots: int = 0  # cores that no other task will use
    first_text: int = 0  # the number of the job's first piece that is not empty
    timeout: float = 0.0
    cache: Optional[CacheSettings] = None
    room: int = 0  # after this much output it sends an `Overflow`; 0 for never
    salvages: bool = False  # what was printed before a failure is wanted


class Prepare(NamedTuple):
    """Start some slots, ahead of tasks that are likely to be of this kind."""

    program: Program
    job_bytes: int


class ReduceTask(NamedTuple):
    """Its input follows in `Feed` messages."""

    attempt: int
    program: Program
    partition: int
    job_bytes: int = 0
    credentials: bytes = b""
    timeout: float = 0.0  # counted from the last `Feed`
    room: int = 0  # as in `MapTask`
    reports_reading: bool = False  # it sends `Consumed`


class CallTask(NamedTuple):
    """Call one of `slot.CALLS`."""

    attempt: int
    function: str
    arguments: tuple[object, ...]


class Feed(NamedTuple):
    attempt: int
    sources: tuple[Source, ...]
    last: bool
    breaks_off: bool = False  # a mapper failed here, so the reducer must not see an end


class Consumed(NamedTuple):
    """A reducer has read so many more of its sources."""

    attempt: int
    sources: int


class Proceed(NamedTuple):
    """The answer to an `Overflow`."""

    attempt: int


class Cancel(NamedTuple):
    attempt: int


class Read(NamedTuple):
    """Ask a host for the next block of one partition of an output."""

    attempt: int
    request: int
    source: Source
    partition: Optional[int]  # None if the output is not partitioned
    offset: int


class Block(NamedTuple):
    """The answer to a `Read`."""

    attempt: int
    request: int
    data: bytes
    total: int
    error: str = ""


class Output(NamedTuple):
    """More of a task's output, for the dispatcher to hold until the task has ended well."""

    attempt: int
    data: bytes


class Stderr(NamedTuple):
    lines: bytes


class Segment(NamedTuple):
    """The output of some pieces: a range of the task's output file."""

    pieces: tuple[int, ...]
    start: int
    end: int
    is_whole: bool = True  # only the last may not be: the task has overflowed, or failed, amid these pieces


# failed    a command or a read went wrong
# declined  another host may be able to read the input
# crashed   the slot died
# inexact   the data breaks the plan's `assumption`
# foreign   `programs` that the plan trusts are not standard here
TroubleKind = Literal["failed", "declined", "crashed", "inexact", "foreign"]
Assumption = Literal["rewrites are exact", "keys repeat", "values can be summarised", "hosts have the locale"]


class Trouble(NamedTuple):
    kind: TroubleKind
    message: str
    pieces: tuple[int, ...] = ()  # empty for the whole task
    stderr: bytes = b""
    assumption: Optional[Assumption] = None
    programs: frozenset[str] = frozenset()
    line: int = 0  # of the input, if one is to blame; the message then begins with it and a colon
    after_byte: int = 0  # where the count of lines began


class Finished(NamedTuple):
    """A task's end. Pieces in neither a segment nor a trouble were not begun."""

    attempt: int
    segments: tuple[Segment, ...] = ()
    troubles: tuple[Trouble, ...] = ()
    file: str = ""  # in the worker's scratch folder
    rest: bytes = b""  # output that is in neither `file` nor an `Output`
    address: Optional[Address] = None
    slot: int = 0
    stderr: bytes = b""
    brick_bytes: int = 0
    cache_hits: int = 0
    matched: bool = False
    marks: tuple[tuple[int, int], ...] = ()  # for each piece of a split file, the mark of the file that was read
    value: object = None  # of a `CallTask`


class Overflow(NamedTuple):
    """A task's output so far, which has filled its room. The task waits for `Proceed`, and begins a new file."""

    attempt: int
    so_far: Finished


Task = Union[MapTask, ReduceTask, CallTask]
