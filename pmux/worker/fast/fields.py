"""The fields of every line in a block. A field that a line lacks is an empty span at the line's end."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..stages.stream import Chunk
from .bits import EACH_BYTE, HIGH_BITS, Bits, Ints, Mask, Packed, Words, marked, signed, unsigned
from .lines import Lines, Spans, octets, words_at

FAR = 1 << 48  # past the end of any line, yet safe to add to
MOST_DIGITS = 15  # a double holds any such number exactly


class Fields:
    """Field 0 is the line, and field -1 the last. Each method takes the lines to look at: `lines`, or some of them."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines

    def span(self, lines: Lines, number: int) -> Spans:
        if number == 0:
            return lines.starts, lines.ends
        return self._last(lines) if number < 0 else self._nth(lines, min(number, FAR))

    def count(self, lines: Lines) -> Ints:
        """As awk counts them: an empty line has none."""
        raise NotImplementedError

    def each_nth(self, lines: Lines, numbers: Ints) -> Spans:
        """Each line's own, from 1."""
        raise NotImplementedError

    def _nth(self, lines: Lines, number: int) -> Spans:
        raise NotImplementedError

    def _last(self, lines: Lines) -> Spans:
        raise NotImplementedError


class Delimited(Fields):
    def __init__(self, block: Chunk, delimiter: bytes) -> None:
        super().__init__(Lines.of(block))
        self.delimiters = Bits(marked(octets(self.lines.buffer), delimiter))

    def end_of(self, lines: Lines, number: int) -> Ints:
        """Where the delimiter after a field is, or else the line's end."""
        if number == 1:
            return self.delimiters.first(lines.starts, lines.ends)
        ranks = self.delimiters.rank(lines.starts) + (min(number, FAR) - 1)
        return np.minimum(self.delimiters.select(ranks, lines.starts), lines.ends)

    def count(self, lines: Lines) -> Ints:
        return self.delimiters.rank(lines.ends) - self.delimiters.rank(lines.starts) + (lines.ends > lines.starts)

    def each_nth(self, lines: Lines, numbers: Ints) -> Spans:
        before = self.delimiters.select(self.delimiters.rank(lines.starts) + np.maximum(numbers - 2, 0), lines.starts)
        starts = np.where(numbers > 1, np.minimum(before + 1, lines.ends), lines.starts)
        return starts, self.delimiters.first(starts, lines.ends)

    def _nth(self, lines: Lines, number: int) -> Spans:
        starts = lines.starts if number == 1 else np.minimum(self.end_of(lines, number - 1) + 1, lines.ends)
        return starts, self.delimiters.first(starts, lines.ends)

    def _last(self, lines: Lines) -> Spans:
        first, beyond = self.delimiters.rank(lines.starts), self.delimiters.rank(lines.ends)
        last = self.delimiters.select(np.maximum(beyond - 1, first), lines.starts)
        return np.where(beyond > first, last + 1, lines.starts), lines.ends


class BlankSeparated(Fields):
    def __init__(self, block: Chunk) -> None:
        # A span that begins amid a word would hide the start of its first field.
        super().__init__(block if isinstance(block, Lines) and block.whole else Lines.of(bytes(block)))
        self._blank = marked(octets(self.lines.buffer), b" \n\t" if b"\t" in self.lines.buffer else b" \n")
        self._blanks = Bits(self._blank)

    @cached_property
    def _beginnings(self) -> Bits:
        words, size = self._blank
        after_blanks: Words = words << np.uint64(1)
        after_blanks[1:] |= words[:-1] >> 63
        after_blanks[0] |= 1
        begins = after_blanks & ~words
        begins[size >> 6] &= np.uint64((1 << (size & 63)) - 1)
        begins[(size >> 6) + 1 :] = 0
        return Bits(Packed(begins, size))

    def count(self, lines: Lines) -> Ints:
        return self._beginnings.rank(lines.ends) - self._beginnings.rank(lines.starts)

    def every_word(self, lines: Lines, count: int) -> Lines | None:
        """The `count` fields of these lines, in order, if they are all that the buffer holds."""
        if (np.diff(lines.starts) <= 0).any():
            return None
        words, size = self._blank
        blank = np.unpackbits(words.view(np.uint8), count=size, bitorder="little").view(np.bool_)
        edges = np.diff(blank, prepend=True).nonzero()[0]
        return Lines(lines.buffer, edges[::2].copy(), edges[1::2].copy()) if len(edges) == 2 * count else None

    def each_nth(self, lines: Lines, numbers: Ints | int) -> Spans:
        ranks = self._beginnings.rank(lines.starts) + (numbers - 1)
        starts = np.minimum(self._beginnings.select(ranks, lines.starts), lines.ends)
        return starts, self._blanks.first(starts, lines.ends)

    def _nth(self, lines: Lines, number: int) -> Spans:
        if number == 1 and ((ends := self._blanks.first(lines.starts, lines.ends)) > lines.starts).all():
            return lines.starts, ends
        return self.each_nth(lines, number)

    def _last(self, lines: Lines) -> Spans:
        first, beyond = self._beginnings.rank(lines.starts), self._beginnings.rank(lines.ends)
        starts = self._beginnings.select(np.maximum(beyond - 1, first), lines.starts)
        ends = self._blanks.first(starts, lines.ends)
        return np.where(beyond > first, starts, lines.starts), ends  # with no fields, $NF is $0


def awk_fields(block: Chunk, separator: bytes) -> Fields:
    return Delimited(block, separator) if separator else BlankSeparated(block)


def whole_numbers(buffer: bytes, starts: Ints, ends: Ints) -> tuple[Ints, Mask]:
    """The value of each span, and whether that means anything: whether it is 1 to `MOST_DIGITS` digits."""
    sizes = ends - starts
    low_sizes = np.minimum(sizes, 8)
    values, valid = _eight_digits(buffer, ends - low_sizes, low_sizes)
    valid &= sizes > 0
    if (sizes > 8).any():
        high, high_valid = _eight_digits(buffer, starts, np.minimum(sizes - low_sizes, 8))
        values += high * 10**8
        valid &= high_valid & (sizes <= MOST_DIGITS)
    return values, valid


def _eight_digits(buffer: bytes, starts: Ints, sizes: Ints) -> tuple[Ints, Mask]:
    # The shift drops what follows the span and brings in leading zeros.
    digits = (words_at(buffer, starts) ^ (ord("0") * EACH_BYTE)) << unsigned(64 - 8 * sizes)
    valid = ((digits + (0x80 - 10) * EACH_BYTE) | digits) & HIGH_BITS == 0
    pairs = (digits * (10 << 8 | 1) >> 8) & 0x00FF00FF00FF00FF
    fours = (pairs * (100 << 16 | 1) >> 16) & 0x0000FFFF0000FFFF
    return signed(fours * (10000 << 32 | 1) >> 32), valid
