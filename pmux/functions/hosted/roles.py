"""Loading a parcel, and doing one task's part in its work. A stream pays for each import here in every round."""

import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, BinaryIO, NamedTuple

_READ_SIZE = 1 << 20
_OBJECTS_PER_COLLECTION = 50_000  # by default, the collector would scan the tables again and again


class Origin(NamedTuple):
    """What the caller's process was like."""

    folder: str  # empty if the user ships files, and so expects to find them in the working folder
    host: str
    module_path: list[str]
    copies_modules: bool  # else users' modules are imported, and must be the ones that the caller found
    sources: dict[str, list[str]]  # the lines of users' files, for tracebacks


class Task(NamedTuple):
    work: Any
    classes: Sequence[type]  # users' own, among the work
    source: BinaryIO
    output: BinaryIO

    def blocks(self) -> Iterator[bytes]:
        return iter(lambda: self.source.read(_READ_SIZE), b"")


def play(role: Callable[..., None], parcel: str, numbers: Sequence[int], source: BinaryIO, output: BinaryIO) -> None:
    gc.freeze()  # no collection, nor the one at exit, need scan what has been imported so far
    doing = "cannot load your functions: "
    try:
        with open(parcel, "rb") as file:
            _settle(pickle.load(file))
            unpickler = pickle.Unpickler(file)
            task = Task(unpickler.load(), unpickler.load(), source, output)
        doing = ""
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        role(task, *numbers)
    except Exception as error:
        from pmux.functions.hosted.tracebacks import explained
        from pmux.worker.stages.python_links import failure_line
        from pmux.worker.wire.errors import TaskError

        output.write(failure_line(error if isinstance(error, TaskError) else doing + explained(error)))


def load_only(task: Task) -> None:
    """The role that shows whether a host can load the parcel."""


def _settle(origin: Origin) -> None:
    sys.path.append(os.getcwd())
    if origin.host == os.uname().nodename:  # elsewhere, anyone might own those folders
        others = [path for path in origin.module_path if path not in sys.path]
        sys.path[:] = sys.path + others if origin.copies_modules else origin.module_path
    if os.access(origin.folder, os.X_OK):
        os.chdir(origin.folder)
        os.environ["PWD"] = origin.folder
    if origin.sources:
        import linecache

        linecache.cache.update({name: (0, None, lines, name) for name, lines in origin.sources.items()})


def chunks_of(items: Iterable[Any], size: int = 1 << 13) -> Iterator[list[Any]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def applied(kind: str, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Under the built-in `map` or `filter`, a StopIteration from the function would pass for the end of the data."""
    if kind == "filter":
        return (item for item in items if function(item))
    made = (function(item) for item in items)
    return chain.from_iterable(made) if kind == "flat_map" else made
