"""Several files in one stream, for steps that must know where each begins.

Each has a line of JSON, then chunks that each follow a line with their size, and then a size of 0.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import NamedTuple

from .errors import TaskError


class Frame(NamedTuple):
    """A file, or a stretch of one."""

    name: str
    start: int
    is_last: bool  # it reaches the end of the file
    note: str  # as in `Input`


def framed(part: Frame, text: Iterable[bytes]) -> Generator[bytes, None, None]:
    yield json.dumps(part).encode() + b"\n"
    for data in filter(None, text):
        yield b"%d\n" % len(data)
        yield data
    yield b"0\n"


def unframed(chunks: Iterable[bytes]) -> Iterator[tuple[Frame, Iterator[bytes]]]:
    source = _Source(iter(chunks))
    while header := source.line():
        text = source.text()
        yield Frame(*json.loads(header)), text
        deque(text, maxlen=0)


class _Source:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._data = b""
        self._at = 0

    def _has_more(self) -> bool:
        if self._at == len(self._data):
            self._data, self._at = next(self._chunks, b""), 0
        return bool(self._data)

    def _up_to(self, end: int) -> bytes:
        data = self._data[self._at : end]
        self._at += len(data)
        return data

    def line(self) -> bytes:
        line = b""
        while not line.endswith(b"\n") and self._has_more():
            line += self._up_to(self._data.find(b"\n", self._at) + 1 or len(self._data))
        return line

    def text(self) -> Iterator[bytes]:
        while (size := self.line()) != b"0\n":
            left = int(size or 1)
            while left:
                if not self._has_more():
                    raise TaskError("its text was cut short")
                data = self._up_to(self._at + left)
                left -= len(data)
                yield data
