"""Dropping the first lines of a stream."""

from __future__ import annotations

from ..wire.errors import Inexact
from ..wire.steps import SkipLines
from .stream import Stream, Surroundings


def skip_lines(step: SkipLines, surroundings: Surroundings, stream: Stream) -> Stream:
    left = 0 if step.on_pieces and surroundings.continues else step.lines
    for chunk in stream:
        if left:
            *dropped, chunk = bytes(chunk).split(b"\n", left)
            left -= len(dropped)
        if chunk and not left:
            yield chunk
    if left and step.on_pieces and step.lines > 1:
        raise Inexact("the first piece has fewer lines than are to be dropped")
