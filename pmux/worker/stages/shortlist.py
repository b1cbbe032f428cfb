"""Leaving out the lines that `sort | head` is sure not to print."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..wire.steps import NumberKey, Shortlist
from .blocks import blocks, join_lines
from .stream import Stream, Surroundings

_FIRST_SLICE = 1 << 13  # bytes; they grow, so that a bar is set before most lines are read
_SAMPLE = 500  # of the lines that pass, so many beyond those wanted may raise the bar


def shortlist(step: Shortlist, _surroundings: Surroundings, stream: Stream) -> Stream:
    return _by_number(step, step.key, stream) if step.key else _by_bytes(step, stream)


def _by_bytes(step: Shortlist, stream: Stream) -> Stream:
    best: list[bytes] = []
    for text in _slices(stream):
        lines = text.split(b"\n")[1:-1]
        if len(best) == step.wanted:  # one that only equals the bar would print the same bytes
            bar = best[-1]
            lines = [line for line in lines if line > bar] if step.largest else [line for line in lines if line < bar]
        best = sorted(best + lines, reverse=step.largest)[: step.wanted]
    yield from filter(None, [join_lines(best)])


def _by_number(step: Shortlist, key: NumberKey, stream: Stream) -> Stream:
    """Only the digits before any decimal mark are read: a line is beaten by any whose whole part is better."""
    before = _before_number(key)
    # A mark between digits could make the number larger than it looks.
    ends = rb"(?![0-9\x80-\xff%s])" % re.escape(key.marks)
    numbers = re.compile(rb"\n%s([0-9]{1,18})%s" % (before, ends))
    best: list[int] = []
    contenders = re.compile(rb"\n[^\n]*")
    for text in _slices(stream):
        if not (lines := contenders.findall(text, 0, len(text) - 1)):
            continue
        yield b"".join([*lines, b"\n"])[1:]
        sample = numbers.findall(b"".join(lines[-step.wanted - _SAMPLE :]))
        best = sorted([*best, *map(int, sample)], reverse=step.largest)[: step.wanted]
        if len(best) == step.wanted and (beaten := _beyond(b"%d" % best[-1], step.largest)):
            contenders = re.compile(rb"\n(?!%s(?:%s)%s)[^\n]*" % (before, beaten, ends))


def _slices(stream: Stream) -> Iterator[bytes]:
    """Whole lines, with a newline before the first as well."""
    size = _FIRST_SLICE
    for block in map(bytes, blocks(stream)):
        at = 0
        while at < len(block):
            end = block.find(b"\n", at + size) + 1 or len(block)
            yield b"\n" + block[at:end]
            at, size = end, min(4 * size, 1 << 30)


def _before_number(key: NumberKey) -> bytes:
    field, separator, _ = key
    if not separator:
        return rb"[ \t]*" + rb"[!-~]+[ \t]+" * (field - 1)
    escaped = re.escape(separator)
    return rb"[^\n%s]*%s" % (escaped, escaped) * (field - 1) + b"[%s]*" % b" \t".replace(separator, b"")


def _beyond(bar: bytes, below: bool) -> bytes:
    """A pattern for the whole numbers below the bar, or above it."""
    size = len(bar)
    ways = [b"[0-9]{1,%d}" % (size - 1)] * (size > 1) if below else [b"[1-9][0-9]{%d,}" % size]
    for at, digit in enumerate(bar):
        first, last = (ord("0"), digit - 1) if below else (digit + 1, ord("9"))
        if first <= last:
            ways.append(b"%s[%c-%c][0-9]{%d}" % (bar[:at], first, last, size - at - 1))
    return b"|".join(ways)
