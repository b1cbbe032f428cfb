"""A Script that only prints fields and constants, as one search of each block. It needs no numpy."""

from __future__ import annotations

from functools import partial

from ..fast import pcre2
from ..wire.expressions import Node, Script
from .blocks import BlockFilter
from .stream import Chunk

_LINE = Node("line")
_FURTHEST = 200


def field_picker(script: Script) -> BlockFilter | None:
    if len(script.statements) != 1 or script.statements[0].op != "print":
        return None
    parts = script.statements[0].args
    fields = [part.args for part in parts if part.op != "text"]
    if not fields or any(part.op not in ("text", "part") for part in parts):
        return None
    separator = fields[0][1]
    if any((text, each, index.op) != (_LINE, separator, "number") for text, each, index in fields):
        return None
    wanted = sorted({index.args[0] for _, _, index in fields})
    if not set(wanted) <= set(range(1, _FURTHEST)):
        return None
    template = b"".join(
        part.args[0].replace(b"$", b"$$") if part.op == "text" else b"${%d}" % (wanted.index(part.args[2].args[0]) + 1)
        for part in parts
    )
    # Past the end of a short line, every piece matches nothing.
    between = pcre2.escaped(separator) if separator else rb" \t"
    field, gap = rb"[^%s\n]*+" % between, between + b"?+" if separator else rb"[ \t]*+"
    pieces = [b"(%s)" % field if number in wanted else field for number in range(1, int(wanted[-1]) + 1)]
    pattern = pcre2.compiled(b"^" + (b"" if separator else gap) + gap.join(pieces))
    return partial(_pick, pattern, template + b"\n") if pattern else None


def _pick(pattern: pcre2.Pattern, template: bytes, block: Chunk) -> bytes | None:
    text = bytes(block)
    return None if b"\0" in text else pattern.extract(text, template)
