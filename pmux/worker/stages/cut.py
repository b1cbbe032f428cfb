"""`cut`: with numpy where the job repays it, and otherwise as one search of each block."""

from __future__ import annotations

from functools import partial

from ..fast import pcre2
from ..wire.steps import Command, Cut
from . import Stage, sizes
from .blocks import BlockFilter, filter_blocks, is_ascii
from .deferred import PassingLines
from .stream import Chunk, Surroundings

_FURTHEST = 500  # field or byte that a pattern counts up to


def cut_stage(step: Cut, command: Command, surroundings: Surroundings) -> Stage | None:
    cut: BlockFilter
    if sizes.use_numpy(surroundings.input_bytes, sizes.NUMPY_FOR_FIELDS):
        from ..fast.cut import cut as cut_spans

        cut = partial(cut_spans, step)
    elif max(step.ranges[-1]) <= _FURTHEST and pcre2.available():
        template = b"".join(b"${%d}" % (number + 1) for number in range(len(step.ranges))) + b"\n"
        cut = partial(_search, _fields(step) if step.delimiter else _bytes(step), template)
    else:
        return None
    return partial(filter_blocks, partial(_if_ascii, cut) if step.ascii_only else cut, command, surroundings)


def _if_ascii(cut: BlockFilter, block: Chunk) -> Chunk | None:
    return cut(block) if is_ascii(block) else None


def _search(columns: bytes, template: bytes, block: Chunk) -> bytes | None:
    text, assertion = (block.buffer, block.assertion) if isinstance(block, PassingLines) else (bytes(block), b"")
    pattern = pcre2.compiled(b"^" + assertion + columns)
    return pattern.extract(text, template) if pattern else None


def _bytes(step: Cut) -> bytes:
    text, done = b"", 0
    for first, last in step.ranges:
        text += b".{0,%d}+" % (first - 1 - done) + (b"(.{0,%d}+)" % (last - first + 1) if last else b"(.*+)")
        done = last
    return text


def _fields(step: Cut) -> bytes:
    """A group for each range. Past the end of a short line, every piece matches nothing."""
    delimiter = pcre2.escaped(step.delimiter)
    field = rb"[^%s\n]*+" % delimiter
    following = delimiter + b"?+" + field
    text, done = b"", 0
    for first, last in step.ranges:
        wanted = following * (last - first) if last else b".*+"
        if done:
            text += following * (first - 1 - done) + b"(%s%s)" % (following, wanted)
        elif first > 1:
            text = field + delimiter + (field + delimiter + b"?+") * (first - 2) + b"(%s%s)" % (field, wanted)
        else:
            text = b"(%s(?=%s)%s)" % (field, delimiter, wanted)
        done = last
    # A line with no delimiter is printed whole.
    return text if step.only_delimited else b"(?|%s|(%s)$)" % (text, field)
