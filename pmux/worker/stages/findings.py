"""What grep has found in blocks that were searched apart, and printing it as if they had been one text."""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..wire.errors import TaskError
from ..wire.steps import PrintFindings
from .stream import Stream, as_bytes

_HEADER = 8
_MARSHAL_VERSION = 2  # which every host's Python writes alike


class Finding(NamedTuple):
    """Lines count from the block's start. Text is ready to print, but for a `%d` in each line if they are numbered."""

    lines: int
    body: bytes  # the selected lines, with what context they have within the block
    printed: list[int]  # the lines of the body; only the first and the last, unless they are numbered
    first_match: int
    last_match: int
    head: list[bytes]  # the first and last lines, as context for the matches of other blocks
    tail: list[bytes]

    def encode(self) -> bytes:
        data = marshal.dumps(tuple(self), _MARSHAL_VERSION)
        return len(data).to_bytes(_HEADER, "big") + data


def print_findings(step: PrintFindings, _surroundings: object, stream: Stream) -> Iterator[bytes]:
    return printed(step, _decoded(stream))


def _decoded(stream: Stream) -> Iterator[Finding]:
    held = bytearray()
    for data in as_bytes(stream):
        held += data
        while len(held) >= (end := _HEADER + int.from_bytes(held[:_HEADER], "big")):
            yield Finding(*marshal.loads(held[_HEADER:end]))
            del held[:end]
    if held:
        raise TaskError("what grep found was cut short")


def printed(step: PrintFindings, findings: Iterable[Finding]) -> Iterator[bytes]:
    base = 0  # the lines before this block
    done = owed = 0  # the lines up to the last that has been printed, and up to the last that is due as context
    recent: list[bytes] = []

    def numbered(text: bytes, lines: Iterable[int]) -> bytes:
        return text % tuple(map((base + 1).__add__, lines)) if step.numbered else text

    for found in findings:
        first = found.printed[0] if found.printed else found.lines
        text = b""
        if (count := min(owed - base, first)) > 0:
            text, done = numbered(b"".join(found.head[:count]), range(count)), base + count
        if found.printed:
            count = max(min(step.before - found.first_match, base - done), 0)
            if done and base + first - count > done:
                text += step.separator
            text += numbered(b"".join(recent[len(recent) - count :]), range(-count, 0))
            text += numbered(found.body, found.printed)
            done, owed = base + found.printed[-1] + 1, base + found.last_match + 1 + step.after
        if text:
            yield text
        recent += found.tail
        del recent[: max(len(recent) - step.before, 0)]
        base += found.lines
