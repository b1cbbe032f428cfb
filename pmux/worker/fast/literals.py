"""Looking for a literal that is common enough to be worth marking throughout a block."""

from __future__ import annotations

from typing import Callable

import numpy as np

from ..stages.stream import Chunk
from .bits import Bits, Mask, positions
from .lines import Lines, octets

_COMPARED_EVERYWHERE = 4  # bytes of the literal; the rest are compared only where these match


def occurrences(buffer: bytes, literal: bytes) -> Mask:
    """Marks where the literal starts."""
    data = octets(buffer)
    marks: Mask = data == literal[0]
    room = max(len(data) - len(literal) + 1, 0)
    marks[room:] = False
    for offset, byte in enumerate(literal[1:_COMPARED_EVERYWHERE], 1):
        marks[:room] &= data[offset : offset + room] == byte
    if len(literal) > _COMPARED_EVERYWHERE:
        candidates = positions(marks)
        agree = np.ones(len(candidates), np.bool_)
        for offset, byte in enumerate(literal[_COMPARED_EVERYWHERE:], _COMPARED_EVERYWHERE):
            agree &= data[offset:].take(candidates) == byte
        marks[candidates] = agree
    return marks


def select_lines(block: Chunk, literal: bytes, searched: Callable[[bytes], bytes], invert: bool) -> Lines:
    lines = Lines.of(block)
    marks = Bits(occurrences(searched(lines.buffer), literal))
    # A match may not run past the end of a span, which only a whole line rules out by itself.
    limits = lines.ends if lines.whole else np.maximum(lines.ends - (len(literal) - 1), lines.starts)
    found = marks.rank(limits) > marks.rank(lines.starts)
    return lines.where(~found if invert else found)
