"""The steps on either side of a process that runs users' Python."""

from __future__ import annotations

import json
import os
import sys

from ..wire.errors import TaskError
from ..wire.steps import NamePython, RaiseReported
from .stream import Stream, Surroundings, as_bytes, whole_lines


def name_python(_step: NamePython, _surroundings: Surroundings, stream: Stream) -> Stream:
    yield b"%s\n%s\n" % (os.fsencode(sys.executable), json.dumps(sys.path).encode())
    yield from stream


def failure_line(failure: TaskError | str) -> bytes:
    place = (failure.line, failure.after_byte) if isinstance(failure, TaskError) else ()
    return f"!{json.dumps([str(failure), *place])}\n".encode()


def reported_failure(line: bytes) -> TaskError:
    return TaskError(*json.loads(line[1:]))


def raise_reported(_step: RaiseReported, _surroundings: Surroundings, stream: Stream) -> Stream:
    for block in as_bytes(whole_lines(stream)):
        last = block.rfind(b"\n", 0, -1) + 1  # nothing follows a failure
        if block.startswith(b"!", last) and block.endswith(b"\n"):
            raise reported_failure(block[last:])
        yield block
