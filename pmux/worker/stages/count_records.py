"""The form in which counts travel from `CountKeys` to `MergeCounts`, the same with or without libraries.

A record is a header, a 64-bit count for each key, the keys, and a newline, so that a map output looks
finished. Records may be concatenated. All numbers are little-endian.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..wire.errors import TaskError
from .blocks import join_lines, split_lines
from .stream import Stream, as_bytes

_MAGIC = b"\0cnt"
_HEADER = struct.Struct("<4sIQQ")  # the magic, the width, and the sizes of the counts and of the keys


class Record(NamedTuple):
    width: int  # each key is padded with newlines to this many bytes; if 0, each is ended by one
    counts: bytes  # empty if the keys are lines that were left uncounted
    keys: bytes

    @classmethod
    def of(cls, keys: list[bytes], counts: Sequence[int]) -> Record:
        return cls(0, struct.pack(f"<{len(counts)}q", *counts), join_lines(keys))

    def encode(self) -> bytes:
        if not self.keys:
            return b""
        header = _HEADER.pack(_MAGIC, self.width, len(self.counts), len(self.keys))
        return b"".join([header, self.counts, self.keys, b"\n"])

    def items(self) -> Iterator[tuple[bytes, int]]:
        return zip(self.lines(), self.numbers())

    def lines(self) -> list[bytes]:
        return _unpadded(self.keys, self.width) if self.width else split_lines(self.keys)

    def numbers(self) -> tuple[int, ...]:
        return struct.unpack(f"<{len(self.counts) // 8}q", self.counts)


def _unpadded(text: bytes, width: int) -> list[bytes]:
    return [key.rstrip(b"\n") for (key,) in struct.iter_unpack(f"{width}s", text)]


def read_records(stream: Stream) -> Iterator[Record]:
    held = bytearray()
    for chunk in as_bytes(stream):
        held += chunk
        while len(held) >= _HEADER.size:
            magic, width, counts_size, keys_size = _HEADER.unpack_from(held)
            if magic != _MAGIC:
                raise TaskError("the counts from a mapper are damaged")
            middle = _HEADER.size + counts_size
            end = middle + keys_size
            if len(held) <= end:
                break
            with memoryview(held) as view:
                record = Record(width, bytes(view[_HEADER.size : middle]), bytes(view[middle:end]))
            del held[: end + 1]
            yield record
    if held:
        raise TaskError("the counts from a mapper are cut short")
