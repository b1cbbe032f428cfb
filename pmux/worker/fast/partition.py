"""Dealing lines out by `crc32(key) % parts`, with the checksums of all the keys worked out together."""

from __future__ import annotations

from collections.abc import Iterator
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ..stages.stream import Chunk, Parts
from .bits import Bits, Ints, Words, unsigned
from .lines import Lines, words_at
from .literals import occurrences

Checksums = NDArray[np.uint32]

_ONES = 0xFFFFFFFF  # CRC-32 inverts its register at the start and at the end
_LONG_KEY = 64  # beyond this, one call to zlib is the cheaper


def _pair_table(place: int) -> Checksums:
    """What each pair of bytes, at this place in a word, adds to the register. CRCs are linear."""
    low, high = (
        np.array([crc32(bytes([byte]) + bytes(7 - at), _ONES) ^ _ONES for byte in range(256)], np.uint32)
        for at in (place, place + 1)
    )
    table: Checksums = (high[:, None] ^ low).ravel()
    return table


_PAIR_TABLES = [_pair_table(place) for place in (0, 2, 4, 6)]
_AFTER_ZEROS = np.array([crc32(bytes(size)) ^ _ONES for size in range(9)], np.uint32)


def partition(block: Chunk, parts: int, separator: bytes) -> Parts:
    lines = Lines.of(block)
    order, bounds = _sort_by_part(lines, parts, separator)
    text, ends = lines.take(order).copy()
    offsets = [ends[bound - 1] if bound else 0 for bound in bounds]
    return [text[start:end].tobytes() for start, end in zip(offsets, offsets[1:])]


def deal(lines: Lines, parts: int, separator: bytes) -> Iterator[Ints]:
    """For each part, the indices of its lines."""
    order, bounds = _sort_by_part(lines, parts, separator)
    return (order[start:end] for start, end in zip(bounds, bounds[1:]))


def _sort_by_part(lines: Lines, parts: int, separator: bytes) -> tuple[Ints, list[int]]:
    sums = checksums(lines.buffer, lines.starts, _key_ends(lines, separator))
    sums -= sums // parts * parts  # numpy divides by a constant much faster than it takes a remainder
    numbers = sums.astype(np.min_scalar_type(parts))  # narrow types get a radix sort
    order = numbers.argsort(kind="stable")
    return order, numbers.searchsorted(np.arange(parts + 1, dtype=numbers.dtype), sorter=order).tolist()


def _key_ends(lines: Lines, separator: bytes) -> Ints:
    if b"\n" in separator or separator not in lines.buffer:
        return lines.ends
    ends = Bits(occurrences(lines.buffer, separator)).first(lines.starts, lines.ends)
    return ends if len(separator) == 1 else np.where(ends + len(separator) <= lines.ends, ends, lines.ends)


def checksums(buffer: bytes, starts: Ints, ends: Ints) -> Checksums:
    """`crc32` of each span: first the 1 to 8 bytes that leave a whole number of words, then each word."""
    sizes = ends - starts
    heads = np.minimum(((sizes - 1) & 7) + 1, sizes)
    # The shift drops what follows the head and brings in leading zeros, which add nothing.
    registers = _absorb(words_at(buffer, starts) << unsigned(64 - (heads << 3)))
    registers ^= _AFTER_ZEROS.take(heads)
    unfinished = (sizes > 8).nonzero()[0]
    is_long = sizes.take(unfinished) > _LONG_KEY
    long, unfinished = unfinished[is_long], unfinished[~is_long]
    places = starts.take(unfinished) + heads.take(unfinished)
    while len(unfinished):
        registers[unfinished] = _absorb(words_at(buffer, places) ^ registers.take(unfinished))
        places += 8
        left = (places < ends.take(unfinished)).nonzero()[0]
        unfinished, places = unfinished.take(left), places.take(left)
    registers ^= _ONES
    view = memoryview(buffer)
    registers[long] = [crc32(view[start:end]) for start, end in zip(starts[long].tolist(), ends[long].tolist())]
    return registers


def _absorb(words: Words) -> Checksums:
    pairs = words.view(np.uint16)
    registers = _PAIR_TABLES[0].take(pairs[::4])
    for place in (1, 2, 3):
        registers ^= _PAIR_TABLES[place].take(pairs[place::4])
    return registers
