"""The few characters of a block that are not ASCII."""

from __future__ import annotations

from ..stages.stream import Chunk
from .bits import positions
from .lines import Lines, octets


def beyond_ascii(block: Chunk) -> bytes | None:
    """Those of all its buffer, end to end. None if that could hide a character of the block that is broken."""
    text = octets(block.buffer if isinstance(block, Lines) else bytes(block))
    places = positions(text > 127)
    found = text.take(places)
    inner = places[found < 0xC0]  # the bytes that begin no character
    if (text.take(inner - 1) < 128).any():
        return None
    if isinstance(block, Lines) and not block.whole and len(inner):
        for bounds in (block.starts, block.ends):
            if (text.take(bounds) >> 6 == 2).any():
                return None
    return found.tobytes()
