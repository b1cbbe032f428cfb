"""Loading the job that was shipped, and doing one task's part in it."""

import gc
import linecache
import os
import pickle
import sys
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from pmux.dataflow.hosted.runner import FlowRunner
from pmux.functions.hosted.tracebacks import explained
from pmux.records.hosted.preparation import total_prepared
from pmux.worker.wire.errors import TaskError

JOB_FILE = "job.pickle"
_READ_SIZE = 1 << 20
_OBJECTS_PER_COLLECTION = 50_000  # by default, the collector would scan the tables again and again


class Origin(NamedTuple):
    """What the caller's process was like."""

    folder: str  # empty if the user ships files, and so expects to find them in the working folder
    host: str
    module_path: list[str]
    sources: dict[str, list[str]]  # the lines of users' files, for tracebacks


def play(role: str, arguments: Sequence[str], source: BinaryIO, output: BinaryIO) -> str:
    """Returns why it failed, if it did."""
    try:
        with open(os.path.join(sys.path[0], JOB_FILE), "rb") as file:
            _settle(pickle.load(file))
            unpickler = pickle.Unpickler(file)
            work, classes = unpickler.load(), unpickler.load()
    except Exception as error:
        return f"cannot load your functions: {explained(error)}"
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    chunks = iter(partial(source.read, _READ_SIZE), b"")
    try:
        if role == "rule":
            output.writelines(total_prepared(work, chunks))
        elif role in ("map", "reduce"):
            stage, partitions = map(int, arguments)
            runner = FlowRunner(work, classes, partitions, output)
            return runner.map(chunks) if role == "map" else runner.reduce(stage, source)
    except TaskError as error:
        return str(error)
    return ""


def _settle(origin: Origin) -> None:
    sys.path.append(os.getcwd())
    if origin.host == os.uname().nodename:  # elsewhere, anyone might own those folders
        sys.path += [path for path in origin.module_path if path not in sys.path]
    if os.access(origin.folder, os.X_OK):
        os.chdir(origin.folder)
        os.environ["PWD"] = origin.folder
    for name, lines in origin.sources.items():
        linecache.cache[name] = (0, None, lines, name)
