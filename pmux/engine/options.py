"""A job's options, under the names that the command line, the config file and Python share."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pmux.dispatcher.instructions import Policy
from pmux.errors import UsageError
from pmux.plan.model import Request

MOST_REDUCERS = 4096
MOST_SLOTS = 1024
_RANGES = {
    "num_r": (1, MOST_REDUCERS),
    "jobs": (0, MOST_SLOTS),
    "nice": (0, 19),
    "retries": (0, 1000),
    "ff": (0, 100_000),
    "timeout": (0, 1e6),
    "host_timeout": (0.1, 1e6),
    "newer": (0, 1e11),
    "split": (0, 1 << 60),
    "cache_size": (0, 1 << 60),
}


class Options(NamedTuple):
    # commands
    mapper: str | None = None
    reducer: str | None = None
    combiner: str | None = None
    pipe: str | None = None
    stdin: bool = False
    ship_files: Sequence[str] = ()
    env: Sequence[str] = ()  # NAME or NAME=VALUE
    ok_exit: Sequence[int] = ()
    # shuffle
    num_r: int = 1
    separator: str = "\t"
    sort: bool = False
    shuffle: Literal["direct", "relay"] = "direct"
    # input
    expand_glob: bool = False
    follow_links: bool = False
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    exclude_dir: Sequence[str] = ()
    newer: float = 0.0  # seconds
    order: Literal["given", "mtime"] = "given"
    raw: bool = False
    # output
    unordered: bool = False
    tag: bool = False
    output: str | None = None
    output_each: str | None = None
    # planner
    optimize: bool = True
    split: int = 0
    ff: int = 0
    cache: bool = False
    cache_size: int = 10 << 30
    # failure
    retries: int = 0
    timeout: float = 0.0
    keep_going: bool = False
    host_timeout: float = 15.0
    # hosts
    storage: Literal["local", "glusterfs", "bbfs"] | None = None
    hosts: Sequence[str] = ()
    bricks: Sequence[str] = ()
    locator_host: str | None = None
    user: str | None = None
    rsh: str | None = None
    python: str = "python3"
    dask: str | None = None  # a scheduler's address, or "local"
    jobs: int = 0
    nice: int = 0
    # folders
    root_dir: str = "~/.pmux"
    tmp_dir: str | None = None
    log_dir: str | None = None
    # set by subcommands, and not by users
    subcommand: tuple[str, ...] = ()  # the words that stand for the commands, in logs and messages
    vouched: frozenset[str] = frozenset()  # programs that take GNU's arguments, whichever build a host has
    typed_names: bool = False  # commands print names as typed, whatever folder they run in
    salvages: bool = False  # an input that is skipped is printed as far as it goes
    between_files: str = ""  # printed between the outputs of two files, if neither is empty

    def check(self) -> None:
        for name, (least, most) in _RANGES.items():
            if not least <= getattr(self, name) <= most:
                raise UsageError(f"{flag(name)} must be between {least:.10g} and {most:.10g}")
        for one, other in (("output_each", "reducer"), ("output_each", "pipe"), ("output_each", "output")):
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise UsageError(f"{flag(one)} cannot be used with {flag(other)}")
        if self.bricks and self.storage not in (None, "bbfs"):
            raise UsageError(f"--brick cannot be used with --storage={self.storage}")
        for name, value in self._asdict().items():
            if any(isinstance(text, str) and "\0" in text for text in (value if isinstance(value, tuple) else [value])):
                raise UsageError(f"{flag(name)} cannot hold a NUL")

    @property
    def root_folder(self) -> str:
        """`~` is left for each host to expand."""
        return self.root_dir if self.root_dir.startswith("~") else os.path.abspath(self.root_dir)

    @property
    def log_folder(self) -> str:
        return os.path.abspath(os.path.expanduser(self.log_dir or os.path.join(self.root_dir, "log")))

    @property
    def cache_folder(self) -> str:
        return os.path.join(self.root_folder, "cache")

    def request(self) -> Request:
        return Request(
            mapper=self.mapper,
            reducer=self.reducer,
            combiner=self.combiner,
            pipe=self.pipe,
            vouched=self.vouched,
            num_r=self.num_r,
            separator=os.fsencode(self.separator),
            sort=self.sort,
            stdin=self.stdin,
            raw=self.raw,
            tag=self.tag,
            split=bool(self.split),
            whole_outputs=self.output_each is not None,
            ok_exit=frozenset(self.ok_exit),
            optimize=self.optimize,
        )

    def policy(self) -> Policy:
        return Policy(
            ordered=not (self.unordered or self.output_each is not None),
            retries=self.retries,
            keep_going=self.keep_going,
            timeout=self.timeout,
            files_per_task=self.ff,
            hosts=tuple(self.hosts),
            sticky=self.cache,
            relay=self.shuffle == "relay",
            salvages=self.salvages,
        )


USER_OPTIONS = Options._fields[: Options._fields.index("subcommand")]


def flag(name: str) -> str:
    return "--" + {"ship_files": "file", "bricks": "brick"}.get(name, name).replace("_", "-")
