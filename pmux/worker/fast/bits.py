"""Finding marked bytes for all the lines of a block at once.

With a bit for each byte, "the ninth space of every line" takes a few passes over the lines, where
listing every space would take a pass over the spaces, which are ten or twenty times as many.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Words = NDArray[np.uint64]

EACH_BYTE = 0x0101010101010101
HIGH_BITS = 0x80 * EACH_BYTE

_BITS_OF_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
# At 8 * byte + n, the place of that byte's nth set bit.
_NTH_BIT = np.argsort(1 - _BITS_OF_BYTES, axis=1, kind="stable").ravel()
_NEARBY_WORDS = 4
_SLICE = 1 << 18


def unsigned(numbers: NDArray[Any]) -> Words:
    return numbers.view(np.uint64)


def signed(words: NDArray[Any]) -> Ints:
    return words.view(np.int64)


class Packed(NamedTuple):
    """A mask with a bit for each byte, and at least a word to spare."""

    words: Words
    size: int


def marked(data: NDArray[np.uint8], members: bytes) -> Packed:
    """Where it holds one of these bytes. Each slice stays in the processor's cache from comparing to packing."""
    words = np.zeros((len(data) >> 6) + 2, np.uint64)
    packed = words.view(np.uint8)
    for at in range(0, len(data), _SLICE):
        some = data[at : at + _SLICE]
        mask = some == members[0]
        for member in members[1:]:
            mask |= some == member
        packed[at >> 3 : (at + len(some) + 7) >> 3] = np.packbits(mask, bitorder="little")
    return Packed(words, len(data))


def places_of(data: NDArray[np.uint8], byte: int) -> Ints:
    if np.count_nonzero(data[:8192] == byte) > 8192 // 64:
        return np.flatnonzero(data == byte)
    return _sparse_positions(marked(data, bytes([byte])).words)


def positions(mask: Mask) -> Ints:
    """`np.flatnonzero`, but faster for marks as far apart as the newlines of a log."""
    if np.count_nonzero(mask[:8192]) > 8192 // 64:
        return mask.nonzero()[0]
    return _sparse_positions(_pack(mask))


def _sparse_positions(words: Words) -> Ints:
    occupied = (words != 0).nonzero()[0]
    words = words.take(occupied)
    found: Ints = (occupied << 6) + _trailing_zeros(words)
    runs = [found]
    while (words := words & (words - 1)).any():
        left = (words != 0).nonzero()[0]
        words, occupied = words.take(left), occupied.take(left)
        runs.append((occupied << 6) + _trailing_zeros(words))
    return found if len(runs) == 1 else np.sort(np.concatenate(runs), kind="stable")  # merges the runs


class Bits:
    """The marks of a mask, and one more just past its end, so that every search finds something."""

    def __init__(self, mask: Mask | Packed) -> None:
        self._words, size = mask if isinstance(mask, Packed) else (_pack(mask), len(mask))
        self._words[size >> 6] |= np.uint64(1 << (size & 63))

    @cached_property
    def _before(self) -> Ints:
        """The number of marks before each word, and then in all."""
        before = np.zeros(len(self._words) + 1, np.int64)
        before[1:] = np.bitwise_count(self._words)
        return before.cumsum(out=before)

    def rank(self, places: Ints) -> Ints:
        """The number of marks before each place."""
        index = places >> 6
        later = np.bitwise_count(self._words.take(index) >> unsigned(places & 63))
        ranks: Ints = self._before[1:].take(index) - later
        return ranks

    def select(self, ranks: Ints, after: Ints) -> Ints:
        """The places of the marks with these ranks, none of which lies before its place in `after`."""
        ranks = np.minimum(ranks, self._before[-1] - 1)
        through = self._before[1:]
        index = after >> 6
        for _ in range(_NEARBY_WORDS):
            further = through.take(index) <= ranks
            if not further.any():
                break
            index += further
        else:
            index = through.searchsorted(ranks, "right")
        return (index << 6) + _nth_bit(self._words.take(index), unsigned(ranks - self._before.take(index)))

    def first(self, starts: Ints, ends: Ints) -> Ints:
        """The first mark in each span, or its end if it has none."""
        index, shift = starts >> 6, unsigned(starts & 63)
        window = self._words.take(index) >> shift
        window |= self._words[1:].take(index) << (64 - shift)  # numpy shifts by 64 to zero
        found: Ints = starts + _trailing_zeros(window)
        if not window.all():
            far = ((window == 0) & (found < ends)).nonzero()[0]
            if len(far):
                found[far] = self.select(self.rank(found[far]), found[far])
        return np.minimum(found, ends, out=found)


def _pack(mask: Mask) -> Words:
    packed = np.packbits(mask, bitorder="little")
    words = np.zeros((len(mask) >> 6) + 2, np.uint64)
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _trailing_zeros(words: Words) -> NDArray[np.uint8]:
    zeros: NDArray[np.uint8] = np.bitwise_count(~words & (words - 1))
    return zeros


def _nth_bit(words: Words, n: Words) -> Ints:
    """The place of each word's nth set bit, from 0: its byte by running totals, the rest by table."""
    totals = unsigned(np.bitwise_count(words.view(np.uint8))) * EACH_BYTE
    passed = (((n * EACH_BYTE) | HIGH_BITS) - totals) & HIGH_BITS
    shift = np.bitwise_count(passed).astype(np.uint64) << 3
    n = n - (((totals << 8) >> shift) & 0xFF)
    entry = (((words >> shift) & 0xFF) << 3) | n
    return signed(shift) + _NTH_BIT.take(signed(entry))
