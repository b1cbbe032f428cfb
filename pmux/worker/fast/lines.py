"""Lines as spans of a block, so that stages can narrow them down without copying text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..stages.stream import Chunk
from .bits import Ints, Mask, Words, places_of

Octets = NDArray[np.uint8]
Spans = tuple[Ints, Ints]  # starts and ends

NEWLINE = ord("\n")
_WIDEST_COPY = 1024


class Lines:
    """`buffer[start:end] + b"\\n"` for each span, in order. None holds a newline or the last byte."""

    def __init__(self, buffer: bytes, starts: Ints, ends: Ints, whole: bool = False) -> None:
        self.buffer = buffer
        self.starts = starts
        self.ends = ends
        self.whole = whole  # each span is a whole line of the buffer

    @classmethod
    def of(cls, block: Chunk) -> Lines:
        if isinstance(lines := getattr(block, "lines", block), Lines):
            return lines
        buffer = bytes(block)
        ends = places_of(octets(buffer), NEWLINE)
        starts = np.empty_like(ends)
        starts[:1] = 0
        np.add(ends[:-1], 1, out=starts[1:])
        return cls(buffer, starts, ends, whole=True)

    def __len__(self) -> int:
        return len(self.starts)

    def __bytes__(self) -> bytes:
        covers_all = self.whole and (self.ends - self.starts).sum() + len(self) == len(self.buffer)
        if covers_all and (self.starts[1:] > self.starts[:-1]).all():
            return self.buffer
        return self.copy()[0].tobytes()

    def copy(self) -> tuple[Octets, Ints]:
        """The text, and where each line ends in it, newline included. The spans may be in any order."""
        text, ends = copy_spans(self.buffer, self.starts, self.ends - self.starts + 1)
        if not self.whole:
            text[ends - 1] = NEWLINE
        return text, ends

    def take(self, indices: Ints) -> Lines:
        return Lines(self.buffer, self.starts.take(indices), self.ends.take(indices), self.whole)

    def where(self, keep: Mask) -> Lines:
        return self if keep.all() else self.take(keep.nonzero()[0])

    def non_empty(self) -> Lines:
        return self.where(self.starts != self.ends)

    def join(self, columns: list[Spans], glue: bytes = b"") -> Chunk:
        """New lines, each made of one span from every column, with at most a byte of glue between them."""
        if len(columns) == 1:
            return Lines(self.buffer, *columns[0])
        starts = np.stack([starts for starts, _ in columns], axis=1)
        sizes = np.stack([ends - starts + len(glue) for starts, ends in columns], axis=1)
        sizes[:, -1] += 1 - len(glue)
        text, ends = copy_spans(self.buffer, starts.ravel(), sizes.ravel())
        if glue:
            text[ends - 1] = ord(glue)
        text[ends[len(columns) - 1 :: len(columns)] - 1] = NEWLINE
        return text.tobytes()


def joined(parts: Sequence[Lines | bytes], size: int) -> Lines:
    """`size` lines, each made of its span of every column, with the constants between."""
    parts = [part for part in parts if not isinstance(part, bytes) or part]
    if len(parts) == 1 and isinstance(parts[0], Lines):
        return parts[0]
    nothing = np.zeros(size, np.int64)
    columns: list[Lines] = []
    glues: list[bytes] = []  # what follows each column
    for part in [*parts, b"\n"]:
        if isinstance(part, Lines) or not columns:
            columns.append(part if isinstance(part, Lines) else Lines(b"\n", nothing, nothing))
            glues.append(b"")
        glues[-1] += part if isinstance(part, bytes) else b""
    buffers = {id(column.buffer): column.buffer for column in columns}
    shifts = dict(zip(buffers, accumulate(map(len, buffers.values()), initial=0)))
    starts = np.stack([column.starts + shifts[id(column.buffer)] for column in columns], axis=1)
    sizes = np.stack([column.ends - column.starts + len(glue) for column, glue in zip(columns, glues)], axis=1)
    text, ends = copy_spans(b"".join([*buffers.values(), *glues]), starts.ravel(), sizes.ravel())
    for position, glue in enumerate(glues):
        if glue and size:
            _every_window(text, len(glue))[ends[position :: len(columns)] - len(glue)] = np.void(glue)
    line_ends = ends[len(columns) - 1 :: len(columns)]
    return Lines(text.tobytes(), line_ends - sizes.sum(axis=1), line_ends - 1, whole=True)


def octets(buffer: bytes) -> Octets:
    return np.frombuffer(buffer, np.uint8)


def count_newlines(buffer: bytes) -> int:
    return int(np.count_nonzero(octets(buffer) == NEWLINE))


def windows(buffer: bytes, starts: Ints, width: int) -> NDArray[Any]:
    """The `width` bytes at each start, as one item each. Past the end of the buffer they are zeros."""
    last = len(buffer) - width
    if last < 0:
        return _every_window(buffer + bytes(width), width)[starts]
    late = (starts > last).nonzero()[0]
    if not len(late):
        return _every_window(buffer, width)[starts]
    found = _every_window(buffer, width)[np.minimum(starts, last)]
    found[late] = _every_window(buffer[last:] + bytes(width), width)[starts[late] - last]
    return found


def words_at(buffer: bytes, starts: Ints, count: int = 1) -> Words:
    """`count` 64-bit words from each start, in one flat array."""
    return windows(buffer, starts, 8 * count).view(np.uint64)


def copy_spans(buffer: bytes, starts: Ints, sizes: Ints) -> tuple[Octets, Ints]:
    """The spans' text, end to end, and where each ends in it."""
    ends = sizes.cumsum()
    if not len(ends):
        return np.empty(0, np.uint8), ends
    total, longest = int(ends[-1]), int(sizes.max())
    width = min(longest, 4 * total // len(sizes) + 32, _WIDEST_COPY)
    text = np.empty(total + width, np.uint8)
    offsets = ends - sizes
    # All are copied at one width. Items are assigned in order, so each overwrites the last one's excess.
    _every_window(text, width)[offsets] = windows(buffer, starts, width)
    if longest > width:
        long = (sizes > width).nonzero()[0]
        source, target = memoryview(buffer), text.data
        for start, size, offset in zip(starts[long].tolist(), sizes[long].tolist(), offsets[long].tolist()):
            target[offset : offset + size] = source[start : start + size]
    return text[:total], ends


def _every_window(buffer: bytes | Octets, width: int) -> NDArray[Any]:
    """Overlapping items, one at each byte. Index it with []: `take` would first copy all of them."""
    return np.ndarray((len(buffer) - width + 1,), f"V{width}", buffer, strides=(1,))
