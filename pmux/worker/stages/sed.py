"""`sed`, as one pass over the block for each command."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import chain

from ..fast import pcre2
from ..wire.steps import Command, Edit, Keep, Sed, Substitute, Where
from . import Stage
from .blocks import filter_blocks, join_lines, split_lines
from .patterns import matching_lines, parted, replaced, replaced_lines
from .stream import Chunk, Surroundings


def sed_stage(step: Sed, command: Command, surroundings: Surroundings) -> Stage | None:
    if not pcre2.available():
        return None
    return partial(filter_blocks, partial(_edited, step.edits), command, surroundings, ends_lines=False)


def _edited(edits: Sequence[Edit], block: Chunk) -> bytes | None:
    text: bytes | None = bytes(block)
    for edit in edits:
        text = text and _apply(edit, text)
    return text


def _apply(edit: Edit, text: bytes) -> bytes | None:
    if isinstance(edit, Keep):
        return matching_lines(edit.regex, text, edit.invert)
    if isinstance(edit, Substitute):
        return (replaced_lines if edit.drops_others else replaced)(edit.regex, edit.template, edit.every, text)
    if isinstance(edit, Where):
        return _apply_where(edit, text)
    return text.translate(edit.table)


def _apply_where(edit: Where, text: bytes) -> bytes | None:
    if (found := parted(edit.lines.regex, text, edit.lines.invert)) is None:
        return None
    runs, last = found
    if not runs:
        return text
    others, newlines, lines = zip(*runs)
    if (edited := _edited(edit.edits, join_lines(list(lines)))) is None:
        return None
    return b"".join([*chain.from_iterable(zip(others, newlines, split_lines(edited), [b"\n"] * len(lines))), last])
