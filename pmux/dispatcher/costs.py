"""Guessing what a piece will cost."""

from pmux.worker.files.compressed import SUFFIXES
from pmux.worker.wire.protocol import Piece

FILE_COST = 32 << 10  # opening a file takes about as long as reading this much
_COMPRESSION = 8
_STREAM_COST = 1 << 30  # its length is unknown, and it may well be long


def cost_of(piece: Piece) -> int:
    """In bytes of plain text."""
    size = piece.end - piece.start
    if size < 0:
        return _STREAM_COST
    return FILE_COST + (size * _COMPRESSION if piece.input.path.endswith(SUFFIXES) else size)
