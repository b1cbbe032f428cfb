"""An exact hash table of counts, which looks up a whole array of keys at each step.

A key is a row of 64-bit words: its bytes XOR newline, then zeros. No line holds a newline, so only
padding is zero, and two rows are equal just when their lines are.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bits import EACH_BYTE, Ints, Mask, Words, signed
from .lines import NEWLINE, Lines, words_at

NEWLINES = np.uint64(NEWLINE * EACH_BYTE)
_VACANT = 0xFF00  # text after padding, which no key has
_MIXER = 0x9E3779B97F4A7C15
_SLOTS_PER_KEY = 2  # at least
_BATCH = 1 << 15  # keys: enough to spread numpy's fixed costs, few enough to stay in the cache
_FREQUENT = 16


def key_rows(buffer: bytes, starts: Ints, sizes: Ints, width: int) -> Words:
    rows = words_at(buffer, starts, width).reshape(-1, width)
    rows ^= NEWLINES
    rows &= _masks(width).take(sizes, axis=0)
    return rows


@cache
def _masks(width: int) -> Words:
    """For each size, a row that keeps that many bytes."""
    return (np.tri(8 * width + 1, 8 * width, -1, np.uint8) * 0xFF).view(np.uint64)


class CountTable:
    """For keys of `width` words: 1, 2, 4 or 8."""

    def __init__(self, width: int) -> None:
        self._width = width
        # One table's keys come out in the order of its hash, and would pile up in another that shared it.
        self._seed = int.from_bytes(os.urandom(8), "little") | 1
        self._waiting: list[Words] = []
        self._allocate(1)

    @property
    def keys(self) -> int:
        """Those that are waiting are taken to be new."""
        return self._used + sum(map(len, self._waiting))

    @property
    def size(self) -> int:
        """About how much memory its keys need."""
        return 3 * self._used * 8 * (self._width + 1)

    def add(self, rows: Words, counts: Ints | None = None) -> None:
        if counts is not None:
            self._add(rows, counts)
            return
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= _BATCH:
            self._catch_up()

    def contents(self, batch: int) -> Iterator[tuple[Words, Ints]]:
        """The keys and their counts, at most `batch` at a time."""
        self._catch_up()
        return _occupied(self._rows, self._counts, batch)

    def nth_best(self, n: int, sign: int) -> int | None:
        """The nth highest of the counts, each multiplied by `sign`; None unless there are more than n."""
        self._catch_up()
        if self._used <= n:
            return None
        scores = self._counts.compress(self._counts > 0) * sign
        scores.partition(-n)
        return int(scores[-n])

    def entries(self, rows: Words) -> tuple[Ints, Ints]:
        """The counts, and where each key's is. The caller must make those of new keys more than 0."""
        self._reserve(len(rows))
        return self._counts, self._slots(rows)

    def _catch_up(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            rows = np.concatenate(waiting) if len(waiting) > 1 else waiting[0]
            self._add(rows, np.broadcast_to(np.int64(1), len(rows)))

    def _add(self, rows: Words, counts: Ints) -> None:
        for at in range(0, len(rows), 2 * _BATCH):
            batch = slice(at, at + 2 * _BATCH)
            self._reserve(len(rows[batch]))
            np.add.at(self._counts, self._slots(rows[batch]), counts[batch])

    def _allocate(self, bits: int) -> None:
        self._bits = bits
        self._rows: Words = np.full((1 << bits, self._width), _VACANT, np.uint64)
        self._counts: Ints = np.zeros(1 << bits, np.int64)
        self._used = 0

    def _reserve(self, more: int) -> None:
        needed = _SLOTS_PER_KEY * (self._used + more)
        if needed <= len(self._counts):
            return
        old_rows, old_counts = self._rows, self._counts
        self._allocate((needed - 1).bit_length())
        for rows, counts in _occupied(old_rows, old_counts, 2 * _BATCH):
            # The last to claim a slot gets it, and frequent keys should be found at the first probe.
            order = (counts >= _FREQUENT).argsort(kind="stable")
            self._counts[self._slots(rows.take(order, axis=0))] = counts.take(order)

    def _slots(self, rows: Words) -> Ints:
        """Where each key is, once those that are new have been given places."""
        slots = self._homes(rows)
        pending = self._differ(slots, rows).nonzero()[0]
        tried, rows = slots.take(pending), rows.take(pending, axis=0)
        step = 0
        while len(pending):
            self._claim(tried, rows)
            left = self._differ(tried, rows).nonzero()[0]
            step += 1  # triangular steps reach every slot
            tried = (tried.take(left) + step) & (len(self._counts) - 1)
            pending, rows = pending.take(left), rows.take(left, axis=0)
            slots[pending] = tried
        return slots

    def _homes(self, rows: Words) -> Ints:
        hashes = rows[:, 0] * self._seed
        for column in range(1, self._width):
            hashes ^= hashes >> 32
            hashes += rows[:, column]
            hashes *= self._seed
        hashes ^= hashes >> 32
        hashes *= _MIXER
        hashes >>= 64 - self._bits
        return signed(hashes)

    def _differ(self, slots: Ints, rows: Words) -> Mask:
        unequal = self._rows.take(slots, axis=0) != rows
        # Reading a row's flags as one number is far faster than `any` along a short axis.
        differ: Mask = unequal.view(f"u{self._width}").ravel() != 0
        return differ

    def _claim(self, slots: Ints, rows: Words) -> None:
        """Give each vacant slot to one of the keys that want it."""
        claims = (self._rows.ravel().take(slots * self._width) == _VACANT).nonzero()[0]
        if not len(claims):
            return
        slots = slots.take(claims)
        _as_items(self._rows)[slots] = _as_items(rows).take(claims)
        # Each slot keeps one claim's number, which tells how many distinct slots there are.
        self._counts[slots] = claims
        self._used += int(np.count_nonzero(self._counts.take(slots) == claims))
        self._counts[slots] = 0


class KeyNumbers:
    """Numbers keys from 0, in the order in which they first come. Each table's count is a key's number, plus one."""

    def __init__(self) -> None:
        self.count = 0
        self.size = 0  # about how much memory it holds
        self.texts: list[bytes] = []  # the keys, as lines
        self._tables = {width: CountTable(width) for width in (2, 4, 8)}
        self._long: dict[bytes, int] = {}

    def of(self, keys: Lines) -> tuple[Ints, Ints]:
        """Each key's number, and the places at which keys come for the first time."""
        sizes = keys.ends - keys.starts
        if len(keys) and sizes.max() <= 16:
            counts, slots = self._tables[2].entries(key_rows(keys.buffer, keys.starts, sizes, 2))
            return self._of_short(keys, counts, slots)
        numbers, places, found = np.empty(len(keys), np.int64), np.arange(len(keys)), []
        for width, table in self._tables.items():
            fits = sizes.take(places) <= 8 * width
            these, places = (places, places[:0]) if fits.all() else (places[fits], places[~fits])
            if len(these):
                counts, slots = table.entries(key_rows(keys.buffer, keys.starts.take(these), sizes.take(these), width))
                numbers[these] = known = counts.take(slots)
                new = (known == 0).nonzero()[0][::-1]
                counts[slots.take(new)] = -1 - these.take(new)  # the last to be written is the first that came
                found.append((counts, slots.take(new), these.take(new)))
        long = list(zip(bytes(keys.take(places)).split(b"\n"), places.tolist()))
        numbers[places] = [self._long.setdefault(key, -1 - place) for key, place in long]
        for counts, slots, these in found:
            numbers[these] = counts.take(slots)
        # A new key now has the place of its first coming, negated.
        new = (numbers < 0).nonzero()[0]
        if len(firsts := new[numbers.take(new) == -1 - new]):
            numbers[new] = firsts.searchsorted(-1 - numbers.take(new)) + self.count + 1
            for counts, slots, these in found:
                counts[slots] = numbers.take(these)
            self._long.update(zip((key for key, _ in long), numbers.take(places).tolist()))
            self._note(keys.take(firsts))
        return numbers - 1, firsts

    def _of_short(self, keys: Lines, counts: Ints, slots: Ints) -> tuple[Ints, Ints]:
        numbers = counts.take(slots)
        firsts = new = (numbers == 0).nonzero()[0]
        if len(new):
            theirs = slots.take(new)
            counts[theirs[::-1]] = new[::-1]
            firsts = new[counts.take(theirs) == new]
            counts[slots.take(firsts)] = np.arange(len(firsts)) + self.count + 1
            numbers[new] = counts.take(theirs)
            self._note(keys.take(firsts))
        return numbers - 1, firsts

    def _note(self, new: Lines) -> None:
        self.texts.append(bytes(new))
        self.count += len(new)
        self.size += 4 * len(self.texts[-1]) + 64 * len(new)


def _as_items(rows: Words) -> NDArray[Any]:
    return rows.view(f"V{8 * rows.shape[1]}").ravel()


def _occupied(rows: Words, counts: Ints, batch: int) -> Iterator[tuple[Words, Ints]]:
    slots = (counts > 0).nonzero()[0]
    for at in range(0, len(slots), batch):
        yield rows.take(slots[at : at + batch], axis=0), counts.take(slots[at : at + batch])
