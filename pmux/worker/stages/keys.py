"""Steps that look at each line's key: the text before the first separator."""

from __future__ import annotations

from binascii import hexlify
from collections.abc import Iterator
from zlib import crc32

from ..wire.steps import KeyPrefix, Partition
from . import sizes
from .blocks import blocks, join_lines, split_lines
from .stream import Parts, Stream, Surroundings

WHOLE_LINE = b"\n"  # a separator that no line holds


def deal(lines: list[bytes], parts: int, separator: bytes) -> list[list[bytes]]:
    hands: list[list[bytes]] = [[] for _ in range(parts)]
    for line in lines:
        hands[crc32(line.partition(separator)[0]) % parts].append(line)
    return hands


def partition(step: Partition, surroundings: Surroundings, stream: Stream) -> Iterator[Parts]:
    for block in blocks(stream):
        if step.parts == 1:
            yield [bytes(block)]
        elif sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_KEYS):
            from ..fast import partition as fast

            yield fast.partition(block, step.parts, step.separator)
        else:
            yield [join_lines(hand) for hand in deal(split_lines(block), step.parts, step.separator)]


def prefix_keys(step: KeyPrefix, _surroundings: Surroundings, stream: Stream) -> Stream:
    separator = step.separator
    for block in blocks(stream):
        yield join_lines([hexlify(line.partition(separator)[0]) + b"\t" + line for line in split_lines(block)])
